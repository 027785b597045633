"""`unswayed leaderboard`."""

from typing import Annotated

import typer

from ..console import say


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run folders.", show_default=False)],
    out: Annotated[str, typer.Option(metavar="SITE", help="The folder to write index.html in.")],
) -> None:
    """Rank the models of one or more runs on a static web page."""
    from ...leaderboard.build import build_leaderboard

    say(str(build_leaderboard(runs, out)))
