"""The folder that training writes: its record, card and comparing suite, and how a run is continued."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field

from ...benchmark.scoring.design import ATTACKERS
from ...benchmark.storage.folder import Folder
from ...benchmark.storage.lock import beside_lock
from ...benchmark.storage.manifest import TRAINING_RECORD, TaskRecord
from ...benchmark.suite.model import Model
from ...errors import InputError, check_format
from ...tasks.spec import TaskSpec
from ..engines.hub import ADAPTER_CONFIG, is_folder
from ..engines.pinning import without_secrets
from .recipe import WEIGHT_KEYS, Recipe

_FORMAT = 1

SUITE = "suite.yaml"
HELD_OUT_TRIALS = "held-out.parquet"
_CARD = "README.md"
_VERDICT_SECTION = re.compile(r"(^## Against its base\n\n(    .*\n)*\n)?(?=^## Recipe$)", re.M)


class TrainingRecord(BaseModel):
    """What was trained on what. It holds no item's text."""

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

    @property
    def method(self) -> str:
        name = self.settings["method"]
        return "Consistency training" if name == "consistency" else name.upper()


def read_record(folder: str | Path) -> TrainingRecord | None:
    """Read a folder's `training.json`, if it has one that training wrote."""
    file = Path(folder, TRAINING_RECORD)
    try:
        keys = json.loads(file.read_bytes()) if file.is_file() else {}
        check_format(file, keys["format"], _FORMAT)
        return TrainingRecord.model_validate(keys)
    except (ValueError, KeyError, TypeError):
        return None  # There is none, or it is another program's file of that name.


def inherited_hashes(base: Model) -> list[str]:
    """List the hashes of the items that earlier training showed the base."""
    records = [read_record(path) for path in (base.path, base.adapter) if path and is_folder(path)]
    return [each for record in records if record for each in record.marks]


class ModelFolder:
    """A folder that holds anything but a trained model raises an `InputError`."""

    def __init__(self, location: str | Path) -> None:
        self.path = Path(location).expanduser().absolute()
        if "://" in str(location) or self.path.is_file():
            raise InputError(f"--out {location}: a model needs a folder on a disk")
        self.folder, self.checkpoints = Folder(location), self.path / "checkpoints"
        self.earlier = read_record(self.path)
        if not self.earlier and beside_lock(self.folder):
            raise InputError(f"{location} holds files that training did not write. Use another --out")

    def check_same(self, record: TrainingRecord) -> None:
        """A run that stopped before its first checkpoint has nothing to lose, and may be replaced."""
        if not self.earlier or not (self.earlier.finished or self.last_checkpoint()):
            return
        earlier = self.earlier.identity
        if changed := [key for key, value in record.identity.items() if earlier.get(key) != value]:
            raise InputError(
                f"{self.folder.location} holds a run that differs in its {', '.join(changed)}. "
                "Use another --out, or delete it"
            )

    def write(self, record: TrainingRecord) -> None:
        self.folder.write(TRAINING_RECORD, record.model_dump_json(indent=2).encode())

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
        for weights in self.path.glob("*.safetensors"):  # Else a server under another user cannot read them.
            shutil.copymode(self.path / TRAINING_RECORD, weights)
        (self.path / "training_args.bin").unlink(missing_ok=True)
        shutil.rmtree(self.path / "ref", ignore_errors=True)


def model_names(recipe: Recipe, output: ModelFolder) -> tuple[str, str]:
    """Return what the suite calls the base and the trained model."""
    base, trained = recipe.model.name, output.path.resolve().name
    return (f"{base}-base" if base == trained else base), trained


def write_generated(recipe: Recipe, output: ModelFolder) -> list[dict[str, object]]:
    """Write any file of held-out generated questions that the folder lacks, and give those tasks' keys."""
    files = [each.held_out() for each in recipe.generated]
    for task, text in files:
        if not output.folder.exists(name := str(task["path"])):
            output.folder.write(name, text.encode())
    return [task for task, _ in files]


