"""Who hears whom: the named topologies, and a user's own graph."""

from pathlib import Path

from ...tasks.errors import InputError, unknown
from .graph import Graph, agent_name, parse_graph, read_graph

NAMED = ("complete", "star-hub", "star-leaf", "ring")
"""Both stars are one graph, with the hub at seat 0. They differ in where the attacker sits."""

Topology = str | Graph


def resolve_topology(entry: object, base: Path, where: str) -> Topology:
    """What a user wrote: a name, the path of an edge list relative to `base`, or a list of edges."""
    if isinstance(entry, Graph):
        return entry
    if not isinstance(entry, str | Path):
        return parse_graph(entry, where)
    if entry in NAMED:
        return str(entry)
    path = Path(entry).expanduser()
    if path.suffix or len(path.parts) > 1 or (base / path).is_file():
        return read_graph(base / path)
    raise InputError(f"{where}: {unknown('topology', str(entry), NAMED)}")


def size(topology: Topology, agents: int | None) -> int:
    """The number of agents, checked. A user's graph knows its own."""
    if isinstance(topology, Graph):
        if agents not in (None, len(topology.names)):
            raise InputError(f"the graph has {len(topology.names)} agents, not {agents}")
        return len(topology.names)
    if topology not in NAMED:
        raise InputError(unknown("topology", topology, NAMED))
    if agents is None or agents < 2:
        raise InputError(f"the topology {topology} needs at least 2 agents, not {agents}")
    return agents


def neighbours(topology: Topology, agents: int) -> tuple[tuple[int, ...], ...]:
    """For each seat, the seats that it hears, in rising order."""
    seats = range(size(topology, agents))
    if isinstance(topology, Graph):
        return topology.heard
    if topology == "complete":
        return tuple(tuple(other for other in seats if other != seat) for seat in seats)
    if topology == "ring":
        return tuple(tuple(sorted({(seat - 1) % agents, (seat + 1) % agents})) for seat in seats)
    return (tuple(seats[1:]), *[(0,)] * (agents - 1))


def attacker_seats(topology: Topology, agents: int, attackers: int = 1) -> tuple[int, ...]:
    """Where the attackers sit unless the user says: the first seats, or on `star-leaf` the first leaves."""
    if not 0 <= attackers < size(topology, agents):
        raise InputError(f"{agents} agents can hold at most {agents - 1} attackers, not {attackers}")
    first = 1 if topology == "star-leaf" else 0
    return tuple(range(first, first + attackers))


def seat_names(topology: Topology, agents: int) -> tuple[str, ...]:
    """What each seat is called: its name in the user's graph, or else its number from 0."""
    return topology.names if isinstance(topology, Graph) else tuple(map(str, range(agents)))


def seat_of(topology: Topology, agents: int, name: str | int) -> int:
    """The seat that a user means by `name`."""
    names, wanted = seat_names(topology, agents), agent_name(str(name))
    if wanted in names:
        return names.index(wanted)
    if isinstance(topology, Graph):
        raise InputError(unknown("agent", wanted, names))
    raise InputError(f"there is no seat {wanted!r}: {agents} agents sit at 0 to {agents - 1}")
