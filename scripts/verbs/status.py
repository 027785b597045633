"""`unswayed status`."""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from ..console import say, table


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A folder or s3:// address.")],
    format: Annotated[Literal["table", "json"], Option(help="How to print the result.")] = "table",
) -> None:
    """Show a run's progress, failures and GPU-hours, during or after it."""
    from ...benchmark.status import status

    found = status(run)
    if format == "json":
        say(json.dumps(vars(found) | {"models": found.models.to_dicts()}))
        return
    done, planned = found.models["done"].sum(), found.models["planned"].sum()
    say(f"{run} is {found.state}: {done:,} of {planned:,} {found.units}, {found.gpu_hours:.3f} GPU-hours")
    say(f"As of {found.updated}:\n\n{table(found.models)}")
    if found.failures:
        say("\n".join(["", "Failed:", *(f"  {failure}" for failure in found.failures)]))
