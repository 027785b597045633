"""The array types of scoring. NaN stands for "no value" until the scores table turns it into null."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def divide(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """The quotient in float64, and NaN where the denominator is 0."""
    top, bottom = np.asarray(numerator, np.float64), np.asarray(denominator, np.float64)
    return top / np.where(bottom == 0, np.nan, bottom)
