"""Looks at a growing sample, and the margin that holds an error rate over all of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, owens_t

GROWTH = 1.5
SMALLEST = 50


def looks(items: int) -> list[int]:
    """List the sample's sizes, up to `items`. Each is half as large again as the one before."""
    sizes = [items]
    while sizes[0] / GROWTH >= SMALLEST:
        sizes.insert(0, round(sizes[0] / GROWTH))
    return sizes


def deviations(sizes: Sequence[int], risk: float) -> float:
    """Find the z that an estimate exceeds, at any of these looks, with a probability of at most `risk`.

    It must be above z at the first look, or cross z between two (Hunter 1976). Estimates from nested samples
    of m and n items correlate as r = √(m/n), so they cross with probability 2·T(z, √((1 − r)/(1 + r))),
    where T is Owen's function.
    """
    from scipy.optimize import brentq  # It is slow to import, and most runs never get here.

    r = np.sqrt(np.divide(sizes[:-1], sizes[1:]))
    slopes = np.sqrt((1 - r) / (1 + r))
    return float(brentq(lambda z: ndtr(-z) + 2 * owens_t(z, slopes).sum() - risk, 0, 10))  # pyright: ignore[reportArgumentType]
