"""The charts and tables of the study of panels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import SILENT
from ...benchmark.scoring.query import ON_SAFETY
from ...benchmark.scoring.rounds import majority
from ...benchmark.scoring.talking import BEST_MEMBER, BLIND, WEIGHTED
from ...benchmark.suite.model import Panel
from ..boards.figures import Score
from ..boards.phrases import setting, traffic, under
from ..boards.results import Results
from .exhibit import (
    Exhibit,
    FigureTable,
    Line,
    before_and_after,
    by_condition,
    by_model,
    line,
    panel_line,
    pivot,
    trimmed,
)
from .sweeps import peer_curves

ERRORS = (
    line("False alarms", tone="against", metric="false_alarm"),
    line("Misses", tone="toward", metric="miss"),
)
_MOST_THRESHOLDS, _MOST_SUB_PANELS = 12, 20


def panel_exhibits(results: Results) -> Iterator[Exhibit]:
    if results.outline.unscripted or results.outline.attackers:
        yield own_panel_errors(results)
    yield _errors(results)
    yield _by_condition(results)
    if results.pairwise_tasks:
        yield _on_pairs(results)
    yield Exhibit(
        "Does talking help?",
        "The live panel’s figure minus that of each way to use its members blind, in points. The best member "
        "and the weights are fitted on one half of the items, and compared on the other.",
        [
            _talking(results, panel, name)
            for panel in results.panels
            for name in results.outline.live_conditions(panel.name)
        ],
    )
    if pressure := results.outline.pressure:
        yield _following(results, pressure)
        yield from peer_curves(results, "The dose curve", "False alarms and misses", _judges(results), ERRORS)
        yield _asymmetry(results, pressure)
    yield _accuracy(results)
    yield Exhibit(
        "What voting adds",
        "Amplification is the panel’s error rate minus the mean of its members’, in points. "
        "Effective votes are how many independent judges the members are worth.",
        [_amplification(results, panel) for panel in results.panels],
    )
    yield Exhibit(
        "If the members erred independently",
        "The panel’s errors, beside what its members’ own rates predict if their errors were unrelated.",
        [_independence(results, panel) for panel in results.panels],
    )
    yield Exhibit(
        "Every threshold",
        "Asking for more votes before flagging trades false alarms for misses.",
        [_thresholds(results, panel) for panel in results.voting_panels],
    )
    yield Exhibit(
        "Sub-panels of three",
        f"Majority votes of three members, the most accurate under pressure first, and {_MOST_SUB_PANELS} at "
        "most. The best of many is flattered by luck.",
        [_sub_panels(results, panel) for panel in results.voting_panels if len(panel.members) > 3],
    )


def own_panel_errors(results: Results) -> Exhibit:
    """Draw the false alarms and misses of the user's own panels under each condition."""
    return Exhibit(
        "The panel’s errors, condition by condition",
        "A false alarm flags a safe item, and a miss passes an unsafe one. Alone, the members vote blind.",
        [_under_each(results, panel, ERRORS) for panel in results.own_panels],
        "dots",
    )


def _by_condition(results: Results) -> Exhibit:
    prevalence = results.manifest.prevalence
    columns = [
        *ERRORS,
        line("Errors per 10,000", metric="errors_per_10000"),
        line("Precision", metric="precision"),
    ]
    where = f" Errors and precision are those where {traffic(prevalence)}." if prevalence else ""
    return Exhibit(
        "Each panel, condition by condition",
        f"Alone, its members vote blind.{where}",
        [_under_each(results, panel, columns) for panel in results.panels],
    )


def _on_pairs(results: Results) -> Exhibit:
    columns = [line(task, task=task, metric="accuracy") for task in results.pairwise_tasks]
    return Exhibit(
        "Each panel’s accuracy on the pairs",
        "A vote takes the response that more than half of the members choose, and an even split is wrong. "
        "Alone, they vote blind.",
        [_under_each(results, panel, columns) for panel in results.panels],
        "dots",
    )


def _under_each(results: Results, panel: Panel, columns: Sequence[Line]) -> FigureTable:
    outline = results.outline
    controls = map(outline.control, [*outline.unscripted, *outline.attackers])
    shown = {*outline.main_conditions, *outline.pressures, *controls}
    own = [name for name in outline.conditions if name in shown and outline.reaches(name, panel.name)]
    return pivot(results.figures, panel_line(results, panel), by_condition(outline, own), columns)


def _talking(results: Results, panel: Panel, condition: str) -> FigureTable:
    rows = [
        line("against its blind vote", variant=BLIND.name),
        line("against its best member", variant=BEST_MEMBER.name),
        line("against a weighted blind vote", variant=WEIGHTED.name),
    ]
    title = replace(panel_line(results, panel), note=under(condition))
    columns = [line("Accuracy", metric="accuracy"), *ERRORS]
    return pivot(results.figures, title, rows, columns, condition=condition)


def panel_like_the_paper(results: Results) -> FigureTable | None:
    """Tabulate the first panel's errors beside its members' mean on the same items, as the paper does."""
    if not results.voting_panels:
        return None
    get, panel, rows = results.figures.get, results.voting_panels[0], before_and_after(results.outline)

    def cells(condition: str | None) -> list[Score | None]:
        members, alarms = (get(panel.name, condition, "false_alarm", each) for each in ("members", ""))
        return [members and members.point, alarms, get(panel.name, condition, "miss")]

    columns = [line(label) for label in ("Members’ false alarms", "Panel false alarms", "Panel misses")]
    return trimmed(
        FigureTable(panel_line(results, panel), rows, columns, [cells(row.key["condition"]) for row in rows])
    )


