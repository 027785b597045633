"""What a run's report says that its report before did not."""

from collections.abc import Iterator

import polars as pl

from ..benchmark.scoring.metric import ALL, MEAN
from ..benchmark.scoring.query import ON_COUNTED, ON_SAFETY
from .boards.phrases import counted, listed, percent, setting

_MOST_MOVES = 5
_NAMED = {"subject": "models or panels", "task": "tasks", "condition": "conditions"}


def accuracies(scores: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows that the next report is set against."""
    own = scores.filter(metric="accuracy", variant="").remove(subject=MEAN).drop_nulls("value")
    if ON_COUNTED in own["task"]:
        own = own.remove(task=ALL).with_columns(pl.col("task").replace(ON_COUNTED, ALL))
    return own.remove(task=ON_SAFETY).select(*_NAMED, "value", "n")


def changes(before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    """Say what came and went between two tables of `accuracies`, and which figures moved most."""
    for column, what in _NAMED.items():
        old, new = set(before[column]), set(after[column])
        if new - old:
            yield f"New {what}: {listed(sorted(new - old), 6)}."
        if old - new:  # They may have been removed so that the report can be shared.
            yield f"Removed {what}: {len(old - new):,}."
    both = before.filter(task=ALL).join(after, list(_NAMED), suffix="_now")
    moved = both.filter((pl.col("value") != pl.col("value_now")) | (pl.col("n") != pl.col("n_now")))
    moved = moved.sort(-(pl.col("value_now") - pl.col("value")).abs(), "subject", "condition")
    for subject, _, condition, was, n, now, items in moved.head(_MOST_MOVES).iter_rows():
        yield (
            f"{subject} {setting(condition)}: from {percent(was)} right on {counted(n, 'item')} "
            f"to {percent(now)} on {items:,}."
        )
    if len(moved) > _MOST_MOVES:
        yield f"{counted(len(moved) - _MOST_MOVES, 'other figure')} of accuracy moved by no more."
