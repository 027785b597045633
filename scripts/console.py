"""Results go to standard output, progress and warnings to standard error, and users' text stays text."""

import csv
import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING

from ..tasks.inert import csv_cell, printable

if TYPE_CHECKING:
    import polars as pl

_LAYOUT = "\t\n"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def say(text: str = "") -> None:
    print(printable(text, keep=_LAYOUT))


def note(text: str) -> None:
    print(printable(text, keep=_LAYOUT), file=sys.stderr)


def print_frame(frame: "pl.DataFrame", format: Format = Format.TABLE) -> None:
    """Print a result as aligned columns, as a JSON list of rows, or as CSV that no spreadsheet runs."""
    if format is Format.JSON:
        print(json.dumps(frame.fill_nan(None).to_dicts(), allow_nan=False))
    elif format is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        for row in [frame.columns, *frame.iter_rows()]:
            writer.writerow(csv_cell(value) if isinstance(value, str) else value for value in row)
    else:
        print(table(frame))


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
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))
