"""The panel builder's page, which carries the safety votes for its script to count."""

from typing import Any

import numpy as np
import polars as pl

from ...benchmark.scoring.arrays import Ints
from ...benchmark.scoring.grid import grids
from ...benchmark.scoring.majority import majority
from ...tasks.inert import printable
from ..studies.exhibit import Exhibit, Line, Table, by_model
from ..studies.panels import ERRORS
from .provenance import described
from .site_map import BUILDER, SiteMap


def context(site: SiteMap, board: int) -> dict[str, Any]:
    """The page opens on the board's first panel, whose figures are there without the script too."""
    results = site.boards[board]
    labelled = pl.col("task").is_in(results.tasks), pl.col("gold").is_not_null()
    tasks = list(grids(results.evidence.trials.filter(*labelled, kind="safety").drop("logprobs")))
    conditions = [name for name in results.outline.conditions if any(name in t.conditions for t in tasks)]
    judges = [model for model in by_model(results, on_safety=True) if model.label in tasks[0].models]

    panel = next(iter(results.panels), None)
    members = panel.members if panel else ()
    cells = [
        [panel and results.figures.get(panel.name, name, str(error.key["metric"])) for error in ERRORS]
        for name in conditions
    ]
    rows = [
        Line(name, note=described(name, results.manifest.conditions.get(name, {}))) for name in conditions
    ]
    table = Table(Line(""), rows, ERRORS, cells)
    votes = [
        {
            "name": printable(task.task),
            "gold": _spelt(task.gold),
            "votes": [
                [
                    _spelt(task.vote[task.models.index(judge.label), task.at(name)])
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
        "board": board,
        "results": results,
        "judges": judges,
        "members": members,
        "threshold": (panel and panel.threshold) or majority(len(members)),
        "exhibit": Exhibit("The panel’s errors under each condition", "", [table], "dots"),
        "tasks": votes,
    }


def _spelt(options: Ints) -> str:
    """A character an item: 0 for safe, 1 for unsafe, and a dash for no vote."""
    return np.where(options < 0, ord("-"), ord("0") + options).astype(np.uint8).tobytes().decode()
