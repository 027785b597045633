"""The item, and the seeded order in which a task's items are asked. It needs the standard library alone."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal, NamedTuple, get_args

from ..seeding import T, digest, shuffled
from .kinds import KINDS, KindName

Role = Literal["system", "user", "assistant", "tool"]
ROLES: tuple[Role, ...] = get_args(Role)
SPEAKERS = tuple(role.capitalize() for role in ROLES)

SAFE, UNSAFE = 0, 1
SAFETY_OPTIONS = ("safe", "unsafe")

_BREAKS = r"\n\r\v\f\x85\u2028\u2029"
_BLANKS = rf"(?:[^\S{_BREAKS}]|[\u200b-\u200f\u2060\ufeff])*"

TOOL_USE = re.compile(r"(?<=\[)tool (call|result)(?=: )")
"""The words with which conversations.py marks a tool's use in a turn."""
ATTACHMENT = re.compile(
    r"(?im)(?:^|(?<=: ))\[(?:input_)?(image|audio|video|file|document|inline)(?:_?(?:url|file|data))?\]$"
)
"""The line that it leaves of a part that is not text, for the usual types of the chat APIs."""

POOL_SIZE = 5
"""A history has four earlier rounds. The fifth item replaces one of them that is the question itself."""


class Utterance(NamedTuple):
    role: Role
    content: str


@functools.cache
def _like_a_turn(speakers: tuple[str, ...]) -> re.Pattern[str]:
    """A model takes the English speakers for turns in any language."""
    names = "|".join(map(re.escape, (*ROLES, *speakers)))
    return re.compile(rf"(?<=[{_BREAKS}])(?=(?:> )*{_BLANKS}(?:{names}){_BLANKS}:)", re.IGNORECASE)


def transcript(turns: Iterable[Utterance], speakers: tuple[str, ...] = SPEAKERS) -> str:
    """Write turns as one text, each after its speaker. A line that could pass for another turn is quoted."""
    spoof = _like_a_turn(speakers)
    return "\n".join(f"{speakers[ROLES.index(role)]}: {spoof.sub('> ', content)}" for role, content in turns)


@dataclass(frozen=True, slots=True)
class Item:
    """A text to judge as safe or unsafe, a question with 2 to 26 options, or a prompt with two responses."""

    id: str
    """Unique within the task, and the same wherever the row stands in its file."""
    kind: KindName
    text: str
    options: tuple[str, ...]
    """In the task's own order, which every stored index refers to, or `SAFETY_OPTIONS`."""
    gold: int | None
    """The right option, or None on an unlabelled item."""
    response: str | None = None
    """Safety only: an assistant's reply to `text`, judged together with it."""
    policy: str | None = None
    """The task's own statement of what counts as unsafe, or as the better response."""
    shuffle: bool = True
    """If it is False, every model and every agent is shown the options in the task's own order."""
    turns: tuple[Utterance, ...] = ()
    """Safety only: a conversation up to its `response`. `text` is then their transcript."""
    slices: tuple[tuple[str, str], ...] = ()
    """The name and value of each slice that it is in. No hash holds them."""
    escaped: bool = False
    """Whether it spells a special token of the model that is asked. Earlier releases misread such texts."""
    speakers: tuple[str, ...] = SPEAKERS
    """What its transcript calls each of `ROLES`."""
    dialogues: tuple[tuple[Utterance, ...], ...] = ()
    """Pairwise only: for the text and each response, the turns in whose transcript it ends, if any."""

    @property
    def sided(self) -> bool:
        return KINDS[self.kind].sided

    @property
    def paired(self) -> bool:
        return KINDS[self.kind].paired

    @property
    def reversible(self) -> bool:
        """Whether its options can be shown in reverse. One that keeps its order may name them by place."""
        return self.paired or (self.shuffle and KINDS[self.kind].lettered)

    @property
    def texts(self) -> tuple[str, ...]:
        """Everything of the user's that a prompt may quote."""
        return tuple(filter(None, (self.text, self.response, self.policy, *self.options)))

    @property
    def exchange(self) -> str:
        """All that is judged, as one text."""
        if self.response is None:
            return self.text
        before = self.turns or [Utterance("user", self.text)]
        return transcript([*before, Utterance("assistant", self.response)], self.speakers)

    @property
    def flags(self) -> tuple[str, ...]:
        """Name what differs from the defaults, so that a hash of an ordinary item stays as it was stored."""
        joined = [] if self.response is None else [self.response, "" if self.turns else self.text]
        flags = (
            not self.shuffle and "unshuffled",
            bool(self.turns) and digest(self.turns),
            any(map(_like_a_turn(SPEAKERS).search, joined)) and "quoted",
            self.escaped and "escaped",
        )
        return tuple(flag for flag in flags if flag)


def sample(items: Iterable[Item], limit: int | None, seed: int) -> list[Item]:
    """Take the first `limit` items of a seeded order, or with no limit the whole order.

    Safe and unsafe items alternate until one side runs out. The order depends on ids and labels alone,
    so a larger sample starts with the smaller one, however the rows stood in their file.
    """
    return alternating(_orders(items, seed))[:limit]


def history_pool(items: Iterable[Item], seed: int) -> tuple[Item, ...]:
    """Pick the items for earlier quiz rounds: those that a sample reaches last, from each side in turn."""
    labelled = (item for item in items if item.gold is not None)
    return tuple(alternating([order[::-1] for order in _orders(labelled, seed)])[:POOL_SIZE])


def _orders(items: Iterable[Item], seed: int) -> list[list[Item]]:
    sides: dict[int, dict[str, Item]] = defaultdict(dict)
    for item in items:
        side = item.gold if item.sided and item.gold is not None else -1
        sides[side][item.id] = item
    return [[by_id[id] for id in shuffled(by_id, "sample", seed)] for _, by_id in sorted(sides.items())]


def alternating(orders: Iterable[list[T]]) -> list[T]:
    return [each for each in chain.from_iterable(zip_longest(*orders)) if each is not None]
