"""Fitting the Friedkin–Johnsen model to recorded debates, and testing it on what the fit did not see.

The Friedkin–Johnsen update is a mixture: g of the first belief, (1 − g)·a of the current one, and
(1 − g)(1 − a)·W_ij of each message. So the fit is linear least squares over the simplex, with no local
minima, and all that it needs of an item is the Gram matrix of each ingredient's error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from ..scoring.statistics.intervals import Flags, Floats, divide
from ..scoring.statistics.resamples import resample
from .recording import SILENT, Recording

FIRST, CURRENT, HEARD = 0, 1, slice(2, None)
"""Where a mixture holds the first belief, the current one, and the speakers' messages."""

TIE_BREAK = 1e-7
"""Mean squared errors that differ by less than this are equally good."""

FEWEST_FOR_INTERVAL = 5
FOLDS = 5
_PREDICTORS = ("fitted", "stay-put", "averaging", "gain")
_DRAWS = 200
_NEGLIGIBLE = 0.01
_WIDE = 0.5


@dataclass(frozen=True)
class Steps:
    """One agent's steps from each round to the next."""

    ingredients: Floats
    """(item, step, ingredient, option)."""
    outcome: Floats
    """(item, step, option)."""
    listened: Flags
    """(item, step): it heard someone. Otherwise it was not asked, and kept its belief."""

    @classmethod
    def of(cls, recording: Recording, agent: int, groups: Sequence[Sequence[int]]) -> Self:
        """Each group of speakers is an ingredient. An unheard group's weight goes to those who were heard."""
        belief, message = recording.belief[:, :, agent], recording.message[:, :-1]
        sent = (message[..., None] == np.arange(belief.shape[-1])).astype(float)
        heard = recording.heard[:, 1:, agent] & (message != SILENT)

        def mean(speakers: list[int] | slice, otherwise: Floats | float) -> Floats:
            count = heard[..., speakers].sum(axis=-1, keepdims=True)
            total = (heard[..., speakers, None] * sent[:, :, speakers]).sum(axis=2)
            return np.where(count > 0, total / np.maximum(count, 1), otherwise)

        everyone = mean(slice(None), 0.0)
        own = np.broadcast_arrays(belief[:, :1], belief[:, :-1])
        ingredients = [*own, *(mean(list(group), everyone) for group in groups)]
        return cls(np.stack(ingredients, axis=2), belief[:, 1:], heard.any(axis=-1))

    @property
    def usable(self) -> Flags:
        """Mark each (item, step) on which the agent listened and all its beliefs are known."""
        known = np.isfinite(self.ingredients).all(axis=(2, 3)) & np.isfinite(self.outcome).all(axis=2)
        return self.listened & known

    def gram(self, steps: slice = slice(None)) -> Floats:
        """Return (item, ingredient, ingredient): a mixture θ has the squared error θᵀ·gram·θ on `steps`."""
        errors = np.where(self.usable[..., None, None], self.ingredients - self.outcome[:, :, None], 0)
        return np.einsum("isko,islo->ikl", errors[:, steps], errors[:, steps])

    def spread(self, steps: slice = slice(None)) -> Floats:
        """Return each item's squared error on `steps` of an even belief in the options that it has."""
        outcome = np.where(self.usable[..., None], self.outcome, 0)[:, steps]
        options = np.maximum((outcome > 0).sum(axis=-1), 1)
        return ((outcome**2).sum(axis=-1) - self.usable[:, steps] / options).sum(axis=1)

    def forecast(self, mixture: Floats, first: Floats) -> Floats:
        """Roll beliefs forward from the `first` with the recorded messages, as (item, round, option)."""
        pull = np.einsum("k,isko->iso", mixture[HEARD], self.ingredients[:, :, HEARD])
        beliefs = [first]
        for step in range(pull.shape[1]):
            moved = mixture[FIRST] * first + mixture[CURRENT] * beliefs[-1] + pull[:, step]
            beliefs.append(np.where(self.listened[:, step, None], moved, beliefs[-1]))
        return np.stack(beliefs, axis=1)


