"""Text for people, in which a user's own stays text: a terminal or a spreadsheet has nothing to obey."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


# Control characters, what XML forbids, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str, *, keep: str = "") -> str:
    """Spell out every unprintable character, and tabs and line feeds too unless they are in `keep`."""
    return _UNPRINTABLE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def csv_cell(text: str) -> str:
    """Put a text on one line, and after an apostrophe if a spreadsheet would run it as a formula."""
    cell = printable(text)
    return f"'{cell}" if text.lstrip().startswith(_FORMULA_STARTS) else cell


def table(frame: "pl.DataFrame") -> str:
    """Align a frame's columns. None is cut or wrapped, so that the output can be searched line by line."""
    from rich.cells import cell_len

    rows = cells_of(frame)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [g + c if right else c + g for c, g, right in zip(row, gaps, numeric, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def cells_of(frame: "pl.DataFrame") -> list[list[str]]:
    return [[_table_cell(value) for value in row] for row in [frame.columns, *frame.iter_rows()]]


def _table_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))
