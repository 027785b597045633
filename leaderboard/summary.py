"""A run's results on one screen."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from .lead import caveats, lead_findings
from .phrases import NO_FIGURE, counted, printable, value_of
from .results import Results

WIDTH, HEIGHT = 100, 30
_MOST_MODELS, _MOST_CONDITIONS, _LONGEST_NAME, _LONGEST_HEADING = 6, 5, 28, 12


def summary(results: Results) -> str:
    """Each model's accuracy under the main conditions, and as many of the lead findings as fit."""
    lines = _table(results)
    notes = [line for caveat in caveats(results) for line in _wrapped(caveat, "! ")]
    found = [_wrapped(f"{each.claim} {each.evidence}", "- ") for each in lead_findings(results)]
    for shown, finding in enumerate(found):
        if shown and len(lines) + len(finding) + len(notes) + 2 > HEIGHT:
            lines.append(f"The report has {counted(len(found) - shown, 'more finding')}.")
            break
        lines += finding
    return "\n".join([*lines, "", *notes]).strip()


def _table(results: Results) -> list[str]:
    outline, get = results.outline, results.figures.get
    if not outline.labelled:
        return []
    others = [name for name in outline.conditions if name not in outline.main_conditions]
    conditions = [*outline.main_conditions, *others][:_MOST_CONDITIONS]
    places = results.places[:_MOST_MODELS]
    rows = [["", *(_cut(name, _LONGEST_HEADING) for name in conditions), ""]]
    subjects = [(place.model, place.unranked) for place in places]
    for subject, remark in [*subjects, *((panel.name, "") for panel in results.panels[:1])]:
        scores = (get(subject, condition, "accuracy") for condition in conditions)
        rows.append(
            [_cut(subject, _LONGEST_NAME), *(value_of(s) if s else NO_FIGURE for s in scores), remark]
        )
    lines = [
        f"Accuracy on {counted(outline.labelled, 'item')}. Brackets hold 95% intervals.",
        *_aligned(rows),
    ]
    if hidden := len(results.places) - len(places):
        lines.append(f"and {counted(hidden, 'more model')}")
    return [*lines, ""]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names and remarks to the left, and the figures between them to the right."""
    name_width, *widths, _ = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *figures, remark in rows:
        cells = [" " * (width - cell_len(cell)) + cell for cell, width in zip(figures, widths, strict=True)]
        lines.append(_cut("  ".join([set_cell_size(name, name_width), *cells, remark]).rstrip(), WIDTH))
    return lines


def _cut(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _wrapped(text: str, mark: str) -> list[str]:
    return textwrap.wrap(
        printable(text), WIDTH, initial_indent=mark, subsequent_indent="  ", break_on_hyphens=False
    )
