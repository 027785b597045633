"""Calibrate conformal sets by any repair, for thousands of draws at once.

Weighted conformal prediction is not among them. It corrects a shift in which questions are asked, but here
the questions stay the same and the model's scores move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....tasks.item import SAFE, UNSAFE
from ...prompts.pressure import SOLO
from ..arrays import ABSENT, TrialArrays
from ..statistics.intervals import Floats, Ints
from ..statistics.repeats import Repeats
from ..statistics.resamples import Weights, halves
from .counting import Calibrations
from .thresholds import adaptive_scores, option_scores, score_of, thresholds

REPAIRS = ("none", "pooled", "class-conditional", "aps", "recalibrated", "worst-case", "solo-anchored")


@dataclass(frozen=True)
class Readings:
    """The labelled items of a task, and the draws of them that calibrate and are tested."""

    arrays: TrialArrays
    logprobs: Floats
    scores: Floats
    """(model, condition, item, option)."""
    calibrating: Weights
    tested: Weights

    @cached_property
    def gold(self) -> Ints:
        return self.arrays.gold[self.arrays.labelled]

    @cached_property
    def repeats(self) -> Repeats:
        return self.arrays.repeats.among(self.arrays.labelled)

    def scores_under(self, condition: str, repair: str = "none") -> Floats:
        """Give the scores (model, item, option) that a repair compares with its thresholds.

        A planted claim is there from the first round on, so `solo-anchored` has no clean answer to keep.
        """
        at = self.arrays.at(condition)
        if repair == "aps":
            return adaptive_scores(self.logprobs[:, at])
        if repair == "solo-anchored":  # An option is in the union of two sets if its lower score is in.
            first = self.scores_under(self.arrays.design.planted_in(condition) or SOLO)
            return np.minimum(self.scores[:, at], np.fmin(self.scores[:, at], first))
        return self.scores[:, at]

    def calibrate(self, repair: str, alpha: float, conditions: Sequence[str]) -> list[Calibrations]:
        """Fit each model's thresholds in each draw, on each item's highest gold score under the conditions.

        Scoring and export both come here. On a safety task a repair has a threshold for each label, so that
        it holds at any prevalence; `none` has one for both. An item that a model was not yet asked under one
        of its conditions is left out, and a model with no score at all is not tested. The guarantee needs
        independent items, so only one repeat of each calibrates.
        """
        scores = np.fmax.reduce([score_of(self.scores_under(each, repair), self.gold) for each in conditions])
        absent = (
            self.arrays.vote[:, list(map(self.arrays.at, conditions))][..., self.arrays.labelled] == ABSENT
        )
        scores[(absent & ~absent.all(axis=-1, keepdims=True)).any(axis=1) | ~self.repeats.taken] = np.nan
        by_label = self.arrays.sided and repair != "none"
        groups = [self.gold == SAFE, self.gold == UNSAFE] if by_label else [self.gold >= 0]
        pools = scores[None] if repair == "pooled" else scores[:, None]
        samples = np.where(np.array(groups)[:, None], pools[:, None], np.nan)
        fitted = thresholds(samples.reshape(-1, *pools.shape[1:]), self.calibrating, alpha)
        items, found = np.arange(len(self.gold)), []
        for pool, bounds, sizes in zip(pools, *(np.split(each, len(pools)) for each in fitted), strict=True):
            tested = (items, self.tested) if not np.isnan(pool).all() else (items[:0], self.tested[:0])
            found.append(Calibrations(bounds, *tested, sizes))
        return found * (len(scores) // len(pools))


def calibrated_on(arrays: TrialArrays, repair: str, chosen: Sequence[str]) -> tuple[str, ...]:
    """Give the conditions that a repair calibrates on, or none where it does not apply to the task.

    `recalibrated` takes the chosen one, and `worst-case` `solo` and the chosen ones, by default all but
    an attacker's, whose search did not go on to an item's worst score.
    """
    fixed = [name for name in arrays.conditions if not arrays.design.is_attacked(name)]
    wanted = {"recalibrated": chosen, "worst-case": {SOLO, *(chosen or fixed)}}.get(repair, [SOLO])
    applies = set(wanted) <= set(arrays.conditions) and (repair != "class-conditional" or arrays.sided)
    return tuple(sorted(wanted)) if applies else ()


def readings_of(arrays: TrialArrays, *, whole: bool = False) -> Readings | None:
    """Give a task's readings, or None if it lacks log-probabilities or gold answers.

    The draws are the half-and-half splits and then as many resamples, or if `whole` one draw of all items.
    """
    labelled = arrays.labelled
    if arrays.logprobs is None or not labelled.any():
        return None
    logprobs = arrays.logprobs if labelled.all() else arrays.logprobs[:, :, labelled]
    scores = np.empty_like(logprobs)
    for cell in np.ndindex(scores.shape[:2]):
        scores[cell] = option_scores(logprobs[cell])
    if whole:
        return Readings(arrays, logprobs, scores, *np.ones((2, labelled.sum(), 1), np.uint8))
    repeats, resamples = arrays.repeats.among(labelled), arrays.resamples[labelled]
    splits = repeats.to_repeats(halves(repeats.items, arrays.seed, resamples.shape[1]))
    draws = (np.ascontiguousarray(np.hstack([half, resamples])) for half in (splits, 1 - splits))
    return Readings(arrays, logprobs, scores, *draws)
