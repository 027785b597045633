"""A workbook's sheets as grids of text, measured before they are read.

The reader sets memory aside for the whole rectangle that a sheet's values span, and aborts if it cannot.
It does so whatever `n_rows` or `use_columns` say. A sheet's `<dimension>` is no guard either: it is optional,
and counts cells that have only a format. So the XML is walked once here, before the reader sees it.
"""

import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

import fastexcel
import polars as pl

from ...errors import InputError, unknown
from ...files import MAX_UNPACKED_BYTES

MAX_CELLS = 5_000_000
"""The sheets that are read may span this many cells, each from A1 to its last row and column with a value."""

_REFERENCE = re.compile(r"([A-Z]+)(\d+)", re.IGNORECASE)
_DAMAGE = (zipfile.BadZipFile, zlib.error, expat.ExpatError, SyntaxError, KeyError, ValueError, RuntimeError)


def read_sheets(path: Path, sheet: str | None) -> dict[str, pl.DataFrame]:
    """Read the named sheet, or else every one, from its cell A1. An empty cell is an empty text."""
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, sheet)
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path}: {unknown('sheet', sheet, book.sheet_names)}")
        return {name: _grid(book, name) for name in ([sheet] if sheet else book.sheet_names)}
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a readable workbook: {reason}") from None


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Read each cell as text, and mend what that makes of a number, a date or a time."""
    readings = (_read_as(dtype, book, name) for dtype in ("string", "float", "duration"))
    return pl.DataFrame([_values(*columns) for columns in zip(*readings, strict=True)])


def _read_as(dtype: fastexcel.DType, book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Read the cells that can have this type, and put back the empty columns that the reader skips."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    frame = sheet.to_polars()
    skipped = min((column.absolute_index for column in sheet.selected_columns), default=0)
    return pl.DataFrame([*(frame[:, 0].clear(len(frame)).alias(str(at)) for at in range(skipped)), *frame])


def _values(texts: pl.Series, numbers: pl.Series, spans: pl.Series) -> pl.Series:
    """As text, a number is rounded to nine decimals, a date has a midnight, and a time has a day in 1899."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).arg_true()
    texts = texts.scatter(rounded, [f"{number:.15g}" for number in numbers.gather(rounded)])
    text = pl.col(texts.name)
    shown = (
        pl.when(spans.dt.total_days() == 0)
        .then(text.str.replace(r"^\S+ ", "").str.replace(r"^(\d\d:\d\d):00$", "$1"))
        .when(spans.is_not_null())
        .then(text.str.strip_suffix(" 00:00:00"))
        .otherwise(text)
    )
    return texts.to_frame().select(shown.fill_null("")).to_series()


def _check_size(path: Path, sheet: str | None) -> None:
    with zipfile.ZipFile(path) as book:
        parts = [part for part in book.infolist() if "/media/" not in part.filename]
        if (size := sum(part.file_size for part in parts)) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Save it as CSV"
            )
        extent = _Extent(path)
        for name, part in _sheet_parts(book, sheet):
            with book.open(part) as xml:
                extent.measure(name, xml)


def _sheet_parts(book: zipfile.ZipFile, sheet: str | None) -> list[tuple[str, str]]:
    """Find the name and the part of each sheet that will be read. OpenDocument has one part for all."""
    if "content.xml" in book.namelist():
        return [("", "content.xml")]
    parts = {name.lower(): name for name in book.namelist()}
    index = PurePosixPath(next((name for name in parts if name.endswith("workbook.xml")), "xl/workbook.xml"))
    links = ElementTree.fromstring(book.read(parts[f"{index.parent / '_rels' / index.name}.rels"]))
    targets = {link.get("Id"): str(index.parent / link.get("Target", "").lower()) for link in links}
    return [
        (entry.attrib["name"], parts[targets[link].lstrip("/")])
        for entry in ElementTree.fromstring(book.read(parts[str(index)])).iterfind(".//{*}sheet")
        for key, link in entry.attrib.items()
        if key.endswith("}id") and link in targets and sheet in (None, entry.attrib["name"])
    ]


class _Extent:
    """Follows the rows and cells of sheets' XML, and refuses a value that lies too far out."""

    def __init__(self, path: Path) -> None:
        self.path, self.earlier_cells, self.height, self.width = path, 0, 0, 0

    def measure(self, name: str, xml: IO[bytes]) -> None:
        self._start_sheet(name)
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._open
        parser.ParseFile(xml)

    def _start_sheet(self, name: str) -> None:
        self.earlier_cells += self.height * self.width
        self.name, self.reference = name, ""
        self.row = self.column = self.height = self.width = 0

    def _open(self, tag: str, keys: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                self.reference = keys.get("r", "")
                self.column += 1
            case "v" | "is":
                self._note_value()
            case "row":
                self.row, self.column = int(keys.get("r", self.row + 1)), 0
            case "table":
                self._start_sheet(keys.get("table:name", ""))
            case "table-row":
                self.row, self.column = self.row + int(keys.get("table:number-rows-repeated", 1)), 0
            case "table-cell" | "covered-table-cell":
                self.column += int(keys.get("table:number-columns-repeated", 1))
                if "office:value-type" in keys:
                    self._note_value()

    def _note_value(self) -> None:
        if place := _REFERENCE.fullmatch(self.reference):
            self.row, self.column = int(place[2]), 0
            for letter in place[1].upper():
                self.column = 26 * self.column + ord(letter) - ord("A") + 1
        self.height, self.width = max(self.height, self.row), max(self.width, self.column)
        if self.earlier_cells + self.height * self.width > MAX_CELLS:
            cell = f"cell {self.reference}" if self.reference else f"row {self.row}, column {self.column}"
            raise InputError(
                f"{self.path}, sheet {self.name!r}: with the value in {cell}, the workbook spans more than "
                f"{MAX_CELLS:,} cells. Delete it if it is a stray one, or save the table as CSV"
            )
