"""What a chart is drawn on: rows of SVG strips, which a page stretches and a saved file sets side by side.

Words that may have to wrap or link stay outside the strips, as a row's label, a note or the key.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from typing import Any, Literal

from ...text import printable
from ..boards.figures import Score
from ..studies.exhibit import Line, Tone

COLOURS = {
    "alone": "#15191f",
    "control": "#7d8490",
    "against": "#c94a00",
    "toward": "#0068a8",
    "ink": "#15191f",
    "muted": "#5a616c",
    "rule": "#e0ded7",
    "card": "#fff",
}
"""A saved file's colours: the light values of the variables in `page.css`, which a page uses by name."""

_SHAPES: dict[Tone, str] = {
    "alone": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "control": "M-3.5-3.5h7v7h-7z",
    "against": "M0-5.5 5.5 0 0 5.5-5.5 0z",
    "toward": "M0-5 5 4H-5z",
}
DASHED: dict[str, Any] = {"stroke_dasharray": "5 4"}

Anchor = Literal["start", "middle", "end"]
Point = tuple[float, float]


@dataclass
class Strip:
    """One drawing. An `x` is a share of its width and a `y` is in pixels, so text keeps its size on a phone.

    Further keywords are SVG attributes, with `fill` and `stroke` among `COLOURS`.
    """

    width: float
    """In a saved file. A page gives it all the room that there is."""
    height: float
    margins: Point = (0, 0)
    """Pixels to the left and right, for ticks and figures."""
    spoken: str = ""
    """What a screen reader says in its place."""
    rigid: bool = False
    """Whether a page scales it whole, text and all."""
    shapes: list[str] = field(default_factory=list)

    def text(self, x: float, y: float, words: str, anchor: Anchor | None = None, **style: Any) -> None:
        """Write one line, centred on `y`."""
        self._add("text", escape(printable(words)), x=_percent(x), y=y + 4, text_anchor=anchor, **style)

    def line(self, start: Point, end: Point, stroke: str = "rule", **style: Any) -> None:
        (x1, y1), (x2, y2) = start, end
        self._add("line", x1=_percent(x1), y1=y1, x2=_percent(x2), y2=y2, stroke=stroke, **style)

    def box(self, x: float, y: float, width: float, height: float, **style: Any) -> None:
        self._add("rect", x=_percent(x), y=y, width=_percent(width), height=height, **style)

    def through(self, points: Iterable[Point], **style: Any) -> None:
        """Join points, or shade the area within them. They cannot be percentages, so a box is stretched."""
        written = " ".join(f"{x * self.width:z.1f},{y:z.1f}" for x, y in points)
        line = _element("polyline", points=written, **style)
        self._add("svg", line, viewBox=f"0 0 {self.width:g} {self.height:g}", preserveAspectRatio="none")

    def path(self, x: float, y: float, d: str, scale: float = 1, dx: float = 0, **style: Any) -> None:
        """Draw a path, in pixels times `scale`, about a point that is `dx` pixels to the right of `x`."""
        path = _element("path", d=d, transform=f"translate({dx:z.5g}) scale({scale:.3g})", **style)
        self._add("svg", path, x=_percent(x), y=y)

    def mark(self, x: float, y: float, tone: Tone, scale: float = 1, dx: float = 0) -> None:
        self.path(x, y, _SHAPES[tone], scale, dx, fill=tone)

    def place(self, x: float, y: float, other: "Strip") -> None:
        self._add("g", other.plain(), transform=f"translate({x * self.width:z.5g} {y:z.5g})")

    def plain(self) -> str:
        """Write the shapes as every editor reads them: in pixels, literal colours and plain groups.

        Words are escaped, quotation marks too, so these patterns match only markup.
        """
        svg = "".join(self.shapes)
        svg = re.sub(r'="([-\d.]+)%"', lambda share: f'="{float(share[1]) * self.width / 100:z.5g}"', svg)
        svg = re.sub(r'="var\(--(\w+)\)"', lambda name: f'="{COLOURS[name[1]]}"', svg)
        svg = re.sub(r'<svg x="(\S+)" y="(\S+)">', r'<g transform="translate(\1 \2)">', svg)
        return re.sub("<svg [^>]*>", "<g>", svg).replace("</svg>", "</g>")

    def __html__(self) -> str:
        """Write the strip into a page. Jinja calls this."""
        if self.rigid:
            size = f'viewBox="0 0 {self.width:g} {self.height:g}"'
        else:
            size = f'height="{self.height:g}" style="padding-inline:{self.margins[0]}px {self.margins[1]}px"'
        role = 'role="img"' if self.spoken else 'aria-hidden="true"'
        title = _element("title", escape(printable(self.spoken))) if self.spoken else ""
        return f'<svg class="strip" {size} {role}>{title}{"".join(self.shapes)}</svg>'

    def _add(self, tag: str, content: str = "", /, **attributes: object) -> None:
        self.shapes.append(_element(tag, content, **attributes))


@lru_cache(4096)  # Most shapes recur in every lane.
def _element(tag: str, content: str = "", /, **attributes: object) -> str:
    """Attributes are not escaped, so a user's words go only in `content`."""
    written = ""
    for name, value in attributes.items():
        if name in ("fill", "stroke") and value != "none":
            value = f"var(--{value})"
        elif isinstance(value, float):
            value = f"{value:z.5g}"
        if value is not None:
            written += f' {name.replace("_", "-")}="{value}"'
    return f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"


@lru_cache(4096)
def _percent(share: float) -> str:
    return f"{round(100 * share, 2):z.9g}%"


@dataclass(frozen=True)
class Note:
    words: str
    anchor: Anchor = "start"


@dataclass(frozen=True)
class Row:
    parts: Sequence[Strip | Note]
    """From top to bottom."""
    label: Line | None = None


@dataclass(frozen=True)
class Chart:
    rows: Sequence[Row]
    key: Sequence[tuple[Line, Score | None]] = ()
    """A numbered list beside the rows."""
    key_heading: str = ""

    @property
    def is_spoken(self) -> bool:
        """Whether labelled strips say its figures. If not, a page adds a table of them."""
        labelled = (part for row in self.rows if row.label for part in row.parts)
        return any(isinstance(part, Strip) and part.spoken for part in labelled)
