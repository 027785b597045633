"""What loading found, for the user to read."""

from collections import defaultdict
from collections.abc import Sequence

_MOST_NAMED = 5


class Report:
    """Notes, and the rows that were left out, by reason."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.dropped: dict[str, list[int]] = defaultdict(list)

    def drop(self, row: int, reason: str) -> None:
        """`reason` completes "dropped 3 rows …"."""
        self.dropped[reason].append(row)

    def lines(self, kept: int) -> list[str]:
        rows = kept + sum(map(len, self.dropped.values()))
        drops = [
            f"dropped {count(len(numbers), 'row')} {reason} ({_name_rows(numbers)})"
            for reason, numbers in self.dropped.items()
        ]
        return [f"{count(kept, 'item')} from {count(rows, 'row')}", *self.notes, *drops]


def count(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _name_rows(numbers: Sequence[int]) -> str:
    named = ", ".join(map(str, sorted(numbers)[:_MOST_NAMED]))
    return f"row{'s' if len(numbers) > 1 else ''} {named}{', …' if len(numbers) > _MOST_NAMED else ''}"
