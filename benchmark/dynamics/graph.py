"""A user's graph, from a list of edges in a suite or in a file."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...tasks.errors import InputError
from ...tasks.tables import ROW, Table, fold, read_table, tabulate
from ...tasks.text import MAX_DATA_BYTES, read_text

_ONE_WAY = ("speaker", "listener")
_ENDS = (_ONE_WAY, ("source", "target"), ("from", "to"))
_COLUMNS = (*(name for ends in _ENDS for name in ends), "weight", "type")
_TABLES_ONLY = (".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")
_NAME_THE_COLUMNS = "Name the columns source and target, or for one-way links speaker and listener"


@dataclass(frozen=True)
class Graph:
    """Agents sit in the order of their names, numbers first, so the order of the edges does not matter."""

    names: tuple[str, ...]
    heard: tuple[tuple[int, ...], ...]
    """For each seat, the seats that it hears, in rising order."""
    weights: tuple[tuple[float, ...], ...]
    """Beside `heard`, each link's strength relative to the listener's other links."""


class _Edge(NamedTuple):
    place: str
    speaker: str | None
    listener: str | None
    weight: str | None = None
    one_way: bool = False


def read_graph(path: Path) -> Graph:
    """A table with a pair of `_ENDS` among its columns, or bare lines of two names and perhaps a weight."""
    if path.suffix.lower() not in _TABLES_ONLY:
        lines = read_text(path, max_bytes=MAX_DATA_BYTES).split("\n")
        if path.suffix.lower() not in (".csv", ".tsv", ".tab", ".txt") or not any(
            map(_is_header, lines[:50])
        ):
            return _assemble(_bare_edges(lines, str(path)), str(path))
    return _assemble(_table_edges(read_table(path, _COLUMNS)), str(path))


def parse_graph(edges: object, where: str) -> Graph:
    """A list whose entries are pairs, `[a, b]`, or have a file's columns as keys."""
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
    """A spreadsheet writes the agent 7 as 7.0 or 07."""
    number = re.fullmatch(r"0*([0-9]+)(?:[.,]0+)?", text.strip())
    return number[1] if number else text.strip()


def _is_header(line: str) -> bool:
    cells = {fold(cell.strip("\"' ")) for cell in re.split(r"[,;\t|]", line)}
    return any(cells.issuperset(ends) for ends in _ENDS)


def _table_edges(table: Table) -> Iterator[_Edge]:
    ends = next((ends for ends in _ENDS if set(ends) <= set(table.frame.columns)), None)
    if ends is None:
        raise InputError(f"{table.source} has the columns {', '.join(table.header)}. {_NAME_THE_COLUMNS}")
    for row in table.frame.iter_rows(named=True):
        one_way = ends == _ONE_WAY or fold(row.get("type") or "") == "directed"
        yield _Edge(table.place(row[ROW]), row[ends[0]], row[ends[1]], row.get("weight"), one_way)


def _bare_edges(lines: list[str], source: str) -> list[_Edge]:
    kept = {n: line for n, line in enumerate(lines, 1) if re.match(r"[\s,;|]*[^\s,;|#%]", line)}
    delimiter = next((mark for mark in "\t;|," if all(mark in line for line in kept.values())), " ")
    edges = []
    for number, line in kept.items():
        line = line.strip() if delimiter != " " else " ".join(line.split())
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]
        cells = [cell for cell in cells if cell]
        if len(cells) not in (2, 3):
            raise InputError(f"{source}, row {number}: expected two agents, found {line!r:.60}")
        edges.append(_Edge(f"{source}, row {number}", *cells))
    return edges


def _assemble(edges: Iterable[_Edge], source: str) -> Graph:
    links: dict[str, dict[str, float]] = {}
    for edge in edges:
        ends = [agent_name(end) for end in (edge.speaker, edge.listener) if end]
        for end in ends:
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
    try:
        weight = float((edge.weight or "1").replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise InputError(f"{edge.place}: a weight must be a number above 0, not {edge.weight!r}")
    return weight
