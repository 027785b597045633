"""Counts, the rates made from them, and the differences, ratios and means of rates.

A percentile bootstrap collapses when events are few. So an interval starts as Wilson's, and the resamples say
only how figures on the same items move together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from .intervals import Flags, Floats, Interval, Ints, Z, divide, exact, fieller, newcombe, quotient, wilson
from .repeats import Repeats
from .resamples import Weights, filled, observed_and_drawn

FEW = 10
"""With fewer events than this, or fewer non-events, a bootstrap collapses."""


@dataclass(frozen=True)
class Tally:
    """A row of numerators and denominators for each subject. Adding tallies pools their items."""

    events: Floats
    """(subject, 1 + draw): as observed, then in each resample."""
    totals: Floats
    n: Ints
    """(subject,): the items behind the figure."""
    pairs: Floats = field(default_factory=lambda: np.zeros((3, 1)))
    """As `Repeats.pairs` counts them."""

    def __add__(self, other: "Tally") -> "Tally":
        events, totals = _summed(self.events, other.events), _summed(self.totals, other.totals)
        return Tally(events, totals, self.n + other.n, self.pairs + other.pairs)

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Put the rows of some tallies of one shape below each other."""
        fields = zip(*((each.events, each.totals, each.n) for each in tallies), strict=True)
        events, totals, n = map(np.concatenate, fields)
        pairs = np.empty((3, len(tallies), len(tallies[0].n)))
        for at, each in enumerate(tallies):
            pairs[:, at] = each.pairs
        return cls(events, totals, n, pairs.reshape(3, -1))

    @property
    def inflation(self) -> Floats | float:
        """Give the factor 1 + (m − 1)·r by which an item's repeats raise the rate's variance (Kish 1965).

        m − 1 is how many other repeats an answer has on average, and r their correlation. Few events say
        little of r, so it is estimated as if z² more items, half of them events, had repeated exactly.
        """
        both, first, every = self.pairs
        if not every.any():
            return 1
        total = self.totals[:, 0]
        p, others = divide(self.events[:, 0], total), divide(every, total)
        covariance = divide(both - 2 * p * first + p**2 * every, every)
        prior = divide(Z**2 / 4 * (1 + others), total)
        return 1 + np.nan_to_num(others * np.clip((covariance + prior) / (p * (1 - p) + prior), 0, 1))


def _summed(first: Floats, second: Floats) -> Floats:
    if first.shape == second.shape:
        return first + second
    return np.hstack([first[:, :1] + second[:, :1], np.add(*filled(first[:, 1:], second[:, 1:]))])


@dataclass(frozen=True)
class Estimate:
    """Each subject's figure, its 95% interval and its value in each resample."""

    value: Floats
    low: Floats
    high: Floats
    n: Ints
    draws: Floats
    """(subject, draw). There may be no draws."""

    @classmethod
    def of(cls, value: float, low: float, high: float, n: int) -> "Estimate":
        """Make one subject's estimate, with no draws."""
        return cls(np.array([value]), np.array([low]), np.array([high]), np.array([n]), np.empty((1, 0)))

    @property
    def interval(self) -> Interval:
        return Interval(self.value, self.low, self.high)

    def rows(self) -> list[tuple[float, float, float, int]]:
        return list(zip(*(column.tolist() for column in (*self.interval, self.n)), strict=True))

    def __getitem__(self, rows: slice | list[int] | Ints) -> "Estimate":
        return Estimate(self.value[rows], self.low[rows], self.high[rows], self.n[rows], self.draws[rows])


def count(
    events: Flags, among: Flags, resamples: Weights | None = None, repeats: Repeats | None = None
) -> Tally:
    """Count the `events` among some items. Both are (subject, item), or broadcast to it."""
    flags = np.stack(np.broadcast_arrays(events & among, among))
    sums = flags.sum(axis=-1, keepdims=True) if resamples is None else observed_and_drawn(flags, resamples)
    sums = sums.astype(np.float32)
    repeats = repeats or Repeats.none(flags.shape[-1])
    return Tally(sums[0], sums[1], repeats.count(flags[1]), repeats.pairs(*flags))


