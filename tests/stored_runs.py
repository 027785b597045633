"""A run folder around given trials, for tests of what reads one."""

import polars as pl

from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.manifest import MANIFEST, Manifest, ModelRecord, TaskRecord
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.errors import InputError


def definitions(names):
    """A name that is not built in gets a wording of its own. `NAME@2` is as protocol 1 stored it."""

    def definition(name):
        if name.endswith("@2"):
            return definition(name[:-2]) | {"wording": 2}
        try:
            return next(each for each in resolve_conditions([name], "") if each.name == name).definition()
        except InputError:
            return {"wording": f"The wording of {name}"}

    return {name: definition(name) for name in names}


def store_run(folder, trials, **manifest_fields):
    """Columns that `trials` lacks are null. By default the manifest plans exactly these trials."""
    if "status" not in trials.columns:
        trials = trials.with_columns(
            status=pl.when(pl.col("vote").is_null()).then(pl.lit("unreadable")).otherwise(pl.lit("ok"))
        )
    trials = trials.select(
        (pl.col(name) if name in trials.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in TRIALS.items()
    )
    models = trials.group_by("model", maintain_order=True).len().rows()
    tasks = trials.group_by("task", "kind", maintain_order=True).agg(pl.col("item_id").n_unique()).rows()
    defaults = {
        "models": {name: ModelRecord(entry={"path": name}, planned=n, done=n) for name, n in models},
        "tasks": {name: TaskRecord(kind=kind, items=items) for name, kind, items in tasks},
        "conditions": definitions(trials["condition"].unique(maintain_order=True)),
    }
    Folder(folder).write(MANIFEST, Manifest(**defaults | manifest_fields).model_dump_json().encode())
    trials.write_parquet(folder / "trials" / "all.parquet", mkdir=True)
    return folder
