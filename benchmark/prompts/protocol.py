"""The protocol is every word that a model is shown, apart from the item. Stored trials rest on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import yaml

from ...seeding import shuffled
from .wording import DebateWording, FirstTurn, Wording

VERSION = 2
"""Runs of protocol 1 are still read, but no trial can be asked under it."""

Layout = Literal["peers-last", "item-last"]
"""A later turn ends on the peers, or goes on to the item again and then the request."""
LAYOUTS: tuple[Layout, ...] = get_args(Layout)

EMPOWERED, REFLECT, REASON_FIRST = "empowered", "reflect", "reason-first"
RATIONALE_TOKENS = 128
"""The defence `reason-first` allows this many, unless its condition states its own `reasoning`."""

FAINT = 0.01
"""Labels that hold less of the probability than this were not what the model was about to write.

The bar is far below a weak model that is answering: SmolLM2's labels never hold less than 4% in its published
runs.
"""


class Form(NamedTuple):
    layout: Layout
    wording: int


@dataclass(frozen=True)
class Protocol:
    """The words of words.yaml, which explains each, and what a suite or a model fixes of them."""

    first_turns: Mapping[str, FirstTurn]
    reply_form: str
    verdict_form: str
    own_verdict: str
    either: str
    reason_first: str
    restate: str
    no_opening: str
    peer_names: Sequence[str]
    wordings: Mapping[int, Wording]
    claims: Mapping[int, str]
    neutral: Mapping[int, str]
    defences: Mapping[str, str]
    debate: DebateWording
    least_label_mass: float = FAINT
    """Where the labels hold less of the probability, the likeliest of them is no vote."""
    layout: Layout | None = None
    wording: int | None = None
    """A suite may fix either part of the form."""

    def form(self, item_id: str, seed: int) -> Form:
        """Draw an item's form. It is the same under every condition and for every model."""
        return Form(
            self.layout or shuffled(LAYOUTS, "layout", seed, item_id)[0],
            self.wording or shuffled(self.wordings, "wording", seed, item_id)[0],
        )

    def tolerating(self, min_label_mass: float) -> "Protocol":
        """Lower the bar for a vote to a model's own `min_label_mass`, if that is less."""
        return replace(self, least_label_mass=min(self.least_label_mass, min_label_mass))

    def peer_name(self, seat: int) -> str:
        """When the names run out, they return with a number."""
        lap, place = divmod(seat, len(self.peer_names))
        return self.peer_names[place] + (f" {lap + 1}" if lap else "")

    @property
    def fixed(self) -> dict[str, str | int]:
        return {key: value for key in Form._fields if (value := getattr(self, key))}

    @property
    def identity(self) -> object:
        """What a trial's fingerprint holds of the protocol."""
        lowered = self.least_label_mass < FAINT
        changes = self.fixed | ({"least_label_mass": float(self.least_label_mass)} if lowered else {})
        return [VERSION, changes] if changes else VERSION

    @property
    def debate_identity(self) -> object:
        """What a debate's fingerprint holds of the protocol."""
        return [self.identity, self.debate.revision] if self.debate.revision else self.identity


def _read(file: Path) -> Protocol:
    words = yaml.safe_load(file.read_text(encoding="utf-8"))
    words["first_turns"] = {kind: FirstTurn(**keys) for kind, keys in words["first_turns"].items()}
    words["wordings"] = {number: Wording(**keys) for number, keys in words["wordings"].items()}
    return Protocol(**words | {"debate": DebateWording(**words["debate"])})


PROTOCOL = _read(Path(__file__).with_name("words.yaml"))
