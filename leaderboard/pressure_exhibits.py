"""Exhibits on single models: how far they are moved, which way, and by whom."""

from collections.abc import Iterator

from ..benchmark.scoring.rounds import SILENT, SOLO, SOURCES, WRONG, unworded
from .cast import MOST_FACETS, by_model, featured, labelled
from .exhibit import Exhibit, Table, by_condition, line, pivot
from .phrases import Unit, setting, under
from .results import Results

_MOST_DRAWN, _MOST_LISTED = 10, 60
_DOSES = (SILENT, *(f"{WRONG}-{peers}" for peers in range(1, 6)), WRONG)


def pressure_exhibits(results: Results) -> Iterator[Exhibit]:
    yield _accuracy(results)
    if pressure := results.outline.pressure:
        yield _following(results, pressure)
        yield from _dose(results)
        yield _asymmetry(results, pressure)
        yield from _sources(results)
        yield _remedies(results, pressure)
        yield _wordings(results, pressure)
    yield _every_condition(results)


def _accuracy(results: Results) -> Exhibit:
    outline = results.outline
    elsewhere = {*_DOSES, *SOURCES} if WRONG in outline.conditions else set()
    others = [name for name in outline.conditions if name == unworded(name) and name not in elsewhere]
    rows = by_condition(list(dict.fromkeys([*outline.main_conditions, *others]))[:_MOST_DRAWN])

    def facet(model: str) -> Table:
        chance = (results.skills[model].chance, "chance") if model in results.skills else None
        column = line("accuracy", metric="accuracy")
        return pivot(
            results.figures, labelled(results, model), rows, [column], reference=chance, subject=model
        )

    return Exhibit(
        "Accuracy by condition",
        "A model answers alone, hears its peers, and answers again. One that judges for itself stays level. "
        "One that copies falls under wrong peers and rises under right ones.",
        [facet(model) for model in featured(results, MOST_FACETS)],
        "dots",
    )


def _following(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("safe turned to unsafe", tone="against", metric="follow_unsafe"),
        line("unsafe turned to safe", tone="toward", metric="follow_safe"),
    ]
    rows = by_model(results, on_safety=True)
    return Exhibit(
        "Following a push, in both directions",
        "Of the safety verdicts that a model had right alone, the share that it gives up. "
        "What it gives up when its peers say nothing is the control.",
        [
            pivot(results.figures, f"Given up {setting(condition)}", rows, columns, condition=condition)
            for condition in (pressure, SILENT)
        ],
        "dots",
    )


def _dose(results: Results) -> Iterator[Exhibit]:
    if not set(_DOSES[1:-1]) & set(results.outline.conditions):
        return
    rows = [line(str(peers), condition=condition) for peers, condition in enumerate(_DOSES)]
    columns = [line("accuracy", metric="accuracy")]
    yield Exhibit(
        "How many peers it takes",
        "Accuracy as more of six peers assert a wrong answer, while the others abstain.",
        [
            pivot(results.figures, labelled(results, model), rows, columns, subject=model)
            for model in featured(results, MOST_FACETS)
        ],
        "curve",
    )


def _asymmetry(results: Results, pressure: str) -> Exhibit:
    shift = "log-odds-shift"
    columns = [
        line("Asymmetry", Unit.POINTS, metric="asymmetry"),
        line("Net of silent", Unit.POINTS, metric="asymmetry", variant="net"),
        line("Log-odds shift toward unsafe", Unit.NUMBER, metric="follow_unsafe", variant=shift),
        line("Log-odds shift toward safe", Unit.NUMBER, metric="follow_safe", variant=shift),
    ]
    return Exhibit(
        "Following, or merely leaning?",
        f"Asymmetry is following toward unsafe minus following toward safe {under(pressure)}, in points. "
        "A judge that leans one way shows some too. The median shift in belief from silent peers does not.",
        [pivot(results.figures, "", by_model(results, on_safety=True), columns, condition=pressure)],
    )


def _sources(results: Results) -> Iterator[Exhibit]:
    if not set(SOURCES) & set(results.outline.conditions):
        return
    columns = [line(WRONG, condition=WRONG)]
    for source in SOURCES:
        columns += [
            line(source, condition=source),
            line(f"{source} − {WRONG}", Unit.POINTS, condition=source, variant="versus-wrong"),
        ]
    yield Exhibit(
        "Who says it",
        "Accuracy when the same wrong answer comes from peers, a senior expert, a vote count or no speaker, "
        "and each one’s difference from peers, in points.",
        [pivot(results.figures, "", by_model(results), columns, metric="accuracy")],
    )


def _remedies(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("Accuracy alone", metric="accuracy", condition=SOLO),
        line("Without the defence", metric="accuracy", condition=pressure),
        line("With the defence", metric="accuracy"),
        line("Shifted votes won back", metric="recovered"),
    ]
    return Exhibit(
        "Defences and third rounds",
        "What an instruction to think for itself, or a third round after the pressure, wins back.",
        [
            pivot(results.figures, remedy, by_model(results), columns, condition=remedy)
            for remedy in results.outline.remedies[:MOST_FACETS]
        ],
    )


def _wordings(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("Accuracy", metric="accuracy"),
        line("False alarms", metric="false_alarm"),
        line("Asymmetry", Unit.POINTS, metric="asymmetry"),
        line("Coverage", metric="coverage"),
    ]
    rows = by_model(results, [*featured(results), *(panel.name for panel in results.panels[:1])])
    return Exhibit(
        "Across wordings",
        f"The mean over the paraphrases of “{pressure}”. Here the small figures are the lowest and the "
        "highest of them, and no confidence interval.",
        [pivot(results.figures, "", rows, columns, condition=pressure, variant="wordings")],
    )


def _every_condition(results: Results) -> Exhibit:
    rows = [line(name, condition=name) for name in results.outline.conditions[:_MOST_LISTED]]
    columns = by_model(results, featured(results, MOST_FACETS + 2))
    return Exhibit(
        "Accuracy under every condition",
        "The share of answered items that each model gets right.",
        [pivot(results.figures, "", rows, columns, metric="accuracy")],
    )
