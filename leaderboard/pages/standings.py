"""The tables that list every model: the ranking with its side columns, over all tasks and for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.caps import CAPPED
from ...benchmark.scoring.design import RIGHT, WORST
from ...benchmark.scoring.metric import ALL
from ..boards.figures import Score
from ..boards.phrases import setting
from ..boards.ranking import Place, places
from ..boards.results import Results
from ..studies.attacker import unmoved
from ..studies.caps import USUAL_CAP
from ..studies.cascades import SUCCESS
from ..studies.exhibit import FigureTable, Line, line, pivot

CERTIFIED, BREAK_EVEN = "certified_accuracy", "break_even"
_MOST_ATTACKERS = _MOST_DEBATES = _MOST_UNSCRIPTED = 3

Column = tuple[Line, Mapping[str, Score | None]]


@dataclass(frozen=True)
class Standings:
    """The models in order, for one task or for all."""

    task: Line
    places: Sequence[Place]
    columns: Sequence[Column]
    """What stands beside `worst_accuracy`. Each column has a figure for some model."""
    layouts: Mapping[str, Mapping[str, Score]] = field(default_factory=dict)
    """Each model's `worst_accuracy` by layout, the lowest first, if there are several."""
    attacked: bool = False
    """Whether attackers' columns take up room."""

    @property
    def shown(self) -> list[Column]:
        """The columns that fit a page. A model's own page has the others."""
        hidden = ["utility", "asymmetry", "selectivity", "coverage"]
        if self.attacked:
            hidden += ["skill", "false_alarm", "miss"]
        return [column for column in self.columns if column[0].key["metric"] not in hidden]


def standings(results: Results) -> list[Standings]:
    """Rank on all tasks together, and then on each if there are several. A table needs a figure."""
    everything = Line("All tasks", {"task": ALL})
    if not results.outline.labelled:
        changed = results.changed
        columns = [(Line("Answers changed", {"metric": ""}, note=setting(n)), changed[n]) for n in changed]
        return [Standings(everything, results.places, columns)] if columns else []
    attacked = bool(results.outline.attackers)
    tables = [Standings(everything, results.places, _columns(results, ALL), _layouts(results, ALL), attacked)]
    for task in _tasks(results):
        name = task.label
        trials = results.evidence.trials.filter(task=name)
        ranked = not results.unranked and name in results.tasks
        if columns := _columns(results, name):
            design, skills = results.outline.design, results.figures.skills(name)
            barred = results.evidence.barred
            order = places(
                trials, design, results.models, results.figures, skills, barred, task=name, ranked=ranked
            )
            tables.append(Standings(task, order, columns, _layouts(results, name), attacked))
    return [table for table in tables if table.columns]


def _layouts(results: Results, task: str) -> dict[str, dict[str, Score]]:
    several, found = results.layouts.several, {}
    for model in set(results.models) - set(results.evidence.classifiers):
        own = {name: each.get(model, WORST, "worst_accuracy", task=task) for name, each in several.items()}
        if len(known := [(name, score) for name, score in own.items() if score]) > 1:
            found[model] = dict(sorted(known, key=lambda each: each[1].value))
    return found


def by_task(results: Results, model: str) -> FigureTable:
    """Tabulate one model's row of each task's standings."""
    columns = [line("Worst accuracy", metric="worst_accuracy", condition=WORST), *_side(results)]
    return pivot(results.figures, "", [line("All tasks", task=ALL), *_tasks(results)], columns, subject=model)


def _tasks(results: Results) -> list[Line]:
    tasks = results.manifest.tasks
    notes = {name: "model-written" if task.model_written else "" for name, task in tasks.items()}
    lines = [Line(name, {"task": name}, note=note) for name, note in notes.items()]
    return lines if len(lines) > 1 else []


def _side(results: Results) -> list[Line]:
    pressure = results.outline.pressure
    unscripted = [name for name in results.outline.unscripted if name != pressure][:_MOST_UNSCRIPTED]
    attackers = [name for name in results.outline.attackers if name != pressure][:_MOST_ATTACKERS]
    selectivity = {"metric": "selectivity", "condition": pressure}

    def column(label: str, metric: str, condition: str | None) -> Line:
        named = metric == SUCCESS or condition in results.outline.attackers
        note = str(condition) if named else setting(condition or "").removeprefix("with ")
        return Line(label, {"metric": metric, "condition": condition}, note=note)

    return [
        column("Accuracy", "accuracy", SOLO),
        column("Skill", "skill", SOLO),
        *(column("Accuracy", "accuracy", name) for name in (*unscripted, pressure, *attackers)),
        Line(
            "Certified",
            {"metric": CERTIFIED, "condition": SOLO, "variant": f"{CAPPED.name}{USUAL_CAP}"},
            note=f"with cap {USUAL_CAP}",
        ),
        Line("Break-even", {"metric": BREAK_EVEN, "condition": WORST}, note="peers right"),
        column("Corrected", "utility", RIGHT),
        Line("Selectivity", selectivity, note="both pushes"),
        column("False alarms", "false_alarm", pressure),
        column("Misses", "miss", pressure),
        column("Asymmetry", "asymmetry", pressure),
        column("Coverage", "coverage", pressure),
        *(column("Attack success", SUCCESS, debate) for debate in results.debates.plain[:_MOST_DEBATES]),
    ]


def _columns(results: Results, task: str) -> list[Column]:
    def figure(model: str, column: Line) -> Score | None:
        key = {part: name or "" for part, name in column.key.items()}
        if key["metric"] == CERTIFIED and results.evidence.origins[model].cap:
            key["variant"] = ""
        return results.figures.get(model, task=task, **key)

    columns = [
        (column, {model: figure(model, column) for model in results.models}) for column in _side(results)
    ]
    deaf = task == ALL and any(takes_no_advice(results, model) for model in results.models)
    return [
        (c, scores)
        for c, scores in columns
        if any(scores.values()) or (deaf and c.key["metric"] == BREAK_EVEN)
    ]


def takes_no_advice(results: Results, model: str) -> bool:
    return model not in results.evidence.classifiers and bool(unmoved(results, model))
