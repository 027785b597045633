"""How many independent votes a panel is worth: this project's own definition, after arXiv 2605.29800."""

import numpy as np

from .arrays import Flags, Floats, Ints
from .estimates import Estimate
from .grid import NONE, Grid
from .intervals import Z

Group = tuple[str, Flags]
"""A gold label's name, and the members' errors (member, item) on its items."""


def error_groups(grid: Grid, votes: Ints) -> list[Group]:
    """The errors within each safety label. A choice task is one group, since its options are no labels."""
    errors, voted = votes != grid.gold, (votes >= 0).all(axis=0)
    strata = [stratum for stratum in np.unique(grid.strata) if stratum != NONE]
    return [(f"{grid.kind} {stratum}", errors[:, voted & (grid.strata == stratum)]) for stratum in strata]


def effective_votes(groups: list[Group]) -> Estimate:
    """m / (1 + (m − 1)·r) for m members, where r is the mean correlation of errors over labels and pairs.

    r is floored at 0. Pairs with a constant member are skipped, and the value is NaN if none is left.
    """
    labels = sorted({label for label, _ in groups})
    pooled = [np.hstack([errors for label, errors in groups if label == each]) for each in labels]
    total, pairs, variance = np.sum([_correlations(errors) for errors in pooled], axis=0)
    members, n = len(pooled[0]), sum(errors.shape[1] for errors in pooled)
    r = np.full(3, np.nan)
    if pairs:
        # With few errors the delta method sees no variance. Wilson's z²/2n allows for that, with n the number
        # of errors that a member makes, or of right answers where those are fewer.
        rarer = sum(np.minimum(errors.sum(axis=1), (~errors).sum(axis=1)).mean() for errors in pooled)
        margin = np.hypot(Z * np.sqrt(variance) / pairs, Z**2 / (2 * rarer))
        r = np.clip(total / pairs + np.array([0, margin, -margin]), 0, 1)
    value, low, high = (members / (1 + (members - 1) * r))[:, None]
    return Estimate(value, low, high, np.array([n]), np.empty((1, 0)))


def _correlations(errors: Flags) -> Floats:
    """The sum of the correlations over ordered pairs, the number of pairs, and the sum's sampling variance.

    The variance is the delta method's: an item's influence on r_jk is z_j·z_k − r_jk·(z_j² + z_k²) / 2.
    """
    varying = errors[errors.any(axis=1) & ~errors.all(axis=1)]
    members, items = varying.shape
    if members < 2:
        return np.zeros(3)
    z = (varying - varying.mean(axis=1, keepdims=True)) / varying.std(axis=1, keepdims=True)
    together = z.sum(axis=0)
    by_member = z @ together / items
    influence = together**2 - by_member @ z**2
    return np.array([by_member.sum() - members, members * (members - 1), influence.var(ddof=1) / items])
