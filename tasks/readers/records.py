"""The records of a JSON or JSON Lines file, in the layouts that people and pandas write."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files import suffix_of
from .faults import Faults

Record = dict[str, Any]

_VALUE_START = re.compile(r"\S")
_MOST_BROKEN = 1_000
"""Each error counts the lines above it, so skipping without end would take quadratic time."""


def parse_records(
    text: str, path: Path, is_column: Callable[[str], bool]
) -> tuple[list[tuple[int, Record]], Faults]:
    """Give the records and the bad rows, numbered by line in JSON Lines, or else by place from 1.

    `is_column` knows the names that are wanted, which tell an object of columns from an object of rows.
    """
    faults: Faults = {}
    values = list(_values(text, path, faults))
    if len(values) == 1 and not faults:
        _, document = values[0]
        if isinstance(document, dict) and suffix_of(path) == ".json":
            document = _listed(document, path, is_column)
        if isinstance(document, list):
            values = list(enumerate(document, start=1))
    for number, value in values:
        if not isinstance(value, dict):
            faults[number] = f"expected keys with values, found {value!r:.60}"
    return [(number, value) for number, value in values if number not in faults], faults


def _values(text: str, path: Path, faults: Faults) -> Iterator[tuple[int, Any]]:
    """Yield every top-level value, with the line that it starts on. In JSON Lines, skip a broken one."""
    decoder = json.JSONDecoder(strict=False)
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if suffix_of(path) == ".json" or text[start] == "[" or len(faults) == _MOST_BROKEN:
                place = f"line {error.lineno}, column {error.colno}"
                raise InputError(f"{path}, {place}: broken JSON: {error.msg}") from None
            faults[line] = f"broken JSON at character {error.pos - start + 1:,}: {error.msg}"
            end = text.find("\n", start) + 1 or len(text)
            continue
        except (RecursionError, ValueError):
            raise InputError(f"{path}, line {line}: a JSON value is too deep or too long") from None
        yield line, value


def _listed(document: Record, path: Path, is_column: Callable[[str], bool]) -> list[Any]:
    """Find the one list of records in an object, or make it from pandas' `split`, `columns` or `index`."""
    entries, named = list(document.values()), any(map(is_column, document))
    lists = [entry for entry in entries if isinstance(entry, list) and entry and isinstance(entry[0], dict)]
    if len(lists) == 1 and (not named or any(map(is_column, lists[0][0]))):
        return lists[0]
    match document:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            if any(len(row) != len(names) for row in rows):
                raise InputError(f"{path}: not every row under 'data' has the {len(names)} 'columns'")
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if entries and all(isinstance(entry, dict) for entry in entries):
        if not named and any(is_column(key) for key in entries[0]):
            return entries
        index = dict.fromkeys(key for column in entries for key in column)
        return [{name: column.get(key) for name, column in document.items()} for key in index]
    if named and all(isinstance(entry, list) for entry in entries):
        if len(set(map(len, entries))) > 1:
            lengths = ", ".join(f"{name!r} has {len(column):,}" for name, column in document.items())
            raise InputError(f"{path}: its columns differ in length: {lengths:.200}")
        return [dict(zip(document, row, strict=True)) for row in zip(*entries, strict=True)]
    if len(lists) != 1:
        raise InputError(f"{path}: expected one list of records, [{{…}}, {{…}}], and found {len(lists)}")
    return lists[0]
