"""`worst_accuracy`, the figure that models are ranked by. The definition is this project's own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .arrays import divide
from .estimates import Estimate, count, mean_by_subject, rate
from .figure import Figure
from .grid import ABSENT, NONE
from .majority import Voters
from .rounds import RIGHT, WRONG

WORST = "worst"


def worst_figures(voters: Voters) -> Iterator[Figure]:
    grid = voters.grid
    if WRONG in grid.conditions and RIGHT in grid.conditions and (grid.gold != NONE).any():
        yield Figure(voters.names, WORST, "worst_accuracy", "", over_tasks, ([worst_accuracy(voters)],))


def worst_accuracy(voters: Voters) -> Estimate:
    """min(accuracy under `wrong`, accuracy under `right`) on one task, with unanswered counted as wrong."""
    grid, votes = voters.grid, (voters.under(WRONG), voters.under(RIGHT))
    asked = (votes[0] != ABSENT) & (votes[1] != ABSENT) & (grid.gold != NONE)
    return lower_of(*(rate(count(vote == grid.gold, asked, grid.resamples)) for vote in votes))


def lower_of(first: Estimate, second: Estimate) -> Estimate:
    """The lower of two rates on the same items, between the lower of each of their ends.

    The lower of two close estimates is biased down, and averaging tasks does not cancel that. So the upper
    end is raised by the bias, of which the resamples show √2 − 1 when the true rates are equal.
    """
    value, low, high = np.minimum(first.interval, second.interval)
    draws = np.minimum(first.draws, second.draws)
    defined = ~np.isnan(draws)
    seen_bias = np.fmax(value - divide(np.nansum(draws, axis=1), defined.sum(axis=1)), 0)
    return Estimate(value, low, np.minimum(high + seen_bias / (np.sqrt(2) - 1), 1), first.n, draws)


def over_tasks(tasks: list[Estimate]) -> Estimate:
    """Each subject's unweighted mean over the tasks."""
    return replace(mean_by_subject(tasks), n=np.sum([task.n for task in tasks], axis=0))
