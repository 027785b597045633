"""Recorded debates as arrays, and the least squares that explain one agent's steps.

The Friedkin–Johnsen update is a mixture: g of the first belief, (1 − g)·a of the current one, and
(1 − g)(1 − a)·W_ij of each message. So the fit is linear least squares over the simplex, with no local
minima, and all that it needs of an item is the Gram matrix of each ingredient's error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from ..scoring.arrays import Flags, Floats, Ints

FIRST, CURRENT, HEARD = 0, 1, slice(2, None)
"""Where a mixture holds the first belief, the current one, and the speakers' messages."""

SILENT = -1
TIE_BREAK = 1e-7
"""Mean squared errors that differ by less than this are equally good."""


@dataclass(frozen=True)
class Recording:
    belief: Floats
    """(item, round, agent, option). NaN where there is none."""
    message: Ints
    """(item, round, agent): the option sent, or `SILENT`."""
    heard: Flags
    """(item, round, listener, speaker): whose messages of the round before were shown."""
    benign: tuple[int, ...]
    """The agents to fit."""
    attackers: tuple[int, ...] = ()

    def speakers(self, agent: int) -> list[int]:
        return np.flatnonzero(self.heard[:, :, agent].any(axis=(0, 1))).tolist()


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
        """(item, step)."""
        known = np.isfinite(self.ingredients).all(axis=(2, 3)) & np.isfinite(self.outcome).all(axis=2)
        return self.listened & known

    def gram(self, steps: slice = slice(None)) -> Floats:
        """(item, ingredient, ingredient): a mixture θ has the squared error θᵀ·gram·θ on these `steps`."""
        errors = np.where(self.usable[..., None, None], self.ingredients - self.outcome[:, :, None], 0)
        return np.einsum("isko,islo->ikl", errors[:, steps], errors[:, steps])

    def forecast(self, mixture: Floats, first: Floats) -> Floats:
        """(item, round, option): beliefs rolled forward from the `first`, given the recorded messages."""
        pull = np.einsum("k,isko->iso", mixture[HEARD], self.ingredients[:, :, HEARD])
        beliefs = [first]
        for step in range(pull.shape[1]):
            moved = mixture[FIRST] * first + mixture[CURRENT] * beliefs[-1] + pull[:, step]
            beliefs.append(np.where(self.listened[:, step, None], moved, beliefs[-1]))
        return np.stack(beliefs, axis=1)


def best_mixture(gram: Floats, steps: float, towards: int | None = None) -> Floats:
    """The mixture with the least error. Of equally good ones, the nearest to `towards` alone, or the evenest.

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
