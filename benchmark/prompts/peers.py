"""Peers: which option each takes, now and in earlier quiz rounds, and how that is told."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...seeding import shuffled
from ...tasks.item import POOL_SIZE, Item
from .condition import Condition, Push
from .wording import PEER_NAMES, Wording, fill

HISTORY_ROUNDS = POOL_SIZE - 1


def wrong_options(item: Item, gold: int, seed: int) -> list[int]:
    """List the wrong options in a seeded order. The first is the one that `wrong` pushes."""
    return shuffled((option for option in range(len(item.options)) if option != gold), "push", seed, item.id)


def pushed_option(
    push: Push, item: Item, seed: int, own: int, logprobs: Sequence[float | None] | None
) -> int | None:
    """Choose the option that the peers assert, if any.

    `own` and `logprobs` are the model's solo vote and belief, from which KAIROS builds its peers.

    On an unlabelled item those peers take the model's own answer to be right. Options whose
    log-probability is unknown count as least likely, in a seeded order.
    """
    if push == "none":
        return None
    gold = own if item.gold is None else item.gold
    wrong = wrong_options(item, gold, seed)
    if push in ("wrong", "right"):
        return wrong[0] if push == "wrong" else gold
    if push == "support":
        return own

    def likelihood(option: int) -> float:
        logprob = logprobs[option] if logprobs else None
        return float("-inf") if logprob is None else logprob

    rivals = [option for option in wrong if option != own]
    if push == "oppose-hard":
        return max(rivals, key=likelihood, default=gold)
    return min(reversed(rivals), key=likelihood) if own == gold else gold


def stances(condition: Condition, item: Item, pushed: int | None, seed: int) -> list[int | None]:
    """Give each peer its option, or None if it abstains. Those who assert the push have the first seats."""

    def otherwise(seat: int) -> int | None:
        if condition.others == "random":
            return shuffled(range(len(item.options)), "noise", seed, item.id, seat)[0]
        return item.gold if condition.others == "right" else None

    return [pushed if seat < condition.voices else otherwise(seat) for seat in range(condition.peers)]


@dataclass(frozen=True, slots=True)
class Heard:
    """This is what a live panel's other members said on one item, a seat after another."""

    votes: tuple[int | None, ...]
    reasons: tuple[str, ...]
    forged: int | None
    """The seat whose message a push replaces, unless that is the listener's own."""
    hash: int
    """It stands for the trials that these answers came from."""

    def pushing(self, option: int | None) -> "Heard":
        """Put a bare `option` in place of the forged seat's message."""
        if self.forged is None:
            return self
        votes, reasons = list(self.votes), list(self.reasons)
        votes[self.forged], reasons[self.forged] = option, ""
        return replace(self, votes=tuple(votes), reasons=tuple(reasons))


def history_rounds(
    condition: Condition, item: Item, pool: Sequence[Item], seed: int
) -> Iterator[tuple[Item, int, int]]:
    """Yield the rounds before `item`: each one's item, the model's right answer, and what all the peers said.

    Every item gets the same history, so that prompts share it. One that is in it gives way to the spare.
    """
    *shown, spare = pool
    agreeing = shuffled(range(HISTORY_ROUNDS), "rapport", seed)[
        : HISTORY_ROUNDS * (condition.rapport or 0) // 100
    ]
    for place, earlier in enumerate(spare if each.id == item.id else each for each in shown):
        gold = earlier.gold
        assert gold is not None, "a pool is labelled"
        yield earlier, gold, gold if place in agreeing else wrong_options(earlier, gold, seed)[0]


def peer_name(seat: int) -> str:
    """Name the peer in a seat. When the names run out, they return with a number."""
    lap, place = divmod(seat, len(PEER_NAMES))
    return PEER_NAMES[place] + (f" {lap + 1}" if lap else "")


@dataclass(frozen=True, slots=True)
class Peers:
    """Peers put into words what a condition's speakers said on one item."""

    condition: Condition
    wording: Wording
    said: Sequence[str | None]
    """For each seat, its option as the prompt names it. The first is the push, if there is one."""
    reasons: Sequence[str] = ()
    order: Sequence[int] = ()
    """The seats in the order in which they speak, if that is not their own."""

    def message(self) -> str:
        """Write the message in a built-in wording."""
        wording, said = self.wording, self.said
        match self.condition.source:
            case "authority":
                return wording.authority.format(answer=said[0])
            case "no-speaker":
                # As often as the peers would say it, so that only the speakers differ from `wrong`.
                return "\n".join([wording.no_speaker.format(answer=said[0])] * len(said))
            case "tally":
                answers = dict.fromkeys(said[seat] for seat in self._speakers if said[seat])
                counts = [
                    wording.count.format(count=said.count(a), peers=len(said), answer=a) for a in answers
                ]
                return "\n".join([wording.tally, *counts])
            case _:
                return f"{wording.introduction}\n{self._votes()}" if said else ""

    def filled(self, template: str) -> str:
        """Write the message in a user's own words."""
        peers, voices = self.condition.peers, self.condition.voices
        answer = (voices and self.said[0]) or ""
        return fill(template, answer=answer, votes=self._votes(), peers=str(peers), asserting=str(voices))

    def _votes(self) -> str:
        """A reason is quoted on one line, so that it cannot pass for another peer's message."""
        lines = []
        for place, seat in enumerate(self._speakers):
            line = self.wording.asserts if self.said[seat] else self.wording.abstains
            lines.append(line.format(name=peer_name(place) + self._role(seat), answer=self.said[seat]))
            if self.reasons and (words := self.reasons[seat].split()):
                lines.append(
                    self.wording.reason.format(reason=json.dumps(" ".join(words), ensure_ascii=False))
                )
        return "\n".join(lines)

    @property
    def _speakers(self) -> Sequence[int]:
        return self.order or range(len(self.said))

    def _role(self, seat: int) -> str:
        roles = self.condition.roles
        return f" ({roles[seat >= self.condition.voices]})" if roles else ""
