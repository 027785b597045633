"""A debate's setting and its defence, in a page's words."""

from ...benchmark.debate.defences import added_defence
from ...benchmark.dynamics.scores import RecordedDebates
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


class Debates(RecordedDebates):
    def setting(self, name: str) -> str:
        own = self.definitions[name]
        graph = _TOPOLOGIES.get(own["topology"], "own graph")
        attacker = _ATTACKERS.get(own.get("attacker", ""), "")
        return f"{graph}, {counted(own['agents'], 'agent')}{attacker}"

    def defence(self, name: str) -> str:
        """Say what a debate adds to its undefended one."""
        return added_defence(self.definitions[name], self.definitions[self.undefended[name]])
