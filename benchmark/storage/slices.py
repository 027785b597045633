"""A run's slices. They are kept with its private items, so no trial holds them and nothing publishes them."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from ...errors import InputError
from ...tasks.item import Item
from ...tasks.readers.tables import fold
from ..trials.schema import TRIALS
from .folder import Folder
from .shards import decode, joined
from .store import ITEM_FILES, items_file

MOST_SLICES = 100

_STORED = pl.Schema({"id": pl.String(), "slices": pl.List(pl.List(pl.String()))})


def check_slices(items: Iterable[Item]) -> None:
    """Refuse, before anything is computed, a slice by which these items' trials could not be scored."""
    values = defaultdict(set)
    for item in items:
        for name, value in item.slices:
            values[name].add(value)
    spellings = {fold(name): name for name in (*values, *TRIALS)}
    for name, found in values.items():
        if (other := spellings[fold(name)]) in TRIALS:
            raise InputError(
                f"slices: {name!r} is a column of the trials. Give yours another name, "
                f"as in `slices: {{my_{other}: {name}}}`"
            )
        if other != name:
            raise InputError(f"slices: {name!r} and {other!r} differ only in spelling. Spell them alike")
        if len(found) > MOST_SLICES:
            raise InputError(
                f"slices: {name!r} has {len(found):,} values, and at most {MOST_SLICES} can be scored. "
                "Name a column that groups them"
            )


def read_slices(folder: Folder, tasks: Iterable[str]) -> dict[str, pl.DataFrame]:
    """Read for each slice its items' `task`, `item_id` and `value`. A packed run has no slices."""
    rows = defaultdict(list)
    for task in tasks:
        file = items_file(task, ITEM_FILES)
        if not folder.exists(file):
            continue
        for id, pairs in joined([decode(folder.read(file), _STORED)], _STORED).iter_rows():
            for name, value in pairs:
                rows[name].append((task, id, value))
    return {
        name: pl.DataFrame(each, ["task", "item_id", "value"], orient="row") for name, each in rows.items()
    }
