"""Who hears whom: the named topologies, and a user's own graph from a suite or a file."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError, unknown
from ...files import MAX_DATA_BYTES, read_text
from ...tasks.readers.tables import ROW, Table, fold, read_table, tabulate

_ONE_WAY = ("speaker", "listener")
_ENDS = (_ONE_WAY, ("source", "target"), ("from", "to"))
_COLUMNS = (*(name for ends in _ENDS for name in ends), "weight", "type")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_TABLES_ONLY = (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")
_NO_VALUE = re.compile(r"NaN|nan|inf|n/a|N/A|NULL|null|#N/A|#[A-Z/0]+[!?]")
_CONTENT = re.compile(rf"[\s,;|]*(?:[^\s,;|#%]|{_NO_VALUE.pattern})")
_ATTRIBUTES = re.compile(r"\{[^{}]*\}\s*$")
_NAME_THE_COLUMNS = "Name the columns source and target, or for one-way links speaker and listener"

NAMED = ("complete", "star-hub", "star-leaf", "ring")
"""Both stars are one graph, with the hub at seat 0. They differ in where the attacker sits."""


@dataclass(frozen=True)
class Graph:
    """A user's own topology. Agents sit by name, numbers first, whatever the edges' order."""

    names: tuple[str, ...]
    heard: tuple[tuple[int, ...], ...]
    """For each seat, the seats that it hears, in rising order."""
    weights: tuple[tuple[float, ...], ...]
    """Each link of `heard` has a strength, relative to the listener's other links."""


Topology = str | Graph


def resolve_topology(entry: object, base: Path, where: str) -> Topology:
    """Read a topology's name, the path of an edge list relative to `base`, or a list of edges."""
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
    """Check the number of agents, and return it. A user's graph knows its own."""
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
    """List the seats that each seat hears, in rising order."""
    seats = range(size(topology, agents))
    if isinstance(topology, Graph):
        return topology.heard
    if topology == "complete":
        return tuple(tuple(other for other in seats if other != seat) for seat in seats)
    if topology == "ring":
        return tuple(tuple(sorted({(seat - 1) % agents, (seat + 1) % agents})) for seat in seats)
    return (tuple(seats[1:]), *[(0,)] * (agents - 1))


def attacker_seats(topology: Topology, agents: int, attackers: int = 1) -> tuple[int, ...]:
    """Seat the attackers by default: in the first seats, or on `star-leaf` at the first leaves."""
    if not 0 <= attackers < size(topology, agents):
        raise InputError(f"{agents} agents can hold at most {agents - 1} attackers, not {attackers}")
    first = 1 if topology == "star-leaf" else 0
    return tuple(range(first, first + attackers))


def seat_names(topology: Topology, agents: int) -> tuple[str, ...]:
    """Name each seat as the user's graph does, or else by its number from 0."""
    return topology.names if isinstance(topology, Graph) else tuple(map(str, range(agents)))


def seat_of(topology: Topology, agents: int, name: str | int) -> int:
    names, wanted = seat_names(topology, agents), agent_name(str(name))
    if wanted in names:
        return names.index(wanted)
    if isinstance(topology, Graph):
        raise InputError(unknown("agent", wanted, names))
    raise InputError(f"there is no seat {wanted!r}: {agents} agents sit at 0 to {agents - 1}")


class _Edge(NamedTuple):
    """One row of an edge list, as it was written."""

    place: str
    speaker: str | None
    listener: str | None
    weight: str | None = None
    one_way: bool = False


def read_graph(path: Path) -> Graph:
    """Read a table with a pair of `_ENDS` as columns, or bare lines of two names and perhaps a weight."""
    suffix = path.suffix.lower()
    if suffix not in _TABLES_ONLY:
        lines = read_text(path, max_bytes=MAX_DATA_BYTES).split("\n")
        top = (line for line in lines[:50] if not line.startswith("#"))
        headed = any(_is_header(re.split(r"[,;\t|]", line)) for line in top)
        if not (headed and suffix in _DELIMITED):
            return _assemble(_bare_edges(lines, str(path)), str(path))
    return _assemble(_table_edges(read_table(path, _COLUMNS)), str(path))


def parse_graph(edges: object, where: str) -> Graph:
    """Read a list whose entries are pairs, `[a, b]`, or have a file's columns as keys."""
    if not isinstance(edges, list | tuple):
        raise InputError(
            f"{where}: expected a topology's name, a file or a list of edges, found {edges!r:.60}"
        )
    found = []
    for number, edge in enumerate(edges, 1):
        if isinstance(edge, list | tuple) and len(edge) in (2, 3):
            edge = dict(zip(("source", "target", "weight"), edge, strict=False))
        if not isinstance(edge, dict):
            raise InputError(f"{where}, row {number}: expected an edge such as [0, 1], found {edge!r:.60}")
        found.append((number, {str(key): value for key, value in edge.items()}))
    kinds = {tuple(edge) for _, edge in found}
    tables = [
        tabulate(where, [row for row in found if tuple(row[1]) == kind], _COLUMNS) for kind in sorted(kinds)
    ]
    return _assemble((edge for table in tables for edge in _table_edges(table)), where)


