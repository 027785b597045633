"""Arguments that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .console import Format

SuiteName = Annotated[str, Argument(metavar="SUITE", help="A built-in suite's name, or a YAML file.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="M", help="A hub id, a folder, or one of the suite's. Replaces the suite's models."
    ),
]
Tasks = Annotated[
    list[str] | None,
    Option(
        "--task", metavar="T", help="A built-in task, a YAML file, or one of the suite's. Replaces its tasks."
    ),
]
Limit = Annotated[int | None, Option(metavar="N", help="Items a task.")]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="The publishers' files, in place of the hub.")]
Output = Annotated[Format, Option("--format", help="How to print the result.")]
BoardSuite = Annotated[str, Option(metavar="SUITE", help="The leaderboard's suite: a name or a YAML file.")]
