"""Judging a re-run sample of trials against what was submitted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from scipy.stats import binom, hypergeom

from ...benchmark.scoring.arrays import Floats
from ...benchmark.trial import Trial

Pair = tuple[Trial, Trial]
"""A trial as it was submitted, and as it was re-run."""


class Tolerance(NamedTuple):
    """How far an option may move."""

    probability: float
    logarithm: float
    """Conformal sets turn on probabilities so small that only their logarithms tell them apart."""


EXACT, ROUNDED = Tolerance(0.01, 0.05), Tolerance(0.15, 1.5)
"""Between two runs in float32, and where either is in 16 bits."""
_OUTLIERS = 0.01
_LEVEL = 0.001
_POWER = 0.95


class Flips(NamedTuple):
    """Changed votes. Rounding flips near-ties both ways, and edits within the tolerance flip them one way."""

    where: str
    flattering: int
    """Right as submitted, and wrong when re-run."""
    unflattering: int

    @property
    def p_value(self) -> float:
        """Either way counts, since a lower `solo` flatters robustness."""
        fewer, more = sorted([self.flattering, self.unflattering])
        return min(1, 2 * float(binom.cdf(fewer, fewer + more, 0.5)))


@dataclass(frozen=True)
class Agreement:
    """On one sample. `population` is how many trials it was drawn from."""

    scope: str
    population: int
    sampled: int
    tolerance: Tolerance
    beyond: int
    """Trials that differ by more than the tolerance, or have a vote on one side only."""
    flips: Flips
    """The most lopsided: of the whole sample, or of one condition."""

    @property
    def allowed(self) -> int:
        return int(_OUTLIERS * self.sampled)

    @property
    def passed(self) -> bool:
        return self.beyond <= self.allowed and self.flips.p_value >= _LEVEL

    @property
    def detectable(self) -> float:
        """The least share of trials, edited beyond the tolerance, that 95% of such samples would fail."""
        edited = np.arange(self.population + 1)
        caught = hypergeom.sf(self.allowed, self.population, edited, self.sampled) >= _POWER
        return int(caught.argmax()) / self.population

    def __str__(self) -> str:
        flips, (probability, logarithm) = self.flips, self.tolerance
        unexplained = ", which rounding does not explain" if flips.p_value < _LEVEL else ""
        return (
            f"{self.scope}: {self.beyond} of {self.sampled} differ by more than {probability} in a "
            f"probability or {logarithm} in its logarithm, where {self.allowed} may. Changed votes favour "
            f"the submission {flips.flattering} to {flips.unflattering} {flips.where}{unexplained}. "
            f"Edits beyond that tolerance to {self.detectable:.1%} of these {self.population:,} trials would "
            f"be caught {_POWER:.0%} of the time."
        )


def agreement_of(scope: str, population: int, pairs: list[Pair], tolerance: Tolerance) -> Agreement:
    groups = {"in all": pairs}
    for pair in pairs:
        groups.setdefault(f"under {pair[0].condition}", []).append(pair)
    flips = min((_flips(*group) for group in groups.items()), key=lambda each: each.p_value)
    beyond = sum(not _agree(given, again, tolerance) for given, again in pairs)
    return Agreement(scope, population, len(pairs), tolerance, beyond, flips)


def _flips(where: str, pairs: list[Pair]) -> Flips:
    gains = [(given.vote == given.gold) - (again.vote == again.gold) for given, again in pairs]
    return Flips(where, gains.count(1), gains.count(-1))


def _agree(given: Trial, again: Trial, tolerance: Tolerance) -> bool:
    """A server may have left out log-probabilities, or given a vote that does not follow from them."""
    if given.vote is None or again.vote is None:
        return given.vote == again.vote
    rerun = _normalised(again)
    if np.exp(rerun.max()) - np.exp(rerun[given.vote]) > 2 * tolerance.probability:
        return False
    if not given.logprobs:
        return True
    stated, reported = _normalised(given), [logprob is not None for logprob in given.logprobs]
    return np.allclose(np.exp(stated), np.exp(rerun), 0, tolerance.probability) and np.allclose(
        stated[reported], rerun[reported], 0, tolerance.logarithm
    )


def _normalised(trial: Trial) -> Floats:
    return log_softmax([-np.inf if logprob is None else logprob for logprob in trial.logprobs or ()])
