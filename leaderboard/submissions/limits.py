"""Which files a submission may hold, and how large it may be. Nothing here reads its trials whole."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...benchmark.storage.manifest import MANIFEST
from ...benchmark.storage.shards import TABLES
from .audits import AUDITS
from .curation import CURATION

MAX_MODELS = 50
MAX_ENTRIES = 2000
MAX_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 512 << 20
MAX_INDEX_BYTES = 1 << 20
"""For the manifest and each Parquet footer, which take far more room in memory than on disk."""

_PART = r"/[\w+-][\w.+-]{0,99}"
_TRIAL_FOLDER = re.compile(rf"trials({_PART}){{0,2}}", re.ASCII)
_TRIAL_FILE = re.compile(rf"trials({_PART}){{1,3}}\.parquet", re.ASCII)
_VALUE_BYTES = 8


def strays(folder: Path) -> Iterator[str]:
    """Object to anything but the manifest and trials, which alone belong in a pull request."""
    own = folder.resolve().name
    found = {path.relative_to(folder).as_posix(): path for path in _entries(folder)}
    odd = sorted((path.is_dir(), name) for name, path in found.items() if not _belongs(name, path))
    if own.casefold() in (AUDITS, CURATION):
        yield f"its name, {own}, is kept for the maintainers' own file"
    elif own.casefold() in (MANIFEST, "trials") or own.startswith(".") or not own.isprintable():
        yield f"its folder cannot be named {own!r}, since a site would not find it as a run"
    elif any(name.startswith("debates/") for _, name in odd):
        yield "it holds debates, and only trials can be submitted"
    elif odd:
        more = f" and {len(odd) - 1:,} more" if odd[1:] else ""
        yield f"it holds {odd[0][1]}{more}, and only {MANIFEST} and trials belong. Use `unswayed pack`"


def is_packed(location: str | Path) -> bool:
    """Tell a submission, which may be anyone's, from a run that was made here."""
    folder = Path(location).expanduser()
    return folder.is_dir() and not any((folder / name).exists() for name in ("private", "scores.parquet"))


def excess(folder: Path) -> str | None:
    """Name the first limit that a packed run is over. Each check makes the next one safe."""
    entries = _entries(folder)
    if len(entries) > MAX_ENTRIES:
        return f"it holds over {MAX_ENTRIES:,} files and folders. Use `unswayed pack`"
    sizes = {path: path.stat().st_size for path in entries if path.is_file()}
    if (size := sum(sizes.values())) > MAX_BYTES:
        return f"it is {size >> 20} MB, and the limit is {MAX_BYTES >> 20}. Submit fewer models at once"
    if (size := sizes.get(folder / MANIFEST, 0)) > MAX_INDEX_BYTES:
        return f"its manifest has {size:,} bytes, and the limit is {MAX_INDEX_BYTES:,}"
    if (models := _model_count(folder / MANIFEST)) > MAX_MODELS:
        return f"it names {models:,} models, and the limit is {MAX_MODELS}. Submit fewer models at once"
    tops, room = [folder / table.current for table in TABLES], MAX_UNPACKED_BYTES
    for file in (file for file in sizes if any(map(file.is_relative_to, tops))):
        for size in _unpacked_sizes(file):
            if (room := room - size) < 0:
                return f"its trials unpack to over {MAX_UNPACKED_BYTES >> 20} MB. Submit fewer models at once"
    return None


def _entries(folder: Path) -> list[Path]:
    """List the files and folders at any depth, up to one more than the limit. No link is followed."""
    found = [folder]
    for path in found:
        if path is folder or (path.is_dir() and not path.is_symlink()):
            with os.scandir(path) as inner:
                found += [path / entry.name for entry in islice(inner, MAX_ENTRIES + 2 - len(found))]
    return found[1:]


def _belongs(name: str, path: Path) -> bool:
    if name == MANIFEST or _TRIAL_FILE.fullmatch(name):
        return path.is_file() and not path.is_symlink()
    return bool(_TRIAL_FOLDER.fullmatch(name)) and path.is_dir() and not path.is_symlink()


def _model_count(manifest: Path) -> int:
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        return len(json.loads(manifest.read_bytes())["models"])
    return 0  # Opening the run says what is wrong with it.


def _unpacked_sizes(file: Path) -> Iterator[int]:
    """Yield the bytes that reading a Parquet file takes, part by part, so that the caller can stop in time.

    A few bytes can stand for any number of rows, and a text that is stored once takes room in every row.
    """
    with suppress(pa.ArrowException, OSError, ValueError):  # Reading the trials names a damaged file.
        with file.open("rb") as stream:
            stream.seek(-8, os.SEEK_END)
            footer, mark = int.from_bytes(stream.read(4), "little"), stream.read()
        if mark == b"PAR1" and MAX_INDEX_BYTES < footer < file.stat().st_size:
            yield MAX_UNPACKED_BYTES + 1
        metadata = pq.read_metadata(file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [(at, group.column(at)) for group in groups for at in range(group.num_columns)]
        yield footer * _VALUE_BYTES
        yield sum(
            abs(chunk.num_values) * _VALUE_BYTES + abs(chunk.total_uncompressed_size) for _, chunk in chunks
        )

        texts = {at for at, column in enumerate(metadata.schema) if column.logical_type.type == "STRING"}
        texts -= {at for at, chunk in chunks if "DELTA" in str(chunk.encodings)}
        others = [chunk for at, chunk in chunks if at not in texts and "BYTE_ARRAY" in chunk.physical_type]
        yield sum(abs(chunk.num_values * chunk.total_uncompressed_size) for chunk in others)
        reader = pq.ParquetFile(file, read_dictionary=texts)
        for group in map(reader.read_row_group, range(metadata.num_row_groups)):
            yield sum(_text_bytes(part) for column in group.columns for part in column.chunks)


def _text_bytes(array: pa.Array) -> int:
    """Bound the size of the texts that were read as dictionaries, at any depth."""
    if isinstance(array, pa.DictionaryArray):
        return len(array) * int(
            pl.Series(array.dictionary).cast(pl.Binary).bin.size().to_numpy().max(initial=0)
        )
    if isinstance(array, pa.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else 0
