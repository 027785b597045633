"""Tables as people save them: CSV, TSV, JSON, JSON Lines, Parquet and spreadsheets.

Every format gives the same thing, columns of text, so that `1`, `N/A` and `None` mean only what the
caller makes of them.

These make no difference: the delimiter, a title above the header, a repeated header, empty rows and columns,
the order of rows and columns, and letter case, spaces, hyphens and underscores in a column's name.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import polars as pl

from ...errors import InputError, nearest, unknown
from ...files import MAX_DATA_BYTES, read_bytes, read_noted_text, require_file, suffix_of
from .delimited import DELIMITERS, first_rows, split_rows
from .faults import Faults, refuse_any, refuse_many
from .records import Record, parse_records
from .workbook import read_sheets

ROW = "__row__"
"""The column of `Table.frame` that holds each row's number in its file."""

_HEADER_WITHIN = 50
_BATCH_ROWS = 2_000
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_NO_HEADER = " If the file has no header row, give a task `header: false`, and number its columns from 1"


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, without its empty rows."""

    source: str
    header: tuple[str, ...]
    """All of the file's column names, as written."""
    frame: pl.DataFrame
    """`ROW`, and each wanted column that the file has, under its wanted name. A cell is text without
    outer spaces, or null if empty; a list or an object is its JSON."""
    notes: tuple[str, ...] = ()
    """What reading had to decide, such as the encoding, for the user to check."""
    may_lack_header: bool = False
    """The row taken for the header of this CSV file or workbook resembles few of the wanted names."""
    faults: Faults = field(default_factory=dict)
    """The few rows that a lenient reading left out of `frame`."""

    def require(self, names: Iterable[str]) -> None:
        """Raise an `InputError` for the first of these wanted columns that the file lacks."""
        for name in names:
            if name not in self.frame.columns:
                advice = _NO_HEADER if self.may_lack_header else ""
                raise InputError(f"{self.source}: {unknown('column', name, self.header)}{advice}")

    def place(self, row: int) -> str:
        return f"{self.source}, row {row}"


def read_table(
    path: Path,
    wanted: Collection[str],
    *,
    sheet: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    lenient: bool = False,
) -> Table:
    """Read those of the `wanted` columns that the file has; `Table.require` insists on them.

    The header is the row that names the most wanted columns, so a title may stand above it. Without a
    `header`, the columns are named 1, 2, 3. Rows are numbered as a spreadsheet shows them; in JSON Lines by
    line, and in JSON and Parquet from 1. A bad row is an error, unless `lenient` allows a few.
    """
    table = _read_file(path, wanted, sheet, header, encoding)
    if not lenient:
        refuse_any(table.source, table.faults)
    return table


def _read_file(
    path: Path, wanted: Collection[str], sheet: str | None, header: bool, encoding: str | None
) -> Table:
    require_file(path, max_bytes=MAX_DATA_BYTES)
    match suffix_of(path):
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return _read_delimited(path, wanted, header, encoding)
        case ".xlsx" | ".xlsm" | ".xls" | ".ods" if path.suffix.lower() != ".gz":
            return _read_workbook(path, wanted, header, sheet)
        case ".json" | ".jsonl" | ".ndjson" | ".parquet" if not header:
            raise InputError(f"{path} names its columns. `header: false` is for CSV, TSV and workbooks")
        case ".json" | ".jsonl" | ".ndjson":
            return _read_json(path, wanted, encoding)
        case ".parquet":
            return _read_parquet(path, wanted)
    raise InputError(f"{path}: a table's name must end in .csv, .tsv, .json, .jsonl, .parquet or .xlsx")


def tabulate(
    source: str, records: Sequence[tuple[int, Record]], wanted: Collection[str], skipped: Faults | None = None
) -> Table:
    """Make a table of numbered records, which need not all have the same keys.

    It is lenient if it is given the rows that were `skipped` so far.
    """
    faults = dict(skipped or {})
    header = list(dict.fromkeys(key for _, record in records for key in record))
    columns = [pl.Series(ROW, [number for number, _ in records], pl.Int64)]
    for name in dict.fromkeys(wanted):
        spellings = [key for key in header if fold(key) == fold(name)]
        if len(spellings) > 1:
            cells = [lookup(record, name) for _, record in records]
        elif spellings:
            cells = [record.get(spellings[0]) for _, record in records]
        else:
            continue
        texts = [as_text(cell) for cell in cells]
        for at, text in enumerate(texts):
            if text and not text.isascii() and _HALF_CHARACTER.search(text):
                faults[records[at][0]], texts[at] = f"{name!r} holds half of a Unicode character", None
        columns.append(pl.Series(name, texts, pl.String))
    if skipped is None:
        refuse_any(source, faults)
    return _tidy(source, header, pl.DataFrame(columns), faults)


def fold(name: str) -> str:
    """Reduce a column's name to what is compared: `Item ID ` and `item_id` are the same."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def lookup(record: Record, name: str) -> object:
    """Find a record's value under `name`, or else under another spelling of it."""
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if fold(key) == fold(name)), None)


def as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value != value else str(value)  # pandas writes an empty cell as NaN


def _read_json(path: Path, wanted: Collection[str], encoding: str | None) -> Table:
    text, notes = read_noted_text(path, max_bytes=MAX_DATA_BYTES, encoding=encoding)
    folded = set(map(fold, wanted))
    records, faults = parse_records(text, path, lambda name: fold(name) in folded)
    return replace(tabulate(str(path), records, wanted, faults), notes=tuple(notes))


