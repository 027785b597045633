"""The words that exhibits use, and what they mean."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from ...config import own_yaml
from .exhibit import Exhibit


class Term(NamedTuple):
    name: str
    means: str
    pattern: re.Pattern[str]


@functools.cache
def glossary() -> dict[str, list[Term]]:
    """Give the terms, by subject."""
    groups = own_yaml(Path(__file__).with_name("glossary.yaml"))
    return {subject: [_term(name, keys) for name, keys in terms.items()] for subject, terms in groups.items()}


def _term(name: str, keys: dict[str, str]) -> Term:
    spelling = keys.get("as") or re.escape(name.removesuffix("†"))
    return Term(name, keys["means"], re.compile(rf"\b({spelling})(?!\w)", re.IGNORECASE))


def terms_in(exhibit: Exhibit) -> list[Term]:
    """List the terms that an exhibit's caption and labels use. A model's name is no use of one."""
    lines = [line for table in exhibit.shown for line in (table.title, *table.rows, *table.columns)]
    labels = {line.label for line in lines if "subject" not in line.key} | {line.note for line in lines}
    return _found("\n".join([exhibit.title, exhibit.caption, *sorted(labels)]))


@functools.lru_cache(maxsize=256)
def _found(text: str) -> list[Term]:
    return [term for terms in glossary().values() for term in terms if term.pattern.search(text)]
