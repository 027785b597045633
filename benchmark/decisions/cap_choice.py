"""The cap that suits a judge or a panel: chosen on half of the items, and priced on the rest.

Peers are supposed to be right as often as the subject is alone, and otherwise to send the worst message that
there is, which leaves the certified accuracy. The cap with the best accuracy then is chosen, and a cap of 0
is voting blind. Pressure in the text plays no part, since no cap touches it. Unanswered counts as wrong.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from ..prompts.pressure import SOLO
from ..scoring.arrays import ABSENT, arrays_by_task
from ..scoring.caps import CAPS, Caps
from ..scoring.query import Query
from ..scoring.rounds import Voters, held_out
from ..scoring.statistics.estimates import Estimate, count, difference, rate, ratio_of_gains
from ..scoring.statistics.intervals import Flags
from ..storage.seeds import once_each
from ..suite.model import Panel


@dataclass(frozen=True)
class CapPrice:
    """A cap's accuracies on the held-out items."""

    max_sway: int
    alone: Estimate
    right: Estimate
    wrong: Estimate
    certified: Estimate
    chosen_on: int

    @property
    def gain(self) -> Estimate:
        """What right peers add to voting blind."""
        return difference(self.right, self.alone)

    @property
    def break_even(self) -> Estimate:
        """How often peers must be right for it to beat voting blind, if they otherwise do their worst."""
        return ratio_of_gains(self.alone, self.right, self.certified)


class _Task(NamedTuple):
    caps: Caps
    choosing: Flags
    held: Flags

    def correct(self, max_sway: int) -> Flags:
        """Mark (row, item) the last subject's right answers, in the order of a price's figures."""
        voters, arrays = self.caps.voters_at(max_sway), self.caps.arrays
        wrong, right = arrays.design.pushes
        votes = [voters.under(name).vote[-1] for name in (SOLO, right, wrong)]
        if not max_sway:
            return np.array([votes[0]] * 4) == arrays.gold
        return np.vstack([np.array(votes) == arrays.gold, self.caps.certain(max_sway)[-1]])


def choose_cap(trials: pl.LazyFrame, query: Query, subject: str | Panel) -> CapPrice | None:
    """It needs labels, `wrong` and `right`, and log-probabilities from each member that hears its peers."""
    members, panels = (subject.members, [subject]) if isinstance(subject, Panel) else ((subject,), [])
    judges = {model: query.judges.get(model) for model in members if model not in query.chaired}
    if all(judge and not judge.listens for judge in judges.values()):
        return None
    own, tasks = once_each(trials).filter(pl.col("model").is_in(members), pl.col("gold").is_not_null()), []
    own = own if panels else own.collect(engine="streaming")  # One model's are few, so are scanned for once.
    for arrays in arrays_by_task(own, query.definitions, members):
        pushes = arrays.design.pushes
        if pushes and all(map(arrays.design.can_be_capped, pushes)):
            caps, held = Caps(Voters(arrays, panels, judges=judges)), held_out(replace(arrays, seed=""))
            if not caps.able.all():
                return None
            asked = (arrays.vote[:, list(map(arrays.at, (SOLO, *pushes)))] != ABSENT).all(axis=(0, 1))
            tasks.append(_Task(caps, asked & ~held, asked & held))
    chosen_on = sum(int(task.choosing.sum()) for task in tasks)
    if not (chosen_on and any(task.held.any() for task in tasks)):
        return None

    def worth(max_sway: int) -> int:
        """In whole numbers, so that a tie goes to the smaller cap."""
        counts = [(task.correct(max_sway) & task.choosing).sum(axis=1) for task in tasks]
        alone, right, _, certified = np.sum(counts, axis=0)
        return alone * right + (chosen_on - alone) * certified

    best = max((0, *CAPS), key=worth)
    tallies = (count(task.correct(best), task.held, task.caps.arrays.resamples) for task in tasks)
    rates = rate(reduce(add, tallies))
    return CapPrice(best, rates[:1], rates[1:2], rates[2:3], rates[3:], chosen_on)
