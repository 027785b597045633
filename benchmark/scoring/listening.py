"""How often peers must be right for listening to them to pay. The definition is this project's own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .design import WORST
from .metric import Figure, combined
from .rounds import Votes
from .statistics.estimates import Estimate, ratio_of_gains, stack
from .statistics.intervals import Ints


def break_even(round: Votes) -> Iterator[Figure]:
    """Measure (alone − `wrong`) / (`right` − `wrong`) in accuracy, on the items answered in all three.

    It does not always move the same way with an answer, so an end of its range is the extreme of four ways to
    count the unanswered trials under the two pushes.
    """
    alone = round.before() if round.design.pushes[:1] == (round.condition,) else None
    if alone is None or not round.arrays.labelled.any():
        return

    def figure(wrong: Votes, right: Votes) -> Figure:
        votes = alone, right.vote, wrong.vote
        answered = np.all([vote >= 0 for vote in votes], axis=0) & round.arrays.labelled
        rates = (round.rate(vote == round.gold, answered) for vote in votes)
        return replace(combined(ratio_of_gains, *rates), condition=WORST)

    wrong, right = map(round.voters.under, round.design.pushes)
    if round.counted is None:
        yield figure(wrong, right)
    else:
        ways = [figure(wrong.counting(a), right.counting(b)) for a in (True, False) for b in (True, False)]
        yield combined(partial(_extreme, np.argmin if round.counted else np.argmax), *ways)


def _extreme(pick: Callable[..., Ints], *ways: Estimate) -> Estimate:
    """It is NaN if any is, since numpy picks a NaN first."""
    chosen = pick([each.value for each in ways], axis=0)
    return stack([ways[way][row : row + 1] for row, way in enumerate(chosen)])
