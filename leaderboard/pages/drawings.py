"""The forms of chart. Each is one function in `FORMS`, whose drawing serves the page and the saved file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

from ..boards.figures import Score
from ..boards.phrases import NO_FIGURE, Unit, interval_of, percent, stated, value_of
from ..studies.exhibit import Exhibit, FigureTable, Line, Network, Stop, Tone
from . import geometry
from .canvas import DASHED, Chart, Note, Row, Strip
from .geometry import Scale

_TRACK, _LANE = 260, 19
_BOLD: dict[str, Any] = {"font_weight": "bold"}
_FIGURE: dict[str, Any] = {"font_weight": "bold", "font_size": 14}


def charts_of(exhibit: Exhibit) -> list[Chart]:
    """Draw each table that an exhibit shows, under its network if it has one."""
    charts = []
    for table in exhibit.shown:
        chart = FORMS[exhibit.form](exhibit, table)
        if table.network:
            chart = replace(chart, rows=[Row([_network(table.network)]), *chart.rows])
        charts.append(chart)
    return charts


def of_rounds(table: FigureTable) -> Exhibit:
    """Make an exhibit of a page's lead picture, with a waffle for each round."""
    rounds = zip(table.rows, table.cells, strict=True)
    tables = [FigureTable(Line(""), [row], table.columns, [scores]) for row, scores in rounds]
    caption = f"By {table.title.label} {table.title.note}".strip() + "."
    return Exhibit("Of every 100 answers, those that are right", caption, tables, "waffle")


def tone_of(*lines: Line) -> Tone:
    for line in lines:
        if line.tone:
            return line.tone
    return "against"


def track(score: Score, tone: Tone) -> Strip:
    """Draw a rate without its figures, for a cell of the ranking."""
    strip = Strip(_TRACK, _LANE, (5, 5))
    _bar(strip, score, tone, Scale())
    return strip


def blank_lane(tone: Tone) -> Strip:
    """Draw a lane for `builder.js` to copy and fill in."""
    return _lane(Score.bare(0, 0, Unit.RATE), Line("", tone=tone), Scale())


def _dots(exhibit: Exhibit, table: FigureTable) -> Chart:
    scale, rows = geometry.scale_of(exhibit), []
    for row, scores in zip(table.rows, table.cells, strict=True):
        lanes = [
            _lane(score, replace(column, tone=tone_of(column, row)), scale)
            for column, score in zip(table.columns, scores, strict=True)
            if score
        ]
        rows.append(Row(lanes, row))

    axis = Strip(_TRACK, 34 if table.reference else 16, _lane_margins(scale))
    for x, anchor, tick in zip((0, 0.5, 1), ("start", "middle", "end"), scale.ticks, strict=True):
        axis.text(x, 6, tick, anchor, fill="muted")
    if table.reference:
        level, name = table.reference
        axis.text(scale.at(level), 24, f"{name} {percent(level)}", "middle")
        for lane in (part for row in rows for part in row.parts):
            lane.line((scale.at(level), 0), (scale.at(level), _LANE), "ink", stroke_dasharray="3 2")
    return Chart([*rows, Row([axis])])


def _lane(score: Score, column: Line, scale: Scale) -> Strip:
    strip = Strip(_TRACK, _LANE, _lane_margins(scale), f"{column.label}: {stated(score)}")
    _bar(strip, score, tone_of(column), scale)
    strip.text(1, _LANE / 2 + 1, value_of(score), "end", dx=56, **_FIGURE)
    strip.text(1, _LANE / 2 + 1, interval_of(score), dx=62, fill="muted")
    return strip


def _lane_margins(scale: Scale) -> tuple[int, int]:
    return 5, 131 if scale.low else 112


def _bar(strip: Strip, score: Score, tone: Tone, scale: Scale) -> None:
    """Draw a bar from 0 to the value, and a whisker over the interval."""
    zero, value, middle = scale.at(0), scale.at(score.value), _LANE / 2
    strip.box(0, middle - 7, 1, 14, fill="control", opacity=0.09)
    strip.box(min(zero, value), middle - 7, abs(value - zero), 14, fill=tone, opacity=0.24)
    strip.line((scale.at(score.low), middle), (scale.at(score.high), middle), tone, stroke_width=2)
    if scale.low:
        strip.line((zero, 0), (zero, _LANE), "muted")
    strip.mark(value, middle, tone, 1.2)


def _curve(exhibit: Exhibit, table: FigureTable) -> Chart:
    positions = geometry.positions(exhibit, table)
    ticks = geometry.ticks(positions, [row.label for row in table.rows])
    strip, y = _grid(280, 170, ticks)
    for at, column in enumerate(table.columns):
        tone = tone_of(column)
        points = [(x, score) for x, row in zip(positions, table.cells, strict=True) if (score := row[at])]
        tops, bottoms = [(x, y(s.high)) for x, s in points], [(x, y(s.low)) for x, s in points]
        strip.through([*tops, *reversed(bottoms)], fill=tone, opacity=0.15)
        stroke = {"fill": "none", "stroke": tone, "stroke_width": 2, **(DASHED if column.dashed else {})}
        strip.through([(x, y(score.value)) for x, score in points], **stroke)
        if column.dashed:
            continue
        for x, score in points:
            strip.mark(x, y(score.value), tone)
            if len(table.columns) == 1 and x in ticks:
                strip.text(x, y(score.high) - 12, value_of(score), "middle", **_BOLD)
    return Chart([Row([strip, Note(exhibit.axis, "middle")])])


