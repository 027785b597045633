"""Turning a user's file into text."""

from pathlib import Path

import charset_normalizer

from .errors import InputError, nearest

MAX_DATA_BYTES = 2**31 - 1


def require_file(path: Path, *, max_bytes: int) -> None:
    """Raise an `InputError` unless `path` is a file of at most `max_bytes`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        match = nearest(path.name, beside)
        raise InputError(f"{path}: no such file" + (f". Did you mean {match!r}?" if match else ""))
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}")


def read_text(path: Path, *, max_bytes: int) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252, with every line end made a line feed."""
    require_file(path, max_bytes=max_bytes)
    match = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