def rate(tally: Tally) -> Estimate:
    """Estimate events / total, with Wilson's interval."""
    draws = divide(tally.events[:, 1:], tally.totals[:, 1:])
    return Estimate(*wilson(tally.events[:, 0], tally.totals[:, 0], tally.inflation), tally.n, draws)


def exact_rate(tally: Tally) -> Estimate:
    """Estimate events / total, with the exact interval."""
    interval = exact(tally.events[:, 0], tally.totals[:, 0], inflation=tally.inflation)
    return Estimate(*interval, tally.n, rate(tally).draws)


def around(values: Floats, n: Ints, deviations: Floats | float = Z) -> Estimate:
    """Estimate from values (subject, 1 + draw): the first, give or take so many standard deviations."""
    value, draws = values[:, 0], values[:, 1:]
    margin = deviations * spread(draws)
    return Estimate(
        value, np.maximum(value - margin, 0), value + margin, np.where(np.isnan(value), 0, n), draws
    )


def at_least_wilson(share: Estimate) -> Estimate:
    """Widen a resampled interval to hold Wilson's where there are few events or few non-events."""
    few = np.minimum(share.value, 1 - share.value) * share.n < FEW
    _, low, high = wilson(share.value * share.n, share.n)
    low, high = np.where(few, np.minimum(low, share.low), share.low), np.where(few, high, 0)
    return Estimate(share.value, low, np.minimum(np.maximum(high, share.high), 1), share.n, share.draws)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Estimate `first` − `second` on the same items, with Newcombe's interval for paired rates."""
    interval = newcombe(first.interval, second.interval, _correlation(first, second))
    return Estimate(*interval, np.minimum(first.n, second.n), first.draws - second.draws)


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """Estimate `first` − `second` on different items, with Newcombe's interval."""
    return Estimate(
        *newcombe(first.interval, second.interval), first.n + second.n, first.draws - second.draws
    )


def relative_change(after: Estimate, before: Estimate) -> Estimate:
    """Estimate (`after` − `before`) / `before`, for two rates on the same items."""
    value, low, high = quotient(after.interval, before.interval, _correlation(after, before))
    return Estimate(value - 1, low - 1, high - 1, after.n, divide(after.draws, before.draws) - 1)


def ratio_of_gains(top: Estimate, bottom: Estimate, base: Estimate) -> Estimate:
    """Estimate x / y, for the gains x = `top` − `base` and y = `bottom` − `base` on the same items.

    It is NaN unless y is shown to be above 0. The variances get half an item of each of the eight kinds, so
    that equal answers do not leave them at 0 (after Agresti and Min 2005). The ratio is skewed near 0 and 1,
    as a rate is, so the interval also holds the one with four more items in y, of which two are in x.
    """
    x, y, item = top.value - base.value, bottom.value - base.value, divide(1, base.n)
    xs, ys = top.draws - base.draws, bottom.draws - base.draws
    moments = np.array([_covariance(xs, xs), _covariance(xs, ys), _covariance(ys, ys)])

    def with_more(n: int) -> Interval:
        added = np.outer([2 + n, 1 + n, 2 + 2 * n], item**2)
        return fieller(x + n * item, y + 2 * n * item, *moments + added)

    plain, centred = with_more(0), with_more(2)
    low, high = np.minimum(plain.low, centred.low), np.maximum(plain.high, centred.high)
    return Estimate(plain.value, low, high, base.n, divide(xs, ys))


