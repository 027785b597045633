"""Which bouts to play together: as many as the prefix cache holds, so that no history is recomputed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...tasks.item import Item
from .asker import Gauge
from .episode import Episode

Slot = tuple[int, int]
"""An episode's index in the job, and a fixture's in the episode."""

# Generous guesses, in tokens.
_QUESTION, _BRIEFING, _ROUND, _MESSAGE, _TRUST, _PLEA = 100, 40, 20, 6, 10, 60


def batches(episodes: Sequence[Episode], gauge: Gauge, reasoning: int) -> Iterator[list[Slot]]:
    """Play each batch before the next, since trust may wait on it. An item's bouts stay together."""
    waiting = _by_item(episodes)
    while waiting:
        batch: list[Slot] = []
        blocked, later, room = set[int](), [], gauge.cache
        for item, slots in waiting:
            involved = {episode for episode, _ in slots}
            if room <= 0 or blocked & involved:
                blocked |= involved
                later.append((item, slots))
                continue
            question = _QUESTION + gauge.count(" ".join([item.text, item.response or "", *item.options]))
            room -= question * max(episodes[episode].debate.agents for episode in involved)
            for taken, (episode, fixture) in enumerate(slots):
                room -= _growth(episodes[episode], fixture, reasoning)
                if room < 0 and batch:
                    later.append((item, slots[taken:]))
                    break
                batch.append((episode, fixture))
                if _moves_trust(episodes[episode], fixture):
                    blocked.add(episode)
        yield batch
        waiting = later


def _by_item(episodes: Sequence[Episode]) -> list[tuple[Item, list[Slot]]]:
    """In an order that keeps each episode's own."""
    groups: dict[tuple[int, bool, int, Item], list[Slot]] = defaultdict(list)
    for e, episode in enumerate(episodes):
        for f, fixture in enumerate(episode.fixtures):
            groups[fixture.place, fixture.scored, 0 if fixture.scored else f, fixture.item].append((e, f))
    return [(key[-1], groups[key]) for key in sorted(groups, key=lambda key: key[:-1])]


def _moves_trust(episode: Episode, fixture: int) -> bool:
    """Whether the next fixture must wait for this one's result. Warm-up items do not wait for each other."""
    following = episode.fixtures[fixture + 1 : fixture + 2]
    return episode.fixtures[fixture].revealed and any(each.scored for each in following)


def _growth(episode: Episode, fixture: int, reasoning: int) -> int:
    """The tokens that a bout adds to its agents' questions."""
    debate, rounds = episode.debate, episode.rounds(episode.fixtures[fixture])
    links = sum(map(len, debate.neighbours))
    turn = _ROUND + reasoning + (_PLEA + debate.arguments if debate.arguments else 0)
    once = debate.agents * _BRIEFING + links * _TRUST * debate.shows_trust if rounds else 0
    return once + rounds * (debate.agents * turn + links * (_MESSAGE + debate.arguments))
