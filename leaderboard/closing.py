"""The closing stage of a run: its scores, pages and summary, made once for each state of the run."""

import hashlib
import io
from pathlib import Path
from typing import Any

import polars as pl

from ..benchmark.storage.manifest import Manifest
from ..benchmark.storage.run import Run
from ..benchmark.storage.shards import TABLES, decode, encode
from ..benchmark.storage.store import (
    FLIPS_FILE,
    ITEM_FILES,
    REPORT_FILES,
    RESULT_FILES,
    SCORES_FILE,
    SLICES_FILE,
    SUMMARY_FILE,
    Store,
)
from ..seeding import digest

_SEAL = "private/.scored"
"""Holds the digest of the run as the last closing stage left it."""
_REPORTED = "private/.reported"
"""Holds the last report's accuracies, which outlive its scores when a repeat changes the trials."""
_CODE = (".py", ".html", ".css", ".js", ".yaml")


def close(run: Run) -> tuple[pl.DataFrame, str]:
    """Return a run's scores and summary. They and its pages are written anew unless nothing has changed."""
    folder = run.folder
    if not folder.is_file(_SEAL) or folder.read(_SEAL) != _seal(run):
        _write_results(run)
        folder.write(_SEAL, _seal(run))
    return pl.read_parquet(folder.read(SCORES_FILE)), folder.read(SUMMARY_FILE).decode()


def _write_results(run: Run) -> None:
    from .boards.results import results_of
    from .changes import accuracies, changes
    from .pages.private import flips_page, slices_page
    from .pages.site import report_files
    from .summary import summary

    results = results_of(run)
    results.scores.write_parquet(buffer := io.BytesIO())
    run.folder.write(SCORES_FILE, buffer.getvalue())
    now = accuracies(results.scores)
    before = decode(run.folder.read(_REPORTED), now.schema) if run.folder.is_file(_REPORTED) else None
    news = [] if before is None else list(changes(before, now))
    Store(run.folder).save_report(report_files(results.without_slices(), news))
    if results.slices:
        run.folder.write(SLICES_FILE, slices_page(results))
    elif run.folder.exists(SLICES_FILE):
        run.folder.delete(SLICES_FILE)
    run.folder.write(FLIPS_FILE, flips_page(run))
    run.folder.write(SUMMARY_FILE, summary(results).encode())
    run.folder.write(_REPORTED, encode(now))


def _seal(run: Run) -> bytes:
    """Digest the results, their inputs and the code, which may change under one version number."""
    folder, package = run.folder, Path(__file__).parents[1]
    tops = (*(table.current for table in TABLES), ITEM_FILES, REPORT_FILES)
    names = [name for top in tops for name in folder.files(top)]
    names += filter(folder.is_file, RESULT_FILES)
    code = sorted(path for part in ("benchmark", "leaderboard") for path in (package / part).rglob("*"))
    return digest(
        _lasting(run.manifest),
        {name: hashlib.sha256(folder.read(name)).hexdigest() for name in names},
        [hashlib.sha256(path.read_bytes()).hexdigest() for path in code if path.suffix in _CODE],
    ).encode()


def _lasting(manifest: Manifest) -> dict[str, Any]:
    """Leave out the keys that a repeat changes even if it computes nothing."""
    keys = manifest.model_dump(exclude={"updated", "seconds"})
    for record in keys["models"].values():
        record["concluded"] = record["entry"]["gpus"] = None
    return keys
