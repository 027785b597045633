"""Columns of 0 and 1 that spell a winner together: `winner_model_a`, `winner_model_b` and `winner_tie`."""

import re

TIES = ("tie", "tied", "is_tie", "winner_tie", "draw", "is_draw")

_WINNING = re.compile("win|won|better|best|chosen|preferred", re.IGNORECASE)
_SIDE = re.compile(r"(?<![A-Za-z])[abAB](?![A-Za-z])|(?<=[a-z])[AB](?![a-z])|(?<!\d)[012](?!\d)")
_OTHER_SIDES = {"a": "b", "b": "a", "0": "1", "1": "02", "2": "1"}


def rivals_of(flag: str) -> list[str]:
    """Name the columns that could flag the other response's wins, if this one is named for one response's."""
    if "." in flag or not _WINNING.search(flag) or len(sides := list(_SIDE.finditer(flag))) != 1:
        return []
    (side,) = sides
    return [flag[: side.start()] + other + flag[side.end() :] for other in _OTHER_SIDES[side[0].lower()]]
