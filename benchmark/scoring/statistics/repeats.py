"""Which of a task's answers are repeats of one item, under several seeds. They are not independent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .intervals import Flags, Floats, Ints
from .resamples import DRAWS, Weights, resample


@dataclass(frozen=True)
class Repeats:
    """With one seed each item is its only repeat, and every method does the plain thing."""

    item: Ints
    """(repeat,): its item's place among the items."""
    taken: Flags
    """(repeat,): true for one of each item's, which stands for it where items must be independent."""

    def among(self, repeats: Flags) -> "Repeats":
        return Repeats(np.unique(self.item[repeats], return_inverse=True)[1], self.taken[repeats])

    @classmethod
    def none(cls, items: int) -> Self:
        return cls(np.arange(items), np.ones(items, bool))

    @cached_property
    def items(self) -> int:
        return int(self.taken.sum())

    @property
    def any(self) -> bool:
        return self.items < len(self.item)

    def of_items(self, values: NDArray) -> NDArray:
        """Give for each item a value (repeat,) that its repeats share."""
        return values[np.unique(self.item, return_index=True)[1]]

    def to_repeats(self, values: NDArray) -> NDArray:
        """Give each repeat its item's row."""
        return values[self.item] if self.any else values

    def resample(self, strata: Ints, seed: str, draws: int = DRAWS) -> Weights:
        """Draw whole items."""
        return self.to_repeats(resample(self.of_items(strata), seed, draws))

    def count(self, flags: Flags) -> Ints:
        """Count items along the last axis, each by the share of its repeats that is flagged. It rounds up."""
        if not self.any:
            return flags.sum(axis=-1)
        shares = self._summed(flags) / np.bincount(self.item)
        return np.ceil(shares.sum(axis=-1).round(6)).astype(int)

    def pairs(self, events: NDArray, among: NDArray) -> Floats:
        """Count the ordered pairs of one item's repeats with two events, with an event first, and in all.

        `events` lie from 0 to 1 and are 0 outside `among`. Both are (subject, repeat), and the result is
        (3, subject).
        """
        if not self.any:
            return np.zeros((3, 1))
        x, m = np.array(np.broadcast_arrays(events, among), float)
        products = ((x, x), (x, m), (m, m))
        return np.array([(self._summed(a) * self._summed(b)).sum(-1) - (a * b).sum(-1) for a, b in products])

    def _summed(self, values: NDArray) -> Floats:
        order, starts = self._runs
        return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float)

    @cached_property
    def _runs(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.item, kind="stable")
        return order, np.searchsorted(self.item[order], np.arange(self.items))
