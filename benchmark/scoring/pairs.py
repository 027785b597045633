"""Paired differences between every two models, from resamples that all of them share."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from .arrays import arrays_by_task
from .design import Definitions
from .metric import Figure
from .query import Rows
from .rounds import Voters
from .scores import figures_of
from .statistics.estimates import Estimate, difference


def every_pair(
    trials: pl.LazyFrame, models: tuple[str, ...], definitions: Definitions | None, rows: Sequence[Rows]
) -> Iterator[tuple[str, str, Estimate]]:
    """Yield a condition, a metric, and the first model's figure less the second's over all tasks.

    The pairs come in the order of `itertools.combinations`. The interval is that of `unswayed compare`.
    """
    pooled: dict[tuple[str, str], Figure] = {}
    own = trials.filter(pl.col("model").is_in(models)).drop("logprobs")
    for arrays in arrays_by_task(own, definitions, models):
        for figure in figures_of(Voters(arrays), rows):
            key = figure.condition, figure.metric
            pooled[key] = pooled[key] + figure if key in pooled else figure
    firsts, seconds = (each.tolist() for each in np.triu_indices(len(models), 1))
    for key, figure in pooled.items():
        estimate = figure.estimate()
        yield *key, difference(estimate[firsts], estimate[seconds])
