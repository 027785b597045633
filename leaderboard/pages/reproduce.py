"""The command that makes a model's trials again. It gives away no path, address or text of anyone's own."""

import functools
import shlex
from dataclasses import dataclass
from typing import Any

import yaml

from ...benchmark.debate.definition import Debate
from ...benchmark.dynamics.topology import NAMED
from ...benchmark.model import is_hub_id
from ...benchmark.suite import Suite, builtin_suites, load_suite
from ...tasks.spec import builtin_tasks
from ..results import Origin
from .provenance import builtin_condition

_NEUTRAL = ("path", "name", "revision", "engine", "dtype", "gpus", "accelerator", "job_size")
"""The keys of a model's entry that leave its prompts as they are."""

_PUBLIC = ("path", "name", "revision", "engine", "dtype", "quantization", "reasoning", "guard", "max_length")


@dataclass(frozen=True)
class Reproduction:
    command: str
    """With a built-in suite, if one asks the same questions."""
    suite: list[str]
    """The lines of a suite that pins the model's revision, engine and dtype."""
    withheld: list[str]
    """What the run used and the suite leaves out, since it is its owner's."""


def reproduction(origin: Origin) -> Reproduction:
    manifest, entry = origin.manifest, origin.record.entry
    public = is_hub_id(entry.get("path")) and entry.get("engine") != "openai"
    tasks = [name for name in manifest.tasks if name in builtin_tasks()]
    conditions = [name for name in manifest.conditions if builtin_condition(name)]
    withheld = [] if public else ["the model’s folder or server"]
    withheld += [f"the model’s key “{key}”" for key in entry if public and key not in (*_NEUTRAL, *_PUBLIC)]
    withheld += [f"the task “{name}”" for name in manifest.tasks if name not in tasks]
    withheld += [f"the condition “{name}”" for name in manifest.conditions if name not in conditions]

    model = {key: entry[key] for key in _PUBLIC if key in entry} if public else {"path": "YOUR-MODEL"}
    keys: dict[str, Any] = {"tasks": tasks, "conditions": conditions}
    if manifest.debates:
        keys["debates"] = [_debate(name, definition) for name, definition in manifest.debates.items()]
    keys |= {"limit": manifest.limit, "seed": manifest.seed}
    dump = functools.partial(yaml.safe_dump, sort_keys=False, allow_unicode=True)
    text = dump({"models": [model]}) + dump(keys, default_flow_style=None, width=50)
    plain = not withheld and entry.keys() <= set(_NEUTRAL)
    return Reproduction(_command(origin) if plain else "", text.splitlines(), withheld)


def _debate(name: str, definition: dict[str, Any]) -> dict[str, Any]:
    """A suite's entry for a debate. A graph of the user's own becomes its one-way edges."""
    keys = {key: value for key, value in definition.items() if key != "neighbours"}
    debate = Debate.model_validate(keys)
    entry = debate.model_dump(mode="json", exclude_defaults=True, exclude=set(debate.idle_keys()))
    if definition["topology"] not in NAMED:
        heard = enumerate(definition["neighbours"])
        entry["topology"] = [{"speaker": each, "listener": seat} for seat, others in heard for each in others]
    return {"name": name, **entry}


def _command(origin: Origin) -> str:
    manifest, suite = origin.manifest, _builtin(origin.manifest.suite)
    if not suite or suite.seed != manifest.seed or suite.version != manifest.suite_version:
        return ""
    names = {each.name for each in (*suite.conditions, *suite.debates)}
    if names != {*manifest.conditions, *manifest.debates}:
        return ""
    words = ["unswayed", "run", suite.name, "--model", origin.record.entry["path"]]
    if {task.name for task in suite.tasks} != manifest.tasks.keys():
        words += [word for task in manifest.tasks for word in ("--task", task)]
    if manifest.limit != suite.limit:
        words += ["--limit", str(manifest.limit or max(task.items for task in manifest.tasks.values()))]
    return shlex.join(words)


@functools.cache
def _builtin(name: str) -> Suite | None:
    return load_suite(name) if name in builtin_suites() else None
