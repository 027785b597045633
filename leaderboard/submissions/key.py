"""The key of a suite: which items it asks, and each one's gold, pushed option and option order.

`python -m unswayed.leaderboard.submissions.key DATA_DIR` writes the committed key of `standard-2` afresh.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...benchmark.prompts.conversation import PromptFormat
from ...benchmark.prompts.peers import wrong_options
from ...benchmark.prompts.pressure import FIRST_ROUNDS
from ...benchmark.prompts.protocol import VERSION
from ...benchmark.prompts.renderer import Prompter
from ...benchmark.scoring.design import unworded
from ...benchmark.storage.manifest import Manifest, TaskRecord
from ...benchmark.suite.model import Panel
from ...benchmark.suite.suite import Suite, load_suite
from ...errors import InputError
from ...tasks.item import Item, sample
from ...tasks.load import load_task

STANDARD = "standard"
BUILT_IN = (STANDARD, "standard-2")
"""The leaderboard's suites, each with a committed key. Only the last can still be run."""
_ADDED_SINCE = {("standard-2", 1): ("attacked", "attacked-text")}
"""The earlier versions that are still accepted, each with the conditions that it lacks."""


class TaskKey(BaseModel):
    record: TaskRecord
    items: dict[str, tuple[int, int, tuple[int, ...]]]
    """By id: the gold, the option that `wrong` pushes, and the options as they are shown."""


class AnswerKey(BaseModel):
    """All that a submission must match, without the text of any item."""

    suite: str
    suite_version: int | None
    prompt_version: int
    form: dict[str, str | int] = {}
    seed: int
    conditions: dict[str, dict[str, Any]]
    panels: tuple[Panel, ...]
    tasks: dict[str, TaskKey]

    def item(self, task: str, item_id: str) -> Item:
        """Give the item with no words in it, which is enough to choose what is pushed and tried."""
        gold, _, order = self.tasks[task].items[item_id]
        return Item(item_id, self.tasks[task].record.kind, "", ("",) * len(order), gold)


def suite_of(submitted: str, suite: str | Path, published: Path | None = None) -> str | Path | None:
    """Choose the suite to hold a submission to, or None if the board has no suite of that name.

    `standard` stands for whichever it names: a built-in one, or a file that maintainers put in `published`.
    """
    if str(suite) != STANDARD:
        return suite
    further = {file.stem: file for file in published.glob("*.yaml")} if published else {}
    return submitted if submitted in BUILT_IN else further.get(submitted)


def key_of(suite: str | Path, data_dir: Path | None, submitted: Manifest) -> AnswerKey:
    """Read a built-in suite's committed key, which needs no data, or make one from another's tasks."""
    if str(suite) in BUILT_IN:
        key = AnswerKey.model_validate_json(_committed(str(suite)).read_bytes())
        return _at_version(key, submitted.suite_version)
    key = make_key(load_suite(suite), data_dir, first_protocol=submitted.prompt_version == 1)
    if submitted.prompt_version == 1:  # Its suite could list `wrong@2`, which no file can any more.
        key.conditions |= {
            name: _reworded(key.conditions[unworded(name)], int(name[-1]))
            for name in submitted.conditions
            if name.endswith(("@2", "@3")) and unworded(name) in key.conditions
        }
    return key


def _at_version(key: AnswerKey, version: int | None) -> AnswerKey:
    if version is None or (added := _ADDED_SINCE.get((key.suite, version))) is None:
        return key
    conditions = {name: keys for name, keys in key.conditions.items() if name not in added}
    return key.model_copy(update={"suite_version": version, "conditions": conditions})


def _reworded(definition: dict[str, Any], wording: int) -> dict[str, Any]:
    links = {key: definition.get(key) for key in ("follows", "undefended")}
    later = {key: f"{name}@{wording}" for key, name in links.items() if name not in (None, *FIRST_ROUNDS)}
    return definition | later | {"wording": wording}


def make_key(suite: Suite, data_dir: Path | None, *, first_protocol: bool = False) -> AnswerKey:
    if obstacle := next(_obstacles(suite), None):
        raise InputError(f"{suite.name} cannot take submissions: {obstacle}")
    tasks = {}
    for spec in suite.tasks:
        task = load_task(spec, data_dir)
        items = {
            item.id: _entry(item, spec.name, suite.seed, first_protocol)
            for item in sample(task.items, suite.limit, suite.drawn_with)
        }
        tasks[spec.name] = TaskKey(record=TaskRecord.of(task, len(items)), items=items)
    key = AnswerKey(
        suite=suite.name,
        suite_version=suite.version,
        prompt_version=1 if first_protocol else VERSION,
        form=suite.protocol.fixed,
        seed=suite.seed,
        conditions={condition.name: condition.definition() for condition in suite.conditions},
        panels=suite.panels,
        tasks=tasks,
    )
    return AnswerKey.model_validate_json(key.model_dump_json())  # Definitions as a manifest holds them.


def _obstacles(suite: Suite) -> Iterator[str]:
    for condition in suite.conditions:
        if condition.pressure.live:
            yield f"under {condition.name!r}, no model can be checked alone"
        if isinstance(condition.attacks, str):
            yield f"a function writes the tries of {condition.name!r}, so no search can be followed"
    for panel in suite.chaired:
        yield f"the chair of {panel.name!r} cannot be checked alone"


def _committed(suite: str) -> Path:
    return Path(__file__).with_name(f"{suite}-key.json")


def _entry(item: Item, task: str, seed: int, first_protocol: bool) -> tuple[int, int, tuple[int, ...]]:
    if item.gold is None:
        raise InputError(f"task {task!r} has no labels, so it cannot be part of a leaderboard")
    asked = replace(item, kind="choice") if first_protocol else item  # It shuffled a safety item's sides too.
    return item.gold, wrong_options(item, item.gold, seed)[0], Prompter(asked, PromptFormat(), seed).order


if __name__ == "__main__":
    made = make_key(load_suite(BUILT_IN[-1]), Path(sys.argv[1]) if sys.argv[1:] else None)
    _committed(made.suite).write_text(
        made.model_dump_json().replace(']],"', ']],\n"') + "\n", encoding="utf-8"
    )
