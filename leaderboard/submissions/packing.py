"""From a run to a submission: the same folder, with nothing private in it and fewer files."""

import logging
import shutil
from collections import defaultdict
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import polars as pl

from ...benchmark.storage.folder import Folder
from ...benchmark.storage.manifest import MANIFEST, Manifest, ModelRecord, without_text, without_wording
from ...benchmark.storage.merging import read_files
from ...benchmark.storage.run import Run, open_run
from ...benchmark.storage.shards import TABLES, encode
from ...benchmark.suite.model import is_hub_id
from ...errors import InputError
from .key import BUILT_IN
from .personal import refuse_personal_ids

log = logging.getLogger(__name__)

_OWN_MACHINE = ("url", "api_key_env", "headers_env", "concurrency", "timeout", "retries", "job_size")


def pack(run: str | Path, out: str | Path) -> Path:
    """Copy what may be published of a finished `run` to the new folder `out`, and return that.

    Item text, generated text, your conditions' words and `attacks`, servers' addresses and local paths stay
    behind. A judge's `system` and `template` are copied, since an audit needs them. The copy is a run like
    any other, so it can be scored, ranked and extended.
    """
    stored, folder = open_run(run), Path(out).expanduser()
    if "://" in str(out):
        raise InputError(f"{out} is not a local folder, which a submission must be")
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose another --out")
    if missing := stored.missing():
        raise InputError(f"{run} lacks {missing:,} of its results. Repeat `unswayed run` to finish it")
    refuse_personal_ids(stored)
    try:
        target = Folder(folder)
        for name, table in _joined(stored).items():
            target.write(name, encode(table))
        target.write(MANIFEST, _public(stored.manifest).as_json() + b"\n")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    suite = stored.manifest.suite
    if suite in BUILT_IN and stored.manifest.suite_version is not None:
        log.info("%s is a submission of the suite %s", out, suite)
    else:
        log.info(
            "%s is not a run of %s as it stands, so it can join a board only as a further study",
            out,
            BUILT_IN[-1],
        )
    return folder


def _joined(run: Run) -> dict[str, pl.DataFrame]:
    parts = defaultdict(list)
    for table in TABLES:
        for name, content in read_files(run.folder, table.current, table.schema).items():
            parts[f"{PurePosixPath(name).parent}/all.parquet"].append(pl.read_parquet(content))
    return {name: pl.concat(tables, how="diagonal") for name, tables in parts.items()}


def _public(manifest: Manifest) -> Manifest:
    models = {name: _public_record(record) for name, record in manifest.models.items()}
    conditions = without_wording(manifest.conditions)
    private = {"retired": {}, "failures": [], "checks": (), "prevalence": None}
    return manifest.model_copy(update={"models": models, "conditions": conditions, **private})


def _public_record(record: ModelRecord) -> ModelRecord:
    warnings = {task: f"on {task} it is not answering with the labels" for task in record.warnings}
    served_as = [f"name {n}" for n in range(len(record.served_as))]  # A server may name a model by its file.
    path = {"path": record.public_path} if record.public_path else {}
    keys = {"entry": _public_keys(record.entry | path), "asked": _public_keys(record.asked | path)}
    return record.model_copy(update=keys | {"warnings": warnings, "files": "", "served_as": served_as})


def _public_keys(entry: dict[str, Any]) -> dict[str, Any]:
    """Cut a folder to its last part, and keep no text of the engine's or the template's arguments."""
    keys = {key: value for key, value in entry.items() if key not in _OWN_MACHINE}
    for key in ("path", "adapter"):
        if keys.get(key) and not is_hub_id(keys[key]):
            keys[key] = PurePath(keys[key]).name
    if "engine_args" in keys:
        keys["engine_args"] = {k: v for k, v in keys["engine_args"].items() if isinstance(v, int | float)}
    for key in keys.keys() & {"template_args", "chat_template"}:
        keys[key] = without_text(keys[key])
    return keys
