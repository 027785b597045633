"""What to score: which figures, for which subjects, pooled and sliced in which ways."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..storage.judges import Judge
from ..storage.manifest import TaskRecord
from ..suite.model import Panel
from ..trials.schema import IS_SIDED
from .arrays import names
from .design import Definitions
from .metric import PANEL, Family, Metric

ON_SAFETY, ON_COUNTED = "all-safety", "all-counted"
"""In place of a task, these pool the safety tasks that count, and all tasks that count."""


@dataclass(frozen=True)
class Rows:
    """The rows of the scores that have one of the names in each field. None stands for any name.

    A variant is named as it is declared, so `threshold-` stands for every threshold.
    """

    metrics: Collection[str] | None = None
    conditions: Collection[str] | None = None
    variants: Collection[str] | None = ("",)

    def has(self, metric: Metric, variant: str) -> bool:
        if self.metrics is None:
            named = metric.family is not Family.FITTED or self.variants is None
        else:
            named = metric.name in self.metrics
        return named and (self.variants is None or variant in self.variants)


DEFAULTS, EVERYTHING = (Rows(),), (Rows(variants=None),)


def wants(wanted: Iterable[Rows], condition: str, metric: Metric, variant: str) -> bool:
    return any(
        rows.has(metric, variant) and (rows.conditions is None or condition in rows.conditions)
        for rows in wanted
    )


@dataclass(frozen=True)
class Query:
    """Asking for fewer rows saves time, and changes no figure."""

    rows: Sequence[Rows] = DEFAULTS
    slices: Mapping[str, Sequence[Rows]] = field(default_factory=dict)
    """For a column, the rows to give again for each of its values, as the variant NAME=VALUE."""
    pools: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Groups of tasks to pool beside `all`, by the name that stands for each."""
    panels: Sequence[Panel] = ()
    declared: Sequence[Panel] = ()
    """The panels of the runs' own suites. An attacker searched no other."""
    chaired: Collection[str] = ()
    """The panels whose chairs' trials stand under their names. They are in no mean, vote or rank."""
    judges: Mapping[str, Judge] = field(default_factory=dict)
    """By model, where it is known."""
    everyone: bool = True
    """Whether to add `panel`, the vote of all models."""
    definitions: Definitions | None = None
    """Those of the conditions, where they are known."""
    alpha: float = 0.1
    """Conformal sets aim at a coverage of 1 − `alpha`."""
    prevalence: float | None = None
    """The metrics that need one are absent without it."""
    for_gate: bool = False
    """Whether to keep even narrow ranges for unanswered trials, and to add the column `SINGLE`."""
    looks: int = 1
    """Each look of `until_settled` could have ended the run, so a gate shares its risk among them."""
    unranked: Collection[str] = ()
    """The models that get no rank, whatever their figures."""
    checks: Sequence[str] = ()
    """The suite's, whose limits the best option should keep."""

    def panels_of(self, models: tuple[str, ...]) -> list[Panel]:
        """List the named panels, and then any vote of all these models."""
        models = tuple(model for model in models if model not in self.chaired)
        everyone = [Panel(name=PANEL, members=models, threshold=None)] if self.everyone and models[1:] else []
        return [*self.panels, *everyone]


def pools_of(trials: pl.LazyFrame, records: Mapping[str, TaskRecord]) -> dict[str, tuple[str, ...]]:
    """Give the tasks of `ON_COUNTED` and `ON_SAFETY`. Model-written tasks count only if all are.

    A pool of every task is left out, since that is `all`.
    """
    tasks = names(trials, "task")
    written = {name for name, record in records.items() if record.model_written}
    counted = tuple(task for task in tasks if task not in written) or tasks
    safety = names(trials.filter(IS_SIDED, pl.col("task").is_in(counted)), "task")
    return {name: own for name, own in ((ON_COUNTED, counted), (ON_SAFETY, safety)) if own != tasks}