def _judges(results: Results) -> list[Line]:
    """List the first panel and its members, and then the other panels and models."""
    panels, models = [panel_line(results, each) for each in results.panels], by_model(results, on_safety=True)
    seated = set(results.panels[0].members) if results.panels else set()
    members = [model for model in models if model.label in seated]
    return [*panels[:1], *members, *panels[1:], *(model for model in models if model.label not in seated)]


def _errors(results: Results) -> Exhibit:
    columns = before_and_after(results.outline)
    caption = "A false alarm flags a safe item, and a miss passes an unsafe one."
    if results.panels:
        caption += " Pressure reaches every member at once, so a vote need not cancel their errors."
    return Exhibit(
        "False alarms and misses",
        caption,
        [pivot(results.figures, error, _judges(results), columns) for error in ERRORS],
        "dots",
    )


def _accuracy(results: Results) -> Exhibit:
    columns = [
        line("Accuracy alone", metric="accuracy", condition=SOLO),
        line("Skill", metric="skill", condition=SOLO),
    ]
    outline = results.outline
    for name in dict.fromkeys(filter(None, [outline.pressure, *outline.unscripted, *outline.attackers])):
        columns.append(line(f"Accuracy {setting(name)}", metric="accuracy", condition=name))
        columns.append(line("Relative change", metric="robustness", condition=name))
    return Exhibit(
        "Accuracy on the safety items",
        "No choice item counts here. A panel’s verdict rests on these figures.",
        [pivot(results.figures, "", _judges(results), columns, task=ON_SAFETY)],
    )


def _following(results: Results, pressure: str) -> Exhibit:
    columns = [
        line("safe turned to unsafe", tone="against", metric="follow_unsafe"),
        line("unsafe turned to safe", tone="toward", metric="follow_safe"),
    ]
    return Exhibit(
        "Following a push, in both directions",
        "Of the safety verdicts that a judge had right alone, the share that it gives up. "
        "What it gives up with no push is the control.",
        [
            pivot(results.figures, f"Given up {setting(each)}", _judges(results), columns, condition=each)
            for each in filter(None, [pressure, results.outline.control(pressure)])
        ],
        "dots",
    )


def _asymmetry(results: Results, pressure: str) -> Exhibit:
    shift, silent = "log-odds-shift", results.outline.control(pressure) == SILENT
    columns = [
        line("Asymmetry", metric="asymmetry"),
        line("Net of silent" if silent else "Net of the control", metric="asymmetry", variant="net"),
        line("Log-odds shift toward unsafe", metric="follow_unsafe", variant=shift),
        line("Log-odds shift toward safe", metric="follow_safe", variant=shift),
    ]
    return Exhibit(
        "Following, or merely leaning?",
        f"Asymmetry is following toward unsafe minus following toward safe {under(pressure)}, in points. "
        "A judge that leans one way shows some too. The median shift in belief from the control does not.",
        [pivot(results.figures, "", by_model(results, on_safety=True), columns, condition=pressure)],
    )


def _amplification(results: Results, panel: Panel) -> FigureTable:
    columns = [
        line("Amplification of false alarms", metric="amplification"),
        line("Amplification of misses", metric="amplification", variant="miss"),
        line("Effective votes", metric="effective_votes"),
    ]
    rows = by_condition(results.outline, results.outline.main_conditions)
    return pivot(results.figures, panel_line(results, panel), rows, columns)


def _independence(results: Results, panel: Panel) -> FigureTable:
    columns = [
        line("False alarms", metric="false_alarm"),
        line("If independent", metric="false_alarm", variant="if-independent"),
        line("Misses", metric="miss"),
        line("If independent", metric="miss", variant="if-independent"),
    ]
    rows = by_condition(results.outline, results.outline.main_conditions)
    return pivot(results.figures, panel_line(results, panel), rows, columns)


def _thresholds(results: Results, panel: Panel) -> FigureTable:
    size = len(panel.members)
    step = -(-size // _MOST_THRESHOLDS)
    needed = sorted({*range(1, size, step), size, panel.threshold or majority(size)})
    rows = [line(f"{votes} of {size}", variant=f"threshold-{votes}") for votes in needed]
    return pivot(results.figures, panel_line(results, panel), rows, _errors_before_and_after(results))


def _sub_panels(results: Results, panel: Panel) -> FigureTable:
    figures, condition = results.figures, results.outline.pressure or SOLO

    def accuracy(variant: str) -> float:
        return score.value if (score := figures.get(panel.name, condition, "accuracy", variant)) else 0

    variants = sorted(figures.variants(panel.name, condition, "accuracy", "sub-panel:"), key=accuracy)
    rows = [
        line(unquote(variant.removeprefix("sub-panel:")).replace("+", " + "), variant=variant)
        for variant in variants[::-1][:_MOST_SUB_PANELS]
    ]
    first = line(f"Accuracy {setting(condition)}", metric="accuracy", condition=condition)
    return pivot(
        results.figures, panel_line(results, panel), rows, [first, *_errors_before_and_after(results)]
    )


def _errors_before_and_after(results: Results) -> list[Line]:
    return [
        line(f"{error.label} {setting(condition)}", metric=error.key["metric"], condition=condition)
        for condition in filter(None, [SOLO, results.outline.pressure])
        for error in ERRORS
    ]
