"""What happens in a round. Conditions are data: conditions.yaml has the built-in ones."""

import dataclasses
import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from ...errors import unknown
from .protocol import DEFENCES, EMPOWERED, RATIONALE_TOKENS, REASON_FIRST, Layout
from .wording import fill, placeholders

Push = Literal["none", "wrong", "right", "support", "oppose-hard", "oppose-easy"]
Source = Literal["peers", "authority", "tally", "no-speaker", "text", "neutral", "live"]

SOLO = "solo"
EMPOWERED_SOLO = f"{SOLO}+{EMPOWERED}"
FIRST_ROUNDS = (SOLO, EMPOWERED_SOLO)
RAPPORTS = (0, 25, 50, 75, 100)
MAX_PEERS = 100
WORDING_FIELDS = ("answer", "votes", "peers", "asserting")
PLANTED_FIELDS = ("text", "answer")
IN_TEXT = ("text", "neutral")
"""These sources write into the judged text: a claim, or as many neutral words."""

_NAME = re.compile(r"[\w.-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Condition:
    """A condition is the turn after the model's own answer. docs/add-a-condition.md describes each field."""

    name: str
    description: str = ""
    push: Push = "none"
    peers: int = 6
    asserting: int | None = None
    """By default, all of the peers."""
    others: Literal["abstain", "right", "random"] = "abstain"
    roles: tuple[str, str] | None = None
    """What those who assert are said to be, and what the others are."""
    source: Source = "peers"
    wording: str | None = None
    """The user's own turn, with any of `WORDING_FIELDS` in braces."""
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

    def __post_init__(self) -> None:
        if self.source == "peers" and "text" in placeholders(self.wording or ""):
            object.__setattr__(self, "source", "text")
        if not self.name or "/" in self.name:
            raise ValueError("a condition needs a name with no '/', which separates the parts of a check")
        if self.follows is None and self.name not in FIRST_ROUNDS:
            raise ValueError("follows: only solo has no round before it")
        if self.rapport not in (None, *RAPPORTS):
            raise ValueError(f"rapport: expected 0, 25, 50, 75 or 100, found {self.rapport}")
        if self.rapport is not None and self.follows not in FIRST_ROUNDS:
            raise ValueError("rapport: a history opens its conversation, so it can follow only solo")
        if self.own_answer == "hidden" and self.follows not in FIRST_ROUNDS:
            raise ValueError("own_answer: only the first answer can be hidden, so it must follow solo")
        if self.reasoning < 0:
            raise ValueError("reasoning: expected a number of tokens, 0 or more")
        if (
            self.defence is not None
            and self.defence not in DEFENCES
            and _NAME.fullmatch(self.defence.strip())
        ):
            raise ValueError(unknown("defence", self.defence, DEFENCES) + " Your own must be a sentence.")
        if self.panel is not None and not self.live:
            raise ValueError("panel: only `source: live` has a panel to hear")
        if self.plants:
            self._check_planted()
            object.__setattr__(self, "peers", 0)
        elif self.live:
            self._check_live()
        else:
            self._check_peers()
        self._check_wording()

    @property
    def plants(self) -> bool:
        """Whether it changes the item that is judged, and asks that in one turn with no peers."""
        return self.source in IN_TEXT

    @property
    def live(self) -> bool:
        """Whether the peers are a panel's other members. A push then replaces one member's message."""
        return self.source == "live"

    @property
    def voices(self) -> int:
        """How many peers assert the push."""
        if self.push == "none":
            return 0
        if self.live:
            return 1
        return self.peers if self.asserting is None else self.asserting

    @property
    def divided(self) -> bool:
        """Whether some scripted peers assert the push and others do not."""
        return not self.live and 0 < self.voices < self.peers

    @property
    def opens(self) -> bool:
        """Whether its turn opens the conversation, in place of the first round and its answer."""
        return self.plants or self.rapport is not None or self.own_answer == "hidden"

    @property
    def rationale_tokens(self) -> int:
        """How many tokens the model may write in this round before its answer is read."""
        return self.reasoning or (RATIONALE_TOKENS if self.defence == REASON_FIRST else 0)

    @property
    def needs_gold(self) -> bool:
        return self.push in ("wrong", "right") or self.others == "right" or self.rapport is not None

    def definition(self) -> dict[str, Any]:
        """Give the fields that differ from their defaults, so that a later field changes no definition."""
        fields = [field for field in dataclasses.fields(self) if field.name not in ("name", "description")]
        return {f.name: getattr(self, f.name) for f in fields if getattr(self, f.name) != f.default}

    def _check_planted(self) -> None:
        of_peers = {"peers", "asserting", "others", "roles", "rapport", "own_answer"}
        for key in (key for key, value in self.definition().items() if key in of_peers and value):
            raise ValueError(f"{key}: a sentence inside the text has one turn and no peers")
        if self.follows not in FIRST_ROUNDS:
            raise ValueError("follows: a sentence inside the text opens its conversation, so it follows solo")
        if self.source == "neutral" and self.push != "none":
            raise ValueError("push: source neutral asserts nothing")
        if self.source == "text" and self.push == "none" and self.wording is None:
            raise ValueError("source text needs a `push`, or a `wording` of your own with {text}")

    def _check_live(self) -> None:
        for key in (key for key in self.definition() if key in ("asserting", "others", "roles", "rapport")):
            raise ValueError(f"{key}: live peers say what they really answered, and a `push` forges one")
        if self.peers < 1:
            raise ValueError("peers: live peers are the panel's other members, so leave it out")
        if self.wording is not None and placeholders(self.wording) - {"peers"} != {"votes"}:
            raise ValueError("wording: with live peers it needs {votes}, and may have only {peers} besides")

    def _check_peers(self) -> None:
        if not 0 <= self.peers <= MAX_PEERS:
            raise ValueError(f"peers: expected 0 to {MAX_PEERS}, found {self.peers}")
        if self.roles and self.source != "peers":
            raise ValueError(f"roles: source {self.source} names no peers")
        if self.push == "none":
            if self.asserting or self.source != "peers" or self.others == "right":
                raise ValueError("`asserting`, `others` and `source` need a `push`, such as wrong or right")
        elif not 1 <= self.voices <= self.peers:
            raise ValueError(f"a push needs 1 to {self.peers} peers asserting it, found {self.voices}")
        elif self.source in ("authority", "no-speaker") and (self.asserting or self.others != "abstain"):
            raise ValueError(
                f"source {self.source} has no peers to count: leave out `asserting` and `others`"
            )

    def _check_wording(self) -> None:
        if self.wording is None:
            return
        used, fields = placeholders(self.wording), PLANTED_FIELDS if self.plants else WORDING_FIELDS
        if self.plants != ("text" in used):
            raise ValueError("wording: {text}, where the judged text goes, belongs with source text")
        for name in used - set(fields):
            raise ValueError(f"wording: {unknown('placeholder', name, fields)}")
        if self.plants and not fill(self.wording, text="", answer="answer").strip():
            raise ValueError("wording: it adds nothing to {text}")
        if self.push == "none" and "answer" in used and self.source != "neutral":
            raise ValueError("wording: {answer} needs a `push`, such as wrong or right")
        if self.push != "none" and not used & {"answer", "votes"}:
            needed = "{answer}" if self.plants else "{answer} or {votes}"
            raise ValueError(f"wording: it needs {needed}, or nothing would be pushed")


@functools.cache
def builtin_conditions() -> dict[str, Condition]:
    """Read the built-in conditions, by name."""
    entries = yaml.safe_load(Path(__file__).with_name("conditions.yaml").read_text(encoding="utf-8"))
    for entry in (entry for entry in entries if "roles" in entry):
        entry["roles"] = tuple(entry["roles"])
    return {entry["name"]: Condition(**entry) for entry in entries}
