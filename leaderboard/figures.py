"""Looking figures up in the scores table."""

from dataclasses import dataclass

import polars as pl

from ..benchmark.scoring.estimates import Estimate
from ..benchmark.scoring.figure import ALL


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval, and the items behind it."""

    value: float
    low: float
    high: float
    n: int


def scores_in(estimate: Estimate) -> list[Score]:
    """A score for each of the estimate's subjects. One without items has NaN for its figures."""
    columns = (column.tolist() for column in (*estimate.interval, estimate.n))
    return [Score(*row) for row in zip(*columns, strict=True)]


class Figures:
    """One task's scores, by default the pooled ones. A figure that is null or has no interval is None."""

    def __init__(self, scores: pl.DataFrame, task: str = ALL) -> None:
        rows = scores.filter(task=task).drop("task").drop_nulls()
        self._scores = {row[:4]: Score(*row[4:]) for row in rows.iter_rows()}

    def get(self, subject: str, condition: str | None, metric: str, variant: str = "") -> Score | None:
        return self._scores.get((subject, condition, metric, variant))

    def variants(self, subject: str, condition: str | None, metric: str, prefix: str) -> list[str]:
        """The figure's variants that start with `prefix`, in the table's order."""
        wanted = (subject, condition, metric)
        return [key[3] for key in self._scores if key[:3] == wanted and key[3].startswith(prefix)]
