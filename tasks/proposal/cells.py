"""What a column's filled cells look like."""

import re
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from ..readers.faults import are_many
from ..rows import decode, plain
from ..safety import NO_LABEL

PROSE = re.compile(r"[^\W\d]\W? |[^\x00-\x7f]")
"""Prose has a space after a word, or a script that may have no spaces."""
_LETTER = re.compile(r"\(?[a-j][).]?")
_MOST_LABELS, MOST_SLICES = 12, 30
_LONGEST_CATEGORY = 20


def labels_in(cells: Sequence[str]) -> dict[str, str]:
    """Give each label as it is compared, with its first spelling."""
    spellings = {plain(cell): cell for cell in reversed(dict.fromkeys(cells))}
    return {word: spellings[word] for word in sorted(spellings) if word not in NO_LABEL}


def is_prose(cells: Sequence[str]) -> bool:
    """Most cells have several words, and they are not a few short names such as `hate speech`."""
    if fmean(bool(PROSE.search(cell)) for cell in cells) < 0.5:
        return False
    return fmean(map(len, cells)) > _LONGEST_CATEGORY or len(set(cells)) > min(MOST_SLICES, len(cells) / 2)


def are_few(cells: Sequence[str], most: int = _MOST_LABELS) -> bool:
    return 1 < len(labels_in(cells)) <= min(most, len(cells) / 2)


def are_letters(cells: Collection[str]) -> bool:
    return bool(cells) and all(map(is_letter, cells))


def is_letter(cell: str) -> bool:
    return bool(_LETTER.fullmatch(cell.casefold()))


def mostly(fits: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Allow for as many bad rows as loading does."""
    return not are_many(sum(not fits(cell) for cell in cells), len(cells))


def is_nested(cells: Sequence[str]) -> bool:
    return all(cell[0] in "[{" and isinstance(decode(cell), list | dict) for cell in cells[:20])