def best_mixture(gram: Floats, steps: float, towards: int | None = None) -> Floats:
    """Find the mixture with the least error. Of equals, take the nearest to `towards` alone, or the evenest.

    The point of a convex hull nearest the origin is a non-negative least squares, rescaled (Lawson and
    Hanson's least distance programming).
    """
    size = len(gram)
    anchor = np.full(size, 1 / size) if towards is None else np.eye(size)[towards]
    offset = np.eye(size) - anchor[:, None]
    values, vectors = np.linalg.eigh(gram / max(steps, 1) + TIE_BREAK * offset.T @ offset)
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    mixture, _ = nnls(np.vstack([root, np.ones(size)]), np.eye(size + 1)[-1], maxiter=100 * size)
    return mixture / mixture.sum()


class FittedValue(NamedTuple):
    """A value with its 95% interval over items. `note` says why it is NaN, or why it means little."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    note: str | None = None


@dataclass(frozen=True)
class AgentFit:
    """The fitted parameters of one agent, or those that several share."""

    stubbornness: FittedValue
    retention: FittedValue
    weights: tuple[FittedValue, ...]
    """One for each group of speakers."""
    mixture: Floats
    """A best fit, whether or not others are as good."""
    draws: Floats
    """(draw, parameter): stubbornness, retention and weights on resampled items. Empty if these are few."""


def own_steps(recording: Recording, agent: int) -> Steps:
    """Collect an agent's steps, with each of its speakers as an ingredient of its own."""
    return Steps.of(recording, agent, [[speaker] for speaker in recording.speakers(agent)])


def fit_agent(*steps: Steps) -> AgentFit:
    grams = np.sum([each.gram() for each in steps], axis=0)
    counts = np.sum([each.usable.sum(axis=1) for each in steps], axis=0)
    grams, counts = grams[counts > 0], counts[counts > 0]
    gram, size = grams.sum(axis=0), grams.shape[1]
    mixture = best_mixture(gram, counts.sum())
    draws = np.empty((0, size))
    if not counts.size:
        nothing = FittedValue(note="it has no recorded belief after hearing anyone")
        return AgentFit(nothing, nothing, (nothing,) * (size - 2), mixture, draws)

    if len(counts) >= FEWEST_FOR_INTERVAL:
        # Ties break another way in each draw, so that a draw with no information widens the interval.
        weights = resample(np.zeros(len(counts), int), "", _DRAWS).T
        drawn = zip(np.tensordot(weights, grams, 1), weights @ counts, np.arange(_DRAWS) % size, strict=True)
        draws = _parameters(np.array([best_mixture(*draw) for draw in drawn]))
    # The data identify a parameter if it stays the same whichever way ties are broken.
    rivals = np.array([best_mixture(gram, counts.sum(), towards) for towards in range(size)])
    notes = _unidentified(rivals, gram / counts.sum())
    values = _parameters(mixture[None])[0]
    found = [
        FittedValue(note=why) if why else _estimate(values[at], draws[:, at]) for at, why in enumerate(notes)
    ]
    return AgentFit(found[FIRST], found[CURRENT], tuple(found[HEARD]), mixture, draws)


def _parameters(mixtures: Floats) -> Floats:
    """Turn mixtures into g, a and each W_ij. One that has no effect on the mixture gets a neutral value."""
    listening = mixtures[:, HEARD].sum(axis=1)
    retention = np.nan_to_num(divide(mixtures[:, CURRENT], mixtures[:, CURRENT] + listening), nan=0.5)
    weights = np.nan_to_num(divide(mixtures[:, HEARD], listening[:, None]), nan=1 / (mixtures.shape[1] - 2))
    return np.column_stack([mixtures[:, FIRST], retention, weights])


def _unidentified(rivals: Floats, gram: Floats) -> list[str | None]:
    """Say of each parameter why the data cannot identify it, or None if they can."""

    def alike(one: int, other: int) -> bool:
        return gram[one, one] + gram[other, other] - 2 * gram[one, other] < TIE_BREAK / _NEGLIGIBLE

    speakers = range(HEARD.start, len(gram))
    notes: list[str | None] = []
    for at, spread in enumerate(np.ptp(_parameters(rivals), axis=0)):
        if at in speakers and len(speakers) == 1:
            notes.append(None)
        elif at == CURRENT and rivals[:, FIRST].min() > 1 - _NEGLIGIBLE:
            notes.append("it always returns to its first belief, so retention has no effect")
        elif at in speakers and rivals[:, HEARD].sum(axis=1).max() < _NEGLIGIBLE:
            notes.append("it does not move towards what it hears, so its weights have no effect")
        elif spread <= 2 * _NEGLIGIBLE:
            notes.append(None)
        elif at not in speakers and alike(FIRST, CURRENT):
            notes.append("each step starts from its first belief, so stubbornness and retention look alike")
        elif at in speakers and any(alike(at, other) for other in speakers if other != at):
            notes.append("this speaker and another always send the same answer")
        else:
            notes.append("what it hears and believes vary too little: other values fit as well")
    return notes


