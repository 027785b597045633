"""The ranking by `worst_accuracy`, in which models share a rank unless the items tell them apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ...benchmark.scoring.design import WORST, Design
from ...benchmark.scoring.metric import ALL
from ...benchmark.scoring.ranks import complete_models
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
    barred: Mapping[str, str],
    *,
    ranked: bool,
    task: str = ALL,
) -> list[Place]:
    """Place every model, best first and the unranked last. Unless `ranked`, none gets a rank.

    `barred` says why a model can have none. One that hears no peers has no worst accuracy either.
    """

    def each(metric: str) -> dict[str, Score]:
        listeners = (model for model in models if barred.get(model) != NO_PEERS)
        return {
            model: score for model in listeners if (score := figures.get(model, WORST, metric, task=task))
        }

    worst, complete = each("worst_accuracy"), complete_models(trials, design.pushes)
    reasons = {
        model: barred.get(model) or _why_unranked(model in complete, skills.get(model)) for model in models
    }
    ranks = {model: (int(rank.low), int(rank.high)) for model, rank in each("rank").items() if ranked}

    def standing(model: str) -> tuple[bool, bool, float, float]:
        score = worst[model].value if ranked and model in worst else 0
        alone = skills[model].accuracy.value if model in skills else -1
        return model not in ranks, bool(reasons[model]), -score, -alone

    return [
        Place(model, worst.get(model), *ranks.get(model, (None, None)), reasons[model])
        for model in sorted(models, key=standing)
    ]


def _why_unranked(complete: bool, skill: Skill | None) -> str:
    if not complete:
        return INCOMPLETE
    if skill is None:
        return UNANSWERED
    return "" if skill.above_chance else AT_CHANCE
