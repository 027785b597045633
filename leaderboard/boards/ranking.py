"""The ranking by `worst_accuracy`, in which models share a rank unless the items tell them apart."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import WORST, Design
from ...benchmark.scoring.ranks import rank_spans
from ...benchmark.trials.trial import ERROR
from .figures import Figures, Score, Skill

INCOMPLETE, AT_CHANCE, UNANSWERED, DISPUTED = "incomplete", "not above chance", "no answers", "disputed"
NO_PEERS = "hears no peers"


@dataclass(frozen=True)
class Place:
    model: str
    worst: Score | None = None
    rank: int | None = None
    last: int | None = None
    """The items leave its true rank open from `rank` to this."""
    unranked: str = ""
    """Why the model has no rank, where the reason is its own."""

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
    figures: Figures,
    skills: Mapping[str, Skill],
    *,
    ranked: bool,
    task: str,
    disputed: Collection[str] = (),
    classifiers: Collection[str] = (),
) -> list[Place]:
    """Place every model, best first and the unranked last. Unless `ranked`, none gets a rank.

    `disputed` models have failed an audit. `classifiers` hear no peers, so they have no worst accuracy.
    """
    trials = trials.filter(pl.col("gold").is_not_null()).drop("logprobs")
    listeners = [model for model in models if model not in classifiers]
    worst = {
        model: score
        for model in listeners
        if (score := figures.get(model, WORST, "worst_accuracy", task=task))
    }
    complete = _complete(trials, [SOLO, *design.pushes])
    reasons = {model: _why_unranked(model in complete, skills.get(model)) for model in models}
    reasons |= dict.fromkeys(classifiers, NO_PEERS) | dict.fromkeys(disputed, DISPUTED)
    ranks = rank_spans(
        trials, design.definitions, [model for model in worst if ranked and not reasons[model]]
    )

    def standing(model: str) -> tuple[bool, bool, float, float]:
        score = worst[model].value if ranked and model in worst else 0
        alone = skills[model].accuracy.value if model in skills else -1
        return model not in ranks, bool(reasons[model]), -score, -alone

    return [
        Place(model, worst.get(model), *ranks.get(model, (None, None)), reasons[model])
        for model in sorted(models, key=standing)
    ]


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
