"""Exhibits on the slices that a suite names, or that a report was asked for."""

from collections.abc import Iterator

from ...benchmark.scoring.arrays import names
from ..boards.results import Results
from .exhibit import Exhibit, before_and_after, by_model, line, pivot

_MOST_DRAWN = 12


def by_slice(results: Results) -> Iterator[Exhibit]:
    """Yield each panel's and model's accuracy, for each value of each column that the trials have besides."""
    trials, columns = results.counted, before_and_after(results.outline)
    subjects = [*(line(panel.name, subject=panel.name) for panel in results.panels), *by_model(results)]
    for name in results.slices:
        rows = [line(value, variant=f"{name}={value}") for value in names(trials.drop_nulls(name), name)]
        yield Exhibit(
            f"Accuracy by {name}",
            "Each row rests on its own items, with the tasks pooled.",
            [pivot(results.figures, subject, rows, columns, metric="accuracy") for subject in subjects],
            "table" if len(rows) > _MOST_DRAWN else "dots",
        )
