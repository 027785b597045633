"""The main job: from a suite to trials, scores and a report."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..benchmark.folder import Folder
from ..benchmark.lock import Lock
from ..benchmark.run import open_run
from ..benchmark.store import SCORES_FILE, Store
from ..benchmark.suite import load_suite
from ..runners.driver import drive
from ..runners.experiment import prepare


@dataclass(frozen=True)
class RunResult:
    location: str
    scores: pl.DataFrame
    summary: str
    """The findings, in plain words."""
    failures: tuple[str, ...]
    """What could not be computed, and why. Empty if everything was."""


def run(
    suite: str | Path,
    *,
    out: str | Path | None = None,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    limit: int | None = None,
    data_dir: str | Path | None = None,
    address: str | None = None,
    wait: float = 0,
    timeout: float | None = None,
) -> RunResult:
    """Compute the trials of `suite` that `out` lacks, score them, and write `out/report/index.html`.

    `suite` is a built-in name or a YAML file, and `models`, `tasks` and `limit` replace its own.
    `out` is a folder or an `s3://` address, by default `runs/NAME`. `data_dir` holds the publishers' files
    for built-in tasks. `address` is a Ray cluster's; with none, a private Ray starts on this machine.
    A model that no node fits waits `wait` seconds for one. A load or a job that takes over `timeout`
    seconds counts as hung. Bad input raises `InputError`.
    """
    loaded = load_suite(suite, models=models, tasks=tasks, limit=limit)
    folder = run_folder(suite, out)
    experiment = prepare(loaded, folder, Path(data_dir) if data_dir else None)
    with Lock(folder) as lock:
        drive(experiment, Store(folder), lock, address=address, wait=wait, timeout=timeout)
        return _report(folder)


def run_folder(suite: str | Path, out: str | Path | None) -> Folder:
    return Folder(out or Path("runs", Path(suite).stem))


def _report(folder: Folder) -> RunResult:
    from ..leaderboard.results import results_of
    from ..leaderboard.site import report_files
    from ..leaderboard.summary import summary

    stored = open_run(folder.location)
    results = results_of(stored)
    results.scores.write_parquet(buffer := io.BytesIO())
    folder.write(SCORES_FILE, buffer.getvalue())
    Store(folder).save_report(report_files(results))
    return RunResult(
        folder.location, results.scores, summary(results), tuple(map(str, stored.manifest.failures))
    )
