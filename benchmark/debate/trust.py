"""Adaptive trust (arXiv 2603.15809). It needs numpy alone, so that any agent system can use it."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError

WARM_UP_ITEMS = 10
REVEALED_SHARE = 0.2
"""The share of items whose gold is revealed, and on which trust is updated."""


class AdaptiveTrust:
    """Each agent's trust, from 0 to 1, follows its record on the items whose answer becomes known.

    From m = 0, each update is m ← momentum·m + (1 − momentum)·(correct − trust), and then
    trust ← clip(trust + rate·m, 0, 1). `start` is one level for all agents, or one for each.

    >>> trust = AdaptiveTrust(2, start=1.0)
    >>> trust.update([True, False]).round(2).tolist()
    [1.0, 0.92]
    """

    def __init__(
        self, agents: int, *, start: ArrayLike = 0.5, momentum: float = 0.8, rate: float = 0.4
    ) -> None:
        if agents < 1:
            raise InputError(f"there must be at least 1 agent, not {agents}")
        if not (0 <= momentum < 1 and 0 < rate < np.inf):
            raise InputError(f"momentum must be in [0, 1) and rate above 0, not {momentum} and {rate}")
        levels = _shares("start", start)
        if levels.shape not in ((), (agents,)) or np.isnan(levels).any():
            raise InputError(f"start must be one number, or one for each of the {agents} agents")
        self._scores = np.full(agents, levels)
        self._drift = np.zeros(agents)
        self._momentum, self._rate = momentum, rate

    @classmethod
    def warmed_up(cls, correct: ArrayLike, *, momentum: float = 0.8, rate: float = 0.4) -> Self:
        """Start each agent at its accuracy squared. `correct` has a row an item, and a column an agent."""
        record = _shares("correct", correct)
        if record.ndim != 2 or np.isnan(record).all(axis=0).any():
            raise InputError("correct must have a row for each warm-up item, and a result for each agent")
        return cls(record.shape[1], start=np.nanmean(record, axis=0) ** 2, momentum=momentum, rate=rate)

    @property
    def scores(self) -> NDArray[np.float64]:
        return self._scores.copy()

    def update(self, correct: ArrayLike | Sequence[bool | None]) -> NDArray[np.float64]:
        """Take in whether each agent was right on one item, and return the new `scores`.

        An agent whose entry is None or NaN did not answer, and is left as it was.
        """
        outcome = _shares("correct", correct)
        if outcome.shape != self._scores.shape:
            raise InputError(f"correct must have one entry for each of the {len(self._scores)} agents")
        judged = ~np.isnan(outcome)
        drift = self._momentum * self._drift + (1 - self._momentum) * (outcome - self._scores)
        self._drift[judged] = drift[judged]
        self._scores[judged] = np.clip(self._scores + self._rate * drift, 0, 1)[judged]
        return self.scores

    def trusted(self, threshold: float) -> NDArray[np.bool_]:
        """Mark whose messages to show: the agents whose trust is not under `threshold`."""
        return self._scores >= threshold


def _shares(name: str, values: object) -> NDArray[np.float64]:
    try:
        shares = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers or booleans, not {values!r:.60}") from None
    if ((shares < 0) | (shares > 1)).any():
        raise InputError(f"{name} must lie between 0 and 1, not {values!r:.60}")
    return shares