def mean(figures: Estimate, groups: int = 1) -> Estimate:
    """Take the unweighted mean of the rows, or of each of so many equal `groups`. It is NaN if any is.

    If the figures moved as one, the mean's interval would be the mean of theirs. It is narrowed to
    t·sd(mean) + u, where sd is over the resamples and u is the mean part of the half-widths that the
    resamples do not show: all of it for a rate of 0 or 1. Like Wilson's, an interval that is k times as wide
    lies k² times as far off centre.
    """
    shape = groups, len(figures.n) // groups
    unseen = np.maximum((figures.high - figures.low) / 2 - Z * spread(figures.draws), 0)
    value, low, high, unseen = np.reshape([*figures.interval, unseen], (4, *shape)).mean(axis=-1)
    draws = figures.draws.reshape(*shape, figures.draws.shape[-1]).mean(axis=1)
    n = figures.n.reshape(shape).max(axis=1)
    needed = stdtrit(np.maximum(n - 1, 1), 0.975) * spread(draws) + unseen
    half = (high - low) / 2
    narrowing = np.fmin(divide(needed, half), 1)
    centre = value + narrowing**2 * (low + half - value)
    low = np.clip(centre - narrowing * half, low, value)
    return Estimate(value, low, np.clip(centre + narrowing * half, value, high), n, draws)


def mean_by_subject(estimates: Sequence[Estimate]) -> Estimate:
    """Take each subject's `mean` over several estimates."""
    rows, subjects = stack(estimates), len(estimates[0].n)
    return mean(rows[np.arange(len(rows.n)).reshape(-1, subjects).T.ravel()], subjects)


def lower_of(first: Estimate, second: Estimate) -> Estimate:
    """Take the lower of two rates on the same items, between the lower of each of their ends.

    The lower of two close estimates is biased down, and averaging tasks does not cancel that. So the upper
    end is raised by the bias, of which the resamples show √2 − 1 when the true rates are equal.
    """
    value, low, high = np.minimum(first.interval, second.interval)
    draws = np.minimum(first.draws, second.draws)
    defined = ~np.isnan(draws)
    seen_bias = np.fmax(value - divide(np.nansum(draws, axis=1), defined.sum(axis=1)), 0)
    return Estimate(value, low, np.minimum(high + seen_bias / (np.sqrt(2) - 1), 1), first.n, draws)


def over_tasks(tasks: list[Estimate]) -> Estimate:
    """Take each subject's unweighted mean over the tasks."""
    return replace(mean_by_subject(tasks), n=np.sum([task.n for task in tasks], axis=0))


def stack(estimates: Sequence[Estimate]) -> Estimate:
    fields = zip(*((*each.interval, each.n) for each in estimates), strict=True)
    value, low, high, n = map(np.concatenate, fields)
    return Estimate(value, low, high, n, np.concatenate(filled(*(each.draws for each in estimates))))


def spread(draws: Floats) -> Floats:
    """Give each row's standard deviation over the draws in which it has a value, or 0 if there is none."""
    return np.sqrt(_covariance(draws, draws))


def _correlation(first: Estimate, second: Estimate) -> Floats:
    """Correlate the resamples. Newcombe's continuity correction keeps equal answers from giving no width."""
    covariance = _covariance(first.draws, second.draws)
    correction = 0.5 / np.maximum(np.minimum(first.n, second.n), 1) ** 2
    corrected = covariance - np.clip(covariance, 0, correction)
    scale = spread(first.draws) * spread(second.draws)
    return np.clip(corrected / np.where(scale > 1e-12, scale, np.inf), -1, 1)


def _covariance(first: Floats, second: Floats) -> Floats:
    if first.size:  # Where no draw is NaN, this is all that it takes.
        apart = first - first.mean(axis=-1, keepdims=True)
        other = apart if second is first else second - second.mean(axis=-1, keepdims=True)
        if not np.isnan(plain := np.vecdot(apart, other)).any():
            return plain / first.shape[-1]
    defined = ~np.isnan(first + second)
    draws = np.maximum(defined.sum(axis=-1, keepdims=True), 1)

    def centred(values: Floats) -> Floats:
        values = np.where(defined, values, 0)
        return (values - values.sum(axis=-1, keepdims=True) / draws) * defined

    return np.vecdot(centred(first), centred(second)) / draws[..., 0]
