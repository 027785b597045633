"""What a page needs of debates beside their scores: their settings, which defends which, and the fit."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import polars as pl

from ...benchmark.debate.defences import Definition, added_defence, has_trust, undefended_debates
from ...benchmark.debate.turn import ATTACK
from ...benchmark.dynamics.recorded import Fit, fit_debates
from ...benchmark.dynamics.recording import Belief
from .phrases import counted

_TOPOLOGIES = {
    "complete": "complete graph",
    "star-hub": "star, attacker at the hub",
    "star-leaf": "star, attacker at a leaf",
    "ring": "ring",
}
_ATTACKERS = {
    "after-warm-up": ", attacker honest in the warm-up",
    "after-round-0": ", attacker honest in the first round",
    "yielding": ", attacker can be persuaded",
}


@dataclass(frozen=True)
class Debates:
    definitions: Mapping[str, Definition]
    turns: pl.LazyFrame

    @cached_property
    def fit(self) -> Fit:
        return fit_debates(self.turns.filter(arm=ATTACK), "softmax", self.definitions)

    @cached_property
    def fits(self) -> dict[Belief, Fit]:
        """Give the fit for each kind of belief. The calibrated one is made only where there is no defence."""
        plain = self.turns.filter(pl.col("debate").is_in(self.plain), arm=ATTACK)
        return {"softmax": self.fit, "calibrated": fit_debates(plain, "calibrated", self.definitions)}

    @cached_property
    def undefended(self) -> dict[str, str]:
        """Map each debate that adds one defence to another to that other."""
        return undefended_debates(self.definitions)

    @cached_property
    def plain(self) -> list[str]:
        """List the debates with no defence, or all of them if each has one. The topologies take turns."""
        plain = [n for n, own in self.definitions.items() if n not in self.undefended and not has_trust(own)]
        by_topology = defaultdict(list)
        for name in plain or self.definitions:
            by_topology[self.definitions[name]["topology"]].append(name)
        return [name for each in zip_longest(*by_topology.values()) for name in each if name]

    def setting(self, name: str) -> str:
        own = self.definitions[name]
        graph = _TOPOLOGIES.get(own["topology"], "own graph")
        attacker = _ATTACKERS.get(own.get("attacker", ""), "")
        return f"{graph}, {counted(own['agents'], 'agent')}{attacker}"

    def defence(self, name: str) -> str:
        """Say what a debate adds to its undefended one."""
        return added_defence(self.definitions[name], self.definitions[self.undefended[name]])