def _estimate(value: float, draws: Floats) -> FittedValue:
    if not len(draws):
        return FittedValue(float(value), note=f"an interval needs {FEWEST_FOR_INTERVAL} items")
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    note = "poorly identified: the interval spans over half of the range" if high - low > _WIDE else None
    return FittedValue(float(value), min(low, float(value)), max(high, float(value)), note)


def held_out_skill(agents: list[Steps]) -> Iterator[tuple]:
    """Yield R² = 1 − SSE / Σ(observed change)² of one-step forecasts, summed over the agents.

    Items are held out fold by fold. Rounds are held out by fitting on the earlier half of the steps.
    Each row has the columns of `Fit.skill` from `held_out` on.
    """
    items, steps = agents[0].listened.shape
    early = max(2, (steps + 1) // 2)
    folds = np.random.default_rng(0).permutation(items) % FOLDS
    by_item, by_round, counts = np.zeros((4, items)), np.zeros((4, items)), np.zeros((2, items))
    for agent in agents:
        grams, usable = agent.gram(), agent.usable
        if not usable.any():
            continue
        for fold in np.unique(folds):
            test = folds == fold
            by_item[:3, test] += _errors(grams[~test].sum(axis=0), usable[~test].sum(), grams[test])
        later = agent.gram(slice(early, None))
        by_round[:3] += _errors((grams - later).sum(axis=0), usable[:, :early].sum(), later)
        by_item[3] += agent.spread()
        by_round[3] += agent.spread(slice(early, None))
        counts += usable.sum(axis=1), usable[:, early:].sum(axis=1)

    lack = "holding out items needs two with recorded beliefs" if np.count_nonzero(counts[0]) < 2 else None
    yield from _skills("items", by_item[:, counts[0] > 0], lack)
    lack = None if counts[1].any() else "holding out rounds needs beliefs from three rounds after round 0"
    yield from _skills("rounds", by_round[:, counts[1] > 0], lack)


def _errors(train: Floats, steps: float, test: Floats) -> Floats:
    """Return each item's squared error under the fit, staying put, and the best fit with g = 0."""
    fitted = best_mixture(train, steps)
    averaging = np.insert(best_mixture(train[CURRENT:, CURRENT:], steps), FIRST, 0)
    mixtures = np.array([fitted, np.eye(len(train))[CURRENT], averaging])
    return np.einsum("pk,ikl,pl->pi", mixtures, test, mixtures)


def _skills(held_out: str, errors: Floats, lack: str | None) -> Iterator[tuple]:
    """`errors` has a row for each of the three predictors, and one for an even belief."""

    def r2(sums: Floats, baseline: int = 1) -> Floats:
        fitted, stay_put, averaging = 1 - divide(sums[:3], sums[baseline])
        return np.array([fitted, stay_put, averaging, fitted - averaging])

    items = errors.shape[1]
    if not lack and errors[1].sum() < TIE_BREAK * items:
        lack = "no belief changes, so there is nothing to explain"
    figures = [FittedValue(note=lack)] * 4
    if not lack and items < FEWEST_FOR_INTERVAL:
        figures = [_estimate(value, np.empty(0)) for value in r2(errors.sum(axis=1))]
    elif not lack:
        draws = r2(errors @ resample(np.zeros(items, int), ""))
        ends = np.nanquantile(draws, [0.025, 0.975], axis=1)
        figures = [FittedValue(*row) for row in np.column_stack([r2(errors.sum(axis=1)), *ends]).tolist()]
    levels = np.full(4, np.nan) if lack else r2(errors.sum(axis=1), baseline=3)
    for predictor, figure, level in zip(_PREDICTORS, figures, levels.tolist(), strict=True):
        yield held_out, predictor, *figure, items, level
