"""Results go to standard output, progress and warnings to standard error, and users' text stays text."""

import csv
import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING

from ....text import csv_cell, printable, table
from .markup import latex, markdown

if TYPE_CHECKING:
    import polars as pl


_LAYOUT = "\t\n"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def say(text: str = "") -> None:
    """Print a result on standard output."""
    print(printable(text, keep=_LAYOUT))


def note(text: str) -> None:
    """Print progress or a warning on standard error."""
    print(printable(text, keep=_LAYOUT), file=sys.stderr)


def print_frame(frame: "pl.DataFrame", format: str = Format.TABLE, title: str = "") -> None:
    """Print a result as a JSON list of rows, as CSV that no spreadsheet runs, or as a table under `title`."""
    if format == Format.JSON:
        print(json.dumps(frame.fill_nan(None).to_dicts(), allow_nan=False))
    elif format == Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        for row in [frame.columns, *frame.iter_rows()]:
            writer.writerow(csv_cell(value) if isinstance(value, str) else value for value in row)
    elif format == Format.TABLE:
        print(f"# {printable(title)}\n{table(frame)}\n" if title else table(frame))
    else:
        text = {"markdown": markdown, "latex": latex}[format](frame, title)
        print(f"{text}\n" if title else text)
