"""Writing a run. `trials/` holds exactly the current plan's trials; all others wait in `stale/`."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import PurePosixPath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..tasks.item import Item
from .folder import PARTIAL, Folder
from .job import Job
from .manifest import MANIFEST, Manifest
from .plan import Cell
from .schema import TRIALS
from .shards import Shard, decode, encode, file_name, shard_name

log = logging.getLogger(__name__)

TRIAL_FILES, STALE_FILES, PROMPT_FILES = "trials", "stale", "private/prompts"
SCORES_FILE, REPORT_FILES = "scores.parquet", "report"

Move = tuple[str, pl.DataFrame, pl.DataFrame]
"""A file's name, the trials that stay in it, and those that go to the other side."""


class Store:
    """Each move writes its destination first, so that a crash at any point loses nothing."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.superseded = 0
        """How many trials this store has moved to `stale/`."""
        self._in_order: dict[tuple[str, str], NDArray[np.bool_]] = {}
        """What `peek` found in cells with nothing to move, so that `settle` need not read them again."""

    def add(self, shard: Shard) -> None:
        self.folder.write(f"{PROMPT_FILES}/{shard.name}", shard.prompts)
        self.folder.write(f"{TRIAL_FILES}/{shard.name}", shard.trials)

    def save_manifest(self, manifest: Manifest) -> None:
        self.folder.write(MANIFEST, manifest.model_dump_json(indent=2).encode())

    def save_items(self, task: str, items: Sequence[Item]) -> None:
        frame = pl.DataFrame(map(asdict, items), infer_schema_length=None)
        self.folder.write(f"private/items/{file_name(task)}.parquet", encode(frame))

    def drop_results(self) -> None:
        """Scores and a report must not outlive the trials that they were computed from."""
        for name in filter(self.folder.exists, (SCORES_FILE, f"{REPORT_FILES}/index.html")):
            self.folder.delete(name)

    def peek(self, cell: Cell) -> NDArray[np.bool_]:
        """Which of the cell's trials, by condition and item, are stored. Nothing is moved."""
        done, moves, damaged = self._survey(cell)
        if not moves and not damaged:
            self._in_order[cell.name, cell.identity] = done
        return done

    def settle(self, cell: Cell) -> NDArray[np.bool_]:
        """Like `peek`, but leave the cell's stored trials in `trials/`, and any others in `stale/`."""
        if (done := self._in_order.pop((cell.name, cell.identity), None)) is not None:
            return done
        done, moves, damaged = self._survey(cell)
        for name in damaged:
            self._set_aside(name)
        self._move(moves)
        return done

    def retire_all_but(self, cells: Sequence[Cell]) -> None:
        """Move the trials of other models and tasks to `stale/`, and clear up after a crash."""
        planned = {f"{TRIAL_FILES}/{cell.name}" for cell in cells}
        others = defaultdict(list)
        for name in [
            name for top in (TRIAL_FILES, STALE_FILES, PROMPT_FILES) for name in self.folder.files(top)
        ]:
            parent = str(PurePosixPath(name).parent)
            if name.endswith(PARTIAL):
                self.folder.delete(name)
            elif name.startswith(f"{TRIAL_FILES}/") and name.endswith(".parquet") and parent not in planned:
                others[parent].append(name)
        for names in others.values():
            for name, frame in self._decoded(names).items():
                if frame is None:
                    self._set_aside(name)
                else:
                    self._move([(name, frame.clear(), frame)])

    def jobs(self, cell: Cell, done: NDArray[np.bool_], size: int) -> Iterator[Job]:
        """The cell's missing work. Stored trials are read only when the first job is wanted."""
        begun = (done.any(axis=0) & ~done.all(axis=0)).any()
        yield from cell.jobs(done, _joined(self._read(TRIAL_FILES, cell.name) if begun else {}), size)

    def _survey(self, cell: Cell) -> tuple[NDArray[np.bool_], list[Move], list[str]]:
        """What is stored, the files that hold trials on the wrong side, and the damaged files."""
        files = self._read(TRIAL_FILES, cell.name) | self._read(STALE_FILES, cell.name)
        stored = _joined(files)
        rows = cell.match(stored)
        wanted = np.zeros(len(stored), dtype=bool)
        wanted[rows[rows >= 0]] = True
        moves, start = [], 0
        for name, frame in files.items():
            if frame is not None:
                here = wanted[start : start + len(frame)] == name.startswith(TRIAL_FILES)
                start += len(frame)
                if not here.all():
                    moves.append((name, frame.filter(here), frame.filter(~here)))
        return rows >= 0, moves, [name for name, frame in files.items() if frame is None]

    def _read(self, top: str, cell: str) -> dict[str, pl.DataFrame | None]:
        return self._decoded(self.folder.files(f"{top}/{cell}", ".parquet"))

    def _decoded(self, names: list[str]) -> dict[str, pl.DataFrame | None]:
        with ThreadPoolExecutor(4 if self.folder.is_local else 16) as pool:
            frames = pool.map(lambda name: decode(self.folder.read(name), TRIALS), names)
            return dict(zip(names, frames, strict=True))

    def _move(self, moves: list[Move]) -> None:
        for name, staying, leaving in moves:
            from_trials = name.startswith(TRIAL_FILES)
            if len(leaving):
                self._write_new(STALE_FILES if from_trials else TRIAL_FILES, leaving)
            self.superseded += len(leaving) * from_trials
            if len(staying):
                self.folder.write(name, encode(staying))
            else:
                self.folder.delete(name)

    def _write_new(self, top: str, trials: pl.DataFrame) -> None:
        name = f"{top}/{shard_name(trials)}"
        while self.folder.exists(name):
            name = name.removesuffix(".parquet") + "+.parquet"
        self.folder.write(name, encode(trials))

    def _set_aside(self, name: str) -> None:
        kept = f"{STALE_FILES}/{name.partition('/')[2]}.damaged"
        log.warning("%s is damaged, and was moved to %s. Its trials will be redone", self.folder / name, kept)
        self.folder.write(kept, self.folder.read(name))
        self.folder.delete(name)


def _joined(files: dict[str, pl.DataFrame | None]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=TRIALS), *(f for f in files.values() if f is not None)])
