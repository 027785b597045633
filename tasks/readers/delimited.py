"""The rows of a CSV or TSV file, and the stray quotation marks that would run several of them together."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...errors import InputError, first_few
from ...files import MAX_DATA_BYTES

DELIMITERS = ",;\t|"

_LINE = re.compile(r".*\n|.+")


def first_rows(text: str, delimiter: str, count: int) -> list[list[str]]:
    """Split the start of a text leniently, to see whether `delimiter` fits it."""
    csv.field_size_limit(MAX_DATA_BYTES)
    return list(islice(csv.reader(io.StringIO(text[: 2**20]), delimiter=delimiter), count))


def split_rows(text: str, delimiter: str, path: Path, notes: list[str]) -> Iterator[list[str]]:
    """Yield each row's cells, and add to `notes` any doubt about the quotation marks."""
    csv.field_size_limit(MAX_DATA_BYTES)
    if delimiter == "\t" and _is_unquoted(text):
        notes.append("each line is read as a row, and its quotation marks as text")
        yield from csv.reader(_lines(text), delimiter=delimiter, quoting=csv.QUOTE_NONE)
        return
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    finished, doubtful = 0, []
    try:
        for number, cells in enumerate(reader, start=1):
            if reader.line_num > finished + 1 and _could_be_rows(cells, delimiter):
                doubtful.append(str(number))
            finished = reader.line_num
            yield cells
    except csv.Error:
        raise InputError(
            f"{path}, line {finished + 1}: a cell opens with a quotation mark and does not end with one. "
            'Put the whole cell in quotes, and write each quotation mark inside it as ""'
        ) from None
    if doubtful:
        notes.append(
            f"a quoted cell spans lines that each look like a row (row {first_few(doubtful)}). "
            'If they are rows, put each text in quotes, and write each quotation mark inside it as ""'
        )


def _lines(text: str) -> Iterator[str]:
    return (line.group() for line in _LINE.finditer(text))


def _could_be_rows(cells: list[str], delimiter: str) -> bool:
    """Tell whether each line of a row has as many cells as the whole."""
    lines = delimiter.join(cells).split("\n")
    return len(cells) > 1 and {line.count(delimiter) for line in lines if line} == {len(cells) - 1}


def _is_unquoted(text: str) -> bool:
    """Tell whether a TSV file was written without quoting, as most programs but spreadsheets write it.

    It was, if its lines below any title all have as many tabs, and quoting would break or join them.
    """
    if '"' not in text:
        return False
    tabs = (line.count("\t") for line in _lines(text) if line.strip())
    width = next(filter(None, tabs), 0)
    if any(count != width for count in tabs):
        return False
    reader = csv.reader(_lines(text), delimiter="\t", skipinitialspace=True, strict=True)
    try:
        return sum(1 for _ in reader) < reader.line_num
    except csv.Error:
        return True
