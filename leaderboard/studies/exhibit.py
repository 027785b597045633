"""Exhibits, their tables, and the rows and columns that the studies share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import CONTROLS, REASK, RIGHT, SILENT
from ...benchmark.scoring.metric import PANEL
from ...benchmark.scoring.rounds import majority
from ...benchmark.suite.model import Panel
from ..boards.figures import Figures, Score
from ..boards.outline import Outline
from ..boards.phrases import NOT_ATTACKED, counted, setting
from ..boards.ranking import AT_CHANCE
from ..boards.results import Results

Tone = Literal["alone", "control", "against", "toward"]
"""A colour and a shape, which mean the same in every chart."""

Reference = tuple[float, str]
"""A level that a chart marks, and its name."""

_TONES: dict[str, Tone] = {SOLO: "alone", REASK: "control", SILENT: "control", RIGHT: "toward"}


@dataclass(frozen=True)
class Line:
    """A row, a column or a whole table, which fixes some parts of a figure's key."""

    label: str
    key: dict[str, str | None] = field(default_factory=dict)
    tone: Tone | None = None
    note: str = ""
    """A few words beside the label."""
    dashed: bool = False
    """For a curve that is a prediction."""


@dataclass(frozen=True)
class Network:
    """Who hears whom in a debate, and where the attackers sit."""

    neighbours: Sequence[Sequence[int]]
    """For each seat, the seats that it hears."""
    attackers: Sequence[int]


class Stop(NamedTuple):
    """A point of a curve on a plane."""

    label: str
    across: float
    up: float


@dataclass(frozen=True)
class FigureTable:
    title: Line
    rows: Sequence[Line]
    columns: Sequence[Line]
    cells: Sequence[Sequence[Score | None]]
    reference: Reference | None = None
    network: Network | None = None
    """Drawn above the chart."""
    curves: Sequence[Sequence[Stop]] = ()
    """On a plane, these are drawn behind the rows' points."""


@dataclass(frozen=True)
class Exhibit:
    """A caption and some tables of figures, which a page prints or draws."""

    title: str
    caption: str
    tables: Sequence[FigureTable]
    form: Literal["table", "dots", "curve", "heat", "plane", "waffle"] = "table"
    """A curve runs along the rows, with a line for each column. A plane plots two columns."""
    axis: str = ""
    """What a curve's rows, or a heat map's columns, stand for."""
    across: int = 3
    """How many charts stand side by side on a wide screen."""
    evenly: bool = False
    """Whether a curve's rows are evenly spaced, whatever their numbers."""

    @property
    def shown(self) -> list[FigureTable]:
        return [table for table in self.tables if table.rows]

    @property
    def legend(self) -> list[Line]:
        toned = {line.label: line for table in self.shown for line in table.columns if line.tone}
        return list(toned.values()) if len(toned) > 1 else []


def line(label: str, tone: Tone | None = None, **key: str | None) -> Line:
    """Make a line whose keyword arguments are the parts of the key that it fixes."""
    return Line(label, key, tone)


def pivot(
    figures: Figures,
    title: Line | str,
    rows: Sequence[Line],
    columns: Sequence[Line],
    *,
    reference: Reference | None = None,
    **key: str | None,
) -> FigureTable:
    """Look up the figure at each row and column, and drop the rows and columns that have none."""
    title = Line(title) if isinstance(title, str) else title

    def cell(row: Line, column: Line) -> Score | None:
        parts = key | title.key | row.key | column.key
        return figures.get(**{part: name or "" for part, name in parts.items()})

    cells = [[cell(row, column) for column in columns] for row in rows]
    return trimmed(FigureTable(title, rows, columns, cells, reference))


def trimmed(table: FigureTable) -> FigureTable:
    rows = [at for at, cells in enumerate(table.cells) if any(cells)]
    columns = [at for at in range(len(table.columns)) if any(table.cells[row][at] for row in rows)]
    return replace(
        table,
        rows=[table.rows[at] for at in rows],
        columns=[table.columns[at] for at in columns],
        cells=[[table.cells[row][column] for column in columns] for row in rows],
    )


def by_model(results: Results, *, on_safety: bool = False) -> list[Line]:
    """Make a line for every model: first the most accurate, which findings speak of, and then by rank."""
    known = results.safety_skills if on_safety else results.skills
    models = dict.fromkeys([*results.capable(on_safety=on_safety)[:1], *results.models])
    guessing = {model: AT_CHANCE for model in models if model in known and not known[model].above_chance}
    unproven = {
        m: origin.verification for m, origin in results.evidence.origins.items() if not origin.vouched
    }
    caps = {model: origin.cap for model, origin in results.evidence.origins.items()}
    return [_subject(results, m, m, caps.get(m), unproven.get(m), guessing.get(m)) for m in models]


def panel_line(results: Results, panel: Panel) -> Line:
    size = len(panel.members)
    if panel.name == PANEL:
        return _subject(results, PANEL, "Panel", f"majority of all {counted(size, 'model')}")
    rule = f"chaired by {panel.chair}" if panel.chair else f"{panel.threshold or majority(size)} of {size}"
    return _subject(results, panel.name, f"Panel “{panel.name}”", rule)


def _subject(results: Results, name: str, label: str, *notes: str | None) -> Line:
    spared = NOT_ATTACKED if results.spared(name) else None
    return Line(label, {"subject": name}, note=", ".join(filter(None, [*notes, spared])))


def by_condition(outline: Outline, conditions: Iterable[str]) -> list[Line]:
    """Make a line for each condition, in the words and the tone of its role."""
    roles = {own: name for name, own in outline.builtin.items()}
    named = [(name, roles.get(name, name)) for name in conditions]
    return [
        Line(setting(role), {"condition": name}, _tone(outline, name), _own_silence(outline, name))
        for name, role in named
    ]


def _tone(outline: Outline, name: str) -> Tone:
    """A control has a control's tone under any name, and so does any other condition that pushes nothing."""
    design = outline.design
    if name not in outline.conditions:
        name = outline.builtin.get(name, name)
    if (role := design.role(name) or name) in _TONES:
        return _TONES[role]
    silent = name in outline.conditions and design.is_silent(name)
    harmless = name in map(outline.neutral_twin, outline.attackers)
    return "control" if silent or harmless or role in CONTROLS else "against"


def _own_silence(outline: Outline, name: str) -> str:
    """Explain a control of the suite's own, whose name says nothing."""
    peers = outline.design.definitions.get(name, {}).get("peers", 0)
    own = peers and name in outline.conditions and name not in outline.builtin.values()
    return counted(peers, "silent peer") if own and outline.design.is_silent(name) else ""


def before_and_after(outline: Outline) -> list[Line]:
    """Make the lines for the rounds alone, with silent peers and under pressure."""
    wanted = (SOLO, outline.builtin.get(SILENT), outline.pressure)
    return by_condition(outline, [name for name in outline.conditions if name in wanted])
