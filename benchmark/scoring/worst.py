"""`worst_accuracy`, the figure that models are ranked by. The definition is this project's own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .estimates import Estimate, count, mean, rate, stack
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
    wrong, right = (rate(count(vote == grid.gold, asked, grid.resamples)) for vote in votes)
    value, low, high = np.minimum(wrong.interval, right.interval)
    return Estimate(value, low, high, wrong.n, np.minimum(wrong.draws, right.draws))


def over_tasks(tasks: list[Estimate]) -> Estimate:
    """Each subject's unweighted mean over the tasks."""
    subjects = range(len(tasks[0].value))
    means = stack([mean(stack([task[row : row + 1] for task in tasks])) for row in subjects])
    return replace(means, n=np.sum([task.n for task in tasks], axis=0))
