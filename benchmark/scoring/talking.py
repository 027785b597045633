"""Whether a live panel gains by talking: its figures less those of its members when they vote blind."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from .arrays import NONE
from .metric import Figure, Measure, Unit, Variant, combined
from .rounds import SPLIT, Votes, held_out
from .statistics.estimates import difference
from .statistics.intervals import Flags, Floats, Ints

Weighing = Callable[[Floats, float], Floats]
"""From each member's accuracy and what guessing gets, to each member's weight."""

_LEAST_WEIGHT = 1e-6
"""A member that is no better than guessing only breaks ties."""


def _best_only(accuracy: Floats, chance: float) -> Floats:
    return np.eye(len(accuracy))[accuracy.argmax()]


def _log_odds(accuracy: Floats, chance: float) -> Floats:
    """Weigh by the log-odds of being right (Nitzan and Paroush 1982), less a guesser's: 0 on two options."""
    return np.maximum(logit(accuracy) - logit(chance), _LEAST_WEIGHT)


def _weighted_vote(weigh: Weighing, blind: Votes, seats: list[int], tested: Flags) -> Ints:
    """Fit the members' weights on the labelled items that are not `tested`, and vote on those that are."""
    votes = blind.vote[seats]
    whole = votes.min(axis=0) >= 0
    fitting = whole & blind.arrays.labelled & ~tested
    accuracy = ((votes == blind.gold)[:, fitting].sum(axis=1) + 0.5) / (fitting.sum() + 1)
    options = np.maximum((blind.arrays.order >= 0).sum(axis=-1).max(axis=0), 2)
    weights = weigh(accuracy, float(np.mean(1 / options)))
    support = np.stack([weights @ (votes == option) for option in range(max(votes.max(), 1) + 1)])
    tied = np.isclose(support, support.max(axis=0), rtol=0, atol=_LEAST_WEIGHT / 2).sum(axis=0) > 1
    return np.where(whole, np.where(tied, SPLIT, support.argmax(axis=0)), NONE)


def _versus(weigh: Weighing | None, measure: Measure, round: Votes) -> Iterator[Figure]:
    """Subtract the panel's own blind vote, or a weighted one on the half that did not fit its weights."""
    name, first = round.design.live_panel(round.condition), round.design.baseline(round.condition)
    panel = next((each for each in round.voters.panels if each.name == name), None)
    if panel is None or first is None:
        return
    blind, at = round.voters.under(first), round.subjects.index(panel.name)
    tested = held_out(round.arrays) if weigh else round.arrays.labelled
    vote = _weighted_vote(weigh, blind, round.voters.seats(panel), tested) if weigh else blind.vote[at]
    rival = replace(round.of_others([panel.name], vote[None]), counted=None)
    rival = rival.counting(None if round.counted is None else not round.counted)
    live = round.of_others([panel.name], round.vote[[at]])
    both = tested & (live.vote >= 0) & (rival.vote >= 0)
    yield from map(partial(combined, difference), measure(live.among(both)), measure(rival.among(both)))


BLIND, BEST_MEMBER, WEIGHTED = RIVALS = tuple(
    Variant(f"versus-{name}", partial(_versus, weigh), Unit.POINTS, ranged=True)
    for name, weigh in {"blind": None, "best-member": _best_only, "weighted": _log_odds}.items()
)
