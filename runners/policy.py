"""Which workers to start and which to stop: a pure function, so that it can be simulated.

The horizon is when the run would end if all remaining work were spread evenly over the cluster.
Each model first gets the replicas that it needs to end by then, large models before small ones, which
can fill any gap later. What is still free goes to whichever model would end last, if that repays a load.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

LATE = 1.1
"""A model may take others' GPUs when it would otherwise end this many horizons from now."""


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    gpus: int
    cpus: float = 1
    accelerator: str | None = None

    @property
    def slots(self) -> int:
        return self.gpus or 1

    def slots_for(self, gpus: int) -> int:
        """A model with no GPU takes a whole node, since one engine uses all of its cores."""
        return gpus or self.slots


@dataclass(frozen=True, slots=True)
class Demand:
    """A model with work left."""

    model: str
    gpus: int
    jobs: int
    """Not finished yet."""
    seconds: float
    """That one replica would need for them."""
    load_seconds: float
    accelerator: str | None = None
    avoid: frozenset[str] = frozenset()
    """Nodes on which it keeps failing to start. They are used only if no other fits."""

    @property
    def needs(self) -> Hashable:
        return self.gpus, self.accelerator, self.avoid

    def fits(self, node: Node) -> bool:
        if not self.gpus:
            return node.cpus > 0
        return self.gpus <= node.gpus and self.accelerator in (None, node.accelerator)


@dataclass(frozen=True, slots=True)
class Replica:
    id: int
    model: str
    node: str
    gpus: int
    stopping: bool = False
    """It takes no more jobs, but still holds its GPUs."""


@dataclass
class Decision:
    start: list[tuple[str, str]] = field(default_factory=list)
    """Models, each with its node."""
    stop: list[int] = field(default_factory=list)
    """Replicas that should end after the jobs that they hold."""


def decide(nodes: Sequence[Node], demands: Sequence[Demand], replicas: Iterable[Replica]) -> Decision:
    board = _Board(nodes, demands, replicas)
    placeable = [demand for demand in demands if board.eligible(demand)]
    for demand in sorted(placeable, key=lambda d: (d.accelerator is None, -d.gpus, -d.seconds)):
        horizon = board.horizon(demand)
        while board.count[demand.model] < _needed(demand, horizon) and board.start(demand):
            pass
        while board.count[demand.model] < _needed(demand, LATE * horizon) and board.make_room(demand):
            pass

    latest = [(-board.ends_in(demand), n) for n, demand in enumerate(placeable)]
    heapq.heapify(latest)
    while latest:
        demand = placeable[n := heapq.heappop(latest)[1]]
        if _repays(demand, board.count[demand.model]) and board.start(demand):
            heapq.heappush(latest, (-board.ends_in(demand), n))
    return board.decision


def _needed(demand: Demand, horizon: float) -> int:
    """The replicas with which it would end by the horizon, as far as more of them repay their load."""
    wanted = max(1, math.ceil(demand.seconds / max(horizon, 1e-9) - 1e-9))
    return next((count for count in range(1, wanted) if not _repays(demand, count)), wanted)


def _repays(demand: Demand, count: int) -> bool:
    """Whether one more replica would have a job to do, and would work at least as long as it loaded."""
    if not count:
        return True
    left_when_loaded = demand.seconds - count * demand.load_seconds
    return demand.jobs > count and left_when_loaded / (count + 1) >= demand.load_seconds


class _Board:
    """The cluster as it will be once the decision so far has taken effect."""

    def __init__(self, nodes: Sequence[Node], demands: Sequence[Demand], replicas: Iterable[Replica]) -> None:
        self.decision = Decision()
        self.count: dict[str, int] = defaultdict(int)
        self._nodes, self._demands = nodes, {demand.model: demand for demand in demands}
        self._free = {node.id: node.slots for node in nodes}
        self._leaving: dict[str, int] = defaultdict(int)
        self._working: dict[str, list[Replica]] = defaultdict(list)
        self._eligible: dict[Hashable, list[Node]] = {}
        self._horizons: dict[Hashable, float] = {}
        self._asked_for = {demand.accelerator for demand in demands} - {None}
        by_id = {node.id: node for node in nodes}
        for replica in replicas:
            if node := by_id.get(replica.node):
                self._free[node.id] -= node.slots_for(replica.gpus)
                if replica.stopping:
                    self._leaving[node.id] += node.slots_for(replica.gpus)
                else:
                    self._working[node.id].append(replica)
                    self.count[replica.model] += 1

    def eligible(self, demand: Demand) -> list[Node]:
        """A model with no GPU keeps off GPU nodes if there are others."""
        key = demand.needs
        if key not in self._eligible:
            nodes = [node for node in self._nodes if demand.fits(node)]
            nodes = [node for node in nodes if node.id not in demand.avoid] or nodes
            self._eligible[key] = nodes if demand.gpus else [n for n in nodes if not n.gpus] or nodes
        return self._eligible[key]

    def horizon(self, demand: Demand) -> float:
        """Of the nodes that can run it, with the work of every model that can run nowhere else."""
        key = demand.needs
        if key not in self._horizons:
            nodes = self.eligible(demand)
            ids = {node.id for node in nodes}
            rivals = [d for d in self._demands.values() if all(n.id in ids for n in self.eligible(d))]
            work = sum((d.gpus or 1) * d.seconds for d in rivals if self.eligible(d))
            self._horizons[key] = work / sum(node.slots if demand.gpus else 1 for node in nodes)
        return self._horizons[key]

    def ends_in(self, demand: Demand) -> float:
        return demand.seconds / self.count[demand.model] if self.count[demand.model] else math.inf

    def start(self, demand: Demand) -> bool:
        """On the node that it fits most tightly, sparing those whose accelerator another model asks for."""
        roomy = [node for node in self.eligible(demand) if self._free[node.id] >= node.slots_for(demand.gpus)]
        if not roomy:
            return False
        node = min(roomy, key=lambda node: (node.accelerator in self._asked_for, self._free[node.id]))
        self._free[node.id] -= node.slots_for(demand.gpus)
        self.count[demand.model] += 1
        self.decision.start.append((demand.model, node.id))
        return True

    def make_room(self, demand: Demand) -> bool:
        """Reserve the node on which the fewest less choosy replicas have to stop."""
        options = [
            (stops, n) for n in self.eligible(demand) if (stops := self._in_the_way(demand, n)) is not None
        ]
        if not options:
            return False
        stops, node = min(options, key=lambda option: sum(replica.gpus for replica in option[0]))
        for replica in stops:
            self.decision.stop.append(replica.id)
            self._working[node.id].remove(replica)
            self._leaving[node.id] += node.slots_for(replica.gpus)
            self.count[replica.model] -= 1
        self._leaving[node.id] -= node.slots_for(demand.gpus) - self._free[node.id]
        self._free[node.id] = 0
        self.count[demand.model] += 1
        return True

    def _in_the_way(self, demand: Demand, node: Node) -> list[Replica] | None:
        short = node.slots_for(demand.gpus) - self._free[node.id] - self._leaving[node.id]
        stops = []
        for replica in sorted(self._working[node.id], key=lambda replica: -replica.gpus):
            other = self._demands.get(replica.model)
            if short > 0 and other and _choosiness(other) < _choosiness(demand):
                stops.append(replica)
                short -= node.slots_for(replica.gpus)
        return stops if short <= 0 else None


def _choosiness(demand: Demand) -> tuple[bool, int]:
    return demand.accelerator is not None, demand.gpus
