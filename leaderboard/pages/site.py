"""The static site that is both a run's report and a leaderboard. Each page is one file."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from .builder import builder_page
from .comparison import compare_page
from .contents import front_page, layout_example, model_page, study_page
from .site_map import BUILDER, COMPARE, DATA, INDEX, METHODS, Board, Part, SiteMap
from .standings import takes_no_advice

_TEMPLATES, _ASSETS = Path(__file__).with_name("templates"), Path(__file__).with_name("assets")


def report_files(results: Results, changes: Sequence[str] = ()) -> dict[str, bytes]:
    """Render a run's report, and return each file's content by its relative path."""
    return site_files(SiteMap.of_report(results), changes)


def site_files(site: SiteMap, changes: Sequence[str] = ()) -> dict[str, bytes]:
    """Render every page and download of a site, and return each file's content by its relative path."""
    files = {}
    for board in site.boards:
        for part in board.parts:
            files |= {site.download(name, part): content for name, content in downloads.files(site, part)}
        sizes = {file: len(content) for file, content in files.items()}
        for template, file, context in _pages(site, board):
            context |= {"site": site, "board": board, "file": file, "root": "../" * file.count("/")}
            context |= {"sizes": sizes, "changes": changes, "saver": partial(_saver, files, file, board)}
            files[file] = render(template, context)
    return files


def _saver(files: dict[str, bytes], page: str, board: Board, part: Part) -> Callable[..., str]:
    """A saved chart leaves its page, so it must say itself what it rests on."""
    apart = f" This board is kept apart. {board.apart}" if board.apart else ""
    return partial(chart_files.save, files, page, f"{part.scope}.{apart}")


def render(template: str, context: Mapping[str, Any]) -> bytes:
    """Fill a page's template, in which every value stays text."""
    return _templates().get_template(f"{template}.html").render(context).encode(errors="backslashreplace")


def _pages(site: SiteMap, board: Board) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each page's template, file and context."""
    yield "front", board.file(INDEX), front_page(site, board)
    if board.compared:
        yield "compare", board.file(COMPARE), compare_page(site, board)
    for each in board.studies:
        yield "study", board.file(each.stem), study_page(board, each)
    if board.judged:
        yield "builder", board.file(BUILDER), builder_page(board.judged)
    for file, appearances in site.models(board).items():
        yield "model", file, model_page(site, board, appearances)
    yield "methods", board.file(METHODS), {"stem": METHODS, "by_layout": layout_example(site)}
    yield "data", board.file(DATA), {"stem": DATA}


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
    templates.globals.update(glossary=glossary, terms_in=terms_in, takes_no_advice=takes_no_advice)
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
