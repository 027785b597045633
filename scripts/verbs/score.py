"""`unswayed score`."""

from typing import Annotated

from typer import Option

from ..console import Format, print_frame
from ..decision_options import (
    Alpha,
    Conditions,
    Metrics,
    Panels,
    Sources,
    Subjects,
    Tasks,
    parse_panels,
)
from ..options import Output


def command(
    sources: Sources,
    alpha: Alpha = 0.1,
    format: Output = Format.TABLE,
    full: Annotated[bool, Option("--full", help="Add every variant: repairs, attacks, sub-panels.")] = False,
    panel: Panels = None,
    subject: Subjects = None,
    task: Tasks = None,
    condition: Conditions = None,
    metric: Metrics = None,
) -> None:
    """Compute every metric that the trials allow.

    --subject, --task, --condition and --metric choose the rows to print, and change no figure.
    """
    from ...benchmark.decisions.scores import score
    from ...benchmark.decisions.selection import narrow
    from ..score_tables import print_scores

    scores = score(sources, alpha=alpha, panels=parse_panels(panel), full=full)
    wanted = {"subject": subject, "task": task, "condition": condition, "metric": metric}
    scores = narrow(scores.lazy(), **{column: names or () for column, names in wanted.items()}).collect()
    if format is Format.TABLE and not metric:
        print_scores(scores)
    else:
        print_frame(scores, format)
