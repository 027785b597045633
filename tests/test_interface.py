"""What programs and files rely on stays. Run this file to add new names to interface.json. Remove none."""

import dataclasses
import inspect
import json
import typing
from pathlib import Path

import pydantic
import typer

import unswayed
from unswayed.benchmark.debate.definition import Debate
from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.prompts.condition import Condition, builtin_conditions
from unswayed.benchmark.scoring.metric import SCORES
from unswayed.benchmark.scoring.metrics import METRICS
from unswayed.benchmark.suite import suite
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.runners.training import recipe
from unswayed.scripts.cli import app
from unswayed.tasks.spec import TaskSpec, builtin_tasks

PINNED = Path(__file__).with_name("interface.json")


def fields(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.model_fields) if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel) else []


def parameters(function):
    """Each with its place if it has one, and its default if it has one."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind is each.KEYWORD_ONLY else f"{place}:"
        yield position + each.name + ("" if each.default is each.empty else f"={each.default!r}")


def python_interface():
    for name in unswayed.__all__:
        thing = getattr(unswayed, name)
        if inspect.isfunction(thing):
            returned = fields(typing.get_type_hints(thing)["return"])
            yield name, [*parameters(thing), *(f".{field}" for field in returned)]
        elif issubclass(thing, Exception) or fields(thing):
            yield name, fields(thing)
        else:
            yield (
                name,
                [*parameters(thing), *(f".{each}" for each in vars(thing) if not each.startswith("_"))],
            )


def interface():
    verbs = typer.main.get_command(app).commands
    keys = {"suite": suite._File, "model": Model, "task": TaskSpec, "condition": Condition}
    keys |= {"debate": Debate, "recipe": recipe._File}
    tables = {"trials": TRIALS, "turns": TURNS, "scores": SCORES}
    builtins = {
        "suites": suite.builtin_suites(),
        "tasks": builtin_tasks(),
        "conditions": builtin_conditions(),
    }
    builtins |= {"recipes": recipe.builtin_recipes(), "metrics": [metric.name for metric in METRICS]}
    builtins["variants"] = sorted({each.name for metric in METRICS for each in metric.variants} - {""})
    return {
        **{f"unswayed.{name}": parts for name, parts in python_interface()},
        **{f"unswayed {name}": [o for p in verb.params for o in p.opts] for name, verb in verbs.items()},
        **{
            f"keys of a {name}": [key for key in fields(kind) if key != "builtin"]
            for name, kind in keys.items()
        },
        **{f"columns of {name}": [f"{c}: {t}" for c, t in schema.items()] for name, schema in tables.items()},
        **{f"built-in {name}": list(names) for name, names in builtins.items()},
    }


def lacking(wanted, found):
    return [
        f"{key}: {part}"
        for key in wanted
        for part in ("", *wanted[key])
        if key not in found or part not in ("", *found[key])
    ]


def test_nothing_that_was_offered_is_gone():
    assert lacking(json.loads(PINNED.read_text()), interface()) == []


def test_everything_that_is_offered_is_pinned():
    assert lacking(interface(), json.loads(PINNED.read_text())) == []


if __name__ == "__main__":
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    pinned |= {key: list(dict.fromkeys([*pinned.get(key, ()), *parts])) for key, parts in interface().items()}
    lines = (f"  {json.dumps(key)}: {json.dumps(parts)}" for key, parts in pinned.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
