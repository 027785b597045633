"""`unswayed pack`."""

from typing import Annotated

from typer import Argument, Option

from ..console import say


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A finished run.")],
    out: Annotated[str, Option(metavar="SUBMISSION", help="A new folder.")],
) -> None:
    """Copy what may be published of a run, for a pull request."""
    from ...leaderboard.submissions.packing import pack

    say(str(pack(run, out)))
