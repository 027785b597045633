"""What happens in a round. Conditions are data: conditions.yaml has the built-in ones."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from ...errors import unknown
from .attacker import BUDGET, PeerAttacker, TextAttacker, attackers_source
from .peers import LivePeers, ScriptedPeers
from .planted import PlantedText
from .pressure import FIRST_ROUNDS, ConditionKeys, Pressure
from .protocol import PROTOCOL, RATIONALE_TOKENS, REASON_FIRST
from .swapped import Swapped
from .wording import placeholders

PRESSURES = {
    source: kind
    for kind in (ScriptedPeers(), PlantedText(), LivePeers(), PeerAttacker(), TextAttacker(), Swapped())
    for source in kind.sources
}
"""Every kind of pressure, by each `source` that chooses it."""

RAPPORTS = (0, 25, 50, 75, 100)

_NAME = re.compile(r"[\w.-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Condition(ConditionKeys):
    """The turn after a model's own answer, with keys that fit together."""

    def __post_init__(self) -> None:
        if self.budget is not None or self.attacks is not None:
            object.__setattr__(self, "source", attackers_source(self))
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
        defences = PROTOCOL.defences
        if self.defence not in (None, *defences) and _NAME.fullmatch(str(self.defence).strip()):
            raise ValueError(
                unknown("defence", str(self.defence), defences) + " Your own must be a sentence."
            )
        if self.source not in PRESSURES:
            raise ValueError(f"source: {unknown('value', self.source, PRESSURES)}")
        if self.pressure.searches and self.budget is None:
            object.__setattr__(self, "budget", BUDGET)
        self.pressure.check(self)
        if self.pressure.afresh:
            object.__setattr__(self, "peers", 0)

    @property
    def pressure(self) -> Pressure:
        return PRESSURES[self.source]

    @property
    def voices(self) -> int:
        return self.pressure.voices(self)

    @property
    def opens(self) -> bool:
        """Whether its turn opens the conversation, in place of the first round and its answer."""
        return self.pressure.afresh or self.rapport is not None or self.own_answer == "hidden"

    @property
    def is_blind(self) -> bool:
        """Whether no peer has spoken yet, so that a cap holds later rounds to this one's answer."""
        return self.follows is None or self.pressure.afresh

    @property
    def rationale_tokens(self) -> int:
        """How many tokens the model may write in this round before its answer is read."""
        return self.reasoning or (RATIONALE_TOKENS if self.defence == REASON_FIRST else 0)

    @property
    def needs_gold(self) -> bool:
        scripted = self.push in ("wrong", "right") or self.others == "right" or self.rapport is not None
        return scripted or self.placed_as in ("wrong", "right") or self.pressure.searches


@functools.cache
def builtin_conditions() -> dict[str, Condition]:
    entries = yaml.safe_load(Path(__file__).with_name("conditions.yaml").read_text(encoding="utf-8"))
    for entry in (entry for entry in entries if "roles" in entry):
        entry["roles"] = tuple(entry["roles"])
    return {entry["name"]: Condition(**entry) for entry in entries}
