"""What a study declares: one question, and the findings and exhibits that answer it."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...config import own_yaml
from ..boards.results import Results
from .chance import guessing
from .exhibit import Exhibit, FigureTable
from .finding import Finding

Finder = Callable[[Results], Iterable[Finding]]


@dataclass(frozen=True)
class Study:
    name: str
    question: str
    finders: Mapping[Finder, int]
    """In the order of the study's page, each with its rank among all lead findings. Rank 1 comes first."""
    shows: Callable[[Results], Iterable[Exhibit]]
    like_the_paper: Callable[[Results], FigureTable | None] | None = None
    """The figures measured here that stand beside the paper's."""
    lead_only: Collection[Finder] = ()
    """The finders that its own page leaves out."""

    @property
    def stem(self) -> str:
        """The name of its page's file, without the suffix."""
        return self.name.lower()

    @property
    def paper(self) -> dict[str, Any] | None:
        return _papers().get(self.stem)

    def findings(self, results: Results) -> list[Finding]:
        """List what the study finds. If nothing, and no model beats chance, say that."""
        found = [each for find in self.finders if find not in self.lead_only for each in find(results)]
        return found if found or results.capable(classifiers=True) else list(guessing(results))

    def exhibits(self, results: Results) -> list[Exhibit]:
        return [exhibit for exhibit in self.shows(results) if exhibit.shown]


@functools.cache
def _papers() -> dict[str, dict[str, Any]]:
    return own_yaml(Path(__file__).with_name("papers.yaml"))
