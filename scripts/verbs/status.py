import json
from enum import StrEnum
from typing import Annotated

from typer import Argument

from ..console import say, table


class Form(StrEnum):
    TABLE = "table"
    JSON = "json"


def command(run: Annotated[str, Argument(metavar="RUN")], format: Form = Form.TABLE) -> None:
    """Show a run's progress, failures and GPU-hours, during or after it."""
    from ...benchmark.status import status

    found = status(run)
    if format is Form.JSON:
        say(json.dumps(vars(found) | {"models": found.models.to_dicts()}))
        return
    done, planned = found.models["done"].sum(), found.models["planned"].sum()
    say(f"{run} is {found.state}: {done:,} of {planned:,} {found.units}, {found.gpu_hours:.3f} GPU-hours")
    say(f"As of {found.updated}:\n\n{table(found.models)}")
    if found.failures:
        say("\n".join(["", "Failed:", *(f"  {failure}" for failure in found.failures)]))
