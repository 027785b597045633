"""The exact prompts behind a run's trials."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..tasks.errors import InputError, unknown
from .run import Run, open_run
from .schema import PROMPTS, TRIAL_KEY
from .shards import cell_name, decode
from .store import PROMPT_FILES
from .trial import STATUSES

log = logging.getLogger(__name__)

_COLUMNS = (*TRIAL_KEY, "prompt", "labels", "logprobs", "vote", "gold", "pushed", "status", "generated")


def show(
    run: str | Path,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    items: Sequence[str] = (),
    conditions: Sequence[str] = (),
    statuses: Sequence[str] = (),
) -> Iterator[dict[str, Any]]:
    """The trials that pass the filters, each with its exact `prompt` and its `labels` in the task's order."""
    stored = open_run(run)
    manifest, trials = stored.manifest, stored.trials()
    known = {"model": manifest.models, "task": manifest.tasks, "condition": manifest.conditions}
    known["status"] = dict.fromkeys(STATUSES)
    if items:
        known["item"] = dict.fromkeys(trials.select(pl.col("item_id").unique().sort()).collect().to_series())
    filters = {"model": models, "task": tasks, "condition": conditions, "item": items, "status": statuses}
    for what, names in filters.items():
        for name in names:
            if name not in known[what]:
                raise InputError(f"{run}: {unknown(what, name, known[what])}")
    for column, wanted in {"item_id": items, "condition": conditions, "status": statuses}.items():
        trials = trials.filter(pl.col(column).is_in(list(wanted))) if wanted else trials
    cells = [(model, task) for model in models or manifest.models for task in tasks or manifest.tasks]
    return (row for model, task in cells for row in _with_prompts(stored, trials, model, task))


def _with_prompts(run: Run, trials: pl.LazyFrame, model: str, task: str) -> Iterator[dict[str, Any]]:
    chosen = trials.filter(model=model, task=task).collect()
    if chosen.is_empty():
        return
    names = run.folder.files(f"{PROMPT_FILES}/{cell_name(model, task)}", ".parquet")
    frames = [frame for name in names if (frame := decode(run.folder.read(name), PROMPTS)) is not None]
    prompts = (
        pl.concat([pl.DataFrame(schema=PROMPTS), *frames]).sort("written").unique("fingerprint", keep="last")
    )
    joined = chosen.join(prompts, on="fingerprint")
    if lacking := len(chosen) - len(joined):
        log.warning("%s lacks %d prompts of %s on %s", run.folder / PROMPT_FILES, lacking, model, task)
    place = pl.col("condition").replace_strict(
        {name: n for n, name in enumerate(run.manifest.conditions)}, default=-1
    )
    yield from joined.sort("item_id", place).select(_COLUMNS).iter_rows(named=True)
