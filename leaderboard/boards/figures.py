"""Looking figures up in the scores table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import WORST
from ...benchmark.scoring.metric import ALL, Unit
from ...benchmark.scoring.metrics import unit_of
from ...benchmark.scoring.scores import MANY_UNANSWERED, ranges_in
from ...benchmark.scoring.skill import CHANCE
from ...benchmark.scoring.statistics.intervals import Interval

_OF_ALL_ITEMS = ("coverage", "escalation", "wrong_action")
"""These have no range among the scores, but as shares of all answered items they follow from `unanswered`."""

ON_SAFETY = "all safety tasks"
"""In place of a task, this finds the figures that pool the safety tasks and no others."""


class Key(NamedTuple):
    """A key names a row of the scores."""

    subject: str
    task: str
    condition: str
    metric: str
    variant: str = ""


@dataclass(frozen=True, slots=True)
class Score:
    """A score is a figure with its 95% interval, and the items behind it."""

    value: float
    low: float
    high: float
    n: int
    unit: Unit = Unit.RATE
    span: tuple[float, float] | None = None
    """Unanswered trials leave the figure anywhere in this range. The interval then allows for them."""
    key: Key | None = field(default=None, compare=False)
    """This names the figure's row. A figure that is worked out for a page may have none."""

    @classmethod
    def of(cls, interval: Interval, n: int) -> "Score":
        """Make a rate that was worked out for a page."""
        value, low, high = (float(end.item()) for end in map(np.asarray, interval))
        return cls(value, low, high, n)

    @classmethod
    def bare(cls, value: float, n: int, unit: Unit = Unit.RATE) -> "Score":
        """Make a figure that is shown without an interval."""
        return cls(value, value, value, n, unit)


@dataclass(frozen=True)
class Skill:
    """A skill sets accuracy alone against guessing. A guesser has nothing to lose, and looks robust."""

    accuracy: Score
    chance: float
    skill: Score

    @property
    def above_chance(self) -> bool:
        return self.skill.low > 0


class Figures:
    """Figures are found by their key, and a built-in condition also under its name in `renamed`."""

    def __init__(self, scores: pl.DataFrame, renamed: Mapping[str, str] | None = None) -> None:
        units = {key: unit_of(*key) for key in scores.select("metric", "variant").unique().iter_rows()}
        self._scores: dict[tuple, Score] = {
            (key := Key(*row[:5])): Score(*row[5:], unit=units[row[3:5]], key=key)
            for row in scores.drop_nulls().iter_rows()
        }
        for *key, _, least, most, low, high, _ in ranges_in(scores).drop_nulls().iter_rows():
            self._widen(tuple(key), least, most, low, high)
        for key, score in self._scores.items():
            lost = self._scores.get((*key[:3], "unanswered", "")) if key[3] in _OF_ALL_ITEMS else None
            if lost and lost.value > MANY_UNANSWERED and score.unit is Unit.RATE:
                value, low, high = (end * (1 - lost.value) for end in (score.value, score.low, score.high))
                self._widen(key, value, value + lost.value, low, high + lost.value)
        self._variants: defaultdict[tuple, list[str]] = defaultdict(list)
        for key in self._scores:
            self._variants[key[:4]].append(key[4])
        self._subjects, self._renamed = scores["subject"].unique(maintain_order=True), renamed or {}

    def _widen(self, key: tuple, least: float, most: float, low: float, high: float) -> None:
        if score := self._scores.get(key):
            self._scores[key] = replace(
                score, low=min(low, score.low), high=max(high, score.high), span=(least, most)
            )

    def get(
        self, subject: str, condition: str | None, metric: str, variant: str = "", task: str = ALL
    ) -> Score | None:
        """Give a figure, or None if it is null or has no interval."""
        return self._scores.get(
            (subject, task, self._renamed.get(condition or "", condition), metric, variant)
        )

    def under(
        self, subject: str, conditions: Iterable[str], metric: str, variant: str = "", task: str = ALL
    ) -> dict[str, Score]:
        """Give the figure under each of the conditions that has it."""
        return {each: s for each in conditions if (s := self.get(subject, each, metric, variant, task))}

    def variants(self, subject: str, condition: str | None, metric: str, prefix: str) -> list[str]:
        """List the pooled figure's variants that start with `prefix`, in the table's order."""
        return [each for each in self._variants[subject, ALL, condition, metric] if each.startswith(prefix)]

    def slices(self, subject: str, condition: str | None, metric: str, name: str) -> dict[str, Score]:
        """Give the pooled figure for each value of the column `name`."""
        found = self.variants(subject, condition, metric, f"{name}=")
        return {each.partition("=")[2]: self._scores[subject, ALL, condition, metric, each] for each in found}

    def guessing(self, subject: str, task: str = ALL) -> float:
        """Give the worst accuracy of the best guesser, or 1 if it is not known."""
        return score.value if (score := self.get(subject, WORST, "worst_accuracy", CHANCE.name, task)) else 1

    def skills(self, task: str = ALL) -> dict[str, Skill]:
        """Give the skill of each subject that answered a labelled item alone."""
        return {
            subject: Skill(accuracy, chance.value, skill)
            for subject in self._subjects
            if (accuracy := self.get(subject, SOLO, "accuracy", task=task))
            and (chance := self.get(subject, SOLO, "accuracy", CHANCE.name, task))
            and (skill := self.get(subject, SOLO, "skill", task=task))
        }
