"""The verbs that build a report or a leaderboard and look after its submissions."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from ..output.console import note, print_frame, say
from .options import (
    BoardSuite,
    By,
    Columns,
    DataDir,
    Labels,
    Names,
    Panels,
    Prevalence,
    Sources,
    own_words,
    parse_panels,
    scoring_keys,
)


def report_command(
    sources: Sources,
    out: Annotated[str, Option(metavar="DIR", help="The folder to write the pages in.")],
    format: Annotated[
        Literal["summary", "markdown", "latex"], Option(help="Print the summary, or the pages' tables.")
    ] = "summary",
    panel: Panels = None,
    by: By = None,
    prevalence: Prevalence = None,
    column: Columns = None,
    label: Labels = None,
) -> None:
    """Write the report of any runs or tables, such as a live system's log."""
    from ....leaderboard.report import report

    written = report(sources, out, **own_words(column, label), **scoring_keys(panel, by, prevalence))
    if format == "summary":
        say(written.summary)
    else:
        for title, table in written.tables.items():
            print_frame(table, format, title)
    note(f"Report: {written.index}")


def leaderboard_command(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN...", help="Runs, or folders that hold runs.", show_default=False),
    ],
    out: Annotated[str, Option(metavar="SITE", help="The folder to write the site in.")],
    panel: Annotated[
        Names,
        Option(
            metavar="NAME=A,B,C[:VOTES]",
            help="Fix the site's panel, in place of that of curation.yaml or the suite. Repeatable.",
        ),
    ] = None,
    repository: Annotated[
        str | None, Option(metavar="URL", help="The git repository from which readers can install this.")
    ] = None,
) -> None:
    """Rank the models of one or more runs on a static site, with a page for each study and each model."""
    from ....leaderboard.build import build_leaderboard

    say(str(build_leaderboard(runs, out, panels=parse_panels(panel), repository=repository)))


def pack_command(
    run: Annotated[str, Argument(metavar="RUN", help="A finished run.")],
    out: Annotated[str, Option(metavar="SUBMISSION", help="A new folder.")],
) -> None:
    """Copy what may be published of a run, for a pull request."""
    from ....leaderboard.submissions.packing import pack

    say(str(pack(run, out)))


def validate_command(
    submissions: Annotated[
        list[str], Argument(metavar="SUBMISSION...", help="Packed runs.", show_default=False)
    ],
    suite: BoardSuite = "standard",
    data_dir: DataDir = None,
    published: Annotated[
        str | None, Option(metavar="DIR", help="The board: take its suites, and refuse its runs' names.")
    ] = None,
) -> None:
    """Check that packed runs are whole and consistent. Exits with 1 if any is refused."""
    from ....leaderboard.submissions.validation import validate

    refused = False
    for submission in submissions:
        problems = validate(submission, suite=suite, data_dir=data_dir, published=published)
        say(f"{submission}: {'refused' if problems else 'valid'}")
        for problem in problems:
            say(f"- {problem}")
        refused |= bool(problems)
    raise Exit(refused)


def audit_command(
    submission: Annotated[str, Argument(metavar="SUBMISSION", help="A packed run.")],
    model: Annotated[str | None, Option(metavar="M", help="Which of its models, if it has several.")] = None,
    weights: Annotated[Path | None, Option(metavar="FOLDER", help="Your own copy of the model.")] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="Your own endpoint for the model.")
    ] = None,
    api_key_env: Annotated[str | None, Option(metavar="VARIABLE", help="Holds the endpoint's key.")] = None,
    served_as: Annotated[
        str | None, Option(metavar="NAME", help="The endpoint's name for the model, if not the entry's.")
    ] = None,
    sample: Annotated[int, Option(metavar="N", help="Trials or tries in each sample.")] = 400,
    gpus: Annotated[int, Option(metavar="N", help="How many of this machine's to use.")] = 0,
    dtype: Annotated[str, Option(metavar="D", help="float32, bfloat16 or float16.")] = "auto",
    seed: Annotated[int | None, Option(metavar="S", help="To repeat an earlier audit's sample.")] = None,
    suite: BoardSuite = "standard",
    data_dir: DataDir = None,
) -> None:
    """Run a random sample of a submission again, and record the result. Exits with 1 if it fails."""
    from ....api import audit

    how = {"sample": sample, "gpus": gpus, "dtype": dtype, "seed": seed}
    how |= {"url": url, "api_key_env": api_key_env, "served_as": served_as}
    result = audit(submission, model=model, weights=weights, suite=suite, data_dir=data_dir, **how)
    say(f"{result.model}: {'passed' if result.passed else 'failed'}")
    for finding in result.findings:
        say(f"- {finding}")
    raise Exit(not result.passed)
