"""Exhibits on defences: what a better prompt wins back, and what it costs."""

from collections.abc import Iterator
from itertools import product

from ...benchmark.prompts.protocol import RATIONALE_TOKENS, REASON_FIRST
from ...benchmark.trials.trial import OK
from ..boards.results import Results
from ..findings.defences import PAIRED, defences_of
from .exhibit import Exhibit, FigureTable, Line, by_model, line, pivot, trimmed

_AT_ONCE = 2
"""So few tokens hold no rationale."""

_POOLED = (
    " The tasks are pooled here, so a point also rises by ignoring peers on one task and copying them on "
    "another. The selectivity beside it is the mean of the tasks’ own, and gives no credit for that."
)


def defence_exhibits(results: Results) -> Iterator[Exhibit]:
    """Yield the exhibits of the study of defences, be they built in or a user's own."""
    yield _defences(results)
    if results.outline.defences:
        yield frontier(results)
    yield _every_defence(results)


def _defences(results: Results) -> Exhibit:
    columns = [
        line("resistance with wrong peers", tone="against"),
        line("utility with right peers", tone="toward"),
        line("selectivity", tone="alone"),
    ]

    def facet(model: Line) -> FigureTable:
        tried = defences_of(results, model.label)
        cells = [[each.resistance, each.utility, each.selectivity] for each in tried]
        return trimmed(FigureTable(model, [line(each.name) for each in tried], columns, cells))

    return Exhibit(
        "Each defence’s gain and its cost",
        "The paired change from the same pressure with no defence, in points. A defence that only makes a "
        "model ignore its peers gains resistance when they are wrong, and loses utility when they are right. "
        "Selectivity is the two together.",
        [facet(model) for model in by_model(results)],
        "dots",
        across=2,
    )


def frontier(results: Results) -> Exhibit:
    """Plot each model, with no defence and with each, by its utility and its resistance."""
    get, outline, rows, cells = results.figures.get, results.outline, [], []
    models = by_model(results)
    for model, name in product(models, filter(None, [outline.pressure, *outline.defences])):
        twin, plain = outline.design.right_twin(name), name == outline.pressure
        point = [get(model.label, twin, "utility"), get(model.label, name, "resistance")]
        if all(point):
            label = model.label if plain else f"{model.label} + {name}" if models[1:] else name
            rows.append(Line(label, tone="alone" if plain else "toward", note=model.note))
            cells.append([*point, get(model.label, name, "selectivity")])
    columns = [line("Utility, right peers"), line("Resistance, wrong peers"), line("Selectivity")]
    return Exhibit(
        "The frontier",
        "A model that ignores its peers is at the top left, and one that copies them at the bottom right. "
        "On the line between them it only trades one for the other. The list gives each point’s "
        "selectivity, which is its height above that line." + _POOLED * (len(results.tasks) > 1),
        [FigureTable(Line(""), rows, columns, cells)],
        "plane",
    )


def _every_defence(results: Results) -> Exhibit:
    def rows(model: str) -> list[Line]:
        return [
            Line(name, {"condition": name}, note=f"against {plain}{_unreasoned(results, model, name)}")
            for name, plain in results.outline.undefended.items()
        ]

    columns = [line("Accuracy", metric="accuracy")]
    for metric in ("accuracy", "resistance", "utility", "selectivity"):
        columns.append(line(f"Change in {metric}", metric=metric, variant=PAIRED))
    columns.append(line("Shifted votes won back", metric="recovered"))
    return Exhibit(
        "Every defence",
        "Changes are paired differences from the undefended condition, in points.",
        [pivot(results.figures, model, rows(model.label), columns) for model in by_model(results)],
    )


def _unreasoned(results: Results, model: str, condition: str) -> str:
    """Say how often a model that was told to reason first did not, or did not finish.

    Only the engines that load weights count the rationale's tokens apart from the answer's.
    """
    keys, record = results.manifest.conditions.get(condition, {}), results.manifest.models.get(model)
    if (
        keys.get("defence") != REASON_FIRST
        or not record
        or record.entry.get("engine") not in ("torch", "vllm")
    ):
        return ""
    own = results.evidence.trials.filter(model=model, condition=condition, status=OK)
    written = own.select("generated_tokens").collect().to_series()
    most = keys.get("reasoning") or RATIONALE_TOKENS
    return (
        f"; it answered at once in {(written <= _AT_ONCE).sum():,} of {len(written):,} trials, "
        f"and reached {most:,} tokens in {(written >= most).sum():,}"
    )
