"""The static page that is both a run's report and a leaderboard."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from . import charts, phrases, provenance
from .cast import MOST_FACETS
from .conformal_exhibits import conformal_exhibits
from .exhibit import Exhibit
from .lead import caveats, lead_findings
from .panel_exhibits import panel_exhibits
from .pressure_exhibits import pressure_exhibits
from .results import Results
from .standings import side_columns, task_exhibits

INDEX = "index.html"


@dataclass(frozen=True)
class Neighbour:
    """Another page of the site, whose runs cannot be ranked with this one's."""

    file: str
    models: Sequence[str]
    reason: str


def site_files(results: Results) -> dict[str, bytes]:
    """A run's report, as each file's relative path and content."""
    return {INDEX: page(results, "Report")}


def page(results: Results, title: str, neighbours: Sequence[Neighbour] = ()) -> bytes:
    """One file, with its style and charts inside it."""
    sections = {
        "Pressure": _shown(pressure_exhibits(results)),
        "Panels" if results.panels else "Errors": _shown(panel_exhibits(results)),
        "Guarantees": _shown(conformal_exhibits(results)),
        "Tasks": _shown(task_exhibits(results)),
    }
    html = (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            results=results,
            findings=lead_findings(results),
            caveats=list(caveats(results)),
            columns=side_columns(results),
            sections={name: exhibits for name, exhibits in sections.items() if exhibits},
            abridged=len(results.models) > MOST_FACETS,
            neighbours=neighbours,
        )
    )
    return html.encode(errors="backslashreplace")


def _shown(exhibits: Iterable[Exhibit]) -> list[Exhibit]:
    return [exhibit for exhibit in exhibits if exhibit.shown]


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(charts=charts, phrases=phrases, provenance=provenance)
    templates.filters["unbroken"] = _unbroken
    return templates


def _unbroken(sentence: str) -> Markup:
    """Keep each interval on one line."""
    text = str(escape(phrases.printable(sentence)))
    return Markup(re.sub(r"\([\d.+−]+(–| to )[\d.+−]+\)", r'<span class="interval">\g<0></span>', text))


def _as_text(value: object) -> object:
    return phrases.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
