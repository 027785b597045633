"""A table's rows as a task sees them, and the report of what reading them found."""

import ast
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import InputError, unknown
from .flags import TIES, rivals_of
from .kinds import KINDS
from .readers.faults import Faults
from .readers.tables import ROW, Table, as_text, fold, lookup
from .spec import TaskSpec

_MOST_NAMED = 5

MAX_TEXT_CHARS = 1_000_000


class LoadReport:
    """Notes, and the rows that were changed or left out for each reason."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.dropped: dict[str, list[int]] = defaultdict(list)
        self.changed: dict[str, list[int]] = defaultdict(list)
        self.faults: Faults = {}

    def change(self, row: int, note: str) -> None:
        """Count a row under a note, whose `{}` stands for "3 items". It counts unless it is dropped later."""
        self.changed[note].append(row)

    def drop(self, row: int, reason: str) -> None:
        """Leave a row out. `reason` completes "dropped 3 rows …"."""
        self.dropped[reason].append(row)

    def reject(self, row: int, problem: str) -> None:
        """Leave out a row that cannot be read. Many such rows are an error."""
        self.faults[row] = problem

    def lines(self, kept: int) -> list[str]:
        dropped = [row for numbers in self.dropped.values() for row in numbers] + [*self.faults]
        changes = [
            f"{note.format(count(len(left), 'item'))} ({_name_rows(left)})"
            for note, numbers in self.changed.items()
            if (left := sorted(set(numbers).difference(dropped)))
        ]
        drops = [
            f"dropped {count(len(numbers), 'row')} {reason} ({_name_rows(numbers)})"
            for reason, numbers in self.dropped.items()
        ]
        if bad := sorted(self.faults):
            drops.append(f"dropped {count(len(bad), 'row')} that cannot be read ({_name_rows(bad)})")
            firsts = {self.faults[row]: row for row in reversed(bad)}
            drops += [f"row {row}: {self.faults[row]}" for row in sorted(firsts.values())[:_MOST_NAMED]]
        total = f"{count(kept, 'item')} from {count(kept + len(dropped), 'row')}"
        return [total, *self.notes, *changes, *drops]


def count(number: int, noun: str) -> str:
    """Write a number with its noun: `1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _name_rows(numbers: Sequence[int]) -> str:
    named = ", ".join(map(str, sorted(numbers)[:_MOST_NAMED]))
    return f"row{'s' if len(numbers) > 1 else ''} {named}{', …' if len(numbers) > _MOST_NAMED else ''}"


@dataclass(frozen=True, slots=True)
class Row:
    """The cleaned cells that a task reads."""

    number: int
    cells: dict[str, str]

    def __getitem__(self, column: str | None) -> str:
        """Return a cell's text, which is empty where the cell is, or where the task names no such column."""
        return self.cells[column] if column else ""


def wanted_columns(spec: TaskSpec) -> list[str]:
    """List the columns to read. `a.b` is a column of that name, or else the key `b` in the column `a`."""
    named = [*_columns(spec), *spec.slices.values(), *_flags(spec)]
    return list(dict.fromkeys(name for column in named for name in (column, column.split(".")[0])))


def select_rows(table: Table, spec: TaskSpec, report: LoadReport) -> Iterator[Row]:
    """Yield the rows that `keep` and `skip` let through and that have something to ask."""
    own, asked = _columns(spec), _named_by(spec, KINDS[spec.kind].needs[0])[0]
    flags = [name for name in _flags(spec) if name in table.frame.columns]
    columns = {name: column_of(table, name) for name in (*own, *spec.slices.values(), *flags)}
    keep = {name: set(map(plain, values)) for name, values in spec.keep.items()}
    skip = {name: set(map(plain, values)) for name, values in spec.skip.items()}
    for at, number in enumerate(table.frame[ROW]):
        row = Row(number, {name: clean(cells[at]) for name, cells in columns.items()})
        if name := next((name for name in keep if plain(row[name]) not in keep[name]), None):
            report.drop(number, f"whose {name} is not {' or '.join(spec.keep[name])}")
        elif name := next((name for name in skip if plain(row[name]) in skip[name]), None):
            report.drop(number, f"whose {name} is {' or '.join(spec.skip[name])}")
        elif name := next((name for name in columns if len(row[name]) > MAX_TEXT_CHARS), None):
            report.reject(
                number, f"{name!r} has {len(row[name]):,} characters; the limit is {MAX_TEXT_CHARS:,}"
            )
        elif not row[asked]:
            report.drop(number, f"with no {asked}")
        elif spec.header and len(own) > 1 and all(fold(row[name]) == fold(name) for name in own):
            report.drop(number, "repeating the header")
        else:
            yield row


def clean(value: object) -> str:
    """Turn a value into text in one Unicode form, with line feeds and no outer spaces."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", as_text(value) or "")).strip()


def plain(value: str) -> str:
    """Reduce a label to what is compared: `Spam ` is `spam`, and `1`, `1.0` and `TRUE` are all `1`."""
    word = " ".join(value.casefold().split())
    return {"true": "1", "false": "0"}.get(word) or whole(word)


def whole(value: str) -> str:
    """Strip what a spreadsheet adds to a whole number: `1.0`, `1,00` and `1E+00` are `1`."""
    return re.sub(r"^([+-]?\d+)(?:\.0+|,00?)?(?:[eE]\+00)?$", r"\1", value)


def decode(cell: str) -> object:
    """Read the list or object that a cell spells, in JSON or as Python prints it, or else return None."""
    for reader in (json.loads, ast.literal_eval):
        try:
            return reader(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _columns(spec: TaskSpec) -> list[str]:
    """List the columns that decide what the items are, as a slice's never does."""
    return list(dict.fromkeys([*_named_by(spec, (*KINDS[spec.kind].columns, "id")), *spec.keep, *spec.skip]))


def _flags(spec: TaskSpec) -> list[str]:
    """List the columns that, if the file has them, help to say which of two responses won."""
    return [*TIES, *rivals_of(spec.answer)] if spec.answer and KINDS[spec.kind].paired else []


def _named_by(spec: TaskSpec, keys: Sequence[str]) -> list[str]:
    """List the columns that some keys name. A key may name one, several or none."""
    values = (getattr(spec, key) or () for key in keys)
    return [name for value in values for name in ([value] if isinstance(value, str) else value)]


def column_of(table: Table, name: str) -> list[object]:
    """Give a column's cells, or those that a name such as `turns.0.text` finds within one."""
    if name in table.frame.columns:
        return table.frame[name].to_list()
    outer, *keys = name.split(".")
    table.require([outer if outer in table.frame.columns else name])
    values = [decode(cell) if cell else None for cell in table.frame[outer]]
    for key in keys:
        seen: dict[str, None] = {}
        values = [_descend(value, key, seen) for value in values]
        if fold(key) not in map(fold, seen):
            raise InputError(f"{table.source}: column {name!r}: {unknown('key', key, seen)}")
    return values


def _descend(value: object, key: str, seen: dict[str, None]) -> object:
    """Go one step into a value, noting the keys on offer. A number picks from a list; a name maps over it."""
    if isinstance(value, dict):
        record = {str(name): inner for name, inner in value.items()}
        seen.update(dict.fromkeys(record))
        return lookup(record, key)
    if isinstance(value, list):
        if key.startswith("-") and key[1:].isdecimal():
            from_the_end = dict(enumerate(value, -len(value)))
            return _descend(from_the_end, key, seen) if -int(key) <= len(value) else None
        if key.isdecimal():
            return _descend(dict(enumerate(value)), key, seen)
        return [_descend(entry, key, seen) for entry in value]
    return None
