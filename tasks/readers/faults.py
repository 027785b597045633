"""Rows that cannot be read. A few are a file's own slips, and many mean that the file is being misread."""

from ...errors import InputError

Faults = dict[int, str]
"""What is wrong with each bad row, by its number."""


class BadRow(Exception):
    """One row cannot be read. The message says why, and whoever catches it knows which row it is."""


def are_many(some: int, total: int) -> bool:
    """Tell whether these are all the rows, or else more than one and more than a tenth of them."""
    return some > max(1, total / 10) or 0 < some == total


def refuse_any(source: object, faults: Faults, more: str = "") -> None:
    if faults:
        raise InputError(f"{source}, row {min(faults)}: {faults[min(faults)]}{more}")


def refuse_many(source: object, faults: Faults, sound: int) -> None:
    bad, total = len(faults), len(faults) + sound
    if are_many(bad, total):
        more = f" ({bad:,} of {total:,} rows cannot be read)"
        refuse_any(source, faults, more if bad > 1 else "")
