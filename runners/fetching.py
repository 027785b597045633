"""Downloading everything that a suite needs, for machines that will be offline."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..benchmark.suite import load_suite
from .experiment import prepare
from .pinning import local_copy

log = logging.getLogger(__name__)


def fetch(
    suite: str | Path,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    data_dir: str | Path | None = None,
) -> pl.DataFrame:
    """Check access to every model and task, and then download them into the hub's cache.

    Returns each one's `kind`, `name` and `revision`. A new run uses the models' revisions. It needs no
    network if `HF_HUB_OFFLINE=1` is set, or if no task comes from the hub. The arguments are `run`'s.
    """
    loaded = load_suite(suite, models=models, tasks=tasks)
    experiment = prepare(loaded, None, Path(data_dir) if data_dir else None, refresh=True)
    local = [pinned for pinned in experiment.models if pinned.model.engine != "openai"]
    for pinned in local:
        log.info("fetching %s", pinned.model.name)
        local_copy(pinned.model, weights=True, refresh=True)
    rows = [("model", pinned.model.name, pinned.record.weights) for pinned in local]
    rows += [("task", s.name, s.record.revision or s.record.content_hash) for s in experiment.samples]
    return pl.DataFrame(rows, ["kind", "name", "revision"], orient="row")
