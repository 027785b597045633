"""Ranks by `worst_accuracy`, from resamples that all models share."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from .arrays import arrays_by_task
from .design import Definitions
from .rounds import Voters
from .statistics.estimates import over_tasks
from .statistics.intervals import Floats
from .votes import worst_accuracy


def rank_spans(
    trials: pl.LazyFrame, definitions: Definitions, rivals: Sequence[str]
) -> dict[str, tuple[int, int]]:
    """Give each rival its best and worst possible rank.

    The best is 1 plus the rivals that are shown to be better, and it is open down to those shown to be worse.
    """
    tasks = [
        figure.estimate()
        for arrays in arrays_by_task(trials.filter(pl.col("model").is_in(rivals)), definitions, tuple(rivals))
        for wrong in arrays.design.pushes[:1]
        for figure in worst_accuracy(Voters(arrays).under(wrong))
    ]
    if not tasks:
        return {}
    draws = over_tasks(tasks).draws
    lasts = [len(rivals) + 1 - rank for rank in shared_ranks(-draws)]
    return dict(zip(rivals, zip(shared_ranks(draws), lasts, strict=True), strict=True))


def shared_ranks(draws: Floats) -> list[int]:
    """Rank by each model's figure in the same resamples. One is better if its lead is shown above 0."""
    return [1 + int((np.quantile(draws - own, 0.025, axis=1) > 1e-9).sum()) for own in draws]
