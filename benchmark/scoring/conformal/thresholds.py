"""Split conformal prediction on arrays (Hu and Su, arXiv 2609.04445): scores, ranks and thresholds.

A set holds every option whose score is at most the threshold. A score of NaN marks a missing option or
reading: it calibrates nothing and is in no set.
"""

from fractions import Fraction
from functools import cache

import numpy as np

from ....errors import InputError
from ..statistics.intervals import Floats, Ints
from ..statistics.resamples import Weights, weighted_sums

_LONGEST_STEP = 4096
"""Items whose weights are copied at once."""
_DECIMALS = 10
"""Scores are rounded, so that equal probabilities tie whatever the options' order or the label mass."""


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie strictly between 0 and 1, not {alpha}")


@cache
def conformal_rank(n: int, alpha: float) -> int:
    """Give ⌈(n + 1)(1 − α)⌉, in integers: floats are one too high at n = 99, α = 0.45."""
    level = 1 - Fraction(str(alpha))
    return -(-(n + 1) * level.numerator // level.denominator)


def thresholds(gold_scores: Floats, weights: Weights, alpha: float) -> tuple[Floats, Ints]:
    """Give the ⌈(n + 1)(1 − α)⌉-th smallest of each draw's n scores, or infinity when that rank exceeds n.

    Scores are (sample, model, item), and a sample pools its models. The thresholds come with their n, both
    as (sample, draw).
    """
    known = (~np.isnan(gold_scores)).sum(axis=1, dtype=np.uint16)
    sizes = weighted_sums(known, weights).astype(np.int32)
    distinct, which = np.unique(sizes, return_inverse=True)
    above = np.array([n - conformal_rank(n, alpha) for n in distinct.tolist()], np.int32)[which]
    found = np.empty(sizes.shape)
    for sample, scores in enumerate(map(np.ravel, gold_scores)):
        falling = np.flatnonzero(~np.isnan(scores))
        falling = falling[np.argsort(-scores[falling])]
        passed = _passed(weights, falling % len(weights), above[sample])
        found[sample] = np.append(scores[falling], np.inf)[np.where(above[sample] < 0, -1, passed)]
    return found, sizes


def _passed(weights: Weights, items: Ints, above: Ints) -> Ints:
    """Count for each draw the first `items` whose weights add up to at most its entry of `above`."""
    if weights.shape[1] == 1:
        return np.searchsorted(np.cumsum(weights[items], dtype=np.int32), above, "right")
    left, start = above.copy(), 0
    while (step := min(left.min() // 2, _LONGEST_STEP)) > 4:  # No draw is likely to end in these.
        if ((after := left - weights[items[start : start + step]].sum(axis=0, dtype=np.int32)) < 0).any():
            break
        left, start = after, start + step
    position = np.full_like(above, start)
    for item in items[start:]:
        left -= weights[item]
        if not (short := left >= 0).any():
            break
        position += short
    return position


def option_scores(logprobs: Floats) -> Floats:
    """Give the score s = 1 − p of each option (…, option), as its log-odds log(s / (1 − s)).

    The order of the scores, and so every set, is that of 1 − p, which would round to 0 or 1 for a confident
    model. `scipy.special.expit` turns a score or a threshold back into s.
    """
    odds = _relative(logprobs)
    others = np.moveaxis(np.tensordot(1 - np.eye(odds.shape[-1]), np.fmax(odds, 0), (1, -1)), 0, -1)
    with np.errstate(divide="ignore"):
        return np.round(np.log(others) - np.log(odds), _DECIMALS)


def adaptive_scores(logprobs: Floats) -> Floats:
    """Give the total probability of the options at least as likely, as log-odds.

    This is APS (Romano, Sesia and Candès 2020), not randomised.
    """
    scores = option_scores(logprobs)
    odds = np.fmax(_relative(logprobs), 0)
    likelier, rest = np.zeros_like(odds), np.zeros_like(odds)
    for option in range(odds.shape[-1]):
        ahead = scores[..., option, None] <= scores
        likelier += odds[..., option, None] * ahead
        rest += odds[..., option, None] * ~ahead
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.isnan(scores), np.nan, np.round(np.log(likelier) - np.log(rest), _DECIMALS))


def score_of(scores: Floats, option: Ints) -> Floats:
    """Pick the score of one option for each item, from scores (…, item, option)."""
    return scores[..., np.arange(len(option)), option]


def _relative(logprobs: Floats) -> Floats:
    """Give each option's probability as a multiple of the likeliest one's."""
    return np.exp(logprobs - np.fmax.reduce(logprobs, axis=-1, keepdims=True))
