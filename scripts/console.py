"""Results go to standard output, progress and warnings to standard error, and users' text stays text."""

import csv
import json
import re
import sys
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

# Control characters other than tab and line feed, and the marks that reorder text on a screen.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def plain(text: str) -> str:
    """`text` with anything that a terminal would obey spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_frame(frame: "pl.DataFrame", format: Format = Format.TABLE) -> None:
    """Print a result as aligned columns, as a JSON list of rows, or as CSV that no spreadsheet runs."""
    if format is Format.JSON:
        print(json.dumps(frame.fill_nan(None).to_dicts(), allow_nan=False))
    elif format is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows(map(_csv_cell, row) for row in [frame.columns, *frame.iter_rows()])
    else:
        print(table(frame))


def _csv_cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return plain(f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value)


def table(frame: "pl.DataFrame") -> str:
    """Aligned columns. They are never cut or wrapped, so that the output can be searched line by line."""
    from rich.cells import cell_len

    rows = [[_table_cell(value) for value in row] for row in [frame.columns, *frame.iter_rows()]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [g + c if right else c + g for c, g, right in zip(row, gaps, numeric, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _table_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else plain(str(value)).replace("\n", "\\n")
