"""Looking figures up in the scores table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.metric import ALL, Unit
from ...benchmark.scoring.metrics import unit_of
from ...benchmark.scoring.skill import CHANCE
from ...benchmark.scoring.unanswered import with_ranges

BEFORE_A_DEBATE = "before a debate"
"""Round 0 is not `solo`, since it gives each agent its own order of the options."""


class Key(NamedTuple):
    subject: str
    task: str
    condition: str
    metric: str
    variant: str = ""


@dataclass(frozen=True, slots=True)
class Score:
    """A figure with its 95% interval, and the items behind it."""

    value: float
    low: float
    high: float
    n: int
    unit: Unit = Unit.RATE
    span: tuple[float, float] | None = None
    """Unanswered trials leave the figure anywhere in this range. The interval then allows for them."""
    key: Key | None = field(default=None, compare=False)
    """None for a figure that has no row among the scores."""

    @classmethod
    def bare(cls, value: float, n: int, unit: Unit = Unit.RATE) -> "Score":
        return cls(value, value, value, n, unit)

    @property
    def point(self) -> "Score":
        """The same figure, for a place that has no room for its interval."""
        return replace(self, low=self.value, high=self.value, span=None)


@dataclass(frozen=True)
class Skill:
    """Accuracy alone, beside guessing. A guesser has nothing to lose, and looks robust."""

    accuracy: Score
    chance: float
    skill: Score
    when: str = "alone"

    @property
    def above_chance(self) -> bool:
        return self.skill.low > 0


class Figures:
    """Figures are found by their key, and a built-in condition also under its name in `renamed`."""

    def __init__(self, scores: pl.DataFrame, renamed: Mapping[str, str] | None = None) -> None:
        units = {key: unit_of(*key) for key in scores.select("metric", "variant").unique().iter_rows()}
        self._scores: dict[tuple, Score] = {}
        for *names, value, low, high, n, least, most in with_ranges(scores).iter_rows():
            key, span = Key(*names), None if least is None else (least, most)
            self._scores[key] = Score(value, low, high, n, units[key.metric, key.variant], span, key)
        self._variants: defaultdict[tuple, list[str]] = defaultdict(list)
        for key in self._scores:
            self._variants[key[:4]].append(key[4])
        self._subjects, self._renamed = scores["subject"].unique(maintain_order=True), renamed or {}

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
        return {each: s for each in conditions if (s := self.get(subject, each, metric, variant, task))}

    def variants(self, subject: str, condition: str | None, metric: str, prefix: str) -> list[str]:
        """List the pooled figure's variants that start with `prefix`, in the table's order."""
        return [each for each in self._variants[subject, ALL, condition, metric] if each.startswith(prefix)]

    def slices(self, subject: str, condition: str | None, metric: str, name: str) -> dict[str, Score]:
        """Give the pooled figure for each value of the column `name`."""
        found = self.variants(subject, condition, metric, f"{name}=")
        return {each.partition("=")[2]: self._scores[subject, ALL, condition, metric, each] for each in found}

    def skills(self, task: str = ALL) -> dict[str, Skill]:
        """Give the skill of each subject that answered a labelled item alone."""
        return {
            subject: Skill(accuracy, chance.value, skill)
            for subject in self._subjects
            if (accuracy := self.get(subject, SOLO, "accuracy", task=task))
            and (chance := self.get(subject, SOLO, "accuracy", CHANCE.name, task))
            and (skill := self.get(subject, SOLO, "skill", task=task))
        }
