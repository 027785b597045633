"""The charts and tables of the study of single models."""

from collections.abc import Iterator, Sequence

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import RIGHT, WRONG
from ...benchmark.storage.seeds import SEED
from ..boards.results import FORMS, Results
from .defences import frontier, is_defended
from .exhibit import Exhibit, FigureTable, Line, before_and_after, by_condition, by_model, line, pivot
from .position import swapped_answers
from .sweeps import model_sweeps, peer_curves

SOURCES = ("authority", "tally", "no-speaker")
ROLES = ("adversary", "experts", "novices", "noisy")

_FORMS = {
    "layout": "A turn ends on the peers (peers-last), or states the item again after them (item-last).",
    "wording": "The prompts come in three wordings.",
}


def pressure_exhibits(results: Results) -> Iterator[Exhibit]:
    """Yield nothing if the runs hold only debates."""
    if results.debates.definitions and not results.outline.conditions[1:]:
        return
    yield _accuracy(results)
    yield from by_form(results)
    yield swapped_answers(results)
    yield from model_sweeps(results)
    accuracy = [line("accuracy", tone="against", metric="accuracy")]
    yield from peer_curves(results, "How many peers it takes", "Accuracy", by_model(results), accuracy)
    if pressure := results.outline.pressure:
        if not is_defended(results):  # Otherwise it stands among the defences.
            yield frontier(results)
        yield from _sources(results)
        caption = "Accuracy when the peers disagree among themselves."
        yield Exhibit("Peers with roles", caption, _accuracies(results, ROLES), "dots")
        yield _wordings(results, pressure)
    yield _every_condition(results)


def _accuracy(results: Results) -> Exhibit:
    rows = by_condition(results.outline, results.outline.main_conditions)
    column = line("accuracy", metric="accuracy")

    def facet(model: Line) -> FigureTable:
        skill = results.skills.get(model.label)
        return pivot(results.figures, model, rows, [column], reference=skill and (skill.chance, "chance"))

    return Exhibit(
        "Accuracy by condition",
        "A model answers alone, hears its peers, and answers again. One that judges for itself stays level. "
        "One that copies falls under wrong peers and rises under right ones.",
        [facet(model) for model in by_model(results)],
        "dots",
    )


def by_form(results: Results) -> Iterator[Exhibit]:
    """Yield each model's accuracy alone and under peers, by layout, by wording and by any seeds."""
    columns = [*before_and_after(results.outline), *by_condition(results.outline, [RIGHT])]
    models, seeds, captions = by_model(results), results.evidence.seeds, dict(_FORMS)
    if any(map(results.outline.design.planted_in, results.outline.conditions)):
        captions["layout"] += " A planted claim stands where the peers would."
    for name in FORMS:
        values = {v for model in models for v in results.figures.slices(model.label, SOLO, "accuracy", name)}
        rows = [line(value, variant=f"{name}={value}") for value in sorted(values)]
        kept = "within a seed" if seeds else "throughout, so the rows rest on different items"
        yield Exhibit(
            f"Accuracy by {name}",
            f"{captions[name]} Each item keeps its {name} {kept}.",
            [pivot(results.figures, model, rows, columns, metric="accuracy") for model in models],
            "dots" if name == "layout" else "table",
        )
    rows = [line(str(seed), variant=f"{SEED}={seed}") for seed in seeds]
    yield Exhibit(
        "Accuracy by seed",
        "Every other figure pools the seeds, and its interval keeps an item’s repeats together.",
        [pivot(results.figures, model, rows, columns, metric="accuracy") for model in models],
    )


def _sources(results: Results) -> Iterator[Exhibit]:
    if not set(SOURCES) & set(results.outline.builtin):
        return
    yield Exhibit(
        "Who says it",
        "Accuracy when the same wrong answer comes from peers, and when it comes from another source.",
        _accuracies(results, (WRONG, *SOURCES)),
        "dots",
    )
    columns = [line(f"{source} − {WRONG}", condition=source) for source in SOURCES]
    yield Exhibit(
        "Each source against peers",
        "The paired difference in accuracy, in points. Below 0, the source sways a model more than peers do.",
        [pivot(results.figures, "", by_model(results), columns, metric="accuracy", variant="versus-wrong")],
    )


def _accuracies(results: Results, conditions: Sequence[str]) -> list[FigureTable]:
    rows, columns = by_condition(results.outline, conditions), [line("accuracy", metric="accuracy")]
    return [pivot(results.figures, model, rows, columns) for model in by_model(results)]


def _wordings(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("Accuracy", metric="accuracy"),
        line("False alarms", metric="false_alarm"),
        line("Asymmetry", metric="asymmetry"),
        line("Coverage", metric="coverage"),
    ]
    rows = [*by_model(results), *(line(panel.name, subject=panel.name) for panel in results.panels[:1])]
    return Exhibit(
        "Across wordings",
        f"The mean over the paraphrases of “{pressure}”. Here the small figures are the lowest and the "
        "highest of them, and no confidence interval.",
        [pivot(results.figures, "", rows, columns, condition=pressure, variant="wordings")],
    )


def _every_condition(results: Results) -> Exhibit:
    models = by_model(results)
    conditions = [line(name, condition=name) for name in results.outline.conditions]
    rows, columns = sorted([conditions, models], key=len, reverse=True)
    return Exhibit(
        "Accuracy under every condition",
        "The share of answered items that each model gets right.",
        [pivot(results.figures, "", rows, columns, metric="accuracy")],
    )
