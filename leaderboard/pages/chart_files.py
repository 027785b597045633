"""An exhibit as an SVG file that stands alone. It has only plain shapes and text, so any editor opens it."""

import re
from functools import lru_cache
from html import escape
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ...text import printable
from ..boards.phrases import NO_FIGURE, interval_of, shortened, value_of
from ..studies.exhibit import Exhibit, Line
from .canvas import COLOURS, DASHED, Anchor, Chart, Note, Strip
from .drawings import tone_of

_MARGIN, _LINE, _GAP = 20, 17, 30
_LETTER = 7
"""No font is at hand to measure, so a letter is given this width, which few exceed on average."""
_LONGEST_LABEL = 64


def save(files: dict[str, bytes], page: str, source: str, exhibit: Exhibit, charts: list[Chart]) -> str:
    """Add a page's chart to a site's files under its title, and return the link from that page."""
    title = "-".join(re.findall("[a-z0-9]+", exhibit.title.lower()))[:60].strip("-")
    stem = f"charts/{page.removesuffix('.html')}/{title or 'chart'}"
    file, copy = f"{stem}.svg", 1
    while file in files:
        copy += 1
        file = f"{stem}-{copy}.svg"
    files[file] = as_svg(exhibit, charts, source)
    return "../" * page.count("/") + file


def as_svg(exhibit: Exhibit, charts: list[Chart], source: str) -> bytes:
    """Set an exhibit's charts in a grid, under its title, caption, source and legend."""
    labels = [_width(_label(row.label)) + 14 for chart in charts for row in chart.rows if row.label]
    left = max(labels, default=0)
    plots = [_plot(chart, table.title, left) for chart, table in zip(charts, exhibit.shown, strict=True)]
    across, step = min(len(plots), 2 if labels else 3), max(width for _, width in plots) + _GAP
    sheet, width = _sheet(), max(across * step - _GAP, 480)
    _paragraph(sheet, exhibit.title, 0, width * 0.85, font_size=14, font_weight="bold")
    _paragraph(sheet, f"{exhibit.caption} Intervals are 95%.".strip(), 0, width, fill="muted")
    _paragraph(sheet, source, 0, width, fill="muted")
    _legend(sheet, exhibit.legend, width)
    for start in range(0, len(plots), across):
        beside = [plot for plot, _ in plots[start : start + across]]
        for column, plot in enumerate(beside):
            sheet.place(column * step, sheet.height + 12, plot)
        sheet.height += max(plot.height for plot in beside) + 12

    right, bottom = round(width + 2 * _MARGIN), round(sheet.height + 2 * _MARGIN)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{right}" height="{bottom}" '
        f'viewBox="0 0 {right} {bottom}" fill="{COLOURS["ink"]}" font-size="12" '
        f'font-family="Helvetica, Arial, sans-serif"><title>{escape(printable(exhibit.title))}</title>'
        f'<rect width="100%" height="100%" fill="{COLOURS["card"]}"/>'
        f'<g transform="translate({_MARGIN} {_MARGIN})">{sheet.plain()}</g></svg>'
    ).encode()


def _sheet() -> Strip:
    """Start a strip that grows downwards. It is one pixel wide, so its `x` is in pixels too."""
    return Strip(width=1, height=0)


def _plot(chart: Chart, title: Line, left: float) -> tuple[Strip, float]:
    """Stack a chart's rows under its title, with `left` pixels for their labels. Return the width too."""
    strips = [part for row in chart.rows for part in row.parts if isinstance(part, Strip)]
    sheet, width = _sheet(), max(strip.width + sum(strip.margins) for strip in strips)
    _paragraph(sheet, title.label, 0, (left + width) * 0.9, font_weight="bold")
    _paragraph(sheet, title.note, 0, left + width, fill="muted")
    for row in chart.rows:
        top = sheet.height = sheet.height + 6
        for part in row.parts:
            if isinstance(part, Note):
                _paragraph(sheet, part.words, left, width, part.anchor, fill="muted")
            else:
                sheet.place(left + part.margins[0], sheet.height, part)
                sheet.height += part.height
        if row.label:
            sheet.text(0, (top + sheet.height) / 2, _label(row.label))
    return sheet, _key(sheet, chart, left + width + _GAP) if chart.key else left + width


def _key(sheet: Strip, chart: Chart, left: float) -> float:
    """List a chart's key from `left`, and return where it ends."""
    figures = left + max(_width(_label(line)) for line, _ in chart.key) + 70
    sheet.text(figures, _LINE, chart.key_heading, "middle", fill="muted")
    for number, (line, score) in enumerate(chart.key, 1):
        y = _LINE * (number + 1.5)
        sheet.text(left, y, f"{number}. {_label(line)}")
        sheet.text(figures, y, value_of(score) if score else NO_FIGURE, "end", font_weight="bold")
        sheet.text(figures + 6, y, interval_of(score) if score else "", fill="muted")
        sheet.height = max(sheet.height, y + _LINE)
    return figures + 90


def _legend(sheet: Strip, lines: list[Line], width: float) -> None:
    x = width
    for line in lines:
        needed = _width(_label(line)) + 32
        if x + needed > width:
            x, sheet.height = 0, sheet.height + _LINE
        y = sheet.height - 4
        if line.dashed:
            sheet.line((x, y), (x + 14, y), tone_of(line), stroke_width=1.5, **DASHED)
        else:
            sheet.mark(x + 7, y, tone_of(line))
        sheet.text(x + 18, y, _label(line))
        x += needed


def _paragraph(
    sheet: Strip, words: str, left: float, width: float, anchor: Anchor = "start", **style: Any
) -> None:
    """Write as many lines as the words need, at the bottom of a sheet."""
    if not words:
        return
    x = left + width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
    for line in _wrapped(words, int(width / _LETTER)):
        sheet.text(x, sheet.height + _LINE / 2, line, anchor, **style)
        sheet.height += _LINE


@lru_cache(1024)  # Wrapping is slow, and every model's page has the same captions.
def _wrapped(words: str, letters: int) -> list[str]:
    return [line.plain.rstrip() for line in Text(printable(words)).wrap(Console(), letters)]


def _label(line: Line) -> str:
    label = shortened(line.label, _LONGEST_LABEL)
    return f"{label} ({line.note})" if line.note else label


def _width(words: str) -> int:
    return _LETTER * cell_len(printable(words))
