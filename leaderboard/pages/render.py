"""Templates to pages. Each page is one file, with its style, script and charts inside it."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...tasks.inert import printable
from .. import phrases
from . import downloads, geometry, provenance

_TEMPLATES, _ASSETS = Path(__file__).with_name("templates"), Path(__file__).with_name("assets")


def render(template: str, **context: Any) -> bytes:
    return _templates().get_template(f"{template}.html").render(context).encode(errors="backslashreplace")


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
    templates.globals.update(phrases=phrases, provenance=provenance, geometry=geometry, downloads=downloads)
    templates.globals.update(asset=_asset, permitted=_permitted)
    templates.filters["unbroken"] = _unbroken
    return templates


@cache
def _asset(name: str) -> Markup:
    return Markup((_ASSETS / name).read_text(encoding="utf-8"))


def _permitted(script: str | None) -> str:
    """What the page's content security policy lets run: that one script, by its hash."""
    if script is None:
        return "'none'"
    return f"'sha256-{base64.b64encode(hashlib.sha256(_asset(script).encode()).digest()).decode()}'"


def _unbroken(sentence: str) -> Markup:
    """Keep each interval on one line."""
    text = str(escape(printable(sentence)))
    return Markup(re.sub(r"\([\d.+−]+(–| to )[\d.+−]+\)", r'<span class="interval">\g<0></span>', text))


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
