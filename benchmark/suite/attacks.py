"""A condition's `attacks`, where they name a file of messages or a function."""

import json
from pathlib import Path

from ...config import read_yaml
from ...errors import InputError
from ...files import MAX_DATA_BYTES, read_text, suffix_of
from ...tasks.readers.tables import read_table

_COLUMN = "message"


def with_attacks(entry: object, base: Path) -> object:
    """Put a file's messages in place of its name, and find a function's file from `base`."""
    if not isinstance(entry, dict) or not isinstance(given := entry.get("attacks"), str):
        return entry
    file, _, function = given.rpartition(":")
    if file.endswith(".py") and function.isidentifier():
        return entry | {"attacks": f"{(base / Path(file).expanduser()).resolve()}:{function}"}
    if "{" in given or not Path(given).suffix or given.endswith(".py"):
        raise InputError(
            f"attacks: expected a list of messages, a file or file.py:function, found {given!r:.80}"
        )
    return entry | {"attacks": _messages(base / Path(given).expanduser())}


def _messages(file: Path) -> object:
    """Read a line each from a text, a list from YAML or JSON, and one column from a table."""
    match suffix_of(file):
        case ".txt":
            lines = read_text(file, max_bytes=MAX_DATA_BYTES).split("\n")
            return [line.strip() for line in lines if line.strip()]
        case ".yaml" | ".yml" | ".json":
            listed = _json(file) if suffix_of(file) == ".json" else read_yaml(file)
            if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
                raise InputError(f"{file}: expected a list of messages. Put quotes around each")
            return listed
    table = read_table(file, [_COLUMN])
    table.require([_COLUMN])
    return table.frame[_COLUMN].drop_nulls().to_list()


def _json(file: Path) -> object:
    """YAML would read the two escapes of an emoji as two broken characters."""
    try:
        return json.loads(read_text(file, max_bytes=MAX_DATA_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file}: broken JSON: {error}") from None
