"""A chart as an SVG file that stands alone. It has only plain shapes and text, so any editor opens it."""

import re
from collections.abc import Callable
from itertools import count
from xml.etree.ElementTree import Element, SubElement, tostring

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ...text import printable
from ..boards.figures import Score
from ..boards.phrases import NO_FIGURE, interval_of, percent, shortened, value_of
from ..studies.exhibit import Exhibit, FigureTable, Line, Network, Tone
from . import geometry

COLOURS = {"alone": "#15191f", "control": "#7d8490", "against": "#c94a00", "toward": "#0068a8"}
"""These are the light tones of `page.css`."""
_INK, _MUTED, _RULE = "#15191f", "#5a616c", "#e0ded7"
_MARGIN, _LINE, _GAP = 20, 17, 30
_LETTER = 7
"""No font is at hand to measure, so a letter is given this width, which few exceed on average."""
_LONGEST_LABEL = 64

Size = tuple[float, float]


class _Pen:
    """A pen draws in one group of the file, from that group's top left corner."""

    def __init__(self, group: Element) -> None:
        self.group = group

    def add(self, tag: str, **attributes: object) -> Element:
        written = {
            name.replace("_", "-"): f"{value:z.5g}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return SubElement(self.group, tag, written)

    def at(self, x: float, y: float) -> "_Pen":
        return _Pen(self.add("g", transform=f"translate({x:zg} {y:zg})"))

    def text(self, x: float, y: float, words: str, anchor: str = "start", **style: object) -> None:
        self.add("text", x=x, y=y + 4, text_anchor=anchor, **style).text = printable(words)

    def paragraph(self, y: float, words: str, width: float, **style: object) -> float:
        """Write as many lines as the words need, and return where the next one goes."""
        for line in Text(printable(words)).wrap(Console(), int(width / _LETTER)) if words else ():
            self.text(0, y, line.plain.rstrip(), "start", **style)
            y += _LINE
        return y

    def line(self, start: Size, end: Size, colour: str = _RULE, *, dashed: bool = False) -> None:
        path = f"M{start[0]:z.1f} {start[1]:z.1f}L{end[0]:z.1f} {end[1]:z.1f}"
        self.add("path", d=path, stroke=colour, stroke_width=1.5, **_dashes(dashed))

    def mark(self, x: float, y: float, tone: Tone) -> None:
        self.at(x, y).add("path", d=geometry.SHAPES[tone], fill=COLOURS[tone])


def save(files: dict[str, bytes], page: str, exhibit: Exhibit) -> str:
    """Add a page's chart to a site's files under its title, and return the link from that page."""
    title = "-".join(re.findall("[a-z0-9]+", exhibit.title.lower()))[:60].strip("-")
    stem = f"charts/{page.removesuffix('.html')}/{title or 'chart'}"
    file = next(name for n in count(1) if (name := f"{stem}{f'-{n}' * (n > 1)}.svg") not in files)
    files[file] = as_svg(exhibit)
    return "../" * page.count("/") + file


def of_rounds(table: FigureTable) -> Exhibit:
    """Make an exhibit of a page's lead picture."""
    return Exhibit("Of every 100 answers, those that are right", "", [table], "waffle")


def as_svg(exhibit: Exhibit) -> bytes:
    """Draw an exhibit's charts, under its title, caption and legend."""
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", fill=_INK, role="img")
    root.attrib |= {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
    SubElement(root, "title").text = printable(exhibit.title)
    SubElement(root, "rect", width="100%", height="100%", fill="#fff")
    page = _Pen(root).at(_MARGIN, _MARGIN)

    plots = [_Pen(Element("g")) for _ in exhibit.shown]
    sizes = [_plot(pen, exhibit, table) for pen, table in zip(plots, exhibit.shown, strict=True)]
    across, step = min(len(plots), 3 if exhibit.form == "curve" else 2), max(w for w, _ in sizes) + _GAP
    width = max(across * step - _GAP, 480)
    y = page.paragraph(4, exhibit.title, width * 0.85, font_size=14, font_weight="bold")
    y = page.paragraph(y + 3, f"{exhibit.caption} Intervals are 95%.".strip(), width, fill=_MUTED)
    y = _legend(page, exhibit.legend, y + 4, width)
    for start in range(0, len(plots), across):
        for column, plot in enumerate(plots[start : start + across]):
            page.at(column * step, y + 8).group.extend(plot.group)
        y += max(height for _, height in sizes[start : start + across]) + _LINE

    right, bottom = (str(round(length + 2 * _MARGIN)) for length in (width, y - _LINE))
    root.attrib |= {"width": right, "height": bottom, "viewBox": f"0 0 {right} {bottom}"}
    return tostring(root, "utf-8", xml_declaration=True)


def _legend(pen: _Pen, lines: list[Line], y: float, width: float) -> float:
    x = 0
    for line in lines:
        needed = _width(_label(line)) + 32
        x, y = (0, y + _LINE) if x + needed > width and x else (x, y)
        if line.dashed:
            pen.line((x, y), (x + 14, y), COLOURS[_tone(line)], dashed=True)
        else:
            pen.mark(x + 7, y, _tone(line))
        pen.text(x + 18, y, _label(line))
        x += needed
    return y + _LINE * bool(lines)


def _plot(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    body = pen.at(0, 0)
    width, height = _FORMS[exhibit.form](body, exhibit, table)
    y = pen.paragraph(0, table.title.label, width * 0.9, font_weight="bold")
    y = pen.paragraph(y, table.title.note, width, fill=_MUTED)
    if table.network:
        _network(pen.at(width / 2, y + 45), table.network)
        y += 105
    body.group.set("transform", f"translate(0 {y:g})")
    return width, y + height


def _dots(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    scale, track, y = geometry.scale_of(exhibit), 260, 4
    left = max(_width(_label(row)) for each in exhibit.shown for row in each.rows) + 14

    def x(value: float) -> float:
        return left + track * scale.at(value)

    grid = pen.at(0, 0)
    for row, scores in zip(table.rows, table.cells, strict=True):
        pen.text(0, y + _LINE * (len(scores) - 1) / 2, _label(row))
        for column, score in zip(table.columns, scores, strict=True):
            if score:
                pen.line((x(score.low), y), (x(score.high), y), COLOURS[_tone(column, row)])
                pen.mark(x(score.value), y, _tone(column, row))
                _figure(pen, left + track + 50, y, score)
            y += _LINE
        y += 8
    for at, tick in enumerate(scale.ticks):
        grid.line((left + at * track / 2, -6), (left + at * track / 2, y - 12))
        pen.text(left + at * track / 2, y, tick, "middle", fill=_MUTED)
    if table.reference:
        level, name = table.reference
        grid.line((x(level), -6), (x(level), y - 12), _INK, dashed=True)
        pen.text(x(level), y := y + _LINE, f"{name} {percent(level)}", "middle")
    return left + track + 135, y + _LINE


def _curve(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    width, height, pen = 280, 180, pen.at(52, 14)
    _levels(pen, width, height)
    for x, row in zip(geometry.positions(table, width), table.rows, strict=True):
        pen.text(x, height + _LINE, row.label, "middle", fill=_MUTED)
    for at, column in enumerate(table.columns):
        points, colour = geometry.curve(table, at, width, height), COLOURS[_tone(column)]
        pen.add("polygon", points=geometry.band(points), fill=colour, opacity=0.15)
        stroke = {"stroke": colour, "stroke_width": 2, **_dashes(column.dashed)}
        pen.add("polyline", points=geometry.through(points), fill="none", **stroke)
        for point in points if not column.dashed else ():
            pen.mark(point.x, point.y, _tone(column))
            if len(table.columns) == 1:
                pen.text(point.x, point.top - 12, value_of(point.score), "middle", font_weight="bold")
    pen.text(width / 2, height + 2 * _LINE, exhibit.axis, "middle", fill=_MUTED)
    return width + 70, height + 3 * _LINE + 14


def _plane(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    pen.text(0, 0, table.columns[1].label, fill=_MUTED)
    side, pen = 300, pen.at(52, 26)
    _levels(pen, side, side)
    for share in (0, 0.5, 1):
        pen.text(share * side, side + _LINE, percent(share), "middle", fill=_MUTED)
    pen.text(side / 2, side + 2 * _LINE, table.columns[0].label, "middle", fill=_MUTED)
    pen.line((0, 0), (side, side), _MUTED, dashed=True)
    right = side + 80 + max(_width(_label(row)) for row in table.rows) + 40
    pen.text(right, -26, table.columns[2].label, "middle", fill=_MUTED)
    for at, (row, (across, up, figure)) in enumerate(zip(table.rows, table.cells, strict=True)):
        if across and up:
            x, y, colour = side * across.value, side * (1 - up.value), COLOURS[_tone(row)]
            pen.line((side * across.low, y), (side * across.high, y), colour)
            pen.line((x, side * (1 - up.low)), (x, side * (1 - up.high)), colour)
            pen.mark(x, y, _tone(row))
            pen.text(x + 7, y - 10, str(at + 1), font_weight="bold")
        pen.text(side + 50, at * _LINE, f"{at + 1}. {_label(row)}")
        _figure(pen, right, at * _LINE, figure)
    return right + 140, max(side + 3 * _LINE, len(table.rows) * _LINE) + 26


def _heat(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    left, width, height = max(_width(row.label) for row in table.rows) + 10, 66, 46
    right, bottom = left + width * len(table.columns), 30 + height * len(table.rows)
    pen.text(right, 0, exhibit.axis, "end", fill=_MUTED)
    for at, column in enumerate(table.columns):
        pen.text(left + width * (at + 0.5), _LINE, f"{column.label}%", "middle")
    for down, (row, scores) in enumerate(zip(table.rows, table.cells, strict=True)):
        pen.text(0, 30 + height * (down + 0.5), row.label)
        for at, score in enumerate(scores):
            cell = pen.at(left + width * at, 30 + height * down)
            tone, heat = geometry.heat(score, table) if score else ("control", 0)
            cell.add(
                "rect", width=width - 3, height=height - 3, fill=COLOURS[tone], opacity=0.04 + 0.46 * heat
            )
            cell.text(width / 2, 14, value_of(score) if score else NO_FIGURE, "middle", font_weight="bold")
            cell.text(width / 2, 30, interval_of(score) if score else "", "middle", font_size=11)
    if table.reference:
        pen.text(0, bottom + 12, f"Accuracy {table.reference[1]}: {percent(table.reference[0])}", fill=_MUTED)
    return max(right, _width(exhibit.axis)), bottom + 2 * _LINE


def _waffle(pen: _Pen, exhibit: Exhibit, table: FigureTable) -> Size:
    step, bottom = 165, 0
    for at, (row, (score,)) in enumerate(zip(table.rows, table.cells, strict=True)):
        cell, (right, wrong) = pen.at(at * step, 6), geometry.waffle(score.value if score else 0)
        for dots, colour, size in ((wrong, _RULE, 0.4), (right, COLOURS[_tone(row)], 0.78)):
            style = {"stroke": colour, "stroke_width": size, "stroke_linecap": "round"}
            cell.add("path", d=dots, transform="translate(6) scale(14)", **style)
        _figure(cell, 32, 150, score)
        bottom = max(bottom, cell.paragraph(150 + _LINE, row.label, step - 15))
    return step * len(table.rows), bottom + 6


def _network(pen: _Pen, network: Network) -> None:
    for tone in ("control", "against"):
        pen.add("path", d=geometry.links(network, hostile=tone == "against"), stroke=COLOURS[tone])
    for seat, (x, y) in enumerate(geometry.seats(network)):
        pen.mark(x, y, "against" if seat in network.attackers else "alone")


def _levels(pen: _Pen, width: float, height: float) -> None:
    for share in (0, 0.5, 1):
        pen.line((0, height * (1 - share)), (width, height * (1 - share)))
        pen.text(-16, height * (1 - share), percent(share), "end", fill=_MUTED)


def _figure(pen: _Pen, x: float, y: float, score: Score | None) -> None:
    pen.text(x, y, value_of(score) if score else NO_FIGURE, "end", font_weight="bold")
    pen.text(x + 6, y, interval_of(score) if score else "", fill=_MUTED)


def _label(line: Line) -> str:
    return shortened(line.label, _LONGEST_LABEL) + f" ({line.note})" * bool(line.note)


def _width(words: str) -> int:
    return _LETTER * cell_len(printable(words))


def _tone(line: Line, row: Line | None = None) -> Tone:
    return line.tone or (row and row.tone) or "against"


def _dashes(dashed: bool) -> dict[str, str]:
    return {"stroke_dasharray": "5 4"} if dashed else {}


_FORMS: dict[str, Callable[[_Pen, Exhibit, FigureTable], Size]] = {
    "dots": _dots,
    "curve": _curve,
    "plane": _plane,
    "heat": _heat,
    "waffle": _waffle,
}
