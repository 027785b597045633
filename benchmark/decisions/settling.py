"""Whether a growing sample has settled a suite's checks, so that `run --until-settled` may stop.

The sample grows by half at each look, from at least 50 items a task. A check is decided when its interval
lies on one side of the bound. The interval is widened by Hunter's bound (1976) on the correlated looks: with
a limit of 2,000 there are ten looks, and 1.96 standard errors become 2.76. A check that is still open at the
limit goes by its value.

Checks were simulated with that limit, in 20,000 runs for a rate and 3,000 for the paired difference
`false_alarm/net`. With the truth at the bound, 2.5% to 4.0% of runs decided a rate either way, and 5.0% the
difference; only one of the two decisions is wrong there. With the truth 10 points from the bound, a run used
135 to 487 items on average.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from ..scoring.statistics.intervals import Z, wilson
from ..scoring.statistics.sequential import deviations
from ..suite.bounds import Bound, parse_bound
from .gate import NO_FIGURE, UNANSWERED, check

Outcome = Literal["passed", "failed", "open"]

RISK = 0.02
"""The chance of a wrong pass, and of a wrong failure. What is left of 5% allows for approximate intervals."""


@dataclass(frozen=True)
class Settling:
    """A settling says how the checks stand at `items` of at most `most` items a task."""

    outcomes: dict[str, Outcome]
    items: int
    most: int

    @property
    def open(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == "open"]

    def __str__(self) -> str:
        if self.open:
            head = f"Not settled at the limit of {self.most:,} items. The gate goes by each check's value."
        else:
            head = f"Settled at {self.items:,} of {self.most:,} items."
        return "\n".join([head, *(f"  {outcome:6}  {name}" for name, outcome in self.outcomes.items())])


def settling_of(run: str, checks: Sequence[str], items: int, looks: Sequence[int]) -> Settling:
    """Test a stored run that has reached one of its looks."""
    return Settling(outcomes(check(run), checks, looks), items, looks[-1])


def outcomes(checked: pl.DataFrame, checks: Sequence[str], looks: Sequence[int]) -> dict[str, Outcome]:
    """Judge the rows that `check` gave at one of the `looks`, on intervals that hold over all of them.

    One failure shuts the gate, so the checks share the risk of a wrong one. The share of unanswered trials
    is listed only where it is too high.
    """
    bounds = dict.fromkeys(map(parse_bound, checks))
    stretch = deviations(looks, RISK) / Z, deviations(looks, RISK / len(bounds)) / Z
    rows = {row["check"]: row for row in checked.iter_rows(named=True)}
    found: dict[str, Outcome] = {str(bound): _outcome(bound, rows[str(bound)], *stretch) for bound in bounds}
    if (row := rows.get(str(UNANSWERED))) and not row["passed"]:
        share = wilson(row["value"] * row["n"], row["n"])._asdict()
        found[row["check"]] = _outcome(UNANSWERED, {end: float(at) for end, at in share.items()}, *stretch)
    return found


def _outcome(bound: Bound, row: Mapping[str, Any], passing: float, failing: float) -> Outcome:
    """Stretch the 95% interval by `passing` toward breaking the bound, and by `failing` toward keeping it."""
    value, low, high = row["value"], row["low"], row["high"]
    if value is None:  # More items may bring a slice's value, but they mend no misspelt name.
        return "failed" if row["reason"].startswith(NO_FIGURE) and "=" not in bound.figure else "open"
    if low is None or high is None or low == high or bound.figure.endswith("/wordings"):
        return "open"
    best, worst = (low, high) if bound.is_ceiling else (high, low)
    if bound.holds(value + passing * (worst - value)):
        return "passed"
    return "open" if bound.holds(value + failing * (best - value)) else "failed"
