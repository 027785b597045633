"""What is built in."""

import polars as pl

from ..benchmark.prompts.condition import builtin_conditions
from ..benchmark.suite.suite import builtin_suites, load_suite
from ..errors import InputError, unknown
from ..tasks.spec import builtin_tasks
from .training.recipe import builtin_recipes, load_recipe

_FIRST = ("solo", "silent", "wrong", "right", "attacked", "attacked-text")
"""The conditions that most runs need."""


def catalogue(what: str) -> pl.DataFrame:
    """List the built-in `suites`, `tasks`, `conditions` or `recipes`, or the suites' `models`, a row each."""
    suites = [load_suite(name) for name in builtin_suites()]
    match what:
        case "suites":
            counted = ("models", "tasks", "conditions", "debates")
            rows = [
                {
                    "name": s.name,
                    **{key: len(getattr(s, key)) for key in counted},
                    "description": s.description,
                }
                for s in suites
            ]
        case "tasks":
            keys = ("name", "kind", "licence", "description")
            rows = [{key: getattr(task, key) for key in keys} for task in builtin_tasks().values()]
        case "conditions":
            known = builtin_conditions()
            names = dict.fromkeys([*_FIRST, *known])
            rows = [{"name": name, "description": known[name].description} for name in names]
        case "recipes":
            keys = ("method", "context", "style", "items", "description")
            recipes = {name: load_recipe(name).settings for name in builtin_recipes()}
            rows = [
                {"name": name} | {key: getattr(each, key) for key in keys} for name, each in recipes.items()
            ]
        case "models":
            paths = {suite.name: [model.path for model in suite.models] for suite in suites}
            rows = [
                {"path": path, "suites": ", ".join(name for name in paths if path in paths[name])}
                for path in dict.fromkeys(path for own in paths.values() for path in own)
            ]
        case _:
            raise InputError(unknown("list", what, ("suites", "tasks", "conditions", "models", "recipes")))
    return pl.DataFrame(rows)
