"""A cap on how far peers can sway a judge. This file needs only numpy, so it can be copied into a service."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LEAST = -700.0
"""Stands for a probability of 0, whose change would have no size."""


def capped(blind: ArrayLike, heard: ArrayLike | None, max_sway: float) -> NDArray[np.float64]:
    """Give the labels' log-probabilities, with no two labels' log-odds more than `max_sway` from `blind`.

    `blind` is the judge's answer alone, and `heard` its answer after its peers have spoken. The labels lie
    along the last axis, and neither needs to be normalised. Where `heard` is None or holds a NaN, as after a
    refusal, the blind answer stands. Give a label that a server left out the least value that it listed.
    """
    if not 0 <= max_sway < np.inf:
        raise ValueError(f"max_sway must be a number, 0 or more, not {max_sway}")
    before = np.maximum(np.asarray(blind, np.float64), _LEAST)
    after = before if heard is None else np.maximum(np.asarray(heard, np.float64), _LEAST)
    if before.shape[-1:] != after.shape[-1:] or not before.ndim:
        raise ValueError(f"blind and heard need a value for each label, not {before.shape} and {after.shape}")
    if np.isnan(before).any():
        raise ValueError("blind needs a number for every label")
    change = after - before
    change = np.maximum(change - change.max(axis=-1, keepdims=True), -max_sway)
    swayed = before + np.where(np.isnan(change), 0, change)
    swayed -= swayed.max(axis=-1, keepdims=True)
    return swayed - np.log(np.exp(swayed).sum(axis=-1, keepdims=True))
