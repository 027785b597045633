"""`unswayed thresholds`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import note
from ..decision_options import Alpha, Models, Names, Sources, Tasks


def command(
    sources: Sources,
    repair: Annotated[
        str,
        Option(
            metavar="NAME",
            help="none, pooled, class-conditional, aps, recalibrated, worst-case or solo-anchored.",
        ),
    ] = "worst-case",
    alpha: Alpha = 0.1,
    condition: Annotated[
        Names,
        Option(
            metavar="NAME", help="One to calibrate under. Repeatable for worst-case, which defaults to all."
        ),
    ] = None,
    model: Models = None,
    task: Tasks = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here, not to standard output.")] = None,
) -> None:
    """Export a repair's conformal thresholds as JSON.

    `unswayed.prediction_set` applies them. `unswayed score --full` gives each repair's coverage and price.
    """
    from ...benchmark.decisions.calibration import fit_thresholds

    fitted = fit_thresholds(
        sources, repair=repair, alpha=alpha, conditions=condition or (), models=model or (), tasks=task or ()
    )
    text = json.dumps(fitted, indent=2, allow_nan=False)
    if out is None:
        print(text)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text + "\n")
        note(f"Wrote the {repair} thresholds to {out}.")
