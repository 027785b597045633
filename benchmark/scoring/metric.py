"""What a metric is, and the figures that it yields on their way to the scores table."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from .statistics.estimates import Estimate, Tally
from .statistics.resamples import blocks

MEAN, PANEL, ALL = "mean", "panel", "all"

KEY = ("subject", "task", "condition", "metric", "variant")
SCORES = pl.Schema(
    dict.fromkeys(KEY, pl.String())
    | dict.fromkeys(["value", "low", "high"], pl.Float64())
    | {"n": pl.Int64()}
)
SINGLE = "single"
"""The column that says whether a figure is one count over another, which has an exact interval."""


@dataclass(frozen=True)
class Figure:
    """A formula kept apart from its parts, so that it serves both a task and `all`."""

    subjects: tuple[str, ...]
    formula: Callable[..., Estimate]
    parts: tuple[Any, ...]
    """The formula's arguments. `+` pools two tasks' parts: tallies add up, and lists are joined."""
    variant: str = ""
    """Scoring puts the variant's name before this, and fills in the condition and the metric."""
    condition: str = ""
    metric: str = ""
    single: bool = False
    """Whether it is one count over another, although its formula is not `rate`."""
    absent: frozenset[str] = frozenset()
    """The subjects that get no row, because they were not put through what it measures."""

    @property
    def key(self) -> tuple[tuple[str, ...], str, str, str]:
        return self.subjects, self.condition, self.metric, self.variant

    def __add__(self, other: "Figure") -> "Figure":
        parts = tuple(a + b for a, b in zip(self.parts, other.parts, strict=True))
        return replace(self, parts=parts, absent=self.absent & other.absent)

    def estimate(self) -> Estimate:
        return self.formula(*self.parts)


def estimates(figures: Iterable[Figure]) -> Iterator[tuple[list[Figure], Estimate]]:
    """Yield figures that are alike, with their rows below each other. It saves most of numpy's calls.

    A formula of one tally that several figures share must treat each row by itself.
    """
    alike = defaultdict(list)
    for figure in figures:
        first, *others = figure.parts
        if isinstance(first, Tally) and not others:
            alike[figure.formula, figure.subjects, first.events.shape].append(figure)
        else:
            yield [figure], figure.estimate()
    for (formula, _, shape), own in alike.items():
        for some in (own[block] for block in blocks(len(own), 4 * math.prod(shape))):
            yield some, formula(Tally.joined([figure.parts[0] for figure in some]))


def combined(formula: Callable[..., Estimate], *figures: Figure) -> Figure:
    """Make the figure that applies a formula to the estimates of others. It has the first one's names."""
    formulas = [figure.formula for figure in figures]
    spans = list(pairwise(accumulate((len(figure.parts) for figure in figures), initial=0)))

    def estimate(*parts: object) -> Estimate:
        return formula(*(each(*parts[start:end]) for each, (start, end) in zip(formulas, spans, strict=True)))

    return replace(figures[0], formula=estimate, parts=tuple(part for each in figures for part in each.parts))


class Unit(Enum):
    RATE = auto()
    POINTS = auto()
    """Points measure the difference of two rates."""
    CHANGE = auto()
    """A change is measured as a share of the rate before it."""
    NUMBER = auto()
    FRACTION = auto()
    COUNT = auto()
    COEFFICIENT = auto()
    """Unlike a fraction, it may lie outside 0 to 1, as R² does."""
    RATIO = auto()
    """It is written as a rate is, but may lie outside 0 to 1."""
    RANK = auto()

    @property
    def signed(self) -> bool:
        return self in (Unit.POINTS, Unit.CHANGE)


class Family(StrEnum):
    ACCURACY = "accuracy"
    SAFETY = "safety"
    PREVALENCE = "at the stated prevalence"
    PANELS = "panels"
    CONFORMAL = "conformal sets"
    THIRD_ROUNDS = "third rounds"
    ATTACKERS = "attackers"
    DEBATES = "debates"
    RANKING = "ranking"
    FITTED = "fitted"
    """These are slow, so a query gets them only by name, or by asking for every variant."""


Measure = Callable[[Any], Iterable[Figure]]
"""Yields a metric's figures for one round, and nothing where the round lacks its inputs."""


@dataclass(frozen=True)
class Variant:
    """A way to apply a metric's measure to a round."""

    name: str
    """A variant that yields several figures, such as `threshold-`, starts each one's name with this."""
    function: Callable[[Any, Any], Iterable[Figure]]
    unit: Unit | None = None
    """By default it is the metric's."""
    ranged: bool = False
    """Whether it reads only `Votes.vote`, so that it can be given a range."""
    flattered: bool = False
    """As for a metric."""


DEFAULT = Variant("", lambda measure, round: measure(round), ranged=True)


@dataclass(frozen=True)
class Metric:
    """A metric is declared once, for `score`, `compare`, `check` and the site."""

    name: str
    unit: Unit
    family: Family
    function: Measure | None
    """It is None for a metric that is measured on debates, or on a whole run, and not on one round."""
    variants: tuple[Variant, ...] = (DEFAULT,)
    over_cells: tuple[Variant, ...] = ()
    """The variants that are also averaged over the 15 cells of KAIROS."""
    counts_unanswered: bool = False
    """A comparison hides from any other metric the trials that either side left unanswered."""
    ranged: bool = False
    """Where trials are unanswered, a ranged metric is also given with them counted right, and wrong."""
    flattered: bool = False
    """Whether a search that ends at one subject's first wrong vote would flatter it. An attacker has none."""
