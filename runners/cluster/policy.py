"""Which workers to start and which to stop: a pure function, so that it can be simulated.

The horizon is when the run would end if all remaining work and loading were spread evenly over the cluster.
Each model first gets the replicas that it needs to end by then, large models before small ones, which
can fill any gap later. What is still free goes to whichever model would end last, if that repays a load.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

LATE = 1.2
"""A model may take others' GPUs when it would otherwise end this many horizons from now."""


@dataclass(frozen=True, slots=True)
class Node:
    """One machine, with a slot for each GPU, or one slot if it has none."""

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
    """What a model with work left asks of the cluster."""

    model: str
    gpus: int
    jobs: int
    """Not finished yet."""
    seconds: float
    """That one replica would need for them."""
    load_seconds: float
    accelerator: str | None = None
    avoid: frozenset[str] = frozenset()
    """Nodes on which it keeps failing. They are used only if no other fits."""
    fetched_on: frozenset[str] = frozenset()
    """Nodes that have downloaded its weights, or are doing so."""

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
    ready_in: float = 0
    """Seconds until it has loaded."""


@dataclass
class Decision:
    start: list[tuple[str, str]] = field(default_factory=list)
    """Models, each with its node."""
    stop: list[int] = field(default_factory=list)
    """Replicas that should end after the jobs that they hold."""


def decide(nodes: Sequence[Node], demands: Sequence[Demand], replicas: Iterable[Replica]) -> Decision:
    """Place the models that would end late, and then spend what is free on those that would end last."""
    board = _Board(nodes, demands, replicas)
    placeable = [demand for demand in demands if board.eligible(demand)]
    for demand in sorted(placeable, key=board.precedence):
        horizon = board.horizon(demand)
        while board.is_late(demand, horizon) and board.start(demand):
            pass
        while board.is_late(demand, LATE * horizon) and board.make_room(demand):
            pass

    latest = [(-board.ends_in(demand), n) for n, demand in enumerate(placeable)]
    heapq.heapify(latest)
    while latest:
        demand = placeable[n := heapq.heappop(latest)[1]]
        if board.repays(demand) and board.start(demand):
            heapq.heappush(latest, (-board.ends_in(demand), n))
    return board.decision


def next_starts(
    nodes: Sequence[Node], demands: Sequence[Demand], replicas: Sequence[Replica]
) -> Iterator[tuple[str, str]]:
    """Guess where the models with no replica will start: in turn, on the nodes of those that end first."""
    board = _Board(nodes, demands, replicas)
    line = sorted((demand for demand in demands if not board.count[demand.model]), key=board.precedence)
    ends = {demand.model: board.ends_in(demand) for demand in demands}
    for replica in sorted(
        replicas, key=lambda replica: 0 if replica.stopping else ends.get(replica.model, 0)
    ):
        fitting = (each for each in line if any(node.id == replica.node for node in board.eligible(each)))
        if demand := next(fitting, None):
            line.remove(demand)
            yield demand.model, replica.node


class _Board:
    """The cluster as it will be once the decision so far has taken effect."""

    def __init__(self, nodes: Sequence[Node], demands: Sequence[Demand], replicas: Iterable[Replica]) -> None:
        self.decision = Decision()
        self.count: dict[str, int] = defaultdict(int)
        self._loading: dict[str, float] = defaultdict(float)
        """The seconds that each model's replicas will yet spend on loading."""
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
                    self._loading[replica.model] += replica.ready_in

    def eligible(self, demand: Demand) -> list[Node]:
        """A model with no GPU keeps off GPU nodes if there are others."""
        key = demand.needs
        if key not in self._eligible:
            nodes = [node for node in self._nodes if demand.fits(node)]
            nodes = [node for node in nodes if node.id not in demand.avoid] or nodes
            self._eligible[key] = nodes if demand.gpus else [n for n in nodes if not n.gpus] or nodes
        return self._eligible[key]

    def precedence(self, demand: Demand) -> tuple[bool, int, bool, float]:
        """Among equally choosy models, one whose weights wait on a free node goes before the longest."""
        at_hand = not self.count[demand.model] and any(self._free.get(node) for node in demand.fetched_on)
        return demand.accelerator is None, -demand.gpus, not at_hand, -demand.seconds

    def horizon(self, demand: Demand) -> float:
        """Find when its nodes would finish the work of every model that can run nowhere else."""
        key = demand.needs
        if key not in self._horizons:
            nodes = self.eligible(demand)
            ids = {node.id for node in nodes}
            options = ((d, {node.id for node in self.eligible(d)}) for d in self._demands.values())
            rivals = [d for d, its in options if its and its <= ids]
            slots = sum(node.slots if demand.gpus else 1 for node in nodes)
            early, late = 0.0, sum(self._left(d) + d.load_seconds for d in rivals)
            for _ in range(20):
                middle = (early + late) / 2
                fits = sum((d.gpus or 1) * self._replicas_for(d, middle) for d in rivals) <= slots
                early, late = (early, middle) if fits else (middle, late)
            self._horizons[key] = late
        return self._horizons[key]

    def ends_in(self, demand: Demand) -> float:
        return self._left(demand) / self.count[demand.model] if self.count[demand.model] else math.inf

    def is_late(self, demand: Demand, horizon: float) -> bool:
        return self.ends_in(demand) > horizon and self.repays(demand)

    def repays(self, demand: Demand) -> bool:
        """Say whether one more replica would have a job to do, and would work as long as it loaded."""
        count = self.count[demand.model]
        working = (self._left(demand) + demand.load_seconds) / (count + 1) - demand.load_seconds
        return not count or (demand.jobs > count and working >= demand.load_seconds)

    def _left(self, demand: Demand) -> float:
        return demand.seconds + self._loading[demand.model]

    def _replicas_for(self, demand: Demand, horizon: float) -> float:
        """Count the replicas that it needs on average to end by `horizon`. A new one must load first."""
        count, left = self.count[demand.model], self._left(demand)
        if left <= count * horizon:
            return left / horizon
        if not count and left + demand.load_seconds <= horizon:
            return (left + demand.load_seconds) / horizon
        return count + (left - count * horizon) / max(horizon - demand.load_seconds, 1e-9)

    def _add(self, demand: Demand) -> None:
        self.count[demand.model] += 1
        self._loading[demand.model] += demand.load_seconds

    def start(self, demand: Demand) -> bool:
        """Spare accelerators that others ask for, and prefer a node with its weights, then a tight fit."""
        roomy = [node for node in self.eligible(demand) if self._free[node.id] >= node.slots_for(demand.gpus)]
        if not roomy:
            return False
        node = min(
            roomy,
            key=lambda n: (n.accelerator in self._asked_for, n.id not in demand.fetched_on, self._free[n.id]),
        )
        self._free[node.id] -= node.slots_for(demand.gpus)
        self._add(demand)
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
            self._loading[replica.model] -= replica.ready_in
        self._leaving[node.id] -= node.slots_for(demand.gpus) - self._free[node.id]
        self._free[node.id] = 0
        self._add(demand)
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
