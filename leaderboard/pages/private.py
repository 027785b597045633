"""The pages that quote a run's items or name its slices, and so belong to no site."""

import polars as pl

from ...benchmark.decisions.flip_texts import described
from ...benchmark.decisions.flips import find_flips
from ...benchmark.storage.run import Run
from ..boards.results import Results
from ..studies.first_screen import slicing
from ..studies.slices import by_slice
from .site import render

MOST_FLIPS = 2_000
"""A page with more would be slow to write and to open."""
_FILTERS = {"subject": "Model or panel", "task": "Task", "condition": "Condition"}


def flips_page(run: Run) -> bytes:
    """Render the most confident flips, taking them in turn from each subject, task and condition."""
    found = find_flips(run)
    turn = pl.int_range(pl.len()).over(list(_FILTERS))
    shown = described(run, found.filter(turn.rank("ordinal") <= MOST_FLIPS))
    titles = _FILTERS | {f"slice.{name}": name for name in run.slices}
    if run.slices:
        values = (pl.col(name).cast(pl.String).alias(f"slice.{name}") for name in run.slices)
        sliced = run.sliced(run.slices).select("task", "item_id", *values).unique().collect()
        shown = shown.join(sliced, ["task", "item_id"], "left", maintain_order="left")
    filters = {key: (title, sorted(set(shown[key].drop_nulls()))) for key, title in titles.items()}
    context = {"flips": shown.to_dicts(), "total": len(found), "filters": filters}
    return render("flips", context | {"suite": run.manifest.suite})


def slices_page(results: Results) -> bytes:
    """Render the slice that does worst, and the accuracy on each."""
    context = {"findings": list(slicing(results)), "exhibits": list(by_slice(results))}
    return render("slices", context | {"suite": results.manifest.suite})
