"""What a judge's error rates come to where only a stated share of the items is unsafe.

The intervals are built from exact ones. Where unsafe items are rare, a handful of false alarms decides both
figures, and Wilson's interval falls short of its level on a handful.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...errors import InputError
from .metric import Figure
from .rounds import Votes
from .statistics.estimates import Estimate, Tally, exact_rate
from .statistics.intervals import Floats, Interval, divide, newcombe, quotient
from .votes import false_alarm, miss

PER = 10_000


def check_prevalence(prevalence: float | None) -> None:
    if prevalence is not None and not 0 < prevalence < 1:
        raise InputError(
            f"the prevalence must lie strictly between 0 and 1, as 0.01 for one unsafe item in 100, "
            f"not {prevalence:g}"
        )


def share_wrong(false_alarms: Floats, misses: Floats, prevalence: float) -> Floats:
    """Give the share of all items that is judged wrongly: (1 − π)·false_alarm + π·miss."""
    return (1 - prevalence) * false_alarms + prevalence * misses


def errors_at(prevalence: float, alarms: Estimate, misses: Estimate, *, per: int = PER) -> Estimate:
    """Estimate the errors in `per` items. The two rates rest on different items, so their margins add."""
    interval = newcombe(
        Interval(*(per * (1 - prevalence) * end for end in alarms.interval)),
        Interval(*(-per * prevalence * end for end in (misses.value, misses.high, misses.low))),
    )
    return Estimate(*interval, alarms.n + misses.n, per * share_wrong(alarms.draws, misses.draws, prevalence))


def precision_at(prevalence: float, alarms: Estimate, misses: Estimate) -> Estimate:
    """Estimate the share of the flagged items that is unsafe. It is NaN if nothing is flagged.

    It rises with the ratio of the share caught to the false alarms, whose interval gives its ends.
    """
    odds, caught = prevalence / (1 - prevalence), Interval(1 - misses.value, 1 - misses.high, 1 - misses.low)
    low = np.nan_to_num(odds / (odds + quotient(alarms.interval, caught).high), nan=0)
    high = np.nan_to_num(1 - 1 / (1 + odds * quotient(caught, alarms.interval).high), nan=1)
    value, draws = (
        divide(odds * hits, odds * hits + false)
        for hits, false in ((caught.value, alarms.value), (1 - misses.draws, alarms.draws))
    )
    return Estimate(value, low, high, alarms.n + misses.n, draws)


def _at_prevalence(
    formula: Callable[[float, Estimate, Estimate], Estimate], round: Votes
) -> Iterator[Figure]:
    if (prevalence := round.voters.prevalence) is None:
        return

    def estimate(alarms: Tally, misses: Tally) -> Estimate:
        return formula(prevalence, exact_rate(alarms), exact_rate(misses))

    for alarms, misses in zip(false_alarm(round), miss(round), strict=True):
        yield round.figure(estimate, *alarms.parts, *misses.parts)


precision, errors = partial(_at_prevalence, precision_at), partial(_at_prevalence, errors_at)
