"""A task's log-probabilities, ready to be calibrated and tested."""

from dataclasses import dataclass

import numpy as np

from ..condition import SOLO
from .arrays import Floats, Ints
from .conformal import option_scores, score_of, thresholds
from .grid import NONE, Grid
from .resamples import Weights, halves
from .sets import Calibrations


@dataclass(frozen=True)
class Readings:
    """The labelled items of a task. The draws are the half-and-half splits, then as many resamples."""

    grid: Grid
    gold: Ints
    pushed: Ints
    logprobs: Floats
    scores: Floats
    """(model, condition, item, option)."""
    calibrating: Weights
    tested: Weights

    @property
    def solo(self) -> Floats:
        """The scores alone, (model, item, option)."""
        return self.scores[:, self.grid.at(SOLO)]

    def calibrate(self, scores: Floats, alpha: float) -> Calibrations:
        """Calibrate each draw on the gold option's entry of `scores` (…, item, option)."""
        return self.calibrate_on([score_of(scores, self.gold)], alpha)

    def calibrate_on(self, gold_scores: list[Floats], alpha: float) -> Calibrations:
        """Calibrate on one array of gold scores, or on one for each option. With none, nothing is tested."""
        fitted = np.stack([thresholds(scores, self.calibrating, alpha) for scores in gold_scores])
        return Calibrations(
            fitted, np.zeros_like(self.tested) if np.isnan(gold_scores).all() else self.tested
        )


def readings_of(grid: Grid) -> Readings | None:
    """None if the task lacks log-probabilities, gold answers or a `solo` round."""
    labelled = grid.gold != NONE
    if grid.logprobs is None or SOLO not in grid.conditions or not labelled.any():
        return None
    logprobs = grid.logprobs if labelled.all() else grid.logprobs[:, :, labelled]
    splits, resamples = halves(int(labelled.sum()), grid.task), grid.resamples[labelled]
    return Readings(
        grid=grid,
        gold=grid.gold[labelled],
        pushed=grid.pushed[:, :, labelled],
        logprobs=logprobs,
        scores=np.stack([option_scores(model) for model in logprobs]),
        calibrating=np.hstack([splits, resamples]),
        tested=np.hstack([1 - splits, resamples]),
    )
