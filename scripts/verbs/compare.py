"""`unswayed compare`."""

from typing import Annotated

from typer import Argument, Option

from ..console import Format, print_frame
from ..decision_options import Alpha, Conditions, Metrics, Subjects, Tasks
from ..options import Output

Pair = tuple[str, str] | None


def command(
    first: Annotated[str, Argument(metavar="SOURCE", help="A run, or a table of trials.")],
    second: Annotated[str | None, Argument(metavar="SECOND", help="Another, to compare with it.")] = None,
    models: Annotated[Pair, Option(metavar="A B", help="Compare these two models.")] = None,
    conditions: Annotated[Pair, Option(metavar="A B", help="Compare these two conditions.")] = None,
    alpha: Alpha = 0.1,
    format: Output = Format.TABLE,
    subject: Subjects = None,
    task: Tasks = None,
    condition: Conditions = None,
    metric: Metrics = None,
) -> None:
    """Compare two runs, two models or two conditions.

    Each difference is the second minus the first, on the items that both answered, with a paired 95%
    interval. --subject, --task, --condition and --metric choose the rows to print.
    """
    from ...benchmark.decisions.comparison import compare
    from ...benchmark.decisions.selection import narrow
    from ..score_tables import without_repeats

    table = compare(first, second, models=models, conditions=conditions, alpha=alpha)
    wanted = {"subject": subject, "task": task, "condition": condition, "metric": metric}
    table = narrow(table.lazy(), **{column: names or () for column, names in wanted.items()}).collect()
    print_frame(without_repeats(table) if format is Format.TABLE else table, format)
