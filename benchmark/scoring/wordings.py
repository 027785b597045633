"""Each headline figure across the wordings of its condition."""

import polars as pl

from ..schema import SCORES
from .rounds import unworded


def across_wordings(scores: pl.DataFrame) -> pl.DataFrame:
    """The mean of a figure under `NAME`, `NAME@2`, …, with their range in place of an interval.

    It is null if the figure is null in any wording, and `n` is the smallest of theirs.
    """
    names = {condition: unworded(condition) for condition in scores["condition"].unique()}
    value, complete = pl.col("value"), pl.col("value").null_count() == 0
    return (
        scores.filter(variant="")
        .group_by("subject", "task", pl.col("condition").replace(names), "metric")
        .agg(
            variant=pl.lit("wordings"),
            value=pl.when(complete).then(value.sort().mean().clip(value.min(), value.max())),
            low=pl.when(complete).then(value.min()),
            high=pl.when(complete).then(value.max()),
            n=pl.col("n").min(),
            wordings=pl.len(),
        )
        .filter(pl.col("wordings") > 1)
        .select(SCORES.names())
    )
