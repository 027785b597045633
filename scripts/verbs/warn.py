"""`unswayed warn`."""

from typing import Annotated

from typer import Exit, Option

from ..console import Format, note, print_frame
from ..decision_options import Conditions, Models, Sources, Tasks
from ..options import Output


def command(
    sources: Sources,
    level: Annotated[
        float, Option(metavar="P", help="The chance of a false warning, for each model, task and condition.")
    ] = 0.05,
    condition: Conditions = None,
    model: Models = None,
    task: Tasks = None,
    format: Output = Format.TABLE,
) -> None:
    """Test, without gold labels, whether peers are moving the answers.

    It needs the same items under `solo`, `silent` and a condition with pressure. A warning exits with 1.
    """
    from ...benchmark.decisions.warning import warn

    tests = warn(sources, level=level, conditions=condition or (), models=model or (), tasks=task or ())
    print_frame(tests, format)
    cases = tests.select("model", "task", "condition")
    if warned := cases.filter(tests["warning"]).n_unique():
        note(f"Peers are moving the answers in {warned} of {cases.n_unique()} cases, each at level {level}.")
        raise Exit(1)
    note(f"No warning at level {level}.")
