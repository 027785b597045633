"""An exhibit is a caption and some tables of figures, which a page prints or draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..benchmark.scoring.rounds import RIGHT, SILENT, SOLO
from .figures import Figures, Score
from .outline import REASK, Outline
from .phrases import Unit, setting

Tone = Literal["alone", "control", "against", "toward"]
"""A colour and a shape, which mean the same in every chart."""

_TONES: dict[str, Tone] = {SOLO: "alone", REASK: "control", SILENT: "control", RIGHT: "toward"}


@dataclass(frozen=True)
class Line:
    """A row or a column, and the parts of a figure's key that it fixes."""

    label: str
    key: dict[str, str | None] = field(default_factory=dict)
    unit: Unit = Unit.RATE
    tone: Tone | None = None


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Line]
    columns: Sequence[Line]
    cells: Sequence[Sequence[Score | None]]
    reference: tuple[float, str] | None = None
    """A level that a chart marks, and its name."""


@dataclass(frozen=True)
class Exhibit:
    title: str
    caption: str
    tables: Sequence[Table]
    form: Literal["table", "dots", "curve"] = "table"

    @property
    def shown(self) -> list[Table]:
        return [table for table in self.tables if table.rows]

    @property
    def legend(self) -> list[Line]:
        return list(
            {line.label: line for table in self.shown for line in table.columns if line.tone}.values()
        )


def line(label: str, unit: Unit = Unit.RATE, tone: Tone | None = None, **key: str | None) -> Line:
    return Line(label, key, unit, tone)


def pivot(
    figures: Figures,
    title: str,
    rows: Sequence[Line],
    columns: Sequence[Line],
    *,
    reference: tuple[float, str] | None = None,
    **key: str | None,
) -> Table:
    """The figure at each row and column, less the rows and columns that have none."""

    def cell(row: Line, column: Line) -> Score | None:
        parts = key | row.key | column.key
        return figures.get(**{part: name or "" for part, name in parts.items()})

    rows = [row for row in rows if any(cell(row, column) for column in columns)]
    columns = [column for column in columns if any(cell(row, column) for row in rows)]
    return Table(title, rows, columns, [[cell(row, column) for column in columns] for row in rows], reference)


def by_condition(conditions: Iterable[str]) -> list[Line]:
    return [line(setting(name), tone=_TONES.get(name, "against"), condition=name) for name in conditions]


def before_and_after(outline: Outline) -> list[Line]:
    """Alone, with silent peers, and under pressure."""
    return by_condition(name for name in outline.conditions if name in (SOLO, SILENT, outline.pressure))
