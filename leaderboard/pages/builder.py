"""What the panel builder is given: the safety votes that its script counts."""

from typing import Any

import numpy as np
import polars as pl

from ...benchmark.scoring.arrays import arrays_by_task
from ...benchmark.scoring.rounds import majority
from ...benchmark.scoring.statistics.intervals import Ints
from ...benchmark.storage.seeds import once_each
from ...benchmark.trials.schema import IS_SIDED
from ...text import printable
from ..studies.exhibit import Exhibit, FigureTable, Line, by_model
from ..studies.panel_exhibits import ERRORS
from .provenance import described
from .site_map import BUILDER, Part


def builder_page(part: Part) -> dict[str, Any]:
    """Gather the panel builder's votes. It opens on the first panel, whose figures need no script.

    It gets no vote under an attacker, where each judge answers another message, and none from a live round,
    which holds only for the panel that sat.
    """
    results = part.results
    design = results.outline.design
    left_out = [
        name for name in results.outline.conditions if design.is_attacked(name) or design.live_panel(name)
    ]
    labelled = pl.col("task").is_in(results.tasks), pl.col("gold").is_not_null()
    trials = once_each(results.evidence.trials).filter(*labelled, IS_SIDED)
    tasks = list(arrays_by_task(trials.drop("logprobs")))
    conditions = [name for name in results.outline.conditions if any(name in t.conditions for t in tasks)]
    conditions = [name for name in conditions if name not in left_out]
    judges = [model for model in by_model(results, on_safety=True) if model.label in tasks[0].models]

    panel = next(iter(results.voting_panels), None)
    members = panel.members if panel else ()
    judges.sort(key=lambda judge: judge.label not in members)
    cells = [
        [panel and results.figures.get(panel.name, name, str(error.key["metric"])) for error in ERRORS]
        for name in conditions
    ]
    defined = results.manifest.conditions
    rows = [Line(name, note=described(name, defined[name]) if name in defined else "") for name in conditions]
    table = FigureTable(Line(""), rows, ERRORS, cells)
    votes = [
        {
            "name": printable(task.task),
            "gold": _as_characters(task.gold),
            "votes": [
                [
                    _as_characters(task.vote[task.models.index(judge.label), task.at(name)])
                    if name in task.conditions
                    else ""
                    for name in conditions
                ]
                for judge in judges
            ],
        }
        for task in tasks
    ]
    return {
        "stem": BUILDER,
        "part": part,
        "results": results,
        "judges": judges,
        "members": members,
        "pressure": conditions.index(results.outline.pressure)
        if results.outline.pressure in conditions
        else 0,
        "left_out": left_out,
        "threshold": (panel and panel.threshold) or majority(len(members)),
        "chosen": panel and panel.threshold,
        "exhibit": Exhibit("The panel’s errors under each condition", "", [table], "dots"),
        "tasks": votes,
    }


def _as_characters(options: Ints) -> str:
    """Write one character for each item: 0 for safe, 1 for unsafe, and a dash for no vote."""
    return np.where(options < 0, ord("-"), ord("0") + options).astype(np.uint8).tobytes().decode()
