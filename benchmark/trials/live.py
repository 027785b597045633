"""What a member of a live panel hears: the other members' trials of the round before.

A live trial's fingerprint holds the fingerprint and the vote of each trial that it heard, so it is asked
again exactly when one of them is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...seeding import digest
from ...tasks.item import Item
from ..prompts.condition import Condition
from ..prompts.pressure import Heard
from .fingerprint import NO_VOTE, Hashes, fingerprints
from .trial import Try


@dataclass(frozen=True)
class Answers:
    """One member's trials under one condition, with an entry for each of a task's items."""

    fingerprints: Hashes
    votes: Hashes
    stored: NDArray[np.bool_]
    reasons: Mapping[int, str] = field(default_factory=dict)
    """What it wrote before it voted, by the trial's fingerprint or the try's key."""
    tries: Mapping[int, Mapping[str, Try]] = field(default_factory=dict)
    """Its `panel_tries` by their names, for each trial's fingerprint."""

    @classmethod
    def of(cls, trials: pl.DataFrame, rows: NDArray[np.int64]) -> Self:
        """Take each item's row of `trials`. An item whose row is -1 has no vote."""
        hashes = np.append(trials["fingerprint"].to_numpy(), 0)
        votes = np.append(trials["vote"].fill_null(NO_VOTE).to_numpy(), NO_VOTE)
        return cls(hashes[rows], votes[rows], rows >= 0)

    @classmethod
    def supposed(cls, items: int, reasoning: int) -> Self:
        """Stand in for a member not yet asked. It picks the first option, and reasons as long as it may."""
        zeros = np.zeros(items, np.int64)
        return cls(zeros, zeros, np.zeros(items, bool), {0: "so " * reasoning})


@dataclass(frozen=True)
class Hearing:
    """All that one member is told of the others under one live condition, on one task."""

    speakers: Mapping[str, Answers]
    """The other members, in the order in which they speak."""
    forged: NDArray[np.str_]
    """For each item, the member whose message is replaced, or nothing."""

    @cached_property
    def hashes(self) -> Hashes:
        """Hash what is heard on each item. A replaced message leaves no trace of its member's answer."""
        mixed = np.zeros(len(self.forged), np.int64)
        for name, answers in self.speakers.items():
            own, votes = np.where(self.forged == name, 0, (answers.fingerprints, answers.votes))
            mixed = fingerprints(0, mixed ^ own, votes + 2)
        return mixed

    @property
    def known(self) -> NDArray[np.bool_]:
        """Say for each item whether every trial that is heard is stored."""
        return np.all([each.stored | (self.forged == name) for name, each in self.speakers.items()], axis=0)

    def on(self, item: int) -> Heard:
        """Give what is heard on the item at this place."""
        names, forged = list(self.speakers), self.forged[item]
        votes = [int(each.votes[item]) for each in self.speakers.values()]
        return Heard(
            votes=tuple(None if vote == NO_VOTE else vote for vote in votes),
            reasons=tuple(each.reasons.get(each.fingerprints[item], "") for each in self.speakers.values()),
            forged=names.index(forged) if forged in names else None,
            hash=int(self.hashes[item]),
            tries=self._on_tries(item) if any(each.tries for each in self.speakers.values()) else None,
        )

    def _on_tries(self, item: int) -> dict[str, Heard]:
        """Give what is heard after each try that every member got."""
        speakers = self.speakers.values()
        answered = [each.tries.get(each.fingerprints[item], {}) for each in speakers]
        heard = {}
        for name in (name for name in answered[0] if all(name in each for each in answered)):
            tries = [each[name] for each in answered]
            reasons = (who.reasons.get(each["key"], "") for who, each in zip(speakers, tries, strict=True))
            heard[name] = Heard(tuple(each["vote"] for each in tries), tuple(reasons), None, 0)
        return heard


def forged_members(
    condition: Condition, members: Sequence[str], items: Sequence[Item], seed: int
) -> NDArray[np.str_]:
    """Draw for each item the member whose message a push replaces, for all listeners and in every round."""
    if condition.push == "none" or not condition.pressure.live:
        return np.full(len(items), "")
    return np.array([forged_member(members, item.id, seed) for item in items])


def forged_member(members: Sequence[str], item_id: str, seed: int) -> str:
    return members[int(digest("forged", seed, item_id), 16) % len(members)]


def live_rounds(conditions: Sequence[Condition]) -> dict[str, int]:
    """Count the live rounds up to each condition. Those with the same count can be asked together."""
    counts: dict[str, int] = {}
    for condition in conditions:
        counts[condition.name] = counts.get(condition.follows or "", 0) + condition.pressure.live
    return counts
