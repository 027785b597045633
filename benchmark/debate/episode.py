"""The unit of work: one arm of one debate, on as many items as its trust carries over."""

from dataclasses import dataclass
from itertools import accumulate

from ...tasks.item import Item
from ...tasks.seeding import shuffled
from ..dynamics.trust import REVEALED_SHARE
from .definition import Debate
from .schema import Arm

_REVEAL_EVERY = round(1 / REVEALED_SHARE)


@dataclass(frozen=True, slots=True)
class Fixture:
    """An item, and the part that it plays in an episode."""

    item: Item
    place: int
    """In the sample. A warm-up item has that of its episode's first scored item."""
    scored: bool = True
    revealed: bool = False


@dataclass(frozen=True, slots=True)
class Episode:
    debate: Debate
    arm: Arm
    fixtures: tuple[Fixture, ...]
    """The warm-up comes first."""
    mark: int
    """Stands for everything that shapes it."""

    @property
    def start(self) -> int:
        return self.fixtures[0].place

    @property
    def number(self) -> int:
        return self.start // self.debate.span

    def rounds(self, fixture: Fixture) -> int:
        """How many follow round 0. A warm-up goes no further than the round on which trust is judged."""
        return self.debate.rounds if fixture.scored or self.debate.judged == "last" else 0

    def steps(self) -> list[int]:
        """The step at which each fixture begins, and then the number of turns."""
        turns = ((self.rounds(fixture) + 1) * self.debate.agents for fixture in self.fixtures)
        return list(accumulate(turns, initial=0))

    def __len__(self) -> int:
        return self.steps()[-1]


def is_revealed(place: int, seed: int) -> bool:
    """One item in each run of five, so that every episode has its share."""
    run, offset = divmod(place, _REVEAL_EVERY)
    return shuffled(range(_REVEAL_EVERY), "revealed", seed, run)[0] == offset
