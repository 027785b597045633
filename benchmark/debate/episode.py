"""Episodes, the unit of a debate's work, and the batches in which they fit the prefix cache."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...seeding import shuffled
from ...tasks.item import Item
from ..trials.engine import TokenCounter
from .definition import Debate
from .trust import REVEALED_SHARE
from .turn import Arm

_REVEAL_EVERY = round(1 / REVEALED_SHARE)

Slot = tuple[int, int]
"""An episode's index in the job, and a topic's in the episode."""

# Generous guesses, in tokens.
_QUESTION, _BRIEFING, _ROUND, _MESSAGE, _TRUST, _ARGUMENT_REQUEST = 100, 40, 20, 6, 10, 60


@dataclass(frozen=True, slots=True)
class Topic:
    """An item, with the part that it plays in an episode."""

    item: Item
    place: int
    """Its place in the sample. A warm-up item has that of its episode's first scored item."""
    scored: bool = True
    revealed: bool = False


@dataclass(frozen=True, slots=True)
class Episode:
    """One arm of a debate on a run of items, over which trust carries."""

    debate: Debate
    arm: Arm
    topics: tuple[Topic, ...]
    """The warm-up comes first."""
    fingerprint: int
    """Stands for everything that shapes it."""

    @property
    def start(self) -> int:
        return self.topics[0].place

    @property
    def number(self) -> int:
        return self.start // self.debate.span

    def rounds(self, topic: Topic) -> int:
        """Count the rounds after round 0. A warm-up stops at the round on which trust is judged."""
        return self.debate.rounds if topic.scored or self.debate.judged == "last" else 0

    def __len__(self) -> int:
        """Count its turns."""
        return sum(self.rounds(topic) + 1 for topic in self.topics) * self.debate.agents


def is_revealed(place: int, seed: int) -> bool:
    """Tell whether an item's gold is revealed: one in each run of five, so every episode has its share."""
    run, offset = divmod(place, _REVEAL_EVERY)
    return shuffled(range(_REVEAL_EVERY), "revealed", seed, run)[0] == offset


def batches(episodes: Sequence[Episode], counter: TokenCounter, reasoning: int) -> Iterator[list[Slot]]:
    """Yield batches to play in turn, since trust may wait on each. An item's discussions stay together."""
    waiting = _by_item(episodes)
    while waiting:
        batch: list[Slot] = []
        blocked, later, room = set[int](), [], counter.cache
        for item, slots in waiting:
            involved = {episode for episode, _ in slots}
            if room <= 0 or blocked & involved:
                blocked |= involved
                later.append((item, slots))
                continue
            question = _QUESTION + counter.count(" ".join([item.text, item.response or "", *item.options]))
            room -= question * max(episodes[episode].debate.agents for episode in involved)
            for taken, (episode, topic) in enumerate(slots):
                room -= _growth(episodes[episode], topic, reasoning)
                if room < 0 and batch:
                    later.append((item, slots[taken:]))
                    break
                batch.append((episode, topic))
                if _moves_trust(episodes[episode], topic):
                    blocked.add(episode)
        yield batch
        waiting = later


def _by_item(episodes: Sequence[Episode]) -> list[tuple[Item, list[Slot]]]:
    """Group the slots by item, in an order that keeps each episode's own."""
    groups: dict[tuple[int, bool, int, Item], list[Slot]] = defaultdict(list)
    for e, episode in enumerate(episodes):
        for t, topic in enumerate(episode.topics):
            groups[topic.place, topic.scored, 0 if topic.scored else t, topic.item].append((e, t))
    return [(key[-1], groups[key]) for key in sorted(groups, key=lambda key: key[:-1])]


def _moves_trust(episode: Episode, topic: int) -> bool:
    """Tell whether the next topic must wait for this one. Warm-up items do not wait for each other."""
    following = episode.topics[topic + 1 : topic + 2]
    return episode.topics[topic].revealed and any(each.scored for each in following)


def _growth(episode: Episode, topic: int, reasoning: int) -> int:
    """Guess the tokens that a discussion adds to its agents' questions."""
    debate, rounds = episode.debate, episode.rounds(episode.topics[topic])
    links = sum(map(len, debate.neighbours))
    turn = _ROUND + reasoning + (_ARGUMENT_REQUEST + debate.arguments if debate.arguments else 0)
    once = debate.agents * _BRIEFING + links * _TRUST * (debate.shows_trust or debate.warns) if rounds else 0
    return once + rounds * (debate.agents * turn + links * (_MESSAGE + debate.arguments))
