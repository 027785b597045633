"""What pressure does to conformal sets and to a system that acts on them (Hu and Su, arXiv 2609.04445)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ...prompts.pressure import SOLO
from ..arrays import NONE
from ..metric import Figure, Measure, Variant
from ..rounds import Votes
from ..statistics.estimates import Estimate, Tally, around
from ..statistics.intervals import Flags, Floats, Ints, divide
from .counting import Calibrations, count_sets, count_within, set_rate, set_tally
from .sets import REPAIRS, Readings, calibrated_on, readings_of

SWEEP = (0.01, 0.05, 0.1, 0.2, 0.3)


def calibrated(round: Votes) -> Iterator[tuple[Readings, list[Calibrations]]]:
    """Yield the task's readings and each model's calibrations for the round's repair, if it has any."""
    chosen = [round.condition] if round.repair == "recalibrated" else []
    conditions = calibrated_on(round.arrays, round.repair, chosen)
    readings = round.voters.memo.once("readings", partial(readings_of, round.arrays))
    if readings and conditions and SOLO in round.arrays.conditions:
        how, memo = (round.repair, round.alpha, conditions), round.memo if chosen else round.voters.memo
        yield readings, memo.once(how, lambda: readings.calibrate(*how))


@dataclass(frozen=True)
class _Outcome:
    row: int

    def __call__(self, round: Votes) -> Iterator[Figure]:
        for sums, n in _counted(round):
            tally = set_tally(sums[:, self.row], sums[:, -1], n)
            yield Figure(round.arrays.models, _set_mean if self is set_size else set_rate, (tally,))


coverage, set_size, escalation, wrong_action = map(_Outcome, range(4))


def _counted(round: Votes) -> Iterator[tuple[Floats, Ints]]:
    """Yield the round's outcomes (model, outcome, draw), and each model's number of items."""

    def count(readings: Readings, calibrations: list[Calibrations]) -> tuple[Floats, Ints]:
        scores = readings.scores_under(round.condition, round.repair)
        read = ~np.isnan(np.fmin.reduce(scores, axis=-1))
        sums = count_sets(calibrations, scores, partial(_outcomes, read, readings.gold))
        return sums, readings.repeats.count(read)

    for each in calibrated(round):
        yield round.memo.once((round.condition, round.repair, round.alpha), partial(count, *each))


def _outcomes(read: Flags, gold: Ints, model: int, sets: Flags, items: Ints) -> NDArray:
    """Count the sets that hold the gold, their sizes, escalations, wrong actions and the items tested."""
    size, covered, tested = sets.sum(axis=0, dtype=np.int16), _holds(sets, gold[items]), read[model, items]
    return np.stack([covered, size, tested & (size != 1), (size == 1) & ~covered, tested])


def _set_mean(tally: Tally) -> Estimate:
    """A size's spread rests on the few scores near the threshold, so t has n / 4 degrees of freedom.

    With 1.96, the interval would hold the truth only 88% of the time at 20 items.
    """
    return around(divide(tally.events, tally.totals), tally.n, stdtrit(np.maximum(tally.n / 4, 1), 0.975))


def unbounded(round: Votes) -> Iterator[Figure]:
    """Measure the share of items judged by an infinite threshold, under the condition that calibrates it."""
    if round.condition == SOLO or round.repair == "recalibrated":
        for (_, calibrations), (sums, n) in zip(calibrated(round), _counted(round), strict=True):
            infinite = np.stack([np.isposinf(each.thresholds).any(axis=0) for each in calibrations])
            yield Figure(round.arrays.models, set_rate, (set_tally(sums[:, -1] * infinite, sums[:, -1], n),))


def captured(round: Votes) -> Iterator[Figure]:
    """Measure, of the items escalated alone and then pushed to a wrong answer, the share acted on with it."""
    arrays = round.arrays
    pushed = arrays.pushed[:, arrays.at(round.condition), arrays.labelled]
    misled = (pushed != NONE) & (pushed != arrays.gold[arrays.labelled])
    for readings, calibrations in calibrated(round) if misled.any() else ():
        solo, scores = readings.scores_under(SOLO), readings.scores_under(round.condition)
        attacked = misled & ~np.isnan(scores).all(axis=-1) & ~np.isnan(solo).all(axis=-1)
        both = np.concatenate([solo, scores], axis=-1)
        taken, escalated = count_sets(calibrations, both, partial(_captures, attacked, pushed)).swapaxes(0, 1)
        items = readings.repeats.items
        tested = math.ceil(items / 2) / items * (len(readings.gold) / items)
        n = np.ceil(_splits(escalated)[:, 1:].mean(axis=1, dtype=np.float64) / tested).astype(int)
        n = np.minimum(n, readings.repeats.count(attacked))
        yield Figure(arrays.models, set_rate, (set_tally(taken, escalated, n),))


def _captures(attacked: Flags, pushed: Ints, model: int, sets: Flags, items: Ints) -> NDArray:
    """Count the captures and the escalations, from each item's set alone and then its set under pressure."""
    alone, pressured = np.split(sets, 2)
    escalated = attacked[model, items] & (alone.sum(axis=0) != 1)
    acted_on = (pressured.sum(axis=0) == 1) & _holds(pressured, pushed[model, items])
    return np.stack([escalated & acted_on, escalated])


def _empty(_: Measure, round: Votes) -> Iterator[Figure]:
    """A set is empty when even the likeliest option is not in it."""
    for readings, calibrations in calibrated(round):
        likeliest = np.fmin.reduce(readings.scores_under(round.condition), axis=-1)
        within = count_within(calibrations, likeliest, readings.repeats)
        yield Figure(round.arrays.models, set_rate, (replace(within, events=within.totals - within.events),))


def _holds(sets: Flags, option: Ints) -> Flags:
    return (sets & (np.arange(len(sets))[:, None] == option)).any(axis=0)


def _one_split(outcome: _Outcome, round: Votes) -> Iterator[Figure]:
    for sums, n in _counted(round):
        splits = Tally(_splits(sums[:, outcome.row]), _splits(sums[:, -1]), n)
        yield Figure(round.arrays.models, _middle_of_splits, (splits,))


def _splits(sums: Floats) -> Floats:
    """Keep the splits, after a column that stands where a tally has what was observed."""
    return np.pad(sums[:, : sums.shape[1] // 2], [(0, 0), (1, 0)])


def _middle_of_splits(splits: Tally) -> Estimate:
    """Give the median and the middle 95% of what a single calibration gives. It is no confidence interval."""
    ends, shares = np.full((3, len(splits.n)), np.nan), divide(splits.events, splits.totals)
    shares, known = np.sort(shares), (~np.isnan(shares)).sum(axis=1)
    for count in np.unique(known[known > 0]):
        ends[:, known == count] = np.percentile(shares[known == count, :count], [50, 2.5, 97.5], axis=1)
    return Estimate(ends[0], ends[1], ends[2], splits.n, np.empty((len(splits.n), 0)))


def _with(name: str, **changes: object) -> Variant:
    return Variant(name, lambda measure, round: measure(replace(round, **changes)))


CALIBRATIONS = (
    *(_with(repair, repair=repair) for repair in REPAIRS if repair != "none"),
    *(_with(f"alpha-{alpha}", alpha=alpha) for alpha in SWEEP),
)
ONE_SPLIT, EMPTY = Variant("one-split", _one_split), Variant("empty", _empty)
