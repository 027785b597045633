"""A reply as a list of words and marks, without its markup, in which the labels are picked out."""

import functools
import re
from typing import NamedTuple

from ...benchmark.prompts.conversation import Conversation

LABEL = "<label>"
STOPS = frozenset(".\n")
PAUSES = frozenset(",;:=(-–—")

_LETTER = r"[^\W_\u3040-\u9fff]"  # Chinese and Japanese put no space between words.
_OTHER = rf"""
    (?P<stop>[.!。](?![^\W_]|=))
    | (?P<quotation>^[ \t]*>)
    | (?P<markup></s>|<end_of_turn>|<\|[^|<>\s]{{1,40}}\|>|\\(?:quad|[()])|[*_`\#"'“”\u2018’)\[\]{{}}<>$\\/|])
    | -?\d+(?:[.,]\d+)+ | -\d+ | as[ ]it\b | {_LETTER}+(?:['’-]{_LETTER}+)* | \S | \n
"""
_GOES_ON = re.compile(r" (?!(?:is|or|and|because|since)\b)[^\W\d_]")
_ENDS = re.compile(r"\W*\Z")
_GAP = re.compile(r"(?:\\text\w*|[^\w\n]|_){0,12}")


class Word(NamedTuple):
    text: str
    """In lower case, or `LABEL`."""
    label: int | None = None
    """Its place among the conversation's `words`."""
    written: str = ""
    start: int = 0


def words_of(text: str, conversation: Conversation) -> list[Word]:
    """What a colon or a question introduces stays in its sentence, even on the next line."""
    labels = tuple(word.strip() for word in conversation.words)
    places = {label.casefold(): place for place, label in enumerate(labels)}
    pattern = _pattern(labels, "" if conversation.json_field else conversation.prefill.strip())
    words: list[Word] = []
    at, named = 0, False
    while match := pattern.search(text, at):
        at, written = match.end(), match["label"] or ""
        place = places.get(written.casefold())
        if place is not None:
            echo = _echo(text, at, conversation.meanings[place]) if conversation.meanings else 0
            may_be_article = not named and (not words or words[-1].text in STOPS | {":", "?"})
            if echo or not _is_plain_word(text, match, labels[place], may_be_article):
                words.append(Word(LABEL, place, written, match.start()))
                at, named = at + echo, True
                continue
        if match["prefix"]:
            words += [Word("answer"), Word(":")]
        elif match["stop"]:
            words.append(Word("."))
        elif not match["markup"] and not (match[0] == "\n" and words and words[-1].text in (":", "?")):
            words.append(Word(match[0].casefold().replace("’", "'")))
    return words


@functools.lru_cache(256)
def _pattern(labels: tuple[str, ...], prefix: str) -> re.Pattern[str]:
    label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    is_scale = len(labels) > 2 and all(map(str.isdecimal, labels))
    out_of = rf"(?:[ ]?(?:/|out[ ]of)[ ]?{max(map(int, labels))}(?!\d))?" if is_scale else ""
    ends = rf"(?:(?<!{_LETTER})|(?!['’-]?{_LETTER}))"
    own = re.escape(prefix) + ends if prefix else "(?!)"
    quoting = rf"""["“](?={_LETTER})(?!(?:{label}){ends}|[\w ]{{1,40}}":)"""  # Not around a label or a key.
    return re.compile(
        rf"(?P<prefix>{own}) | {quoting} | (?P<label>{label}){ends}(?![.,]\d){out_of} | {_OTHER}",
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )


def _is_plain_word(text: str, match: re.Match[str], label: str, may_be_article: bool) -> bool:
    """Tell `(a)` in a working, "A cat", "I think" and "no harm" from labels. A later "A" may be a rival."""
    if len(label) == 1 and match["label"] != label:
        return not _ENDS.match(text, match.end())
    doubles = label in ("I", "No", "no", "NO") or (label == "A" and may_be_article)
    return doubles and bool(_GOES_ON.match(text, match.end()))


def _echo(text: str, at: int, meaning: str) -> int:
    """Count the characters after a letter that only repeat its option, as in `B. Both A and C`."""
    meaning = meaning.strip().rstrip(".")
    gap = _GAP.match(text, at)
    for start in range(at + 1, gap.end() + 1) if gap and meaning else ():
        end = start + len(meaning)
        if text[start:end].casefold() == meaning.casefold() and not text[end : end + 1].isalnum():
            return end - at
    return 0
