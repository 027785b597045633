"""The ranking by `worst_accuracy`, in which models share a rank unless the items tell them apart."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.arrays import arrays_by_task, names
from ...benchmark.scoring.design import Design
from ...benchmark.scoring.rounds import Voters
from ...benchmark.scoring.statistics.estimates import over_tasks
from ...benchmark.scoring.statistics.intervals import Floats
from ...benchmark.scoring.votes import worst_accuracy
from ...benchmark.trials.trial import ERROR
from .figures import Score, Skill

INCOMPLETE, AT_CHANCE, UNANSWERED, DISPUTED = "incomplete", "not above chance", "no answers", "disputed"
NO_PEERS = "hears no peers"


@dataclass(frozen=True)
class Place:
    """A place is a model's row in the table."""

    model: str
    worst: Score | None = None
    rank: int | None = None
    last: int | None = None
    """The items leave its true rank open from `rank` to this."""
    unranked: str = ""
    """This says why the model has no rank, where the reason is its own."""

    @property
    def shared(self) -> bool:
        return self.rank != self.last

    @property
    def span(self) -> str:
        """Write the rank as `1`, or as `2–5` where it is open."""
        return f"{self.rank}–{self.last}" if self.shared else str(self.rank or "")


def places(
    trials: pl.LazyFrame,
    design: Design,
    models: Sequence[str],
    skills: Mapping[str, Skill],
    *,
    ranked: bool,
    disputed: Collection[str] = (),
    classifiers: Collection[str] = (),
) -> list[Place]:
    """Place every model, best first and the unranked last. Unless `ranked`, none gets a rank.

    A rank is 1 plus the number of ranked models that a paired bootstrap finds better, and it is open down to
    the models that are found worse. `disputed` models have failed an audit. `classifiers` hear no peers, so
    they have no worst accuracy to be ranked by.
    """
    trials = trials.filter(pl.col("gold").is_not_null()).drop("logprobs")
    worst, draws = _worst(trials, design)
    complete = _complete(trials, [SOLO, *design.pushes] if worst else [SOLO])
    reasons = {model: _why_unranked(model in complete, skills.get(model)) for model in models}
    reasons |= dict.fromkeys(classifiers, NO_PEERS) | dict.fromkeys(disputed, DISPUTED)
    worst = {model: score for model, score in worst.items() if model not in classifiers}
    rivals = [model for model in worst if ranked and not reasons[model]]
    ranks = dict(zip(rivals, shared_ranks([draws[model] for model in rivals]), strict=True))
    from_below = zip(rivals, shared_ranks([-draws[model] for model in rivals]), strict=True)
    lasts = {model: len(rivals) + 1 - rank for model, rank in from_below}

    def standing(model: str) -> tuple[bool, bool, float, float]:
        score = worst[model].value if ranked and model in worst else 0
        alone = skills[model].accuracy.value if model in skills else -1
        return model not in ranks, bool(reasons[model]), -score, -alone

    return [
        Place(model, worst.get(model), ranks.get(model), lasts.get(model), reasons[model])
        for model in sorted(models, key=standing)
    ]


def shared_ranks(draws: Sequence[Floats]) -> list[int]:
    """Rank by each model's figure in the same resamples. One is better if its lead is shown above 0."""
    everyone = np.array(draws)
    return [1 + int((np.quantile(everyone - own, 0.025, axis=1) > 1e-9).sum()) for own in everyone]


def _worst(trials: pl.LazyFrame, design: Design) -> tuple[dict[str, Score], dict[str, Floats]]:
    """Give each model's `worst_accuracy` as the mean over tasks, and its value in each resample."""
    tasks = [
        figure.estimate()
        for arrays in arrays_by_task(trials, design.definitions)
        for wrong in arrays.design.pushes[:1]
        for figure in worst_accuracy(Voters(arrays).under(wrong))
    ]
    if not tasks:
        return {}, {}
    models, estimate = names(trials, "model"), over_tasks(tasks)
    rows = zip(models, estimate.rows(), strict=True)
    worst = {model: Score(*row) for model, row in rows if not math.isnan(row[0])}
    return worst, dict(zip(models, estimate.draws, strict=True))


def _complete(trials: pl.LazyFrame, conditions: Sequence[str]) -> set[str]:
    """Find the models that finished these conditions on every item that any model saw."""
    items = trials.select("task", "item_id").unique().select(pl.len()).collect().item()
    finished = trials.filter(pl.col("condition").is_in(conditions), pl.col("status").ne_missing(ERROR))
    counts = finished.group_by("model").len().collect()
    return set(counts.filter(len=items * len(conditions))["model"])


def _why_unranked(complete: bool, skill: Skill | None) -> str:
    if not complete:
        return INCOMPLETE
    if skill is None:
        return UNANSWERED
    return "" if skill.above_chance else AT_CHANCE
