"""How far a run is. It reads only the run's folder, so that any shell can ask at any time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from .lock import holder_of
from .run import open_run


@dataclass(frozen=True)
class Status:
    state: Literal["running", "complete", "incomplete"]
    updated: str
    """When the driver last wrote its counts, which it does every few seconds."""
    models: pl.DataFrame
    """A row for each: `done` and `planned`, `tokens` in and out, `gpu_hours` and `hardware`."""
    gpu_hours: float
    """Of every repeat of the run, models that it no longer names included."""
    failures: tuple[str, ...]
    units: str
    """What `done` and `planned` count: trials, and the turns of any debates."""


def status(run: str | Path) -> Status:
    """The progress, failures and cost of a run, during or after it."""
    stored = open_run(run)
    manifest, holder = stored.manifest, holder_of(stored.folder)
    rows = [
        {
            "model": name,
            "done": record.done,
            "planned": record.planned,
            "tokens": record.prompt_tokens + record.generated_tokens,
            "gpu_hours": record.gpu_seconds / 3600,
            "hardware": "; ".join(record.hardware),
        }
        for name, record in manifest.models.items()
    ]
    running = holder is not None and holder.seems_alive()
    state = "running" if running else "incomplete" if stored.missing() else "complete"
    seconds = sum(record.gpu_seconds for record in manifest.records.values())
    failures = tuple(map(str, manifest.failures))
    return Status(state, manifest.updated, pl.DataFrame(rows), seconds / 3600, failures, manifest.units)
