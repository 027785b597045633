"""`unswayed leaderboard`."""

from typing import Annotated

import typer

from ..console import say
from ..decision_options import Names, parse_panels


def command(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="Runs, or folders that hold runs.", show_default=False),
    ],
    out: Annotated[str, typer.Option(metavar="SITE", help="The folder to write the site in.")],
    panel: Annotated[
        Names,
        typer.Option(
            metavar="NAME=A,B,C[:VOTES]",
            help="Fix the site's panel, which by default is a built-in suite's own models. Repeatable.",
        ),
    ] = None,
) -> None:
    """Rank the models of one or more runs on a static site, with a page for each study and each model."""
    from ...leaderboard.build import build_leaderboard

    say(str(build_leaderboard(runs, out, panels=parse_panels(panel))))
