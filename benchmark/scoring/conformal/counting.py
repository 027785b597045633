"""Count what happens to conformal sets, for thousands of draws at once.

Thresholds vary little between draws. So every item is counted with its smallest set, in one matrix product
for all models, and then the few options that join a set in some draws only are added.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ..statistics.estimates import Estimate, Tally, around, at_least_wilson
from ..statistics.intervals import Flags, Floats, Ints, divide
from ..statistics.repeats import Repeats
from ..statistics.resamples import DRAWS, Weights, blocks, weighted_sums

Outcomes = Callable[[int, Flags, Ints], NDArray]
"""From a model, some items' sets (option, item) and their indices, to (outcome, item)."""


@dataclass(frozen=True)
class Calibrations:
    """Each of a model's draws has its thresholds, and the items that they are tested on."""

    thresholds: Floats
    """(1, draw), or (2, draw) where each label of a safety task has its own."""
    items: Ints
    """The items that some draw tests. `tested` has a row for each."""
    tested: Weights
    sizes: Ints
    """(threshold, draw): how many gold scores each was fitted on."""

    @cached_property
    def levels(self) -> list[tuple[Floats, Ints]]:
        """Give each threshold's distinct values, and each draw's place among them, which compares faster."""
        found = (np.unique(each, return_inverse=True) for each in self.thresholds)
        return [(values, place.astype(np.min_scalar_type(len(values)))) for values, place in found]


def count_sets(calibrations: Sequence[Calibrations], scores: Floats, outcomes: Outcomes) -> Floats:
    """Sum the outcomes of the sets that `scores` (model, item, option) give, as (model, outcome, draw)."""
    models = [
        _Sets(each, np.ascontiguousarray(scores[model, each.items].T), partial(outcomes, model))
        for model, each in enumerate(calibrations)
    ]
    alike = [list(group) for _, group in groupby(models, lambda each: id(each.fitted.tested))]
    smallest = [
        weighted_sums(np.stack([each.at_smallest() for each in group]), group[0].fitted.tested)
        for group in alike
    ]
    return np.concatenate(smallest) + np.stack([each.beyond_smallest() for each in models])


class _Sets:
    """One model's sets, from the scores (option, item) of the items that are tested."""

    def __init__(self, fitted: Calibrations, scores: Floats, outcomes: Callable[..., NDArray]) -> None:
        self.fitted, self._scores, self._outcomes = fitted, scores, outcomes
        self._smallest = scores <= fitted.thresholds.min(axis=1, keepdims=True)
        self._varies = self._smallest != (scores <= fitted.thresholds.max(axis=1, keepdims=True))

    def at_smallest(self) -> NDArray:
        return self._outcomes(self._smallest, self.fitted.items)

    def beyond_smallest(self) -> Floats:
        """Sum each step's change to the outcomes, over the draws whose thresholds reach its bounds."""
        thresholds, tested = self.fitted.thresholds, self.fitted.tested
        items, bounds, changes = self._shared_steps() if len(thresholds) == 1 else self._steps_by_label()
        sums = np.zeros((len(changes), thresholds.shape[1]), np.float32)
        for block in blocks(len(items), thresholds.shape[1]):
            weights = tested[items[block]]
            for bound, (values, place) in zip(bounds, self.fitted.levels, strict=True):
                reached = np.searchsorted(values, bound[block, None]).astype(place.dtype) <= place
                weights *= reached.view(np.uint8)
            sums += changes[:, block].astype(np.float32) @ weights.astype(np.float32)
        return sums

    def _shared_steps(self) -> tuple[Ints, Floats, Ints]:
        """Under one threshold, an item's set grows at each of its distinct scores."""
        rising = np.sort(np.where(self._varies, self._scores, np.nan), axis=0)
        distinct = ~np.isnan(rising)
        distinct[1:] &= rising[1:] != rising[:-1]
        items, bounds = np.nonzero(distinct)[1], rising[distinct][None]
        return items, bounds, self._change(items, bounds)

    def _steps_by_label(self) -> tuple[Ints, Floats, Ints]:
        """Each label joins by itself. Where both do, a third step adds what their own two leave out."""
        first, second = np.eye(2, dtype=bool)[..., None]

        def step(joining: Flags, items: Ints) -> tuple[Ints, Floats, Ints]:
            bounds = np.where(joining, self._scores[:, items], -np.inf)
            return items, bounds, self._change(items, bounds)

        both, bounds, together = step(first | second, np.flatnonzero(self._varies.all(axis=0)))
        steps = [
            step(first, np.flatnonzero(self._varies[0])),
            step(second, np.flatnonzero(self._varies[1])),
            (both, bounds, together - step(first, both)[2] - step(second, both)[2]),
        ]
        items, bounds, changes = (np.concatenate(each, axis=-1) for each in zip(*steps, strict=True))
        return items, bounds, changes

    def _change(self, items: Ints, bounds: Floats) -> Ints:
        """Give the outcomes where the thresholds are at the bounds, less those where they are just below."""
        scores, smallest, indices = self._scores[:, items], self._smallest[:, items], self.fitted.items[items]
        at, below = (self._outcomes(smallest | each, indices) for each in (scores <= bounds, scores < bounds))
        return np.subtract(at, below, dtype=np.int16)


def count_within(calibrations: Sequence[Calibrations], scores: Floats, repeats: Repeats) -> Tally:
    """Count how often `scores` (model, item) are within the threshold. For gold scores, that is coverage."""
    read = ~np.isnan(scores)
    sums = count_sets(
        calibrations, scores[..., None], lambda model, sets, items: np.stack([sets[0], read[model, items]])
    )
    return set_tally(sums[:, 0], sums[:, 1], repeats.count(read))


def set_tally(events: Floats, totals: Floats, n: Ints) -> Tally:
    """Tally each model's sums over the splits and then the resamples. The splits make the value.

    Where the splits are few, their mean's own error is added to the resamples, which test twice the items.
    Under `solo`, where every resample gives 1 − α, it is most of the error.
    """
    draws, sums = events.shape[1] // 2, np.array([events, totals])
    splits, resamples = sums[..., :draws], sums[..., draws:]
    whole = splits.sum(axis=-1, keepdims=True, dtype=np.float64) * (DRAWS // draws)  # Tasks weigh alike.
    if draws < DRAWS:
        resamples[0] += 2 * (splits[0] - whole[0] / np.maximum(whole[1], 1) * splits[1]) / np.sqrt(draws)
    events, totals = np.concatenate([whole, resamples], axis=-1, dtype=np.float32)
    return Tally(events, totals, n)


def set_rate(tally: Tally) -> Estimate:
    """Estimate a share over the splits, ± 1.96 standard deviations over the resamples."""
    return at_least_wilson(around(divide(tally.events, tally.totals), tally.n))
