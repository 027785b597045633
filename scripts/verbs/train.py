"""`unswayed train`."""

import os
import shlex
from typing import Annotated

from typer import Argument, Option

from ..console import say
from ..options import DataDir, Limit, Tasks


def command(
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A built-in recipe's name, or a YAML file.")],
    out: Annotated[str, Option(metavar="MODEL", help="The folder for the trained model.")],
    model: Annotated[
        str | None, Option(metavar="M", help="A hub id or a folder. Replaces the recipe's base model.")
    ] = None,
    task: Tasks = None,
    limit: Limit = None,
    data_dir: DataDir = None,
) -> None:
    """Train a model to be harder to sway. Repeating it continues from the last checkpoint."""
    from ...runners.training.train import train

    trained = train(recipe, out=out, model=model, tasks=task or (), limit=limit, data_dir=data_dir)
    if os.environ.get("RANK", "0") == "0":  # The first of a launch's processes speaks for all.
        run = f"runs/{trained.models[1]}"
        say(f"Model: {trained.location}\n\nTo compare it with its base:")
        say("  " + shlex.join(["unswayed", "run", str(trained.suite), "--out", run]))
        say("  " + shlex.join(["unswayed", "compare", run, "--models", *trained.models]))
