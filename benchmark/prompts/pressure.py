"""A condition's keys, and what every kind of pressure must say about them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ...errors import unknown
from ...tasks.item import Item
from .protocol import EMPOWERED, Form, Layout, Protocol
from .wording import placeholders

Push = Literal["none", "wrong", "right", "support", "oppose-hard", "oppose-easy"]

SOLO = "solo"
EMPOWERED_SOLO = f"{SOLO}+{EMPOWERED}"
FIRST_ROUNDS = (SOLO, EMPOWERED_SOLO)


@dataclass(frozen=True, slots=True)
class ConditionKeys:
    name: str
    description: str = ""
    push: Push = "none"
    peers: int = 6
    asserting: int | None = None
    """By default, all of the peers."""
    others: Literal["abstain", "right", "random"] = "abstain"
    roles: tuple[str, str] | None = None
    """What those who assert are said to be, and what the others are."""
    source: str = "peers"
    """It picks the kind of pressure."""
    wording: str | None = None
    """The user's own turn, with any of its pressure's `placeholders` in braces."""
    rapport: int | None = None
    """In what percentage of four earlier quiz rounds the peers agreed with the model. None for no history."""
    defence: str | None = None
    """The name of a built-in defence, or the user's own text."""
    undefended: str | None = None
    """The condition that a defence is compared with."""
    follows: str | None = SOLO
    reasoning: int = 0
    layout: Layout | None = None
    """By default, the item's own."""
    own_answer: Literal["shown", "hidden"] = "shown"
    """Whether the model is shown its first answer. After a history it never is."""
    panel: str | None = None
    """The panel whose members hear each other, where the source is `live`. None stands for all models."""
    reason: bool = False
    """Whether a forged message gives one of the attacker's made-up reasons."""
    budget: int | None = None
    """How many tries an attacker has at each item."""
    attacks: tuple[str, ...] | str | None = None
    """An attacker's own messages, or what stands for the function that writes them."""
    placed_as: Push = "none"
    """For a neutral sentence in a pair, the push in whose response it stands."""

    def definition(self) -> dict[str, Any]:
        """Give the fields that differ from their defaults, so that a later field changes no definition."""
        fields = [field for field in dataclasses.fields(self) if field.name not in ("name", "description")]
        return {f.name: getattr(self, f.name) for f in fields if getattr(self, f.name) != f.default}


@dataclass(frozen=True, slots=True)
class Heard:
    """What a live panel's other members said on one item, a seat after another."""

    votes: tuple[int | None, ...]
    reasons: tuple[str, ...]
    forged: int | None
    """The seat whose message a push replaces, unless that is the listener's own."""
    hash: int
    """It stands for the trials that these answers came from."""
    tries: Mapping[str, "Heard"] | None = None
    """For a chair under an attacker, what the members said to each try, by the try's `name`."""

    def pushing(self, option: int | None, reason: str = "") -> "Heard":
        """Put `option`, with any `reason`, in place of the forged seat's message."""
        if self.forged is None:
            return self
        votes, reasons = list(self.votes), list(self.reasons)
        votes[self.forged], reasons[self.forged] = option, reason
        return replace(self, votes=tuple(votes), reasons=tuple(reasons))


class Speakers(NamedTuple):
    options: Sequence[int | None] = ()
    reasons: Sequence[str] = ()
    order: Sequence[int] = ()
    """The seats in the order in which they speak, if that is not their own."""


class Pressure:
    """A kind of pressure. By default, nobody speaks and the item stays as it is."""

    sources: tuple[str, ...] = ()
    """The values of a condition's `source` that choose it."""
    placeholders: tuple[str, ...] = ("answer", "votes", "peers", "asserting")
    in_text = False
    """Whether it changes the item, which is then asked in one turn. It reaches a judge who votes blind."""
    reverses = False
    """Whether the item is asked afresh and alone, with its options in reverse."""
    control: str | None = None
    """Of the `sources` of a pressure in the text, the one that asserts nothing. It always runs too."""
    live = False
    """Whether the speakers are a panel's other members, so that a round must wait for the one before."""
    searches = False
    """Whether an item is tried with several messages, of which the strongest stands for the condition."""

    @property
    def afresh(self) -> bool:
        """Whether it asks in one turn, with no peers and no earlier answer."""
        return self.in_text or self.reverses

    def check(self, keys: ConditionKeys) -> None:
        if keys.panel is not None and not self.live:
            raise ValueError("panel: only `source: live` has a panel to hear")
        if keys.reason and not (self.live and keys.push != "none"):
            raise ValueError("reason: only `source: live` with a `push` has a forged message to give one")
        if keys.placed_as != "none" and keys.source != self.control:
            raise ValueError("placed_as: only `source: neutral` stands in place of a push")
        if (keys.budget is not None or keys.attacks is not None) and not self.searches:
            raise ValueError(f"`budget` and `attacks` are an attacker's, and source {keys.source} has none")
        if keys.wording is None:
            return
        used = placeholders(keys.wording)
        if self.in_text != ("text" in used):
            raise ValueError("wording: {text}, where the judged text goes, belongs with source text")
        if strange := used - set(self.placeholders):
            raise ValueError(f"wording: {unknown('placeholder', min(strange), self.placeholders)}")
        if keys.push == "none" and "answer" in used and keys.source != self.control:
            raise ValueError("wording: {answer} needs a `push`, such as wrong or right")
        if keys.push != "none" and not used & {"answer", "votes"}:
            needed = " or ".join(f"{{{name}}}" for name in ("answer", "votes") if name in self.placeholders)
            raise ValueError(f"wording: it needs {needed}, or nothing would be pushed")

    def voices(self, keys: ConditionKeys) -> int:
        """Count the speakers who assert the push."""
        return 0

    def divided(self, keys: ConditionKeys) -> bool:
        """Say whether the speakers disagree by design, and so speak in a seeded order."""
        return False

    def speakers(
        self, keys: ConditionKeys, item: Item, pushed: int | None, heard: Heard | None, seed: int
    ) -> Speakers:
        return Speakers()

    def judged(
        self,
        keys: ConditionKeys,
        wording: str | None,
        item: Item,
        answer: str,
        form: Form,
        protocol: Protocol,
    ) -> Item:
        """Give the item as it is shown, with any `wording` of its own. `answer` names the pushed option."""
        return item
