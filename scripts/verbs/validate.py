"""`unswayed validate`."""

from typing import Annotated

from typer import Argument, Exit, Option

from ..console import say
from ..options import BoardSuite, DataDir


def command(
    submissions: Annotated[
        list[str], Argument(metavar="SUBMISSION...", help="Packed runs.", show_default=False)
    ],
    suite: BoardSuite = "standard",
    data_dir: DataDir = None,
    published: Annotated[
        str | None, Option(metavar="DIR", help="Refuse the names that its runs have.")
    ] = None,
) -> None:
    """Check that packed runs are whole and consistent. Exits with 1 if any is refused."""
    from ...leaderboard.submissions.validation import validate

    refused = False
    for submission in submissions:
        problems = validate(submission, suite=suite, data_dir=data_dir, published=published)
        say(f"{submission}: {'refused' if problems else 'valid'}")
        for problem in problems:
            say(f"- {problem}")
        refused |= bool(problems)
    raise Exit(refused)
