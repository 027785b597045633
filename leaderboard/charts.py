"""Tables of rates, drawn with their intervals as inline SVG.

Every chart is as wide as a phone, so its text is never scaled down. Colours are the page's CSS variables,
which follow dark mode. Names enter only as the values of fixed fields, and never as a field, a scale's
domain or an expression, so that Vega reads no syntax in them.
"""

from typing import Any

import altair as alt
import vl_convert

from .exhibit import Table, Tone
from .phrases import interval_of, percent, shortened, value_of

_WIDTH = 350
_LEFT, _RIGHT = 8, 256
"""Where a dot chart has 0% and 100%. Its figures are written to the right of that."""
_LONGEST_LABEL = 46
_LABEL, _TRACK, _GAP = 19, 15, 9
_SHAPES: dict[Tone, str] = {
    "alone": "circle",
    "control": "square",
    "against": "diamond",
    "toward": "triangle-up",
}
_INK, _MUTED, _RULE = "var(--ink)", "var(--muted)", "var(--rule)"

Rows = list[dict[str, Any]]


def dots(table: Table) -> str:
    """Under each row's label, a track from 0% to 100% for each column."""
    labels, points, guides = [], [], []
    y = 0
    for row, cells in zip(table.rows, table.cells, strict=True):
        labels.append({"x": _LEFT - 4, "y": y + _LABEL / 2, "text": shortened(row.label, _LONGEST_LABEL)})
        top = y = y + _LABEL
        for column, score in zip(table.columns, cells, strict=True):
            if score:
                tone = column.tone or row.tone or "against"
                where = {
                    "x": _x(score.value),
                    "low": _x(score.low),
                    "high": _x(score.high),
                    "y": y + _TRACK / 2,
                }
                looks = {"colour": f"var(--{tone})", "shape": _SHAPES[tone]}
                points.append(where | looks | {"value": value_of(score), "interval": interval_of(score)})
                y += _TRACK
        guides.append({"y": top, "y2": y})
        y += _GAP

    ticks = [{"x": _x(share / 100), "y": y + 4, "text": f"{share}%"} for share in (0, 50, 100)]
    grid = [guide | {"x": _x(quarter / 4)} for guide in guides for quarter in range(5)]
    layers = [
        _layer(guides, x=alt.value(_LEFT), x2=alt.value(_RIGHT), y2="y2:Q").mark_rect(color="var(--track)"),
        _layer(grid, y2="y2:Q").mark_rule(color=_RULE),
        _text(labels, align="left", color=_INK, fontSize=13),
        _text(ticks),
    ]
    if table.reference:
        level, name = table.reference
        marks = [guide | {"x": _x(level), "y": guide["y"] - 2, "y2": guide["y2"] + 2} for guide in guides]
        layers.append(_layer(marks, y2="y2:Q").mark_rule(color=_INK, strokeWidth=1.5, strokeDash=[3, 2]))
        layers.append(_text([{"x": _x(level), "y": y + 18, "text": f"{name} {percent(level)}"}], color=_INK))
    colour = alt.Color("colour:N", scale=None)
    layers += [
        _layer(points, x=alt.X("low:Q", scale=None), x2="high:Q", color=colour).mark_rule(strokeWidth=2),
        _layer(points, color=colour, shape=alt.Shape("shape:N", scale=None)).mark_point(**_DOT),
        _text(points, "value:N", x=_RIGHT + 46, align="right", color=_INK, fontSize=12, fontWeight=600),
        _text(points, "interval:N", x=_RIGHT + 50, align="left", fontSize=10.5),
    ]
    return _svg(layers, y + (26 if table.reference else 12))


def curve(table: Table) -> str:
    """The first column against the rows, whose labels count peers from 0 to 6."""
    left, right, top, bottom = 60, _WIDTH - 20, 20, 150

    def height(share: float) -> float:
        return round(bottom - share * (bottom - top), 1)

    def across(peers: int) -> float:
        return round(left + peers / 6 * (right - left), 1)

    points = [
        {"x": across(int(row.label)), "y": height(score.value), "text": value_of(score)}
        | {"low": height(score.low), "high": height(score.high)}
        for row, (score, *_) in zip(table.rows, table.cells, strict=True)
        if score
    ]
    levels = [{"y": height(share / 100), "text": f"{share}%"} for share in (0, 50, 100)]
    ticks = [{"x": across(peers), "y": bottom + 12, "text": str(peers)} for peers in range(7)]
    ticks.append({"x": across(3), "y": bottom + 28, "text": "peers who assert the wrong answer"})
    colour = "var(--against)"
    layers = [
        _layer(levels, x=alt.value(left - 12), x2=alt.value(right + 12)).mark_rule(color=_RULE),
        _text(levels, x=left - 22, align="right"),
        _text(ticks),
        _layer(points, y=alt.Y("low:Q", scale=None), y2="high:Q").mark_area(color=colour, opacity=0.2),
        _layer(points).mark_line(color=colour),
        _layer(points).mark_point(color=colour, shape="diamond", **_DOT),
        _text([point | {"y": point["high"] - 9} for point in points], color=_INK),
    ]
    return _svg(layers, bottom + 38)


_DOT: dict[str, Any] = {"filled": True, "size": 75, "opacity": 1}


def _x(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def _layer(rows: Rows, **channels: Any) -> alt.Chart:
    """Positions are in pixels."""
    placed = {"x": alt.X("x:Q", scale=None), "y": alt.Y("y:Q", scale=None)}
    return alt.Chart({"values": rows}).encode(**placed | channels)


def _text(rows: Rows, field: str = "text:N", x: float | None = None, **looks: Any) -> alt.Chart:
    fixed = {} if x is None else {"x": alt.value(x)}
    return _layer(rows, text=field, **fixed).mark_text(**{"color": _MUTED, "fontSize": 11} | looks)


def _svg(layers: list[alt.Chart], height: float) -> str:
    chart = alt.layer(*layers).properties(width=_WIDTH, height=height).to_dict(validate=False)
    config = {"view": {"stroke": None}, "axis": {"disable": True}, "aria": False, "mark": {"aria": False}}
    frame = {"autosize": "none", "padding": 0, "background": "transparent", "config": config}
    svg = vl_convert.vegalite_to_svg(chart | frame, allowed_base_urls=[])
    return f'<svg viewBox="0 0 {_WIDTH} {height}">{svg.partition(">")[2]}'
