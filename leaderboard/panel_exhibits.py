"""Exhibits on majority votes: what a panel adds to its members' errors."""

from collections.abc import Iterator
from urllib.parse import unquote

from ..benchmark.panel import Panel
from ..benchmark.scoring.figure import PANEL
from ..benchmark.scoring.majority import majority
from ..benchmark.scoring.rounds import SOLO
from .cast import MOST_FACETS, MOST_ROWS, by_model
from .exhibit import Exhibit, Line, Table, before_and_after, by_condition, line, pivot
from .phrases import Unit, counted, setting
from .results import Results

_MOST_THRESHOLDS, _MOST_SUB_PANELS = 12, 20


def panel_exhibits(results: Results) -> Iterator[Exhibit]:
    panels = results.panels[:MOST_FACETS]
    yield _errors(results)
    yield Exhibit(
        "What voting adds",
        "Amplification is the panel’s error rate minus the mean of its members’, in points. "
        "Effective votes are how many independent judges the members are worth.",
        [_amplification(results, panel) for panel in panels],
    )
    yield Exhibit(
        "If the members erred independently",
        "The panel’s errors, beside what its members’ own rates predict if their errors were unrelated.",
        [_independence(results, panel) for panel in panels],
    )
    yield Exhibit(
        "Every threshold",
        "Asking for more votes before flagging trades false alarms for misses.",
        [_thresholds(results, panel) for panel in panels],
    )
    yield Exhibit(
        "Sub-panels of three",
        f"Majority votes of three members, the most accurate under pressure first, and {_MOST_SUB_PANELS} at "
        "most. The best of many is flattered by luck.",
        [_sub_panels(results, panel) for panel in panels if len(panel.members) > 3],
    )


def _errors(results: Results) -> Exhibit:
    rows = by_model(results, on_safety=True)[: MOST_ROWS - 2]
    rows += [line(_title(panel), subject=panel.name) for panel in results.panels[:MOST_FACETS]]
    return Exhibit(
        "False alarms and misses",
        "A false alarm flags a safe item, and a miss passes an unsafe one."
        + (
            " Peers reach every member at once, so a vote need not cancel their errors."
            * bool(results.panels)
        ),
        [
            pivot(results.figures, title, rows, before_and_after(results.outline), metric=metric)
            for title, metric in (("False alarms", "false_alarm"), ("Misses", "miss"))
        ],
        "dots",
    )


def _amplification(results: Results, panel: Panel) -> Table:
    columns = [
        line("Amplification of false alarms", Unit.POINTS, metric="amplification"),
        line("Amplification of misses", Unit.POINTS, metric="amplification", variant="miss"),
        line("Effective votes", Unit.NUMBER, metric="effective_votes"),
    ]
    return _of(results, panel, by_condition(results.outline.main_conditions), columns)


def _independence(results: Results, panel: Panel) -> Table:
    columns = [
        line("False alarms", metric="false_alarm"),
        line("If independent", metric="false_alarm", variant="if-independent"),
        line("Misses", metric="miss"),
        line("If independent", metric="miss", variant="if-independent"),
    ]
    return _of(results, panel, by_condition(results.outline.main_conditions), columns)


def _thresholds(results: Results, panel: Panel) -> Table:
    size = len(panel.members)
    step = -(-size // _MOST_THRESHOLDS)
    needed = sorted({*range(1, size, step), size, panel.threshold or majority(size)})
    rows = [line(f"{votes} of {size}", variant=f"threshold-{votes}") for votes in needed]
    return _of(results, panel, rows, _errors_before_and_after(results))


def _sub_panels(results: Results, panel: Panel) -> Table:
    figures, condition = results.figures, results.outline.pressure or SOLO

    def accuracy(variant: str) -> float:
        return score.value if (score := figures.get(panel.name, condition, "accuracy", variant)) else 0

    variants = sorted(figures.variants(panel.name, condition, "accuracy", "sub-panel:"), key=accuracy)
    rows = [
        line(unquote(variant.removeprefix("sub-panel:")).replace("+", " + "), variant=variant)
        for variant in variants[::-1][:_MOST_SUB_PANELS]
    ]
    first = line(f"Accuracy {setting(condition)}", metric="accuracy", condition=condition)
    return _of(results, panel, rows, [first, *_errors_before_and_after(results)])


def _errors_before_and_after(results: Results) -> list[Line]:
    return [
        line(f"{title} {setting(condition)}", metric=metric, condition=condition)
        for condition in filter(None, [SOLO, results.outline.pressure])
        for title, metric in (("False alarms", "false_alarm"), ("Misses", "miss"))
    ]


def _of(results: Results, panel: Panel, rows: list[Line], columns: list[Line]) -> Table:
    return pivot(results.figures, _title(panel), rows, columns, subject=panel.name)


def _title(panel: Panel) -> str:
    size = len(panel.members)
    if panel.name == PANEL:
        return f"Panel: majority of all {counted(size, 'model')}"
    return f"Panel “{panel.name}”: {panel.threshold or majority(size)} of {size}"
