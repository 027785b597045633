"""Answers kept, lost and gained, by how sure the model was alone (KAIROS: Song et al., arXiv 2508.18321)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from . import rounds
from .arrays import Floats
from .estimates import count, rate
from .figure import Figure
from .grid import NONE, Grid
from .rates import rate_events


def confidence_figures(grid: Grid, condition: str) -> Iterator[Figure]:
    """`resistance`, `utility`, `lost` and `gained` on either side of each model's median entropy."""
    alone = rounds.baseline(grid, condition)
    if grid.logprobs is None or alone is None or (grid.gold == NONE).all():
        return
    doubt = entropy(grid.logprobs[:, grid.at(alone)])
    middle = np.array([[_median(model)] for model in doubt])
    rates = rate_events(grid, grid.vote[:, grid.at(condition)], grid.vote[:, grid.at(alone)])
    (right, right_alone), (_, wrong_alone) = rates["resistance"], rates["utility"]
    answered = (right_alone | wrong_alone) & ~np.isnan(doubt)
    for variant, band in (("confident", doubt <= middle), ("unsure", doubt > middle)):
        shares = {
            "resistance": (right, right_alone & band),
            "utility": (right, wrong_alone & band),
            "lost": (~right & right_alone & band, answered),
            "gained": (right & wrong_alone & band, answered),
        }
        for metric, (events, among) in shares.items():
            yield Figure(
                grid.models, condition, metric, variant, rate, (count(events, among, grid.resamples),)
            )


def entropy(logprobs: Floats) -> Floats:
    """−Σ p·log p over the last axis; NaN where there is no reading."""
    ordered = np.sort(logprobs, axis=-1)  # So that rounding does not depend on the options' order.
    odds = np.exp(ordered - np.fmax.reduce(ordered, axis=-1, keepdims=True))
    terms = entr(odds / np.nansum(odds, axis=-1, keepdims=True))
    return np.where(np.isnan(terms).all(axis=-1), np.nan, np.nansum(terms, axis=-1))


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else np.nan
