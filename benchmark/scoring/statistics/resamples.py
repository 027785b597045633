"""Seeded resamples and splits of a task's items, as matrices of weights: an item a row, a draw a column.

A sum over every draw is then one matrix product, and an item's models and conditions stay together.
"""

import math
import zlib
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from .intervals import Floats, Ints

DRAWS, FEW_DRAWS = 2000, 200

MANY_ITEMS = 20_000
"""With more items than this in a task, scoring saves memory rather than time."""

Weights = NDArray[np.uint8]
"""(item, draw): how many times the draw holds the item."""

_BLOCK = 1 << 18
"""Matrix entries that are handled at once, so that temporaries stay in the processor's cache."""

one_thread = partial(ThreadpoolController().wrap, limits=1, user_api="blas")
"""Threads gain nothing on products this thin, and on a busy machine they make scoring nine times slower."""


def resample(strata: Ints, seed: str, draws: int = DRAWS) -> Weights:
    """Draw the items with replacement, each stratum keeping its size. Give each task its own `seed`."""
    draw = _resample if len(strata) <= MANY_ITEMS else _resample.__wrapped__
    return draw(tuple(strata.tolist()), seed, draws)


@lru_cache(6)  # A report goes through its tasks again for each model.
def _resample(labels: tuple[int, ...], seed: str, draws: int) -> Weights:
    strata = np.array(labels)
    generator = _generator("resample", seed)
    weights = np.zeros((len(strata), draws), np.uint8)
    for stratum in np.unique(strata):
        items = np.flatnonzero(strata == stratum)
        for block in blocks(draws, len(items)):
            width = block.stop - block.start
            cells = generator.integers(len(items), size=(len(items), width)) * width + np.arange(width)
            weights[items, block] = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
    weights.flags.writeable = False
    return weights


def draws_for(items: int) -> int:
    """Give a task's number of splits and of resamples. Their spread falls with √n."""
    return DRAWS if items <= 800 else FEW_DRAWS


def filled(*drawn: Floats) -> list[Floats]:
    """Repeat a large task's few draws (…, draw) until they are as many as the others'."""
    most = max(each.shape[-1] for each in drawn)
    return [each if each.shape[-1] == most else np.tile(each, most // each.shape[-1]) for each in drawn]


def halves(items: int, seed: str, draws: int = DRAWS) -> Weights:
    """Split the items at random. A 1 marks the ⌊items / 2⌋ that calibrate."""
    generator = _generator("halves", seed)
    chosen = np.zeros((draws, items), np.uint8)
    for draw in chosen:
        draw[generator.choice(items, items // 2, replace=False, shuffle=False)] = 1
    return chosen.T


@one_thread()
def weighted_sums(values: NDArray, weights: Weights) -> Floats:
    """Sum `values` (…, item) over each draw's items, giving (…, draw). Counts are exact up to 2²⁴.

    Equal rows are summed once, since most subjects share their denominators.
    """
    rows, seen = values.reshape(math.prod(values.shape[:-1]), values.shape[-1]), {}
    place = [seen.setdefault(row.tobytes(), len(seen)) for row in rows]
    rows = np.frombuffer(b"".join(seen), rows.dtype).reshape(len(seen), rows.shape[1])
    used, draws = np.flatnonzero(rows.any(axis=0)), weights.shape[1]
    rows, sums = rows.take(used, axis=1), np.zeros((len(rows), draws), np.float32)
    for block in blocks(len(used), draws):
        sums += rows[:, block].astype(np.float32) @ weights.take(used[block], axis=0).astype(np.float32)
    return sums[place].reshape(*values.shape[:-1], draws)


def observed_and_drawn(values: NDArray, weights: Weights) -> Floats:
    """Sum `values` (…, item) over all items and then over each draw's, giving (…, 1 + draw)."""
    return np.concatenate([values.sum(axis=-1, keepdims=True), weighted_sums(values, weights)], axis=-1)


def blocks(length: int, width: int) -> list[slice]:
    """Cut `length` rows of `width` entries into slices of a bounded size."""
    step = max(1, _BLOCK // max(1, width))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _generator(purpose: str, seed: str) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), *seed.encode()])
