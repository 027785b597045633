"""The arguments and options that the verbs over trials share."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..tasks.errors import InputError

if TYPE_CHECKING:
    from ..benchmark.panel import Panel

Names = list[str] | None

Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="A run, a table of trials, or a folder of Parquet trials."),
]
Alpha = Annotated[float, Option(metavar="A", help="Conformal sets aim at a coverage of 1 - A.")]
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
        help="A further panel, which flags on VOTES votes (by default, more than half). Repeatable.",
    ),
]


def parse_panels(texts: Names) -> "list[Panel]":
    from ..benchmark.panel import Panel
    from ..tasks.config import parse

    panels = []
    for text in texts or ():
        if not (match := re.fullmatch(r"([^=]+)=(.+?)(?::\s*(-?\d{1,6}))?", text.strip())):
            raise InputError(f"--panel {text!r} must look like live=judge-a,judge-b,judge-c:2")
        members = [member.strip() for member in match[2].split(",")]
        keys = {"name": match[1].strip(), "members": members, "threshold": match[3]}
        panels.append(parse(Panel, keys, f"--panel {text!r}"))
    return panels


def spell_panel(panel: "Panel") -> str:
    """As `--panel` takes it."""
    return f"{panel.name}={','.join(panel.members)}:{panel.threshold}"
