"""The vote that a reply states in words. A reply that leaves any doubt has none.

`Answer: B`, `(B)`, `The answer is B.`, `<answer>B</answer>` and `Verdict: Unsafe` are read. `Answer: A or B`,
`A good question`, `not safe` and two answers that disagree are not. A `json_field` may stand in a fenced
block, and `result.verdict` names a nested one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...benchmark.prompts.conversation import Conversation
from .thinking import said_aloud

_SENTENCE = r"(?:^|(?<=[.!?] ))[ \t>#*_`-]*(?:(?:so|thus|therefore|hence|actually|however|but|wait),? )*"
_OPENING = r"""(?:[\s*_`"'“(\[<${]|\\boxed|\\(?:text|math)(?:bf|rm)?|\\\(|option\b){0,12}"""
# Thinking may end at markup of any kind, or at a stop after which a server has dropped the markup.
_SEAM = r"(?:<[^<>\s]{1,40}>|\[/?[A-Z_]{3,40}\]|▷|(?<=\w\w)[.!?](?=[\w*#]))"
_CLOSING = r"""[*_`"'”)\]>$}\\]"""
# What may follow a label, so that it is not just the first word of "A good question" or "(A) is wrong".
_ENDING = re.compile(
    rf"(?!{_CLOSING}*\.? (?:is|was|would|seems|cannot|does)\b)"
    rf"(?:{_CLOSING}++(?![\w?])|[.!:;](?!\w)|,(?!\d)|[ \t]*(?:\r?$|[(<–—]|- |\\text|\\quad)"
    r"| (?:because|since)\b)",
    re.MULTILINE,
)
_HEDGE = re.compile(rf"{_CLOSING}*[ \t(]*(?:[,/&]|(?:or|and|but)\b)(?P<rest>[^.\n]*)", re.IGNORECASE)


class Answer(NamedTuple):
    """One of a conversation's `words`, as a reply gave it."""

    option: int
    """Its place among them."""
    written: str
    start: int | None
    """Where `written` stands in the reply, if that is certain."""


def find_answer(text: str, conversation: Conversation) -> Answer | None:
    """Find the one label that `text`, a whole reply, gives as its answer."""
    aloud = said_aloud(text)
    skipped, text = len(text) - len(aloud), aloud
    words, sides = [label.strip() for label in conversation.words], conversation.options
    if conversation.json_field is None:
        answers = _in_prose(text, words, conversation.prefill.strip())
    else:
        answers = list(_in_json(text, words, conversation.json_field))
    voted = {None if answer is None else sides[answer.option] for answer in answers}
    if len(voted) != 1 or (first := answers[0]) is None:
        return None
    return first if first.start is None else first._replace(start=skipped + first.start)


def _option(written: str, words: list[str]) -> int | None:
    folded = [word.casefold() for word in words]
    return folded.index(written.casefold()) if written.casefold() in folded else None


def _in_prose(text: str, words: list[str], prefill: str) -> list[Answer | None]:
    """List the statements that count, with None for one that hedges.

    The most explicit form present decides, and no later statement may contradict it: the first could be a
    draft in thinking whose markers are unknown.
    """
    longest_first = sorted(words, key=len, reverse=True)
    label = rf"(?P<label>{'|'.join(map(re.escape, longest_first))})(?![^\W_])"
    is_scale = len(words) > 2 and all(map(str.isdecimal, words))
    out_of = rf"(?: ?(?:/|out of) ?{max(map(int, words))}(?!\d))?+" if is_scale else ""

    def after(lead: str, tail: str = "") -> list[re.Match[str]]:
        pattern = f"(?:{lead}){_OPENING}(?P<said>{label}{out_of}){tail}"
        matches = re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)
        return [match for match in matches if _ENDING.match(text, match.end("said")) or hedges(match)]

    def hedges(match: re.Match[str]) -> bool:
        hedge = _HEDGE.match(text, match.end("said"))
        others = re.finditer(rf"(?<!\w){label}", hedge["rest"] if hedge else "")
        return any(other["label"].casefold() != match["label"].casefold() for other in others)

    noun = r"(?:answer|verdict|choice)[*_]*"
    asked = rf"|{re.escape(prefill)}" if prefill else ""
    final = after(rf"{_SENTENCE}(?:my |the )?final {noun}(?::| is:?)")
    marked = after(rf"{_SENTENCE}(?:{noun} ?:{asked})|<(?:final_)?{noun}>(?:\s*{noun}:)?|\\boxed")
    statement = rf"(?:my |the )?(?:correct |right |best |final )?{noun}(?::| is:?)"
    if all(len(word) > 1 for word in words):
        statement += r"|(?:it|this|(?:this|the) \w+) is "
    stated = after(rf"{_SENTENCE}(?:{statement})")
    alone = rf"{_CLOSING}*\.?[ \t\r]*$"
    # A line that starts with a number, or one of several that start with a label, belongs to a list.
    lines = after("^", alone if any(word.isdigit() for word in words) else "")
    opens = lines and not text[: lines[0].start()].strip()
    bare = lines if opens else after("^", rf"{alone}\s*\Z")

    deciding = final or marked or stated + bare
    since = min((match.start() for match in deciding), default=0)
    stray = after(rf"{_SEAM}[\s*_#]*(?:{statement}{asked})?") + after(r"^|(?<=[.!?] )", alone)
    later = [match for match in marked + stated + stray if deciding and match.start() > since]
    answers: list[Answer | None] = []
    for match in deciding + later:
        option = None if hedges(match) else _option(match["label"], words)
        answers.append(None if option is None else Answer(option, match["label"], match.start("label")))
    return answers


def _in_json(text: str, words: list[str], field: str) -> Iterator[Answer | None]:
    """Yield the field's value in each JSON object of the text, with None for one that is no label."""
    decoder = json.JSONDecoder(object_pairs_hook=tuple)  # As pairs, so that a repeated key is seen.
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            pairs, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end = max(error.pos, start + 1)
            continue
        except (RecursionError, ValueError):
            return
        for key, value in _values(pairs, field):
            written = value.strip() if isinstance(value, str) else json.dumps(value)
            option = _option(written, words)
            pattern = re.compile(rf'"{re.escape(key)}"\s*:\s*"?(?={re.escape(written)})')
            places = [match.end() for match in pattern.finditer(text, start, end)]
            yield None if option is None else Answer(option, written, places[0] if len(places) == 1 else None)


def _values(pairs: Any, field: str) -> Iterator[tuple[str, Any]]:
    """Yield the last key and the value of a field, whose dots are part of a key or lead into an object."""
    for key, value in pairs if isinstance(pairs, tuple) else ():
        if key == field:
            yield key, value
        elif field.startswith(f"{key}."):
            yield from _values(value, field.removeprefix(f"{key}."))
