"""A debate's trust defence over one episode."""

from collections.abc import Sequence

from ..dynamics.trust import AdaptiveTrust
from .definition import Debate


class Monitor:
    """It never sees an item. It is told who was right, and only where the gold is revealed."""

    def __init__(self, debate: Debate, warm_up: int) -> None:
        """`warm_up` is the number of items that it is told of before it has a view."""
        self._debate, self._warm_up = debate, warm_up
        self._record: list[list[bool]] = []
        self._adaptive = AdaptiveTrust(debate.agents) if debate.trust == "adaptive" and not warm_up else None

    def trust(self) -> list[float] | None:
        """By seat. None with no trust defence, and during the warm-up."""
        debate = self._debate
        if debate.trust == "fixed":
            return [debate.suspect_trust if seat in debate.suspects else 1.0 for seat in range(debate.agents)]
        return self._adaptive.scores.tolist() if self._adaptive else None

    def learn(self, correct: Sequence[bool | None]) -> None:
        """None stands for no answer, which counts as wrong in the warm-up, and later changes nothing."""
        if self._adaptive:
            self._adaptive.update(correct)
            return
        self._record.append(list(map(bool, correct)))
        if len(self._record) == self._warm_up:
            self._adaptive = AdaptiveTrust.warmed_up(self._record)
