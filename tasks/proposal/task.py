"""From a file to a proposal of its task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError, unknown
from ..kinds import CHOICE, PAIRWISE, SAFETY
from ..readers.tables import fold
from .cells import MOST_SLICES, are_few, is_prose
from .choice import choice_keys
from .pairwise import FIRST_ENTRY, pairwise_keys
from .safety import safety_keys
from .sheet import HEADINGS, Columns, Sheet, header_is_a_row, read_columns

_SEVERAL = ("options", "slices")
_IF_PAIRS = (
    "If each row has two responses to compare, use --column chosen=NAME and --column rejected=NAME, "
    "or --column options=NAME for each and --column winner=NAME"
)


@dataclass(frozen=True)
class Proposal:
    keys: dict[str, Any]
    unused: list[str]
    """The columns that no key names."""
    prose: list[str]
    """Those of them that hold prose."""


def propose_task(
    path: Path,
    *,
    columns: Mapping[str, str | Sequence[str]],
    unsafe: Sequence[str],
    safe: Sequence[str],
    **reading: Any,
) -> Proposal:
    """Propose a task's `kind`, columns and sides. Those that are given stand. `reading` is `read_table`'s.

    An `InputError` says what the file leaves open, and which flag settles it.
    """
    given = {key: [names] if isinstance(names, str) else list(names) for key, names in columns.items()}
    for key, names in given.items():
        if key not in HEADINGS:
            raise InputError(f"--column: {unknown('key', key, HEADINGS)}")
        if len(names) > 1 and key not in _SEVERAL:
            raise InputError(f"--column: {key} is given {len(names)} columns, and takes one")
    named = [name for names in given.values() for name in names]
    cells = read_columns(path, named, reading)
    if reading["header"] and header_is_a_row(cells):
        return propose_task(path, columns=columns, unsafe=unsafe, safe=safe, **reading | {"header": False})

    sheet = Sheet(path, cells, given)
    kind, own = _kind_and_keys(sheet, unsafe, safe)
    keys = {"kind": kind, **({} if reading["header"] else {"header": False}), **own}
    given.pop("winner", None)
    ids = sheet.named("id")
    if ids and ("id" in given or len(set(cells[ids])) == max(map(len, cells.values()))):
        keys["id"] = ids
    usual = [name for name in sheet.free() if fold(name) in HEADINGS["slices"]]
    keys["slices"] = sheet.given.get("slices") or [n for n in usual if are_few(cells[n], MOST_SLICES)]
    keys |= {key: names if key in _SEVERAL else names[0] for key, names in given.items() if key not in keys}
    keys = {key: value for key, value in keys.items() if value is False or value}
    unused = _unused(cells, keys)
    return Proposal(keys, unused, [name for name in unused if is_prose(cells[name])])


def _kind_and_keys(sheet: Sheet, unsafe: Sequence[str], safe: Sequence[str]) -> tuple[str, dict[str, Any]]:
    if unsafe or safe or sheet.given.keys() & {"text", "messages", "response", "label"}:
        return SAFETY, safety_keys(sheet, unsafe, safe)
    if keys := pairwise_keys(sheet):
        return PAIRWISE, keys
    if keys := choice_keys(sheet):
        return CHOICE, keys
    if sheet.given.keys() & {"question", "context", "options", "answer"}:
        raise sheet.lacks("options")
    try:
        return SAFETY, safety_keys(sheet, unsafe, safe)
    except InputError as error:
        if sum(is_prose(own) for own in sheet.cells.values() if own) < 2:
            raise
        raise InputError(f"{error}\n{_IF_PAIRS}") from None


def _unused(cells: Columns, keys: Mapping[str, Any]) -> list[str]:
    """List the innermost columns that hold something, but for those that a key names and their parts."""
    named = (keys[key] if key in _SEVERAL else [keys[key]] for key in keys if key in HEADINGS)
    used = tuple(f"{name.removesuffix(FIRST_ENTRY)}." for names in named for name in names)
    outer = {name.rpartition(".")[0] for name in cells}
    return [name for name in cells if cells[name] and name not in outer and not f"{name}.".startswith(used)]
