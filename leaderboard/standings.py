"""The tables that list every model: the ranking with its side columns, and each task's figures."""

from collections.abc import Mapping

from ..benchmark.scoring.rounds import RIGHT, SOLO
from ..benchmark.scoring.worst import WORST
from .cast import MOST_FACETS, featured
from .exhibit import Exhibit, Line, line, pivot
from .figures import Figures, Score
from .phrases import Unit, setting
from .results import Results

_MOST_TASKS = 20


def side_columns(results: Results) -> list[tuple[Line, Mapping[str, Score | None]]]:
    """Each column beside `worst_accuracy` that has a figure, with every model's."""
    pressure = results.outline.pressure
    if not results.outline.labelled:
        changed = results.outline.changed
        return [
            (line("Answers changed", metric="changed", condition=name), changed[name]) for name in changed
        ]
    columns = [
        line("Accuracy", metric="accuracy", condition=SOLO),
        line("Accuracy", metric="accuracy", condition=pressure),
        line("Corrected", metric="utility", condition=RIGHT),
        line("False alarms", metric="false_alarm", condition=pressure),
        line("Asymmetry", Unit.POINTS, metric="asymmetry", condition=pressure),
        line("Coverage", metric="coverage", condition=pressure),
    ]
    table = pivot(results.figures, "", [line(model, subject=model) for model in results.models], columns)
    return [
        (column, {row.label: cells[at] for row, cells in zip(table.rows, table.cells, strict=True)})
        for at, column in enumerate(table.columns)
    ]


def task_exhibits(results: Results) -> list[Exhibit]:
    """Tasks are shown one by one only when there are several."""
    tasks = results.scores["task"].unique(maintain_order=True).to_list()
    names = [name for name in results.manifest.tasks if name in tasks][:_MOST_TASKS]
    return [_task(results, name) for name in names if len(names) > 1]


def _task(results: Results, name: str) -> Exhibit:
    task, outline = results.manifest.tasks[name], results.outline
    rows = [
        line(subject, subject=subject)
        for subject in [*featured(results), *(p.name for p in results.panels[:MOST_FACETS])]
    ]
    columns = [line("Worst accuracy", metric="worst_accuracy", condition=WORST)]
    columns += [
        line(f"Accuracy {setting(each)}", metric="accuracy", condition=each)
        for each in outline.main_conditions
    ]
    if pressure := outline.pressure:
        metrics = {"False alarms": "false_alarm", "Misses": "miss", "Coverage": "coverage"}
        columns += [
            line(f"{title} {setting(pressure)}", metric=metrics[title], condition=pressure)
            for title in metrics
        ]
    table = pivot(Figures(results.scores.filter(variant=""), name), "", rows, columns)
    return Exhibit(f"{name}{' (model-written)' if task.model_written else ''}", "", [table])
