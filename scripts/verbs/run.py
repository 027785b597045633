"""`unswayed run`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer
from typer import Option

from ..console import note, say
from ..options import DataDir, Limit, Models, SuiteName, Tasks


def command(
    suite: SuiteName,
    out: Annotated[
        str | None, Option(metavar="RUN", help="A folder or s3:// address [default: runs/SUITE].")
    ] = None,
    model: Models = None,
    task: Tasks = None,
    limit: Limit = None,
    data_dir: DataDir = None,
    address: Annotated[str | None, Option(metavar="RAY", help="A Ray cluster's HOST:PORT, or auto.")] = None,
    wait: Annotated[float, Option(metavar="SECONDS", min=0, help="Wait this long for a node that fits.")] = 0,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", min=1, help="A load or job that takes longer counts as hung.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be done, and load no weights.")
    ] = False,
) -> None:
    """Run a suite, score it and write a report. Repeating it computes only what is missing."""
    chosen = {"out": out, "models": model or (), "tasks": task or (), "limit": limit, "data_dir": data_dir}
    if dry_run:
        from ..preview import preview

        say(preview(suite, **chosen))
        return

    from ..pipeline import run

    with redirect_stdout(sys.stderr):  # Ray prints its own warnings, and standard output is for results.
        result = run(suite, **chosen, address=address, wait=wait, timeout=timeout)
    say(result.summary)
    say(f"\nReport: {result.location.rstrip('/')}/report/index.html")
    if result.failures:
        note("\n".join(["", "Failed:", *(f"  {failure}" for failure in result.failures)]))
        raise typer.Exit(1)
