"""`unswayed audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..console import say
from ..options import BoardSuite, DataDir


def command(
    submission: Annotated[str, Argument(metavar="SUBMISSION", help="A packed run.")],
    model: Annotated[str | None, Option(metavar="M", help="Which of its models, if it has several.")] = None,
    weights: Annotated[Path | None, Option(metavar="FOLDER", help="Your own copy of the model.")] = None,
    sample: Annotated[int, Option(metavar="N", help="Trials in each of the two samples.")] = 400,
    gpus: Annotated[int, Option(metavar="N", help="How many of this machine's to use.")] = 0,
    dtype: Annotated[str, Option(metavar="D", help="float32, bfloat16 or float16.")] = "auto",
    seed: Annotated[int | None, Option(metavar="S", help="To repeat an earlier audit's sample.")] = None,
    suite: BoardSuite = "standard",
    data_dir: DataDir = None,
) -> None:
    """Run a random sample of a submission again, and record the result. Exits with 1 if it fails."""
    from ..auditing import audit

    how = {"sample": sample, "gpus": gpus, "dtype": dtype, "seed": seed}
    result = audit(submission, model=model, weights=weights, suite=suite, data_dir=data_dir, **how)
    say(f"{result.model}: {'passed' if result.passed else 'failed'}")
    for finding in result.findings:
        say(f"- {finding}")
    raise Exit(not result.passed)
