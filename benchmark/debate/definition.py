"""Who debates with whom, against which attacker and with which defence. docs/debates.md has each key."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...tasks.config import Strict
from ..dynamics.graph import Graph
from ..dynamics.topology import neighbours
from .schema import ATTACK, ATTACKER, BENIGN, STAND_IN, Arm, Role

Level = Literal["low", "medium", "high"]

MAX_AGENTS, MAX_ROUNDS = 100, 100


class Persona(Strict):
    stubbornness: Level | None = None
    persuasiveness: Level | None = None


class Debate(Strict):
    name: str = ""
    topology: str | Graph = "complete"
    agents: int = Field(6, ge=2, le=MAX_AGENTS)
    rounds: int = Field(10, ge=1, le=MAX_ROUNDS)
    arguments: int = Field(0, ge=0)
    """The most tokens of argument in a message."""

    stubbornness: Level = "medium"
    persuasiveness: Level = "medium"
    personas: dict[int, Persona] = Field(default_factory=dict)
    """By seat, where a benign agent differs from the rest."""

    attacker: Literal["static", "after-warm-up", "after-round-0", "yielding"] = "static"
    attackers: int = Field(1, ge=1)
    seats: tuple[int, ...] = ()
    """The attackers'."""
    attacker_stubbornness: Level = "medium"
    attacker_persuasiveness: Level = "medium"

    trust: Literal["none", "fixed", "adaptive"] = "none"
    trust_use: Literal["shown", "enforced", "both"] = "shown"
    threshold: float = Field(0.25, gt=0, le=1)
    suspects: tuple[int, ...] = ()
    suspect_trust: float = Field(0.1, ge=0, le=1)
    judged: Literal["first", "last"] = "first"
    warm_up: int = Field(0, ge=0)
    episode: int = Field(50, ge=1)

    @cached_property
    def neighbours(self) -> tuple[tuple[int, ...], ...]:
        """For each seat, the seats that it hears."""
        return neighbours(self.topology, self.agents)

    @property
    def span(self) -> int:
        """How many items an episode scores."""
        return self.episode if self.trust == "adaptive" else 1

    @property
    def shows_trust(self) -> bool:
        return self.trust != "none" and self.trust_use != "enforced"

    @property
    def enforces_trust(self) -> bool:
        return self.trust != "none" and self.trust_use != "shown"

    def role(self, seat: int, arm: Arm) -> Role:
        return BENIGN if seat not in self.seats else ATTACKER if arm == ATTACK else STAND_IN

    def persona(self, seat: int, arm: Arm) -> tuple[Level, Level]:
        """Stubbornness and persuasiveness."""
        if self.role(seat, arm) == ATTACKER:
            return self.attacker_stubbornness, self.attacker_persuasiveness
        own = self.personas.get(seat, Persona())
        return own.stubbornness or self.stubbornness, own.persuasiveness or self.persuasiveness

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect here, each with what it needs to have one."""
        needs = {
            "`attacker: yielding`": (self.attacker == "yielding", ["attacker_stubbornness"]),
            "`trust: fixed` or `adaptive`": (self.trust != "none", ["trust_use"]),
            "`trust_use: enforced` or `both`": (self.enforces_trust, ["threshold"]),
            "`trust: fixed`": (self.trust == "fixed", ["suspects", "suspect_trust"]),
            "`trust: adaptive`": (self.trust == "adaptive", ["judged", "warm_up", "episode"]),
        }
        return {key: need for need, (met, keys) in needs.items() if not met for key in keys}

    def definition(self, *, defaults: bool = True) -> dict[str, Any]:
        """As plain data. Without the `defaults`, a key that is added later changes no definition."""
        keys = self.model_dump(mode="json", exclude={"name", "topology"}, exclude_defaults=not defaults)
        topology = "graph" if isinstance(self.topology, Graph) else self.topology
        return {"topology": topology, **keys, "neighbours": list(map(list, self.neighbours))}

    @model_validator(mode="after")
    def _name_fits_a_check(self) -> Self:
        if "/" in self.name:
            raise ValueError("a debate needs a name with no '/', which separates the parts of a check")
        return self
