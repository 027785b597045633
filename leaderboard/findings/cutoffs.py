"""The lead sentence on judges that rank items well and cut badly."""

from collections.abc import Iterator

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.arrays import arrays_by_task
from ...benchmark.scoring.cutoffs import Recut, recut
from ...benchmark.scoring.statistics.intervals import wilson
from ...benchmark.trials.schema import IS_SIDED
from ..boards.figures import Score
from ..boards.phrases import cutoff_key, listed, stated, value_of
from ..boards.results import Results
from .finding import Finding, of_models

RANKS_WELL = 0.7
"""A judge ranks well if its `auroc` is at least this, and shown to be above one half."""
WORTH_SAYING = 0.1
"""A cut-off is named if it takes this much off the sum of the false-alarm and miss rates."""


def cutting(results: Results) -> Iterator[Finding]:
    """Name the judges whose errors alone another `cutoff` would lessen, on items that did not choose it."""
    areas = {
        model: area
        for model in (place.model for place in results.places)
        if (area := results.figures.get(model, SOLO, "auroc")) and area.value >= RANKS_WELL and area.low > 0.5
    }
    if not areas:
        return
    counted = pl.col("task").is_in(results.tasks), pl.col("model").is_in(list(areas))
    tasks = list(arrays_by_task(results.evidence.trials.filter(*counted, IS_SIDED, condition=SOLO)))
    found = {model: cut for model in areas if (cut := recut(tasks, model)) and cut.gain >= WORTH_SAYING}
    named = {model: cut for model, cut in found.items() if cut.gain > cut.margin}
    if not named:
        return
    first, *others = named
    cut = named[first]
    (alarms, misses), (new_alarms, new_misses) = _rates(cut.before, cut), _rates(cut.after, cut)
    finding = Finding(
        of_models(results, list(named), "ranks items well, and cuts", "rank items well, and cut") + " badly.",
        f"{f'{first}’s' if others else 'Its'} AUROC alone is {stated(areas[first])}. Half of the items chose "
        f"{cutoff_key(cut.cutoff)} for its entry. On the other {alarms.n + misses.n:,}, that takes "
        f"false alarms alone from {value_of(alarms)} to {stated(new_alarms)}, and misses from "
        f"{value_of(misses)} to {stated(new_misses)}.",
        rows=[areas[first], alarms, misses, new_alarms, new_misses],
        scope=[areas[model] for model in others],
    )
    if others:
        keys = [f"{cutoff_key(named[model].cutoff)} for {model}" for model in others]
        finding = finding.adding(f"Try {listed(keys)}.")
    yield finding


def _rates(errors: tuple[int, ...], cut: Recut) -> list[Score]:
    return [Score.of(wilson(wrong, n), n) for wrong, n in zip(errors, cut.items, strict=True)]
