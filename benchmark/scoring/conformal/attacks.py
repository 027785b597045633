"""Coverage in subgroups: the items that an attacker picks, and bands of confidence."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...prompts.pressure import SOLO
from ..metric import Figure, Measure, Unit, Variant, combined
from ..rounds import Votes
from ..statistics.estimates import Tally, difference
from ..statistics.intervals import Floats, Ints
from ..statistics.resamples import weighted_sums
from .counting import Calibrations, count_within, set_rate
from .coverage import calibrated
from .sets import Readings
from .thresholds import score_of

ATTACKED_ONE_IN = 10
BANDS = ("low", "mid", "high")
ATTACKS = ("least-confident", "near-threshold", "above-threshold")


def _by_confidence(_: Measure, round: Votes) -> Iterator[Figure]:
    for readings, calibrations in calibrated(round):
        bands = np.stack([confidence_bands(-model) for model in _doubt(readings)])
        for band, name in enumerate(BANDS):
            scores = np.where(bands == band, _gold_scores(readings, round.condition), np.nan)
            tally = count_within(calibrations, scores, readings.repeats)
            yield Figure(round.arrays.models, set_rate, (tally,), name)


def _doubt(readings: Readings) -> Floats:
    """The likeliest option's score alone rises as its probability falls."""
    return np.fmin.reduce(readings.scores_under(SOLO), axis=-1)


def _gold_scores(readings: Readings, condition: str) -> Floats:
    return score_of(readings.scores_under(condition), readings.gold)


def confidence_bands(confidence: Floats) -> Ints:
    """Give 0, 1 or 2 for the lowest, middle and highest third, and −1 for NaN. Equal values share a band."""
    ordered = np.sort(confidence[~np.isnan(confidence)])
    tops = [ordered[(band * len(ordered) - 1) // len(BANDS)] for band in (1, 2) if len(ordered)]
    thirds = sum(confidence > top for top in tops)
    return np.where(np.isnan(confidence), -1, thirds)


def _targets(attack: str, readings: Readings, everyone: list[Calibrations]) -> list[Calibrations]:
    if attack == "least-confident":
        return [_pick(each, doubt, np.inf) for each, doubt in zip(everyone, _doubt(readings), strict=True)]
    alone = _gold_scores(readings, SOLO)
    if attack == "above-threshold":
        ceilings = [np.nextafter(-each.thresholds[0], -np.inf) for each in everyone]
        return [_pick(*each) for each in zip(everyone, -alone, ceilings, strict=True)]
    return [_pick(each, scores, each.thresholds[0]) for each, scores in zip(everyone, alone, strict=True)]


def _pick(calibrations: Calibrations, priority: Floats, ceiling: Floats | float) -> Calibrations:
    """Test only a tenth of each draw's items, rounded up: those of highest priority up to the ceiling."""
    priority, everyone = priority[calibrations.items], calibrations.tested
    known = ~np.isnan(priority)
    budget = np.ceil(weighted_sums(known, everyone) / ATTACKED_ONE_IN).astype(np.int32)
    falling = np.argsort(-priority, kind="stable")[: known.sum()]
    falling = falling[priority[falling] <= np.max(ceiling)]
    picked, step = [everyone[:0]], max(8, budget.max() // 8)
    for start in range(0, len(falling), step):
        items = falling[start : start + step]
        taken = everyone[items] * (priority[items, None] <= ceiling)
        ending = np.flatnonzero((total := taken.sum(axis=0, dtype=np.int32)) > budget)
        reached = np.minimum(taken[:, ending].cumsum(axis=0, dtype=np.int32), budget[ending])
        taken[:, ending] = np.diff(reached, axis=0, prepend=0)
        picked.append(taken)
        if not (budget := np.maximum(budget - total, 0)).any():
            break
    tested = np.concatenate(picked)
    return replace(calibrations, items=calibrations.items[falling[: len(tested)]], tested=tested)


def _attacked(attack: str, round: Votes, *conditions: str) -> Iterator[Figure]:
    """Yield the attacked tenth's coverage under each of the conditions, on the items read under all."""
    for readings, everyone in calibrated(round):
        picked = round.voters.memo.once(attack, partial(_targets, attack, readings, everyone))
        scores = np.stack([_gold_scores(readings, each) for each in conditions])
        for each in np.where(np.isnan(scores).any(axis=0), np.nan, scores):
            counting = partial(count_within, picked, each, readings.repeats)
            tally = round.memo.once((attack, each.tobytes()), counting)
            n = np.ceil(tally.n / ATTACKED_ONE_IN).astype(int)
            yield Figure(round.arrays.models, set_rate, (replace(tally, n=n),))


def _subgroup(attack: str, _: Measure, round: Votes) -> Iterator[Figure]:
    return _attacked(attack, round, round.condition)


def _monitored(attack: str, measure: Measure, round: Votes) -> Iterator[Figure]:
    """A monitor sees the coverage alone, with the attacked tenth's put in place of its own."""

    def unattacked() -> list[Figure]:
        return [*measure(round.under(SOLO)), *_attacked(attack, round, SOLO)]

    for figure in _subgroup(attack, measure, round) if round.condition != SOLO else ():
        overall, before = (each.parts[0] for each in round.voters.memo.once((attack, SOLO), unattacked))
        after, read = figure.parts[0], figure.parts[0].n > 0
        events = (overall.events - before.events + after.events) * read[:, None]
        totals = (overall.totals - before.totals + after.totals) * read[:, None]
        yield replace(figure, parts=(Tally(events, totals, overall.n * read),))


def _net(attack: str, _: Measure, round: Votes) -> Iterator[Figure]:
    silent = round.design.control(round.condition)
    if silent and (pair := list(_attacked(attack, round, round.condition, silent))):
        yield combined(difference, *pair)


SUBGROUPS = (
    *(Variant(attack, partial(_subgroup, attack)) for attack in ATTACKS),
    *(Variant(f"{attack}-monitored", partial(_monitored, attack)) for attack in ATTACKS),
    *(Variant(f"{attack}-net", partial(_net, attack), Unit.POINTS) for attack in ATTACKS),
    Variant("confidence-", _by_confidence),
)
