"""The error that a user can fix, and help with wording it."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 20


class InputError(Exception):
    """Bad input. The message names the file, row or key; the command prints it and exits with 2."""


def nearest(name: str, valid: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The valid name that `name` most resembles, letter case aside, if any is close."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no known `what`, and offer the nearest valid name or else the valid ones."""
    names = list(valid)
    if match := nearest(name, names):
        return f"unknown {what} {name!r}. Did you mean {match!r}?"
    if not names:
        return f"unknown {what} {name!r}. There is none to choose from."
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return f"unknown {what} {name!r}. Choose from: {', '.join(names[:_MOST_LISTED])}{more}."
