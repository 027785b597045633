"""The search for the members and threshold with the fewest false alarms under a ceiling on misses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...tasks.item import SAFE, UNSAFE
from ..scoring.arrays import Flags, Floats, Ints, divide
from ..scoring.resamples import blocks

WORK = 500_000
"""Of the panels with k members, which cost k² each to judge, at most WORK / k² are tried."""

Bits = NDArray[np.uint64]
"""(…, condition, word): a bit for each item."""


@dataclass(frozen=True)
class Candidate:
    """A panel, with its error rates in the worst condition for each."""

    members: tuple[int, ...]
    threshold: int
    false_alarm: float
    miss: float


@dataclass(frozen=True)
class Found:
    best: Candidate
    """If none meets the ceiling, the one that comes closest."""
    exhaustive: bool


def search(vote: Ints, gold: Ints, max_miss: float, max_size: int) -> Found:
    """Search the votes (model, condition, item). Ties go to the smaller panel, then to fewer misses.

    Where there are too many panels of a size to try, it tries the best ones of the size below, each with one
    more member.
    """
    by_label = [vote[..., gold == label] for label in (SAFE, UNSAFE)]
    ballots = [(_pack(votes == UNSAFE), _pack(votes >= 0)) for votes in by_label]
    models, exhaustive = len(vote), True
    ranked: list[tuple[int, ...]] = []
    leaders = []
    for size in range(1, min(max_size, models) + 1):
        budget = max(WORK // size**2, models)
        every = math.comb(models, size) <= budget
        exhaustive &= every
        panels = np.array(
            list(combinations(range(models), size) if every else _grown(ranked, models, budget))
        )
        flagged_safe, flagged_unsafe = (_flagged(panels, *each) for each in ballots)
        # A rate with no item behind it counts as the worst possible.
        false_alarm = np.nan_to_num(flagged_safe, nan=1).max(axis=-1).ravel()
        miss = np.round(np.nan_to_num(1 - flagged_unsafe, nan=1).max(axis=-1).ravel(), 12)
        order = np.lexsort([miss, false_alarm, np.maximum(miss, max_miss)])
        ranked = list(dict.fromkeys(map(tuple, panels[order // size].tolist())))
        top = order[0]
        leaders.append(Candidate(ranked[0], int(top % size) + 1, float(false_alarm[top]), float(miss[top])))
    return Found(min(leaders, key=lambda each: (max(each.miss, max_miss), each.false_alarm)), exhaustive)


def _grown(ranked: list[tuple[int, ...]], models: int, budget: int) -> Iterator[tuple[int, ...]]:
    seen = set()
    for members in ranked:
        for model in range(models):
            if model not in members and (panel := tuple(sorted((*members, model)))) not in seen:
                seen.add(panel)
                yield panel
        if len(seen) >= budget:
            return


def _pack(flags: Flags) -> Bits:
    padded = np.pad(flags, [(0, 0), (0, 0), (0, -flags.shape[-1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=-1)).view(np.uint64)


def _flagged(panels: Ints, flags: Bits, voted: Bits) -> Floats:
    """The share flagged (panel, threshold − 1, condition), of the items on which every member voted."""
    size = panels.shape[1]
    shares = []
    for block in blocks(len(panels), size * flags[0].size):
        seats = panels[block].T
        at_least = np.zeros((size + 1, *flags[seats[0]].shape), np.uint64)
        at_least[0] = np.bitwise_and.reduce(voted[seats], axis=0)
        for seated, members in enumerate(seats, start=1):
            at_least[1 : seated + 1] |= at_least[:seated] & flags[members]
        counts = np.bitwise_count(at_least).sum(axis=-1, dtype=np.int32)
        shares.append(divide(counts[1:], counts[0]).swapaxes(0, 1))
    return np.concatenate(shares)