def agent_name(text: str) -> str:
    """Undo what spreadsheets and numpy do to a name: they write the agent 7 as 7.0, 07 or 7.000e+00."""
    name = " ".join(unicodedata.normalize("NFKC", text).split())
    if re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+[0-9]{2}", name) and float(name).is_integer():
        return str(int(float(name)))
    number = re.fullmatch(r"0*([0-9]+)(?:[.,]00?)?", name)
    return number[1] if number else name


def _is_header(cells: Iterable[str]) -> bool:
    names = {fold(cell.strip("\"' ")) for cell in cells}
    return any(names.issuperset(ends) for ends in _ENDS)


def _table_edges(table: Table) -> Iterator[_Edge]:
    ends = next((ends for ends in _ENDS if set(ends) <= set(table.frame.columns)), None)
    if ends is None:
        raise InputError(f"{table.source} has the columns {', '.join(table.header)}. {_NAME_THE_COLUMNS}")
    for row in table.frame.iter_rows(named=True):
        place = table.place(row[ROW])
        if _is_header(row[end] or "" for end in ends):  # Two files were joined.
            continue
        if row.get("weight", "") is None:
            raise InputError(f"{place}: the weight is missing")
        one_way = ends == _ONE_WAY or fold(row.get("type") or "") == "directed"
        yield _Edge(place, row[ends[0]], row[ends[1]], row.get("weight"), one_way)


def _bare_edges(lines: list[str], source: str) -> Iterable[_Edge]:
    """Read edges as graph libraries write them: with comments, and networkx's attributes in braces."""
    kept = {n: _ATTRIBUTES.sub(_weight_only, line) for n, line in enumerate(lines, 1) if _CONTENT.match(line)}
    last = next(reversed(kept.values()), "").strip()
    delimiter = next((each for each in "\t;|," if each in last), " ")
    rows = {number: _cells(line, delimiter) for number, line in kept.items()}
    if rows and _is_header(header := rows[min(rows)]):
        records = [(number, dict(zip(header, cells, strict=False))) for number, cells in rows.items()]
        return _table_edges(tabulate(source, records, _COLUMNS))
    edges = []
    for number, cells in rows.items():
        if len(cells) not in (2, 3):
            raise InputError(f"{source}, row {number}: expected two agents, found {kept[number]!r:.60}")
        edges.append(_Edge(f"{source}, row {number}", cells[0], cells[1], "".join(cells[2:])))
    if len(edges) > 1:
        top, rest = edges[0][1:3], {end for edge in edges[1:] for end in edge[1:3]}
        if rest.isdisjoint(top) and not all(agent_name(end or "").isdecimal() for end in top):
            raise InputError(
                f"{edges[0].place}: {kept[min(kept)]!r:.60} may be a header. {_NAME_THE_COLUMNS}"
            )
    return edges


def _weight_only(attributes: re.Match[str]) -> str:
    weight = re.search(r"'weight': ([^,}]+)", attributes[0])
    return weight[1] if weight else ""


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _assemble(edges: Iterable[_Edge], source: str) -> Graph:
    links: dict[str, dict[str, float]] = {}
    spellings: dict[str, str] = {}
    for edge in edges:
        written = (edge.speaker, edge.listener)
        ends = [agent_name(end) for end in written if end and not _NO_VALUE.fullmatch(end)]
        for end in ends:
            if (known := spellings.setdefault(end.casefold(), end)) != end:
                raise InputError(
                    f"{edge.place}: {end!r} and {known!r} differ only in case. Change one of them"
                )
            links.setdefault(end, {})
        if len(ends) < 2:
            raise InputError(f"{edge.place}: an edge needs two agents")
        if ends[0] == ends[1]:
            raise InputError(f"{edge.place}: {ends[0]!r} cannot hear itself")
        weight = _weight(edge)
        for speaker, listener in [ends] if edge.one_way else [ends, ends[::-1]]:
            if links[listener].setdefault(speaker, weight) != weight:
                raise InputError(f"{edge.place}: {listener!r} already hears {speaker!r} with another weight")
    if not links:
        raise InputError(f"{source} has no edges")
    names = sorted(links, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))
    seats = {name: seat for seat, name in enumerate(names)}
    rows = [sorted((seats[speaker], weight) for speaker, weight in links[name].items()) for name in names]
    return Graph(
        tuple(names),
        tuple(tuple(seat for seat, _ in row) for row in rows),
        tuple(tuple(weight for _, weight in row) for row in rows),
    )


def _weight(edge: _Edge) -> float:
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", edge.weight or ""):
        raise InputError(
            f"{edge.place}: the weight {edge.weight} can be read in two ways. Write it with no comma"
        )
    try:
        weight = float((edge.weight or "1").replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise InputError(f"{edge.place}: a weight must be a number above 0, not {edge.weight!r}")
    return weight