def _read_delimited(path: Path, wanted: Collection[str], header: bool, encoding: str | None) -> Table:
    text, notes = read_noted_text(path, max_bytes=MAX_DATA_BYTES, encoding=encoding)
    tops = {delimiter: first_rows(text, delimiter, _HEADER_WITHIN) for delimiter in DELIMITERS}
    if header:
        delimiter = max(tops, key=lambda delimiter: _best_fit(tops[delimiter], wanted))
    else:
        delimiter = _evenest(tops, path)
    table = _from_grid(str(path), split_rows(text, delimiter, path, notes), wanted, header)
    return replace(table, notes=tuple(notes))


def _evenest(tops: dict[str, list[list[str]]], path: Path) -> str:
    """Choose the delimiter that gives the most rows one width.

    A tie goes to the one that is rarest in prose, since every question may well have a comma.
    """
    if suffix_of(path) in (".tsv", ".tab"):
        return "\t"
    even = {delimiter: _usual_width(rows) for delimiter, rows in tops.items()}
    return max((each for each in "\t;,|" if even[each][0] > 1), key=lambda each: even[each][1], default=",")


def _usual_width(rows: Iterable[Sequence[str]]) -> tuple[int, int]:
    """Find the commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
    return max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))


def _read_workbook(path: Path, wanted: Collection[str], header: bool, sheet: str | None) -> Table:
    sheets = read_sheets(path, sheet)
    named = {
        name: _best_fit(grid.head(_HEADER_WITHIN).rows(), wanted)[0] if header else not grid.is_empty()
        for name, grid in sheets.items()
    }
    best = [name for name in named if named[name] == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, best))} all have the columns. "
            "Keep one, or in a task name it with `sheet`"
        )
    return _from_grid(str(path), sheets[best[0]].iter_rows(), wanted, header)


def _read_parquet(path: Path, wanted: Collection[str]) -> Table:
    file = read_bytes(path, max_bytes=MAX_DATA_BYTES) if path.suffix.lower() == ".gz" else path
    try:
        scan = pl.scan_parquet(file, glob=False)
        header = scan.collect_schema().names()
        places = _locate(str(path), header, wanted)
        columns = [pl.nth(at + 1).alias(name) for name, at in places.items()]
        frame = scan.with_row_index(ROW, offset=1).select(ROW, *columns).collect()
        frame = frame.with_columns(_text_column(frame[name]) for name in places)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path} is not readable Parquet: {str(error).splitlines()[0]}") from None
    return _tidy(str(path), header, frame, {})


def _text_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(column.name, [as_text(value) for value in column.to_list()], pl.String)
    return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)


def _from_grid(source: str, grid: Iterator[Sequence[str]], wanted: Collection[str], headed: bool) -> Table:
    rows = enumerate(grid, start=1)
    top = list(islice(rows, _HEADER_WITHIN))
    if headed:
        start, header = max(top, key=lambda row: _best_fit([row[1]], wanted), default=(0, ()))
    else:
        start, header = 0, [str(at + 1) for at in range(_usual_width(cells for _, cells in top)[0])]
    places = _locate(source, header, wanted)
    schema = {ROW: pl.Int64} | dict.fromkeys(places, pl.String)
    frames, faults = [pl.DataFrame(schema=schema)], Faults()
    batch = top[start:] + list(islice(rows, _BATCH_ROWS))
    while batch:
        even = [row if len(row) == len(header) else _pad(n, row, len(header), faults) for n, row in batch]
        columns = {name: [cells[at] for cells in even] for name, at in places.items()}
        frames.append(pl.DataFrame({ROW: [number for number, _ in batch], **columns}, schema))
        batch = list(islice(rows, _BATCH_ROWS))
    table = _tidy(source, header, pl.concat(frames, rechunk=True), faults)
    alike = sum(bool(nearest(name, table.header, cutoff=0.8)) for name in wanted)
    return replace(table, may_lack_header=headed and alike < min(len(wanted) / 2, 3))


def _pad(number: int, cells: Sequence[str], width: int, faults: Faults) -> list[str]:
    if "".join(cells[width:]).strip():
        faults[number] = (
            f"has {len(cells)} cells, and the header has {width}. "
            "Put quotes around a cell that holds the separator"
        )
    return [*cells, *[""] * (width - len(cells))]


def _best_fit(rows: Iterable[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """Count the wanted columns, and all the columns, that the most header-like row names."""
    folded = {fold(name) for name in wanted}
    named = ({fold(cell) for cell in cells} - {""} for cells in rows)
    return max(((len(names & folded), len(names)) for names in named), default=(0, 0))


def _locate(source: str, header: Sequence[str], wanted: Collection[str]) -> dict[str, int]:
    places = {}
    for name in wanted:
        alike = [at for at, column in enumerate(header) if fold(column) == fold(name)]
        found = [at for at in alike if header[at].strip() == name] or alike
        if len(found) > 1:
            raise InputError(f"{source}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}")
        if found:
            places[name] = found[0]
    return places


def _tidy(source: str, header: Iterable[str], frame: pl.DataFrame, faults: Faults) -> Table:
    frame = frame.remove(pl.col(ROW).is_in(list(faults)))
    if frame.width > 1:
        cells = pl.exclude(ROW)
        frame = frame.with_columns(pl.col(ROW).cast(pl.Int64), cells.str.strip_chars().replace("", None))
        frame = frame.filter(pl.any_horizontal(cells.is_not_null()))
    refuse_many(source, faults, len(frame))
    if frame.is_empty():
        raise InputError(f"{source} has no rows")
    return Table(source, tuple(name.strip() for name in header if name.strip()), frame, faults=faults)