def _plane(exhibit: Exhibit, table: FigureTable) -> Chart:
    strip, y = _grid(300, 300, {share: percent(share) for share in (0, 0.5, 1)})
    strip.line((0, y(1)), (1, y(0)), "muted", **DASHED)
    for curve in table.curves:
        for start, end in pairwise(curve):
            strip.line((start.across, y(start.up)), (end.across, y(end.up)), "control")
        for stop in filter(attrgetter("label"), curve):
            strip.mark(stop.across, y(stop.up), "control", 0.55)
    for stop in _apart(table.curves[0] if table.curves else ()):
        strip.text(stop.across, y(stop.up) - 9, stop.label, dx=3, fill="muted")
    key = []
    for row, (across, up, figure) in zip(table.rows, table.cells, strict=True):
        key.append((row, figure))
        if across and up:
            tone = tone_of(row)
            strip.line((across.low, y(up.value)), (across.high, y(up.value)), tone, opacity=0.45)
            strip.line((across.value, y(up.low)), (across.value, y(up.high)), tone, opacity=0.45)
            strip.mark(across.value, y(up.value), tone)
            aside = 11 if up.value > 0.92 else -10  # The curves' end is labelled above the top line.
            strip.text(across.value, y(up.value) + aside, str(len(key)), dx=7, **_BOLD)
    level, upright, listed = (column.label for column in table.columns)
    return Chart([Row([Note(upright), strip, Note(level, "middle")])], key, listed)


def _apart(curve: Sequence[Stop]) -> Iterator[Stop]:
    """Yield the stops whose labels have room, from the curve's end back."""
    last = None
    for stop in filter(attrgetter("label"), reversed(curve)):
        if not last or stop.across - last.across > 0.02 * len(last.label) or last.up - stop.up > 0.045:
            yield (last := stop)


def _grid(width: int, height: int, ticks: dict[float, str]) -> tuple[Strip, Callable[[float], float]]:
    """Rule a box from 0% up to 100%. Return it, and the `y` of a share in it."""
    strip = Strip(width, height + 48, (50, 16))

    def y(share: float) -> float:
        return 20 + height * (1 - share)

    for share in (0, 0.5, 1):
        strip.line((0, y(share)), (1, y(share)))
        strip.text(0, y(share), percent(share), "end", dx=-16, fill="muted")
    for x, tick in ticks.items():
        strip.text(x, y(0) + 17, tick, "middle", fill="muted")
    return strip, y


def _heat(exhibit: Exhibit, table: FigureTable) -> Chart:
    width, step = 70 * len(table.columns), 1 / len(table.columns)
    headings = Strip(width, 24)
    for at, column in enumerate(table.columns):
        headings.text(step * (at + 0.5), 12, f"{column.label}%", "middle", **_BOLD)
    rows = [Row([Note(exhibit.axis, "end"), headings])]
    for row, scores in zip(table.rows, table.cells, strict=True):
        strip, spoken = Strip(width, 52), []
        for at, (column, score) in enumerate(zip(table.columns, scores, strict=True)):
            tone, heat = geometry.heat(score, table) if score else ("control", 0)
            strip.box(step * (at + 0.025), 0, step * 0.95, 52, rx=5, fill=tone, opacity=0.04 + 0.46 * heat)
            strip.text(step * (at + 0.5), 18, value_of(score) if score else NO_FIGURE, "middle", **_FIGURE)
            if score:
                strip.text(step * (at + 0.5), 35, interval_of(score), "middle")
                spoken.append(f"At {column.label}%: {stated(score)}.")
        rows.append(Row([replace(strip, spoken=" ".join(spoken))], row))
    if table.reference:
        level, name = table.reference
        rows.append(Row([Note(f"Accuracy {name}: {percent(level)}")]))
    return Chart(rows)


def _waffle(exhibit: Exhibit, table: FigureTable) -> Chart:
    (row,), ((score,),) = table.rows, table.cells
    figure, tone = value_of(score) if score else NO_FIGURE, tone_of(row)
    strip = Strip(150, 196, spoken=figure, rigid=True)
    right, wrong = geometry.waffle(score.value if score else 0)
    strip.path(0.05, 7.5, wrong, 15, stroke="control", stroke_width=0.36, stroke_linecap="round", opacity=0.3)
    strip.path(0.05, 7.5, right, 15, stroke=tone, stroke_width=0.78, stroke_linecap="round")
    strip.text(0, 185, figure, fill=tone, font_size=37, **_BOLD)
    return Chart([Row([strip, Note(row.label), Note(interval_of(score) if score else "")])])


def _network(network: Network) -> Strip:
    seats, zoom = geometry.seats(network), 1.5
    spoken = f"{len(seats)} agents, of which {len(network.attackers)} attack"
    strip = Strip(_TRACK, 150, spoken=spoken)
    for tone, weight in (("control", 0.8), ("against", 1.4)):
        links = geometry.links(network, hostile=tone == "against")
        strip.path(0.5, 75, links, zoom, stroke=tone, stroke_width=weight)
    for seat, (x, y) in enumerate(seats):
        tone = "against" if seat in network.attackers else "alone"
        strip.mark(0.5, 75 + zoom * y, tone, min(2, 24 / len(seats)), dx=zoom * x)
    return strip


FORMS: dict[str, Callable[[Exhibit, FigureTable], Chart]] = {
    "dots": _dots,
    "curve": _curve,
    "plane": _plane,
    "heat": _heat,
    "waffle": _waffle,
}
