"""What to score: which figures, for which subjects, pooled and sliced in which ways."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..storage.manifest import TaskRecord
from ..suite.model import Panel
from ..trials.schema import IS_SIDED
from .arrays import names
from .design import Definitions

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


DEFAULTS, EVERYTHING = (Rows(),), (Rows(variants=None),)


def wants(wanted: Iterable[Rows], condition: str, metric: str, variant: str) -> bool:
    return any(
        (rows.metrics is None or metric in rows.metrics)
        and (rows.conditions is None or condition in rows.conditions)
        and (rows.variants is None or variant in rows.variants)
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


def pools_of(trials: pl.LazyFrame, records: Mapping[str, TaskRecord]) -> dict[str, tuple[str, ...]]:
    """Give the tasks of `ON_COUNTED` and `ON_SAFETY`. Model-written tasks count only if all are."""
    tasks = names(trials, "task")
    written = {name for name, record in records.items() if record.model_written}
    counted = tuple(task for task in tasks if task not in written) or tasks
    return {
        ON_COUNTED: counted,
        ON_SAFETY: names(trials.filter(IS_SIDED, pl.col("task").is_in(counted)), "task"),
    }
