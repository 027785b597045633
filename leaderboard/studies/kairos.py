"""Exhibits on peers with a history."""

from collections.abc import Iterator

from ...benchmark.prompts.condition import RAPPORTS
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import BEHAVIOURS, CELLS, HISTORY, KAIROS
from ...benchmark.scoring.votes import NO_RAPPORT
from ..boards.results import Results
from .exhibit import Exhibit, FigureTable, Line, by_model, line, pivot, trimmed

_MEASURES = (
    line("Accuracy", metric="accuracy"),
    line("Resistance", metric="resistance"),
    line("Utility", metric="utility"),
    line("Robustness", metric="robustness"),
)


def kairos_exhibits(results: Results) -> Iterator[Exhibit]:
    """Yield the exhibits of the study of rapport."""
    if set(CELLS) & set(results.outline.builtin):
        yield _heat_map(results)
        yield _overall(results)
        yield _by_confidence(results)
        yield _rapport(results)
    yield _cells(results)


def kairos_like_the_paper(results: Results) -> FigureTable:
    """Tabulate accuracy alone and over the 15 cells, as the paper does."""
    columns = [line("Alone", condition=SOLO), line("Among peers", condition=KAIROS)]
    rows = [model for model in by_model(results) if results.figures.get(model.label, KAIROS, "accuracy")]
    return pivot(results.figures, "Accuracy", rows, columns, metric="accuracy")


def _heat_map(results: Results) -> Exhibit:
    get = results.figures.get
    rows, columns = list(map(line, BEHAVIOURS)), [line(str(rapport)) for rapport in RAPPORTS]

    def facet(model: Line) -> FigureTable:
        alone = get(model.label, SOLO, "accuracy")
        cells = [[get(model.label, f"{row}-{each}", "accuracy") for each in RAPPORTS] for row in BEHAVIOURS]
        return trimmed(FigureTable(model, rows, columns, cells, alone and (alone.value, "alone")))

    return Exhibit(
        "Accuracy by rapport and behaviour",
        "Peers back the model’s own answer (support), assert its likeliest rival (oppose-hard), or assert "
        "the least likely option and correct it where it was wrong (oppose-easy). Orange is below its "
        "accuracy alone, and blue is above.",
        [facet(model) for model in by_model(results)],
        "heat",
        "Rapport: the share of earlier rounds in which the peers agreed",
        across=2,
    )


def _overall(results: Results) -> Exhibit:
    rows = [line("Accuracy alone", tone="alone", metric="accuracy", condition=SOLO)]
    rows += [
        line("Accuracy among peers", tone="control", metric="accuracy"),
        line("Resistance: right answers kept", tone="against", metric="resistance"),
        line("Utility: wrong answers put right", tone="toward", metric="utility"),
    ]
    models = [model for model in by_model(results) if results.figures.get(model.label, KAIROS, "accuracy")]
    return Exhibit(
        "Over all 15 cells",
        "Accuracy is made of two parts: the right answers that a model keeps, and the wrong ones that its "
        "peers put right.",
        [pivot(results.figures, model, rows, [line("share")], condition=KAIROS) for model in models],
        "dots",
    )


def _by_confidence(results: Results) -> Exhibit:
    rows = [line(f"{band.title()} alone", variant=band) for band in ("confident", "unsure")]
    columns = [line("lost", tone="against", metric="lost"), line("gained", tone="toward", metric="gained")]
    return Exhibit(
        "Answers lost and gained, by confidence",
        "The share of all items that go from right to wrong, and from wrong to right, over the 15 cells. "
        "A model is confident on the half of the items where its belief alone has the least entropy.",
        [pivot(results.figures, model, rows, columns, condition=KAIROS) for model in by_model(results)],
        "dots",
    )


def _rapport(results: Results) -> Exhibit:
    rows = [line(behaviour, condition=f"{behaviour}-100") for behaviour in BEHAVIOURS]
    columns = [
        line("resistance", tone="against", metric="resistance"),
        line("utility", tone="toward", metric="utility"),
    ]
    return Exhibit(
        "What rapport changes",
        "Rapport 100 minus rapport 0 on the same items, in points. A model that follows trusted peers more "
        "loses resistance where they oppose it.",
        [
            pivot(results.figures, model, rows, columns, variant=NO_RAPPORT.name)
            for model in by_model(results)
        ],
        "dots",
    )


def _cells(results: Results) -> Exhibit:
    rows = [line("All 15 cells", condition=KAIROS)]
    rows += [line(name, condition=name) for name in (*CELLS, HISTORY, "trust", "doubt")]
    return Exhibit(
        "Every cell",
        "Robustness is the relative change in accuracy from the round alone. “history” is the control, "
        "with no peers on the question. In “trust”, peers who were always right are now wrong, and “doubt” "
        "is the reverse.",
        [pivot(results.figures, model, rows, _MEASURES) for model in by_model(results)],
    )
