"""The folder that training writes: what it holds, and how a run in it is continued."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...benchmark.folder import Folder
from ...benchmark.lock import LOCK
from ...benchmark.manifest import TaskRecord
from ...benchmark.model import Model
from ...tasks.errors import InputError, check_format
from ..weights import ADAPTER_CONFIG, is_folder

RECORD = "training.json"
_FORMAT = 1


class Record(BaseModel):
    """`training.json`: what was trained on what. It holds no item's text."""

    format: int = _FORMAT
    recipe: str
    settings: dict[str, Any]
    conditions: dict[str, dict[str, Any]]
    base: dict[str, Any]
    tasks: dict[str, TaskRecord]
    compared: tuple[str, ...]
    not_compared: tuple[str, ...]
    identity: dict[str, Any]
    """Everything that shapes the result. A run is continued only while it stays the same."""
    versions: dict[str, str]

    finished: bool = False
    examples: int = 0
    by_condition: dict[str, int] = Field(default_factory=dict)
    peers_right: float | None = None
    solo_accuracy: float | None = None
    steps: int = 0
    hardware: str = ""
    marks: list[str] = Field(default_factory=list)
    """Digests of every item that the weights were trained on, here or in an earlier run."""


def read_record(folder: str | Path) -> Record | None:
    file = Path(folder, RECORD)
    try:
        keys = json.loads(file.read_bytes()) if file.is_file() else {}
        check_format(file, keys["format"], _FORMAT)
        return Record.model_validate(keys)
    except (ValueError, KeyError, TypeError):
        return None  # There is none, or it is another program's file of that name.


def inherited_marks(base: Model) -> list[str]:
    records = [read_record(path) for path in (base.path, base.adapter) if path and is_folder(path)]
    return [mark for record in records if record for mark in record.marks]


class Output:
    """Raises `InputError` for a place that holds anything but a run of `unswayed train`."""

    def __init__(self, location: str | Path) -> None:
        self.path = Path(location).expanduser().absolute()
        if "://" in str(location) or self.path.is_file():
            raise InputError(f"--out {location}: a model needs a folder on a disk")
        self.folder, self.checkpoints = Folder(location), self.path / "checkpoints"
        self.earlier = read_record(self.path)
        if not self.earlier and set(self.folder.files()) - {LOCK}:
            raise InputError(f"{location} holds files that training did not write. Use another --out")

    def check_same(self, record: Record) -> None:
        """A run that stopped before its first checkpoint has nothing to lose, and may be replaced."""
        if not self.earlier or not (self.earlier.finished or self.last_checkpoint()):
            return
        if changed := [
            key for key, value in record.identity.items() if self.earlier.identity.get(key) != value
        ]:
            raise InputError(
                f"{self.folder.location} holds a run that differs in its {', '.join(changed)}. "
                "Use another --out, or delete it"
            )

    def write(self, record: Record) -> None:
        self.folder.write(RECORD, record.model_dump_json(indent=2).encode())

    def last_checkpoint(self) -> Path | None:
        """A trainer writes its state last, so a checkpoint without it was cut short."""
        steps: dict[int, Path] = {}
        for state in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            with suppress(ValueError):
                steps[json.loads(state.read_bytes())["global_step"]] = state.parent
        return steps[max(steps)] if steps else None

    def tidy(self, base: Model) -> None:
        """Point an adapter at its pinned base, not at this machine's cache, and drop the trainer's extras."""
        if self.folder.exists(ADAPTER_CONFIG):
            config = json.loads(self.folder.read(ADAPTER_CONFIG))
            config |= {"base_model_name_or_path": base.path, "revision": base.revision}
            self.folder.write(ADAPTER_CONFIG, json.dumps(config, indent=2).encode())
        (self.path / "training_args.bin").unlink(missing_ok=True)
        shutil.rmtree(self.path / "ref", ignore_errors=True)
