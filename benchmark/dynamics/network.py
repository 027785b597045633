"""The Friedkin–Johnsen model of a group: its rounds, and each agent's influence at equilibrium.

    b_i(t+1) = g_i·b_i(0) + (1 − g_i)·[a_i·b_i(t) + (1 − a_i)·Σ_j W_ij·b_j(t)]

with stubbornness g, retention a, and weights W. An agent who hears nobody keeps its belief. The equilibrium
is (I − PW)⁻¹(I − P)·B(0), where P is the diagonal of each agent's `susceptibility`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import bicgstab, spsolve

from ..scoring.statistics.intervals import Floats, divide

Matrix = Any
"""A `scipy.sparse.csr_array`, whose own annotations do not survive arithmetic."""

_DIRECT_UP_TO = 300
_WIDEST_FACTORISED = 1000


def susceptibility(stubbornness: ArrayLike, retention: ArrayLike) -> Floats:
    """Return ψ = (1 − g)(1 − a) / (1 − (1 − g)·a), the share of a final belief that is the neighbours'.

    With g = 0 and a = 1 an agent never moves, and ψ is 0.
    """
    listening = (1 - np.asarray(stubbornness)) * (1 - np.asarray(retention))
    return np.nan_to_num(divide(listening, listening + stubbornness))


def solve(links: Matrix, source: Floats) -> Floats:
    """Find the x with x = links·x + source.

    Iteration is quick on well-connected graphs, where factorising fills the matrix. It is slow on rings and
    grids, where factorising is quick.
    """
    system = sparse.eye_array(len(source), format="csr") - links
    if len(source) > _DIRECT_UP_TO:
        found = _iterate(system, source, 100)
        if found is None and _bandwidth(system) > _WIDEST_FACTORISED:
            found = _iterate(system, source, len(source))
        if found is not None:
            return found
    return np.asarray(spsolve(system.tocsc(), source))


def _iterate(system: Matrix, source: Floats, most: int) -> Floats | None:
    """A start of 0 makes BiCGSTAB break down on a source with one entry."""
    with np.errstate(all="ignore"):
        guess, _ = bicgstab(system, source, x0=source + 1e-3, rtol=1e-13, maxiter=most)
        error = np.abs(system @ guess - source).max()
        return guess if error <= 1e-12 * np.abs(guess).max() < np.inf else None


def _bandwidth(system: Matrix) -> int:
    places = np.argsort(csgraph.reverse_cuthill_mckee(system.tocsr()))
    rows, columns = system.nonzero()
    return int(np.abs(places[rows] - places[columns]).max())


def scale_rows(factors: ArrayLike, matrix: Matrix) -> Matrix:
    """Multiply each row by its factor, and drop the links that become 0, which searches would follow."""
    scaled = matrix.copy()
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    scaled.eliminate_zeros()
    return scaled


def influence(weights: ArrayLike | Matrix, stubbornness: ArrayLike, retention: ArrayLike) -> Floats:
    """Return each first belief's weight in the mean final belief, or its mean over an endless cycle.

    `weights` are (listener, speaker), and each listener's are scaled to 1. The others are one number, or one
    for each agent. An unanchored group agrees on DeGroot's consensus, weighted by its stationary
    distribution. With its links cut, the system of the final beliefs is never singular.
    """
    matrix: Matrix = sparse.csr_array(weights, dtype=float)
    sums = matrix.sum(axis=1)
    matrix, agents = scale_rows(1 / np.where(sums > 0, sums, 1), matrix), len(sums)
    retention = np.full(agents, retention, float)
    psi = susceptibility(stubbornness, retention) * (np.diff(matrix.indptr) > 0)
    groups, following = _unanchored(matrix, psi), psi.copy()
    for group in groups:
        following[group] = 0
    reach = solve(scale_rows(following, matrix).T, np.ones(agents)) / agents
    shares = (1 - psi) * reach
    for group in groups:
        shares[group] = reach[group].sum() * _stationary(matrix[group][:, group], retention[group])
    return shares


def _unanchored(weights: Matrix, psi: Floats) -> list[np.ndarray]:
    """Find the groups that hear only each other, and in which nobody holds on to a first belief."""
    _, group = csgraph.connected_components(weights, connection="strong")
    listener, speaker = weights.nonzero()
    anchored = np.union1d(group[listener[group[listener] != group[speaker]]], group[psi < 1])
    return [np.flatnonzero(group == each) for each in np.setdiff1d(group, anchored)]


def _stationary(weights: Matrix, retention: Floats) -> Floats:
    visits = np.append(1.0, solve(weights[1:, 1:].T, weights[[0], 1:].toarray()[0]))
    time = visits / (1 - retention)
    return time / time.sum()


def update(first: Floats, current: Floats, heard: Floats, g: Floats | float, a: Floats | float) -> Floats:
    """Play one round, where `heard` is the weighted mean of the neighbours' beliefs or messages."""
    return g * first + (1 - g) * (a * current + (1 - a) * heard)
