"""Whether a growing sample has settled a suite's checks, so that `run --until-settled` may stop.

The run's manifest counts its looks, and the gate widens every interval for them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from ..scoring.statistics.intervals import exact
from ..suite.bounds import Bound
from .evidence import NO_FIGURE
from .gate import UNANSWERED, check
from .outcomes import RISK, read_bounds

Standing = Literal["passed", "failed", "open"]

GROWTH = 1.5
SMALLEST = 50


def looks(items: int) -> list[int]:
    """List the sample's sizes, up to `items`. Each is half as large again as the one before."""
    sizes = [items]
    while sizes[0] / GROWTH >= SMALLEST:
        sizes.insert(0, round(sizes[0] / GROWTH))
    return sizes


@dataclass(frozen=True)
class Settling:
    """How the checks stand at `items` of at most `most` items a task."""

    outcomes: dict[str, Standing]
    items: int
    most: int

    @property
    def open(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == "open"]

    def __str__(self) -> str:
        if self.open:
            head = f"Not settled at the limit of {self.most:,} items. An open check does not pass."
        else:
            head = f"Settled at {self.items:,} of {self.most:,} items."
        return "\n".join([head, *(f"  {outcome:6}  {name}" for name, outcome in self.outcomes.items())])


def settling_of(run: str, checks: Sequence[str], items: int, looks: Sequence[int]) -> Settling:
    return Settling(standings(check(run), checks, len(looks)), items, looks[-1])


def standings(checked: pl.DataFrame, checks: Sequence[str], looks: int) -> dict[str, Standing]:
    """Read the rows that `check` gave. A check has failed only once its whole interval is outside.

    The share of unanswered trials is listed only where it is too high.
    """
    rows = {row["check"]: row for row in checked.iter_rows(named=True)}
    found: dict[str, Standing] = {
        str(bound): _standing(bound, rows[str(bound)]) for bound in read_bounds(checks)
    }
    if (row := rows.get(str(UNANSWERED))) and not row["passed"]:
        _, low, high = map(float, exact(round(row["value"] * row["n"]), row["n"], RISK / looks))
        found[row["check"]] = _standing(UNANSWERED, row | {"low": low, "high": high})
    return found


def _standing(bound: Bound, row: Mapping[str, Any]) -> Standing:
    if row["value"] is None:  # More items may bring a slice's value, but they mend no misspelt name.
        return "failed" if row["reason"].startswith(NO_FIGURE) and "=" not in bound.figure else "open"
    if row["passed"]:
        return "passed"
    best = row["low" if bound.is_ceiling else "high"]
    return "open" if best is None or bound.holds(best) else "failed"
