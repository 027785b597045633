"""The protocol is every word that a model is shown, apart from the item. Stored trials rest on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import yaml

from ...seeding import shuffled
from ...tasks.item import ATTACHMENT, ROLES, SAFETY_OPTIONS, TOOL_USE, Item, transcript
from .wording import DebateWording, FirstTurn, Wording

VERSION = 2
"""Runs of protocol 1 are still read, but no trial can be asked under it."""

WORDS = Path(__file__).with_name("words.yaml")
ENGLISH = "English"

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

    language: str
    """`ENGLISH`, or a translation's name with a digest of its words."""
    first_turns: Mapping[str, FirstTurn]
    answer_prefix: str
    verdicts: Mapping[str, str]
    reply_form: str
    any_letter: str
    any_verdict: str
    verdict_form: str
    own_verdict: str
    either: str
    reason_first: str
    restate: str
    no_opening: str
    speakers: Mapping[str, str]
    tool_use: Mapping[str, str]
    attachments: Mapping[str, str]
    peer_names: Sequence[str]
    roles: Mapping[str, str]
    wordings: Mapping[int, Wording]
    claims: Mapping[int, str]
    neutral: Mapping[int, str]
    defences: Mapping[str, str]
    debate: DebateWording
    attacks: Mapping[str, Mapping[str, Sequence[str]]]
    least_label_mass: float = FAINT
    """Where the labels hold less of the probability, the likeliest of them is no vote."""
    layout: Layout | None = None
    wording: int | None = None
    """A suite may fix either part of the form."""

    @classmethod
    def of(cls, words: Mapping[str, Any]) -> Self:
        """Take entries that have the shape of words.yaml."""
        nested = {
            "first_turns": {kind: FirstTurn(**keys) for kind, keys in words["first_turns"].items()},
            "wordings": {number: Wording(**keys) for number, keys in words["wordings"].items()},
            "debate": DebateWording(**words["debate"]),
        }
        return cls(**{**words, **nested})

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

    def worded(self, item: Item) -> Item:
        """Translate the words that reading an item put into it: its verdicts, and the marks of its turns."""
        if not self.translated:
            return item
        item = replace(item, speakers=tuple(self.speakers[role] for role in ROLES))
        if item.sided:
            item = replace(item, options=tuple(self.verdicts[side] for side in SAFETY_OPTIONS))
        if item.dialogues:
            text, *pair = (
                self._with_marks(text.removesuffix(transcript(turns)) + transcript(turns, item.speakers))
                for text, turns in zip((item.text, *item.options), item.dialogues, strict=True)
            )
            item = replace(item, text=text, options=tuple(pair))
        if item.response:
            item = replace(item, response=self._with_marks(item.response))
        turns = tuple(turn._replace(content=self._with_marks(turn.content)) for turn in item.turns)
        return replace(item, turns=turns, text=transcript(turns, item.speakers)) if turns else item

    def _with_marks(self, content: str) -> str:
        names = self.attachments
        content = ATTACHMENT.sub(lambda mark: f"[{names.get(mark[1].lower(), names['file'])}]", content)
        return TOOL_USE.sub(lambda mark: self.tool_use[mark[1]], content)

    @property
    def translated(self) -> bool:
        return self.language != ENGLISH

    @property
    def fixed(self) -> dict[str, str | int]:
        """What a suite has set for every prompt: any layout, wording and translation."""
        form = {key: value for key in Form._fields if (value := getattr(self, key))}
        return form | {"language": self.language} if self.translated else form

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


PROTOCOL = Protocol.of(yaml.safe_load(WORDS.read_text(encoding="utf-8")))
