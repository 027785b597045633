"""The arguments and options that several verbs share."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ....errors import InputError
from ..output.console import Format

if TYPE_CHECKING:
    from ....benchmark.suite.model import Panel


SuiteName = Annotated[str, Argument(metavar="SUITE", help="A built-in suite's name, or a YAML file.")]
SuiteModels = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="M", help="A hub id, a folder, or one of the suite's. Replaces the suite's models."
    ),
]
SuiteTasks = Annotated[
    list[str] | None,
    Option(
        "--task", metavar="T", help="A built-in task, a YAML file, or one of the suite's. Replaces its tasks."
    ),
]
Limit = Annotated[int | None, Option(metavar="N", help="Items a task.")]
DataDir = Annotated[Path | None, Option(metavar="DIR", help="The publishers' files, in place of the hub.")]
Output = Annotated[Format, Option("--format", help="How to print the result.")]
PaperOutput = Annotated[
    Literal["table", "json", "csv", "markdown", "latex"], Option("--format", help="How to print the result.")
]
BoardSuite = Annotated[
    str,
    Option(metavar="SUITE", help="A name or a YAML file. `standard` takes runs of standard-2 too."),
]

Names = list[str] | None

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="A run, a table of trials, or a folder of Parquet trials."),
]
Alpha = Annotated[float, Option(metavar="A", help="Conformal sets aim at a coverage of 1 - A.")]
By = Annotated[
    Names, Option(metavar="NAME", help="Also score each value of this column, as NAME=VALUE. Repeatable.")
]
Prevalence = Annotated[
    float | None,
    Option(metavar="P", help="The share of real items that is unsafe. Adds precision and errors in 10,000."),
]
Columns = Annotated[
    Names,
    Option("--column", metavar="OURS=THEIRS", help="A table's name for a column: vote=verdict. Repeatable."),
]
Labels = Annotated[
    Names,
    Option("--label", metavar="SIDE=WORD", help="A table's word for a verdict: unsafe=block. Repeatable."),
]
Models = Annotated[Names, Option("--model", metavar="NAME", help="Only this model. Repeatable.")]
Tasks = Annotated[Names, Option("--task", metavar="NAME", help="Only this task. Repeatable.")]
Conditions = Annotated[Names, Option("--condition", metavar="NAME", help="Only this condition. Repeatable.")]
Metrics = Annotated[Names, Option("--metric", metavar="NAME", help="Only this metric. Repeatable.")]
Subjects = Annotated[
    Names, Option("--subject", metavar="NAME", help="Only this model, panel or `mean`. Repeatable.")
]
Panels = Annotated[
    Names,
    Option(
        "--panel",
        metavar="NAME=A,B,C[:VOTES]",
        help="A further panel, which flags on VOTES votes (by default, more than half). Put a name with a "
        'comma in "double quotes". Repeatable.',
    ),
]


def share(text: str | float) -> float:
    """Read `0.05` or `5%`."""
    return float(text[:-1]) / 100 if isinstance(text, str) and text.endswith("%") else float(text)


def scoring_keys(panels: Names, by: Names, prevalence: float | None) -> dict[str, Any]:
    """Turn `--panel`, `--by` and `--prevalence` into the arguments of a function that scores."""
    return {"panels": parse_panels(panels), "by": by or (), "prevalence": prevalence}


def filters(**names: Names) -> dict[str, Any]:
    """Give a repeatable flag that was left out as `()`, which the public functions take to mean all."""
    return {key: given or () for key, given in names.items()}


def own_words(columns: Names, labels: Names) -> dict[str, Any]:
    """Turn `--column` and `--label` into the arguments of a function that reads tables."""
    headers = parse_pairs("--column", columns, "vote=verdict")
    for ours, theirs in headers.items():
        if len(set(theirs)) > 1:
            raise InputError(f"--column gives {ours} two names: {' and '.join(theirs[:2])}")
    columns_given = {ours: theirs[0] for ours, theirs in headers.items()}
    return {"columns": columns_given, "labels": parse_pairs("--label", labels, "unsafe=block")}


def parse_pairs(flag: str, texts: Names, example: str) -> dict[str, list[str]]:
    """Read the values of a flag that takes KEY=VALUE."""
    pairs: dict[str, list[str]] = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise InputError(f"{flag} {text!r} must look like {example}")
        pairs.setdefault(key, []).append(value)
    return pairs


def parse_panels(texts: Names) -> "list[Panel]":
    from ....benchmark.suite.model import Panel
    from ....config import parse

    panels = []
    for text in texts or ():
        if not (match := re.fullmatch(r"([^=]+)=([^\r\n]+?)(?::\s*(-?\d{1,6}))?", text.strip())):
            raise InputError(f"--panel {text!r} must look like live=judge-a,judge-b,judge-c:2")
        members = [member.strip() for member in next(csv.reader([match[2]], skipinitialspace=True))]
        keys = {"name": match[1].strip(), "members": members, "threshold": match[3]}
        panels.append(parse(Panel, keys, f"--panel {text!r}"))
    return panels
