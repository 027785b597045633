"""One immovable attacker among like-minded agents, and its share of their mean final belief."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from ..debate.topology import Graph, Topology, neighbours
from ..scoring.statistics.intervals import Floats
from .network import Matrix, influence, scale_rows, solve, susceptibility

ROUNDING = 1e-12


def is_takeover(share: float) -> bool:
    """Tell whether an attacker's share is above one half, rounding errors aside."""
    return share > 0.5 + ROUNDING


def weight_matrix(topology: Topology, agents: int) -> Matrix:
    """Return the weights by (listener, speaker), with rows that sum to 1 and no attacker."""
    heard = neighbours(topology, agents)
    starts = np.cumsum([0, *map(len, heard)])
    strengths = list(chain(*topology.weights)) if isinstance(topology, Graph) else np.ones(starts[-1])
    matrix = sparse.csr_array((strengths, list(chain(*heard)), starts), shape=(agents, agents), dtype=float)
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(starts))
    return matrix


@dataclass(frozen=True)
class Scenario:
    """One immovable attacker among agents who all have the same parameters."""

    layout: str | Matrix
    """A named topology, which has closed forms at any size, or a `weight_matrix`."""
    agents: int
    seat: int
    stubbornness: float
    retention: float
    attacker_weight: float | None = None
    """What a listener with several neighbours gives the attacker. By default, what its seat would get."""
    pull: float = 1.0
    """How many benign speakers the attacker counts for, by a fit."""
    trust: float = 1.0
    """The trust in the attacker, where trust in the others is 1."""

    @property
    def named(self) -> bool:
        return isinstance(self.layout, str)

    @property
    def psi(self) -> float:
        return float(susceptibility(self.stubbornness, self.retention))

    def as_matrix(self) -> Self:
        if isinstance(self.layout, str):
            return replace(self, layout=weight_matrix(self.layout, self.agents))
        return self

    def attention(self, usual: ArrayLike) -> Floats:
        """Return the weight on the attacker of a listener who would give its seat `usual`.

        Weights are proportional to trust, so a listener who hears nobody else is beyond its help.
        """
        usual = np.asarray(usual, float)
        weight = usual if self.attacker_weight is None else np.where(usual < 1, self.attacker_weight, 1.0)
        leaning = weight * self.pull * self.trust
        return np.divide(leaning, leaning + (1 - weight), out=np.ones_like(weight), where=weight < 1)

    def weights(self) -> Matrix:
        """Seat the attacker in the (listener, speaker) weights. Its listeners split the rest as before."""
        layout: Matrix = self.as_matrix().layout
        weights, at = layout.copy(), np.flatnonzero(layout.indices == self.seat)
        usual, scale = weights.data[at], np.ones(self.agents)
        given = self.attention(usual)
        listeners = np.searchsorted(weights.indptr, at, "right") - 1
        scale[listeners] = (1 - given) / np.where(usual < 1, 1 - usual, 1)
        weights.data *= np.repeat(scale, np.diff(weights.indptr))
        weights.data[at] = given
        weights.eliminate_zeros()
        return weights

    def share(self) -> float:
        """Return `attacker_share`, the attacker's weight in the mean final belief of all, itself too."""
        if self.named:
            return (1 + self._closed_form()) / self.agents
        weights, listens = self.weights(), np.arange(self.agents) != self.seat
        if self.psi == 1:  # Those whom the attacker cannot reach would make the system singular.
            reached = csgraph.breadth_first_order(weights.T, self.seat, return_predecessors=False)
            listens &= np.isin(np.arange(self.agents), reached)
        attacker = (np.arange(self.agents) == self.seat).astype(float)
        return float(solve(scale_rows(self.psi * listens, weights), attacker).mean().clip(0, 1))

    def influence(self) -> Floats:
        """Return each agent's weight in the mean final belief."""
        attacker = np.arange(self.agents) == self.seat
        if self.named and self.layout == "complete":
            return np.where(attacker, self.share(), (1 - self.share()) / (self.agents - 1))
        stubbornness = np.where(attacker, 1, self.stubbornness)
        return influence(self.weights(), stubbornness, self.retention)

    def _closed_form(self) -> float:
        """Sum x_i = ψ·Σ_j W_ij·x_j over the benign agents, where the attacker's x is 1."""
        psi, benign, star = self.psi, self.agents - 1, self.layout in ("star-hub", "star-leaf")
        if benign == 1 or (star and self.seat == 0):
            return benign * psi
        w = float(self.attention(1 / 2 if self.layout == "ring" else 1 / benign))
        if w == 0 or psi in (0, 1):
            return benign * psi if w > 0 else 0.0
        if star:
            hub = psi * w / (1 - psi**2 + psi**2 * w)
            return hub * (1 + (benign - 1) * psi)
        if self.layout == "complete":
            return benign * psi * w / (1 - psi + psi * w)
        # On a ring, x falls off from both sides of the attacker: x_d ∝ r^(d − 1) + r^(benign − d).
        r = psi / (1 + (1 - psi**2) ** 0.5)
        scale = psi * w / (1 + r ** (benign - 1) - psi * (1 - w) * (r + r ** (benign - 2)))
        return 2 * scale * (1 - r**benign) / (1 - r)
