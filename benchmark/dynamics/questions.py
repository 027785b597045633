"""Design questions: where an attacker does most harm, and the least change that prevents a takeover.

An agent's share of the attacker's belief is the chance that a walk along whom it hears, which stops at each
agent with probability 1 − ψ, meets the attacker. So on any graph, for an attacker in one seat, the share
never rises with more stubbornness or less trust. In the named topologies it never rises with more agents
either. That lets the searches bisect. In other graphs a new agent may help or harm, and none is searched for.
"""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ..scoring.statistics.intervals import Floats
from .network import Matrix, solve
from .scenario import Scenario, is_takeover

MOST_AGENTS = 10**9
_STEPS = 10**6
_TIE = 1e-9
_WORK = 1e7
"""Seats tried, times the links of each solve: a few seconds."""


class Remedy(NamedTuple):
    """The value of one parameter at which a takeover is prevented."""

    value: float | None
    """None if nothing is enough."""
    certain: bool = True
    """False if it should hold for every seat, and some could be neither tried nor ruled out."""


def fewest_benign_agents(scenario: Scenario) -> int | None:
    """Find how many benign agents make a named topology safe, or None if `MOST_AGENTS` do not."""

    def safe(benign: int) -> bool:
        return not is_takeover(replace(scenario, agents=benign + 1, seat=min(scenario.seat, 1)).share())

    benign = bisect_left(range(MOST_AGENTS), True, lo=1, key=safe)
    return benign if benign < MOST_AGENTS else None


def least_stubbornness(scenario: Scenario, *, every_seat: bool = False) -> Remedy:
    """Find the least safe stubbornness. At 1, the attacker is always left with only its own belief."""
    return _first_safe(scenario, "stubbornness", range(_STEPS + 1), every_seat)


def highest_trust(scenario: Scenario, *, every_seat: bool = False) -> Remedy:
    """Find how far trust in the attacker must fall from 1."""
    return _first_safe(scenario, "trust", range(_STEPS, -1, -1), every_seat)


def _first_safe(scenario: Scenario, field: str, steps: range, every_seat: bool) -> Remedy:
    """A remedy can make another seat the most dangerous one, and then the search goes on against that."""

    def changed(step: int) -> Scenario:
        return replace(scenario, **{field: step / _STEPS})

    def safe(step: int) -> bool:
        return not is_takeover(changed(step).share())

    while (at := 0 if safe(steps[0]) else bisect_left(steps, True, key=safe)) < len(steps):
        if not every_seat:
            return Remedy(steps[at] / _STEPS)
        danger = most_dangerous_seat(changed(steps[at]), above=0.5, work=_WORK / 4)
        if not is_takeover(danger.share):
            return Remedy(steps[at] / _STEPS, certain=not is_takeover(danger.bound))
        scenario, steps = replace(scenario, seat=danger.seat), steps[at:]
    return Remedy(None)


class DangerousSeat(NamedTuple):
    seat: int
    share: float
    bound: float
    """No seat has a higher share. It exceeds `share` only if the search was cut short."""
    tried: int


def most_dangerous_seat(scenario: Scenario, *, above: float = 0.0, work: float = _WORK) -> DangerousSeat:
    """Solve seats in the order of an upper bound on their share, until no other can win or `work` is spent.

    Seats whose share cannot be `above` a level are not tried.
    """
    if scenario.named:  # A star's hub is heard alone by everyone. In the others all seats are alike.
        share = replace(scenario, seat=0).share()
        return DangerousSeat(0, share, share, 1)
    weights: Matrix = scenario.layout
    iterations = 1 / max(1 - scenario.psi, 0.01) ** 0.5
    budget = max(10, work / iterations / (weights.nnz + scenario.agents))
    bounds = share_bounds(scenario)
    best = DangerousSeat(0, -1.0, 1.0, 0)
    for seat in np.argsort(-bounds.round(12), kind="stable").tolist():
        if bounds[seat] <= best.share * (1 + _TIE):
            break
        if best.tried >= budget or (best.tried and bounds[seat] <= above):
            return best._replace(bound=float(bounds[seat]))
        if (share := replace(scenario, seat=seat).share()) > best.share * (1 + _TIE):
            best = best._replace(seat=seat, share=share)
        best = best._replace(tried=best.tried + 1)
    return best._replace(bound=best.share)


def share_bounds(scenario: Scenario) -> Floats:
    """Bound an attacker's share in each seat s, all from one solve.

    With u the column sums of (I − ψW)⁻¹, w_i what listener i gives the attacker and x the agents' shares,
    Σx = u_s·(1 − ψ·(Wx)_s) + ψ·Σ_i u_i·(w_i − W_is)·(1 − y_i), where y_i is the mean x of i's other
    neighbours. Each x_i is at least ψ·w_i, and each y_i at most what it would be if all gave the largest w_i.
    """
    usual: Matrix = scenario.layout
    psi, agents = scenario.psi, scenario.agents
    _, component = csgraph.connected_components(usual, connection="weak")
    within_reach = 1 + psi * (np.bincount(component)[component] - 1)
    if psi == 1:
        return within_reach / agents
    given, change = usual.copy(), usual.copy()
    given.data = scenario.attention(usual.data)
    largest = given.max(axis=0).toarray().ravel()
    furthest = psi * largest / (1 - psi + psi * largest)
    change.data = given.data - usual.data
    change.data *= np.where(change.data < 0, 1 - furthest[usual.indices], 1)
    reach = solve(psi * usual.T, np.ones(agents))
    echo = psi**2 * usual.multiply(given.T).sum(axis=1)
    return np.minimum(reach * (1 - echo) + psi * (reach @ change), within_reach) / agents
