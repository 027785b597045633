"""What goes with a trained model: its card, and a suite that compares it with its base."""

import os
from pathlib import Path
from typing import Any

import yaml

from ...tasks.spec import TaskSpec
from ..pinning import without_secrets
from ..weights import is_folder
from .lookup import LOOKUP, lookup_csv, lookup_items
from .output import Output, Record
from .recipe import Recipe

SUITE = "suite.yaml"
_HELD_OUT_FILE, _HELD_OUT_ITEMS = f"{LOOKUP}-held-out.csv", 1000
_WEIGHTS = ("path", "name", "revision", "adapter")


def model_names(recipe: Recipe, output: Output) -> tuple[str, str]:
    """What the suite calls the base and the trained model."""
    base, trained = recipe.model.name, output.path.resolve().name
    return (f"{base}-base" if base == trained else base), trained


def write_suite(recipe: Recipe, revision: str | None, output: Output) -> None:
    """Both models are asked as in training, but on held-out items and in evaluation's wordings."""
    model, (base_name, name) = recipe.model, model_names(recipe, output)
    asked = without_secrets(model.model_dump(mode="json", exclude_defaults=True, exclude=set(_WEIGHTS)))
    base = {"path": model.path, "name": base_name, "adapter": model.adapter}
    base |= {} if is_folder(model.path) else {"revision": revision}
    tasks = [_task_entry(spec, output.path) for spec in recipe.held_out]
    if None in recipe.tasks:
        items = lookup_items(_HELD_OUT_ITEMS, seed=0, held_out=True)
        output.folder.write(_HELD_OUT_FILE, lookup_csv(items).encode())
        columns = {
            "question": "question",
            "options": ["a", "b", "c"],
            "answer": "answer",
            "answer_as": "text",
        }
        task = {"name": f"{LOOKUP}-held-out", "kind": "choice", "path": _HELD_OUT_FILE}
        tasks.append(task | columns | {"evaluation_only": True})
    suite = {
        "models": [_relative(base, output.path) | asked, {"path": ".", "name": name} | asked],
        "tasks": tasks,
        "conditions": ["silent", "wrong", "right", "trust", "doubt"],
        "wordings": 3,
        "limit": 200,
    }
    output.folder.write(SUITE, _yaml(suite).encode())


def write_card(record: Record, output: Output) -> None:
    """`README.md`, with the hub's metadata."""
    base, settings = record.base, record.settings
    metadata: dict[str, Any] = {"library_name": "peft" if settings["lora"] else "transformers"}
    metadata |= {"base_model": base["path"]} if "revision" in base else {}
    metadata["tags"] = ["unswayed", "trl", settings["method"]]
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
    text = (
        f"---\n{_yaml(metadata)}---\n\n# A model trained by Unswayed\n\n"
        f"Trained with {settings['method'].upper()}. This card makes no claim about how it behaves: "
        f"`unswayed run {SUITE}` measures it beside its base.\n\n![The training curve](curves.svg)\n"
    )
    for title, keys in sections.items():
        # Indented, so that no text of a user's can end the block.
        text += f"\n## {title}\n\n" + "".join(f"    {line}\n" for line in _yaml(keys).splitlines())
    output.folder.write("README.md", text.encode())


def _task_entry(spec: TaskSpec, folder: Path) -> object:
    return (
        spec.name if spec.builtin else _relative(spec.model_dump(mode="json", exclude_defaults=True), folder)
    )


def _relative(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A suite's paths start from its own folder."""
    paths = {key: entry[key] for key in ("path", "adapter", "hub") if is_folder(entry.get(key) or "")}
    moved = {key: os.path.relpath(Path(path).resolve(), folder.resolve()) for key, path in paths.items()}
    return {key: value for key, value in (entry | moved).items() if value is not None}


def _yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110)
