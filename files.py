"""Turning a user's file into text."""

import codecs
import gzip
import logging
import re
import zlib
from pathlib import Path

import chardet

from .errors import InputError, no_such

log = logging.getLogger(__name__)

MAX_DATA_BYTES = 2**31 - 1
MAX_UNPACKED_BYTES = 2**28
"""A `.gz` file or a workbook may unpack to this many bytes."""

# The detector chooses among the encodings that programs save tables in. Given all that it knows, it takes
# a short Windows-1252 file for a DOS code page, and UTF-8 that holds `~{` or an escape for Chinese.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_WINDOWS = ("cp874", "cp932", "cp949", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256")
_CANDIDATES = (*_UNICODE, *_WINDOWS, "gb18030", "big5hkscs", "euc_jis_2004")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_REMEDY = "Save the file as UTF-8, or give a task its `encoding`"


def require_file(path: Path, *, max_bytes: int) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if not path.exists():
        raise no_such("file", path)
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}")


def suffix_of(path: Path) -> str:
    """Give the ending that tells a file's format, which is `.csv` for `rows.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path, *, max_bytes: int) -> bytes:
    """Read a file, and unpack it if its name ends in `.gz`."""
    require_file(path, max_bytes=max_bytes)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    most = min(max_bytes, MAX_UNPACKED_BYTES)
    try:
        with gzip.open(path) as packed:
            content = packed.read(most + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a readable gzip file: {error}") from None
    if len(content) > most:
        raise InputError(f"{path} unpacks to more than the limit of {most:,} bytes. Unpack it first")
    return content


def read_text(path: Path, *, max_bytes: int) -> str:
    """Read a file as `read_noted_text` does, and log the notes as warnings."""
    text, notes = read_noted_text(path, max_bytes=max_bytes)
    for note in notes:
        log.warning("%s: %s", path, note)
    return text


def read_noted_text(path: Path, *, max_bytes: int, encoding: str | None = None) -> tuple[str, list[str]]:
    """Read a file in `encoding`, or else in the one detected, and make every line end a line feed.

    The notes name a detected encoding other than UTF-8.
    """
    content = read_bytes(path, max_bytes=max_bytes)
    if encoding:
        return _decode_as_told(content, encoding, path), []
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_CANDIDATES)
    encoding = found["encoding"] or "utf-8"  # It names none for a text with control characters.
    try:
        text = _with_line_feeds(content.decode(encoding))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or a Windows code page. {_REMEDY}") from None
    if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        return text, []
    if not (sample := _NOT_ASCII.search(text)):
        return text, [f"read as {encoding}"]
    return text, [f"read as {encoding}, in which {_quote_line(text, sample.start())}. Garbled? {_REMEDY}"]


def _decode_as_told(content: bytes, encoding: str, path: Path) -> str:
    try:
        return _with_line_feeds(content.decode(encoding).removeprefix("\ufeff"))
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}. Name one such as utf-8 or cp1251") from None
    except UnicodeDecodeError as error:
        sound = _with_line_feeds(error.object[: error.start].decode(encoding, "replace"))
        shown = _with_line_feeds(error.object.decode(encoding, "replace"))
        raise InputError(
            f"{path} is not text in {encoding}: {_quote_line(shown, len(sound))}. "
            "Correct that line, or name the encoding that the file has"
        ) from None


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _quote_line(text: str, at: int) -> str:
    """Give the number of the line that holds the character `at`, and the words around it."""
    before, after = text[max(0, at - 30) : at].rpartition("\n")[2], text[at : at + 50].partition("\n")[0]
    number = text.count("\n", 0, at) + 1
    return f"line {number:,} has {before + after!r}"
