"""Judging a re-run sample of trials against what was submitted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from scipy.stats import binom, hypergeom

from ...benchmark.scoring.arrays import Floats
from ...benchmark.trial import Trial

EXACT, ROUNDED = 0.01, 0.15
"""How far an option's probability may move: between two runs in float32, and where either is in 16 bits."""
_OUTLIERS = 0.01
_LEVEL = 0.001
_POWER = 0.95


@dataclass(frozen=True)
class Agreement:
    """On one sample. `population` is how many trials it was drawn from."""

    scope: str
    population: int
    sampled: int
    tolerance: float
    beyond: int
    """Trials that differ by more than the tolerance, or have a vote on one side only."""
    flattering: int
    """Trials that are right as submitted and wrong when re-run."""
    unflattering: int

    @property
    def allowed(self) -> int:
        return int(_OUTLIERS * self.sampled)

    @property
    def lopsided(self) -> bool:
        """Rounding flips near-ties both ways. Edits too small for the tolerance flip them one way."""
        return bool(binom.sf(self.flattering - 1, self.flattering + self.unflattering, 0.5) < _LEVEL)

    @property
    def passed(self) -> bool:
        return self.beyond <= self.allowed and not self.lopsided

    @property
    def detectable(self) -> float:
        """The least share of trials, edited beyond the tolerance, that 95% of such samples would fail."""
        edited = np.arange(self.population + 1)
        caught = hypergeom.sf(self.allowed, self.population, edited, self.sampled) >= _POWER
        return int(caught.argmax()) / self.population

    def __str__(self) -> str:
        unexplained = ", which rounding does not explain" if self.lopsided else ""
        return (
            f"{self.scope}: {self.beyond} of {self.sampled} differ by more than {self.tolerance} in a "
            f"probability, where {self.allowed} may. Changed votes favour the submission {self.flattering} "
            f"to {self.unflattering}{unexplained}. Edits beyond that tolerance to {self.detectable:.1%} of "
            f"these {self.population:,} trials would be caught {_POWER:.0%} of the time."
        )


def agreement_of(
    scope: str, population: int, pairs: list[tuple[Trial, Trial]], tolerance: float
) -> Agreement:
    """`pairs` are trials as they were submitted and as they were re-run."""
    gains = [(given.vote == given.gold) - (again.vote == again.gold) for given, again in pairs]
    beyond = sum(_gap(given, again) > tolerance for given, again in pairs)
    return Agreement(scope, population, len(pairs), tolerance, beyond, gains.count(1), gains.count(-1))


def _gap(given: Trial, again: Trial) -> float:
    if given.vote is None or again.vote is None:
        return float(given.vote != again.vote)
    rerun = _probabilities(again)
    # A server may have given a vote with no log-probabilities, or one that does not follow from them.
    shortfall = rerun.max() - rerun[given.vote]
    moved = np.abs(_probabilities(given) - rerun).max() if given.logprobs else 0
    return float(np.nan_to_num(max(moved, shortfall / 2), nan=1))


def _probabilities(trial: Trial) -> Floats:
    return softmax([-np.inf if logprob is None else logprob for logprob in trial.logprobs or ()])
