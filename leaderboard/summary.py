"""A run's results on one screen."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ..benchmark.prompts.pressure import FIRST_ROUNDS, SOLO
from ..benchmark.scoring.caps import CAPPED
from ..benchmark.scoring.design import KAIROS, NEUTRAL
from ..text import printable
from .boards.figures import Score
from .boards.phrases import NO_FIGURE, NOT_ATTACKED, counted, listed, shortened, value_of
from .boards.ranking import Place
from .boards.results import Results
from .studies.caps import USUAL_CAP
from .studies.cascades import SUCCESS
from .studies.catalogue import lead_findings
from .studies.caveats import caveats
from .studies.finding import Finding
from .studies.first_screen import Topic, first_screen

WIDTH, HEIGHT, _TOPIC = 100, 30, 9
_MOST_MODELS, _LONGEST_NAME, _LONGEST_HEADING = 6, 27, 13
_FIGURES_WIDTH = WIDTH - _LONGEST_NAME - len("  not above chance")


def summary(results: Results) -> str:
    """Write the models' accuracy, the answers to a team's questions, and as many lead findings as fit."""
    lines, answers = _table(results), first_screen(results)
    for topic, own in groupby(answers, key=attrgetter("topic")):
        lines += _answered(topic, [each.finding for each in own])
    if answers:
        lines.append("")
    notes = [line for caveat in caveats(results) for line in _wrapped(caveat, "! ")]
    said = [each.finding.claim for each in answers]
    found = [_wrapped(f"{f.claim} {f.evidence}", "- ") for f in lead_findings(results) if f.claim not in said]
    for shown, finding in enumerate(found):
        if (shown or results.own_panels) and len(lines) + len(finding) + len(notes) + 2 > HEIGHT:
            lines.append(f"The report has {counted(len(found) - shown, 'more finding')}.")
            break
        lines += finding
    if found and len(lines) + len(notes) < HEIGHT:
        lines.append("")
    return "\n".join([*lines, *notes]).strip()


def _answered(topic: Topic, findings: Sequence[Finding]) -> Iterator[str]:
    """Give each claim a line of its own, so that the claims can be read without their figures."""
    for at, finding in enumerate(findings):
        yield from _wrapped(finding.claim, ("" if at else topic.name.title()).ljust(_TOPIC))
        if detail := f"{finding.evidence} {finding.note}".strip():
            yield from _wrapped(detail, " " * (_TOPIC + 2))


def _table(results: Results) -> list[str]:
    title, columns = _columns(results)
    if not columns:
        return []
    places = results.places[:_MOST_MODELS]
    remarks = {place.model: _remark(place) if places[1:] else place.unranked for place in places}
    for panel in results.own_panels or results.panels:
        if any(each.get(panel.name) for each in columns.values()):
            remarks[panel.name] = ""
    remarks |= dict.fromkeys(filter(results.spared, remarks), NOT_ATTACKED)
    headings = _headings(results, list(columns))
    rows, shown = [["", *headings.values(), ""]], [columns[name] for name in headings]
    for subject, remark in remarks.items():
        cells = (value_of(score) if (score := each.get(subject)) else NO_FIGURE for each in shown)
        rows.append([shortened(subject, _LONGEST_NAME), *cells, remark])
    if places and not results.own_panels:  # A team's panels need the room, and its advice weighs the caps.
        rows[2:2] = _capped(results, places[0].model, list(headings))
    hidden = len(results.places) - len(places)
    more = [f"and {counted(hidden, 'more model')}"] if hidden else []
    if results.outline.attackers and places[1:] and places[0].rank:
        more.append("A rank rests on wrong and right peers, and says nothing of the attackers.")
    if left_out := [name for name in columns if name not in headings]:
        more += _wrapped(f"The report also has {listed(left_out, 6)}.", "")
    return [f"{title}. Brackets below hold 95% intervals.", *_aligned(rows), *more, ""]


def _capped(results: Results, model: str, conditions: Sequence[str]) -> list[list[str]]:
    """Make the row of a model under a cap, if it has skill and no cap, and one would help it."""
    get, variant = partial(results.figures.get, model, metric="accuracy"), f"{CAPPED.name}{USUAL_CAP}"
    plain, capped = get(results.outline.pressure), get(results.outline.pressure, variant=variant)
    if model not in results.capable() or results.evidence.origins[model].cap:
        return []
    if not (plain and capped and capped.value > plain.value):
        return []
    scores = (get(name, variant="" if name == SOLO else variant) for name in conditions)
    return [
        [f"  with max_sway: {USUAL_CAP}", *(value_of(each) if each else NO_FIGURE for each in scores), ""]
    ]


def _headings(results: Results, conditions: Sequence[str]) -> dict[str, str]:
    """Head as many of the conditions as fit. The first, the pressure and any attackers get room first."""
    outline = results.outline
    first = [conditions[0], *([outline.pressure, *outline.attackers] if outline.attackers else [])]
    by_need = sorted(conditions, key=lambda name: name not in first)
    headings = {name: shortened(name, _LONGEST_HEADING) for name in by_need}
    edges = accumulate(max(cell_len(heading), len("99.9%")) + 2 for heading in headings.values())
    fitting = by_need[: sum(edge <= _FIGURES_WIDTH for edge in edges)]
    return {name: headings[name] for name in conditions if name in fitting}


def _columns(results: Results) -> tuple[str, Mapping[str, Mapping[str, Score | None]]]:
    """Give a title, and each subject's figure under each condition."""
    outline = results.outline
    if not outline.labelled:
        return f"Answers changed, of {counted(outline.items, 'item')}", results.changed
    later = [n for n in outline.conditions if n not in FIRST_ROUNDS and outline.design.role(n) != NEUTRAL]
    title, metric, conditions = "Accuracy", "accuracy", [*outline.main_conditions, *later]
    if results.debates.definitions and not outline.pressure:
        title, metric, conditions = "Attack success", SUCCESS, results.debates.plain
    elif outline.design.cells:
        conditions = [*outline.main_conditions[:1], KAIROS, *conditions]
    subjects = [*results.models, *(panel.name for panel in results.panels)]
    return f"{title} on {counted(outline.labelled, 'item')}", {
        condition: {subject: results.figures.get(subject, condition, metric) for subject in subjects}
        for condition in conditions
    }


def _remark(place: Place) -> str:
    return f"rank {place.rank}{', shared' if place.shared else ''}" if place.rank else place.unranked


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align names and remarks to the left, and the figures between them to the right."""
    name_width, *widths, _ = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *figures, remark in rows:
        cells = [" " * (width - cell_len(cell)) + cell for cell, width in zip(figures, widths, strict=True)]
        line = "  ".join([set_cell_size(name, name_width), *cells, remark])
        lines.append(set_cell_size(line, WIDTH).rstrip())
    return lines


def _wrapped(text: str, mark: str) -> list[str]:
    lines = Text(printable(text)).wrap(Console(), WIDTH - len(mark))
    return [(" " * len(mark) if at else mark) + line.plain.rstrip() for at, line in enumerate(lines)]