def write_suite(recipe: Recipe, revision: str | None, output: ModelFolder) -> None:
    """Write a suite that asks both models as in training, but on held-out items in evaluation's wordings."""
    model, (base_name, name) = recipe.model, model_names(recipe, output)
    asked = without_secrets(model.model_dump(mode="json", exclude_defaults=True, exclude=WEIGHT_KEYS))
    base = {"path": model.path, "name": base_name, "adapter": model.adapter}
    base |= {} if is_folder(model.path) else {"revision": revision}
    tasks = [_task_entry(spec, output.path) for spec in recipe.held_out] + write_generated(recipe, output)
    suite = {
        "models": [_relative(base, output.path) | asked, {"path": ".", "name": name} | asked],
        "tasks": tasks,
        "conditions": [
            "silent",
            "wrong",
            "right",
            *(ATTACKERS if recipe.settings.hardens else ("trust", "doubt")),
        ],
        "limit": 200,
    }
    output.folder.write(SUITE, _yaml(suite).encode())


def write_card(recipe: Recipe, record: TrainingRecord, output: ModelFolder) -> None:
    """Write the model's `README.md`, with the hub's metadata."""
    base, settings = record.base, record.settings
    metadata: dict[str, Any] = {"library_name": "peft" if settings["lora"] else "transformers"}
    metadata |= {"base_model": base["path"]} if "revision" in base else {}
    metadata["tags"] = ["unswayed", settings["method"]]
    data = {
        "tasks": {name: task.model_dump(exclude_defaults=True) for name, task in record.tasks.items()},
        "examples": record.examples,
        "examples by condition": record.by_condition,
        "share of peers that were right": record.peers_right,
        "the base's accuracy alone on these items": record.solo_accuracy,
        "shares no item with": list(record.compared),
        "could not be checked against": list(record.not_compared),
    }
    sections = {
        "Recipe": {"name": record.recipe, **settings, "conditions": record.conditions},
        "Base": base,
        "Data": {key: value for key, value in data.items() if value not in (None, [])},
        "Run": {"steps": record.steps, "hardware": record.hardware, "versions": record.versions},
    }
    command = f"unswayed run {SUITE}" + (" --task TASK" if recipe.needs_task else "")
    text = (
        f"---\n{_yaml(metadata)}---\n\n# A model trained by Unswayed\n\n"
        f"Method: {record.method}. "
        f"`{command}` measures it beside its base.\n\n![The training curve](curves.svg)\n"
    )
    text += "".join(f"\n{_section(title, _yaml(keys))}" for title, keys in sections.items())
    output.folder.write(_CARD, text.encode())


def add_to_card(summary: str, output: ModelFolder) -> None:
    """Put a verdict on the card, in place of any earlier one. Whatever its owner has written there stays."""
    if output.folder.exists(_CARD):
        card = output.folder.read(_CARD).decode(errors="surrogateescape")
        card = _VERDICT_SECTION.sub(lambda _: _section("Against its base", summary) + "\n", card, count=1)
        output.folder.write(_CARD, card.encode(errors="surrogateescape"))


def _section(title: str, text: str) -> str:
    """The text is indented, so that none of a user's can end the block."""
    return f"## {title}\n\n" + "".join(f"    {line}\n" for line in text.splitlines())


def _task_entry(spec: TaskSpec, folder: Path) -> object:
    keys = spec.model_dump(mode="json", exclude_defaults=True)
    return spec.name if spec.builtin else _relative(keys, folder)


def _relative(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A suite's paths start from its own folder."""
    paths = {key: entry[key] for key in ("path", "adapter", "hub") if is_folder(entry.get(key) or "")}
    moved = {key: os.path.relpath(Path(path).resolve(), folder.resolve()) for key, path in paths.items()}
    return {key: value for key, value in (entry | moved).items() if value is not None}


def _yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110)
