"""Narrowing a table to the names that a user gives, and saying what a run lacks."""

import logging
from collections.abc import Sequence

import polars as pl

from ...tasks.errors import InputError, first_few, unknown
from ..run import Run
from ..scoring.grid import names
from ..sources import Source, Sources, read_sources

log = logging.getLogger(__name__)


def read(sources: Source | Sequence[Source]) -> Sources:
    """`read_sources`, with a warning for each run that is incomplete, and if the runs' prompts differ."""
    found = read_sources(sources)
    for run in found.runs:
        if missing := run.missing():
            log.warning(f"{run.location} is incomplete: {missing:,} planned trials are missing or failed.")
    warn_of_other_prompts(found.runs)
    return found


def warn_of_other_prompts(runs: Sequence[Run]) -> None:
    manifests = [run.manifest for run in runs]
    for field in ("prompt_version", "seed"):
        if len({getattr(manifest, field) for manifest in manifests}) > 1:
            log.warning(f"the runs differ in {field}, so their prompts differ as well as their models.")
    first: dict[str, object] = {}
    defined = (each for manifest in manifests for each in manifest.conditions.items())
    if changed := sorted({name for name, keys in defined if first.setdefault(name, keys) != keys}):
        log.warning(f"the runs define {first_few(changed)} differently.")


def known(table: pl.LazyFrame, column: str, wanted: Sequence[str]) -> tuple[str, ...]:
    """The wanted names without repeats, all of which `column` must hold. A bare string is one name."""
    wanted = (wanted,) if isinstance(wanted, str) else tuple(dict.fromkeys(wanted))
    present = names(table, column) if wanted else ()
    for name in wanted:
        if name not in present:
            raise InputError(unknown(column, name, present))
    return wanted


def narrow(table: pl.LazyFrame, **wanted: Sequence[str]) -> pl.LazyFrame:
    """The rows with one of the wanted names in each column. No names means any."""
    chosen = {column: known(table, column, each) for column, each in wanted.items()}
    return table.filter(True, *(pl.col(column).is_in(each) for column, each in chosen.items() if each))
