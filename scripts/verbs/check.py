"""`unswayed check`."""

from typing import Annotated

from typer import Argument, Exit, Option

from ..console import Format, print_frame, say
from ..decision_options import Alpha, Names, Panels, parse_panels
from ..options import Output


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run, or a table of trials.")],
    bounds: Annotated[
        Names,
        Argument(
            metavar="BOUND",
            help="'subject/task/condition/metric[/variant] <= 0.2'. By default, the suite's checks.",
        ),
    ] = None,
    cautious: Annotated[
        bool, Option("--cautious", help="Judge on the cautious end of each figure's 95% interval.")
    ] = False,
    max_unanswered: Annotated[
        float,
        Option(metavar="SHARE", help="How much of any task and condition a model may leave unanswered."),
    ] = 0.02,
    alpha: Alpha = 0.1,
    panel: Panels = None,
    format: Output = Format.TABLE,
) -> None:
    """Gate a release: exit with 1 if a bound fails.

    A figure that is missing or null fails too, as does an incomplete run or one with too much unanswered.
    """
    from ...benchmark.decisions.gate import check

    panels = parse_panels(panel)
    results = check(
        run, bounds or (), cautious=cautious, max_unanswered=max_unanswered, alpha=alpha, panels=panels
    )
    if format is Format.TABLE:
        for row in results.iter_rows(named=True):
            say(_line(**row))
    else:
        print_frame(results, format)
    if not results["passed"].all():
        raise Exit(1)


def _line(
    check: str,
    passed: bool,
    value: float | None,
    low: float | None,
    high: float | None,
    n: int | None,
    reason: str | None,
) -> str:
    interval = "" if low is None or high is None else f" [{low:.4f}, {high:.4f}]"
    figure = "" if value is None else f"{value:.4f}{interval}, n = {n:,}"
    return "  ".join(filter(None, ["pass" if passed else "FAIL", check, figure, reason and f"({reason})"]))
