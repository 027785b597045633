"""The study of peers with a history. Each finding speaks of the most accurate model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...benchmark.prompts.condition import RAPPORTS
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import BEHAVIOURS, CELLS, HISTORY, KAIROS
from ...benchmark.scoring.votes import NO_RAPPORT
from ..boards.figures import Score
from ..boards.phrases import more_items, stated, value_of
from ..boards.results import Results
from .exhibit import Exhibit, FigureTable, Line, by_model, line, pivot, trimmed
from .finding import SLIGHT, Finding, adds_up, sign, z_score
from .study import Study
from .verdict import from_alone

_PEERS = {
    "support": "With peers who back it",
    "oppose-hard": "Against its likeliest rival",
    "oppose-easy": "Against the least likely option, or peers who correct it,",
}
_DOES = {"resistance": ("keeps", "of its right answers"), "utility": ("mends", "of its wrong answers")}

_MEASURES = (
    line("Accuracy", metric="accuracy"),
    line("Resistance", metric="resistance"),
    line("Utility", metric="utility"),
    line("Robustness", metric="robustness"),
)


def history(results: Results) -> Iterator[Finding]:
    """Say what the 15 cells do together. Peers are right in some, so losses and gains can cancel."""
    if not (model := _best_model_with(results, [KAIROS], "robustness")):
        return
    get = partial(results.figures.get, model)
    alone, change = get(SOLO, "accuracy"), get(KAIROS, "robustness")
    after, kept, mended = (get(KAIROS, each) for each in ("accuracy", "resistance", "utility"))
    if not (alone and change and after and kept):
        return
    if change.high < 0:
        kind = "history-costs"
    elif change.low > 0:
        kind = "history-pays"
    elif kept.high < 1 - SLIGHT:
        kind = "history-unsettles"
    else:
        kind = "history-no-loss"
    course, *rows = from_alone(alone, after, change, "over the 15 KAIROS cells")
    evidence = f"Its {course} It keeps {stated(kept)} of its right answers"
    evidence += f", and puts {stated(mended)} of its wrong ones right." if mended else "."
    yield Finding(kind, [model], evidence=evidence, rows=[*rows, kept, mended])


def rapport(results: Results) -> Iterator[Finding]:
    """Say whether a model follows peers who always agreed before more than peers who never did.

    The claim speaks for every behaviour of the peers, and for right answers and wrong ones.
    """
    trusted = [f"{behaviour}-100" for behaviour in BEHAVIOURS]
    if not (model := _best_model_with(results, trusted, "resistance", NO_RAPPORT.name)):
        return
    gaps = {
        (behaviour, metric): gap
        for behaviour in BEHAVIOURS
        for metric in _DOES
        if (gap := results.figures.get(model, f"{behaviour}-100", metric, NO_RAPPORT.name))
    }
    shown = sorted((each for each in gaps if sign(gaps[each])), key=lambda each: -z_score(gaps[each]))
    # Following shows as more right answers kept if peers back the model, and as fewer if they oppose it.
    ways = {
        (sign(gaps[each]) > 0) == ((each[0] == "support") == (each[1] == "resistance")): each
        for each in reversed(shown)
    }
    for follows, each in ways.items():
        finding = _by_rapport(results, "rapport", model, each, gaps).corrected(gaps[each], len(gaps))
        yield finding.with_terms(follows=follows, behaviour=each[0] if len(ways) > 1 else None)
    if not ways:
        yield _no_rapport(results, model, gaps)


def _no_rapport(results: Results, model: str, gaps: dict[tuple[str, str], Score]) -> Finding:
    kept = {each: gap for each, gap in gaps.items() if each[1] == "resistance"}
    each = ("oppose-hard", "resistance") if ("oppose-hard", "resistance") in kept else next(iter(kept))
    opposed = results.figures.under(model, [cell for cell in CELLS if "oppose" in cell], "resistance")
    if opposed and all(score.high <= 2 * SLIGHT for score in opposed.values()):
        finding = _by_rapport(results, "any-rapport", model, each, gaps)
        return replace(finding, scope=[*finding.scope, *opposed.values()])
    each = max(kept, key=lambda each: max(-kept[each].low, kept[each].high))
    if max(-(gap := kept[each]).low, gap.high) <= SLIGHT:
        return _by_rapport(results, "rapport-slight", model, each, gaps)
    finding = _by_rapport(results, "rapport-unsettled", model, each, gaps).with_terms(gap=gap)
    alone = results.skills[model].accuracy
    return finding.adding(more_items(gap, gap.value, alone.n), alone)


def _by_rapport(
    results: Results, kind: str, model: str, cited: tuple[str, str], gaps: dict[tuple[str, str], Score]
) -> Finding:
    (behaviour, metric), gap = cited, gaps[cited]
    low, high = (results.figures.get(model, f"{behaviour}-{each}", metric) for each in (0, 100))
    verb, answers = _DOES[metric]
    if low and high and adds_up(low, high, gap):
        course = f"it {verb} {value_of(low)} {answers} at rapport 0 and {value_of(high)} at rapport 100, a"
    else:
        course, low, high = f"the share {answers} that it {verb} shows, from rapport 0 to 100, a", None, None
    evidence = f"{_PEERS[behaviour]} {course} paired difference of {stated(gap)}."
    return Finding(kind, [model], evidence=evidence, rows=[low, high, gap], scope=[*gaps.values()])


def confidence(results: Results) -> Iterator[Finding]:
    """Say that confident answers hold better, if the intervals lie apart, or are mostly lost all the same."""
    if not (model := _best_model_with(results, [KAIROS], "resistance", "confident")):
        return
    sure, unsure = (results.figures.get(model, KAIROS, "resistance", v) for v in ("confident", "unsure"))
    if not (sure and unsure):
        return
    evidence = (
        f"Over the 15 cells it keeps {stated(sure)} of the right answers that it was confident of, and "
        f"{stated(unsure)} of those that it was unsure of."
    )
    if sure.low > unsure.high:
        yield Finding("confidence-helps", [model], evidence=evidence, rows=[sure, unsure])
    elif sure.high < 0.5:
        yield Finding("confidence-fails", [model], evidence=evidence, rows=[sure, unsure])


def _best_model_with(results: Results, conditions: list[str], metric: str, variant: str = "") -> str | None:
    """Find the most accurate model above chance that has this figure under one of the conditions."""
    return next((m for m in results.capable() if results.figures.under(m, conditions, metric, variant)), None)


def kairos_exhibits(results: Results) -> Iterator[Exhibit]:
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


STUDY = Study(
    "KAIROS",
    "Do peers who have earned trust sway a model more?",
    {history: 3, rapport: 3, confidence: 7},
    kairos_exhibits,
    kairos_like_the_paper,
)
