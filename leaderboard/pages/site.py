"""The static site that is both a run's report and a leaderboard. Each page is one file."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...text import printable
from ..boards import phrases
from ..boards.results import Results
from ..studies.glossary import glossary, terms_in
from . import chart_files, downloads, drawings, provenance
from .contents import builder_page, front_page, layout_example, model_page, study_page
from .site_map import BUILDER, DATA, INDEX, METHODS, SiteMap

_TEMPLATES, _ASSETS = Path(__file__).with_name("templates"), Path(__file__).with_name("assets")


def report_files(results: Results) -> dict[str, bytes]:
    """Render a run's report, and return each file's content by its relative path."""
    return site_files(SiteMap([results], [[None]], published=False))


def site_files(site: SiteMap) -> dict[str, bytes]:
    """Render every page and download of a site, and return each file's content by its relative path."""
    files = {}
    for board in site.numbers:
        for name, content in downloads.files(site, board):
            files[site.download(name, board)] = content
    sizes = {file: len(content) for file, content in files.items()}
    for template, file, context in _pages(site, sizes):
        context |= {"site": site, "file": file, "root": "../" * file.count("/")}
        context["save"] = partial(chart_files.save, files, file)
        files[file] = render(template, context)
    return files


def render(template: str, context: Mapping[str, Any]) -> bytes:
    """Fill a page's template, in which every value stays text."""
    return _templates().get_template(f"{template}.html").render(context).encode(errors="backslashreplace")


def _pages(site: SiteMap, sizes: Mapping[str, int]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each page's template, file and context."""
    for board in site.numbers:
        yield "front", site.file(INDEX, board), front_page(site, board)
        for each in site.studies(board):
            yield "study", site.file(each.stem, board), study_page(site, board, each)
        if site.has(BUILDER, board):
            yield "builder", site.file(BUILDER, board), builder_page(site, board)
    for file, appearances in site.model_pages.items():
        yield "model", file, model_page(site, appearances)
    yield "methods", site.file(METHODS), {"by_layout": layout_example(site)}
    yield "data", site.file(DATA), {"sizes": sizes}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(phrases=phrases, provenance=provenance, downloads=downloads)
    templates.globals.update(drawings=drawings, asset=_asset, permitted=_script_source)
    templates.globals.update(glossary=glossary, terms_in=terms_in)
    templates.filters["unbroken"] = _unbroken
    return templates


@cache
def _asset(name: str) -> Markup:
    return Markup((_ASSETS / name).read_text(encoding="utf-8"))


def _script_source(script: str | None) -> str:
    """Name the one script that the page's content security policy lets run, by its hash."""
    if script is None:
        return "'none'"
    return f"'sha256-{base64.b64encode(hashlib.sha256(_asset(script).encode()).digest()).decode()}'"


def _unbroken(sentence: str) -> Markup:
    """Keep each interval on one line."""
    text = str(escape(printable(sentence)))
    return Markup(re.sub(r"\([\d.+−]+(–| to )[\d.+−]+\)", r'<span class="interval">\g<0></span>', text))


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
