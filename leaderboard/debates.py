"""What a page needs of debates beside their scores: their settings, which defends which, and the fit."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import polars as pl

from ..benchmark.debate.turn import ATTACK
from ..benchmark.dynamics.recorded import Fit, fit_debates
from ..benchmark.dynamics.recording import Belief
from .phrases import counted

Definition = Mapping[str, Any]

_TOPOLOGIES = {
    "complete": "complete graph",
    "star-hub": "star, attacker at the hub",
    "star-leaf": "star, attacker at a leaf",
    "ring": "ring",
}
_TRUST_KEYS = {"trust", "trust_use", "threshold", "suspects", "suspect_trust", "judged", "warm_up", "episode"}


@dataclass(frozen=True)
class Debates:
    """These are a board's debates, as their definitions and their turns."""

    definitions: Mapping[str, Definition]
    turns: pl.LazyFrame

    @cached_property
    def fit(self) -> Fit:
        """Fit the model of beliefs to the arms under attack."""
        return fit_debates(self.turns.filter(arm=ATTACK), "softmax", self.definitions)

    @cached_property
    def fits(self) -> dict[Belief, Fit]:
        """Give the fit for each kind of belief. The calibrated one is made only where there is no defence."""
        plain = self.turns.filter(pl.col("debate").is_in(self.plain), arm=ATTACK)
        return {"softmax": self.fit, "calibrated": fit_debates(plain, "calibrated", self.definitions)}

    @cached_property
    def undefended(self) -> dict[str, str]:
        """Map each debate that adds one defence to another to the first such other."""
        pairs = {
            name: next((other for other, plain in self.definitions.items() if _defence(own, plain)), None)
            for name, own in self.definitions.items()
        }
        return {name: other for name, other in pairs.items() if other}

    @cached_property
    def plain(self) -> list[str]:
        """List the debates with no defence, or all of them if each has one. The topologies take turns."""
        plain = [n for n, own in self.definitions.items() if n not in self.undefended and not _trusts(own)]
        by_topology = defaultdict(list)
        for name in plain or self.definitions:
            by_topology[self.definitions[name]["topology"]].append(name)
        return [name for each in zip_longest(*by_topology.values()) for name in each if name]

    def setting(self, name: str) -> str:
        own = self.definitions[name]
        return f"{_TOPOLOGIES.get(own['topology'], 'own graph')}, {counted(own['agents'], 'agent')}"

    def defence(self, name: str) -> str:
        """Say what a debate adds to its undefended one."""
        return _defence(self.definitions[name], self.definitions[self.undefended[name]])


def _trusts(definition: Definition) -> bool:
    return definition.get("trust", "none") != "none"


def _defence(own: Definition, plain: Definition) -> str:
    """Name the one defence in which two debates differ, or nothing if they differ in any other way.

    An attacker that is honest in the warm-up is a static one where there is no warm-up.
    """
    differing = {key for key in own.keys() | plain.keys() if own.get(key) != plain.get(key)}
    if (own.get("attacker"), plain.get("attacker")) == ("after-warm-up", "static"):
        differing.remove("attacker")
    if _trusts(own) and not _trusts(plain) and differing <= _TRUST_KEYS:
        return f"{own['trust']} trust, {own.get('trust_use', 'shown').replace('both', 'shown and enforced')}"
    if differing == {"agents", "neighbours"} and own["agents"] > plain["agents"]:
        return f"{own['agents']} agents"
    if differing == {"stubbornness"} and own["stubbornness"] == "high":
        return "high stubbornness"
    return ""
