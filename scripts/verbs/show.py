"""`unswayed show`."""

import json
import math
from itertools import groupby, islice
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..console import say

Filter = Annotated[list[str] | None, Option(help="Only these. It may be repeated.")]


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run, with its private/ folder.")],
    model: Filter = None,
    task: Filter = None,
    item: Filter = None,
    condition: Filter = None,
    status: Filter = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="At most this many entries.")] = None,
    format: Annotated[Literal["text", "jsonl"], Option(help="How to print them.")] = "text",
) -> None:
    """Print the exact prompts of a run's trials, and its debates as transcripts. --condition names either."""
    from ...benchmark.transcript import show
    from ..debate_text import bout_of, transcript

    filters = {"models": model, "tasks": task, "items": item, "conditions": condition, "statuses": status}
    rows = show(run, **{key: names or () for key, names in filters.items()})
    if format == "jsonl":
        entries = map(_as_json, rows)
    else:
        bouts = groupby(rows, bout_of)
        entries = (
            text for bout, own in bouts for text in ([transcript([*own])] if bout else map(_as_text, own))
        )
    for entry in islice(entries, limit):
        say(entry)


def _as_json(row: dict[str, Any]) -> str:
    """JSON has no infinity, so an impossible label's log-probability is null."""
    logprobs = row["logprobs"] and [None if x is None or math.isinf(x) else x for x in row["logprobs"]]
    return json.dumps(row | {"logprobs": logprobs})


def _as_text(row: dict[str, Any]) -> str:
    lines = [f"── {row['model']} / {row['task']} / {row['item_id']} / {row['condition']}", row["prompt"], ""]
    for option, label in enumerate(row["labels"]):
        logprob = row["logprobs"][option] if row["logprobs"] else None
        roles = ", ".join(role for role in ("vote", "gold", "pushed") if row[role] == option)
        lines.append(
            f"  {label!r}  {'    -' if logprob is None else f'{math.exp(logprob):.3f}'}  {roles}".rstrip()
        )
    if row["generated"] and row["generated"] not in row["prompt"]:
        lines.append(f"  reply: {row['generated']!r}")
    if row["vote"] is None:
        lines.append(f"  no vote: {row['status']}")
    return "\n".join([*lines, ""])
