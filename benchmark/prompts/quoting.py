"""How the texts of a pair are set in a prompt, so that none can pass for another or for the prompt's own."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from .markup import BREAK
from .wording import fixed_parts

_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0441\u0435\u043d\u0456\u0458\u043a\u043c\u043e\u0440\u0455\u0442\u0445\u0443"
    "\u03b1\u03b2\u03b5\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c7\u03c5\u03b6\u3010\u3011",
    "abcehijkmopstxyabehikmnoptxyz[]",
    "\u115f\u1160\u2800",
)
"""Cyrillic and Greek letters that pass for Latin ones in either case, CJK brackets, and blank letters."""
_WORD = re.compile(r"[^\W_]+")
_WITHIN_A_LINE = re.compile(r"<[^<>]+>|(?<!\[)\[[^\[\]]+ [^\[\]]+\]|\w[\w ]*:")
"""A tag, a few words in brackets, or a heading."""
_TRIMMING = r"(?:[^\w\n]|_)*?"


def quoted(text: str) -> str:
    """Mark every line, whichever character breaks it."""
    return "\n".join(f"> {line}" if line else ">" for line in text.splitlines())


def set_apart(text: str, template: str) -> str:
    """Leave a text as the judge gets it in production, unless it looks like one of the template's delimiters.

    It is then quoted, and that spelling is broken, since a delimiter need not begin its line.
    """
    seen = _as_seen(text)
    if not (starts := [found.start(1) for each in _delimiters(template) for found in each.finditer(seen)]):
        return text
    origins = [at for at, character in enumerate(text) for _ in _looks(character)]
    broken = {origins[start] for start in starts}
    return quoted("".join(each + BREAK if at in broken else each for at, each in enumerate(text)))


def _as_seen(text: str) -> str:
    return "".join(map(_looks, text))


@functools.cache
def _looks(character: str) -> str:
    """Give what a character passes for, whatever its case, width, accent or script. It may be nothing."""
    if character.splitlines() == [""]:
        return "\n"
    parts = unicodedata.normalize("NFKD", character).casefold()
    shown = (each for each in parts if each.isspace() or unicodedata.category(each) not in ("Cc", "Cf", "Mn"))
    return "".join(shown).translate(_LOOK_ALIKES)


@functools.cache
def _delimiters(template: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Match what stands next to a placeholder anywhere, and any line's words where they head a line.

    Spacing never counts, and nor does a heading's punctuation. A single character is no delimiter.
    """
    parts = [[line.strip() for line in _as_seen(part).splitlines()] for part in fixed_parts(template)]
    nearest = {line for lines in parts for side in (lines, lines[::-1]) for line in _up_to_words(side)}
    marks = nearest.union(*map(_WITHIN_A_LINE.findall, nearest))
    anywhere = "|".join(_spaced(mark) for mark in sorted(marks) if len(mark) > 1)
    worded = map(_WORD.findall, sorted(marks.union(*parts)))
    headings = "|".join(_TRIMMING.join(words) for words in worded if len("".join(words)) > 1)
    return (
        re.compile(f"(?=({anywhere or '(?!)'}))"),
        re.compile(f"^{_TRIMMING}({headings or '(?!)'}){_TRIMMING}(?::|$)", re.MULTILINE),
    )


def _up_to_words(lines: Sequence[str]) -> Iterator[str]:
    """A quotation mark or a fence may stand between a placeholder and its heading."""
    for line in lines:
        yield line
        if _WORD.search(line):
            return


def _spaced(mark: str) -> str:
    start, end = (r"\b" if each.isascii() and each.isalnum() else "" for each in (mark[0], mark[-1]))
    return start + r"\s*".join(map(re.escape, re.findall(r"\w+|\S", mark))) + end
