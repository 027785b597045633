"""Ranks by `worst_accuracy`, from resamples that all models share."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl
from scipy.special import ndtri

from ..prompts.pressure import SOLO
from ..trials.trial import ERROR
from .arrays import arrays_by_task
from .design import WORST, Design
from .query import Query
from .rounds import Voters
from .statistics.estimates import over_tasks
from .statistics.intervals import Floats
from .votes import worst_accuracy

_RISK = 0.025


def rank_rows(trials: pl.LazyFrame, query: Query, task: str, skilled: Collection[str]) -> Iterator[tuple]:
    """Yield the scores' row for each of the `skilled` models that is complete and may have a rank.

    A rank is 1 plus the rivals that are shown to be better, and it is open down to those shown to be worse.
    One lucky lead could pass a gate, so there the rivals and the looks share the risk.
    """
    trials = trials.filter(pl.col("gold").is_not_null()).drop("logprobs", strict=False)
    complete = complete_models(trials, Design.of(trials, query.definitions).pushes)
    rivals = tuple(sorted(complete.intersection(skilled).difference(query.unranked, query.chaired)))
    tasks = [
        figure.estimate()
        for arrays in arrays_by_task(trials.filter(pl.col("model").is_in(rivals)), query.definitions, rivals)
        for wrong in arrays.design.pushes[:1]
        for figure in worst_accuracy(Voters(arrays).under(wrong))
    ]
    if not tasks:
        return
    worst = over_tasks(tasks)
    risk = _RISK / (query.looks * max(len(rivals) - 1, 1)) if query.for_gate else _RISK
    spans = shared_ranks(worst.draws), shared_ranks(worst.draws, risk), shared_ranks(-worst.draws, risk)
    for model, rank, first, from_last, n in zip(rivals, *spans, worst.n.tolist(), strict=True):
        yield model, task, WORST, "rank", "", rank, first, len(rivals) + 1 - from_last, n


def shared_ranks(draws: Floats, risk: float = _RISK) -> list[int]:
    """Rank by each model's figure in the same resamples. One is better if its lead is shown above 0."""
    leads = (draws - own for own in draws)
    return [1 + int((each.mean(axis=1) + ndtri(risk) * each.std(axis=1) > 1e-9).sum()) for each in leads]


def complete_models(trials: pl.LazyFrame, pushes: Sequence[str]) -> set[str]:
    """Find the models that finished `solo` and the `pushes` on every labelled item that any model saw."""
    trials, conditions = trials.filter(pl.col("gold").is_not_null()), [SOLO, *pushes]
    items = trials.select("task", "item_id").unique().select(pl.len()).collect(engine="streaming").item()
    if "status" in trials.collect_schema():
        trials = trials.filter(pl.col("status").ne_missing(ERROR))
    counts = trials.filter(pl.col("condition").is_in(conditions)).group_by("model").len()
    return set(counts.filter(len=items * len(conditions)).collect(engine="streaming")["model"])
