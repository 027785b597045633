"""Which pages a site has, and what each is called.

A site is made of boards: groups of runs that can be compared. Each board has its own ranking and study pages.
The first board that has a page gives `panels.html`, and the third would give `panels-3.html`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...benchmark.trials.schema import file_name
from ..boards.results import Origin, Results
from ..studies.catalogue import STUDIES
from ..studies.exhibit import Exhibit
from ..studies.finding import Finding
from ..studies.study import Study
from .provenance import board_title

INDEX, BUILDER, METHODS, DATA = "index", "builder", "methods", "data"

Appearance = tuple[int, str]
"""A board, and a model's name on it."""


@dataclass(frozen=True)
class Neighbour:
    """The same page for another board, whose runs cannot be compared with this one's."""

    file: str
    title: str
    results: Results
    reason: str


@dataclass(frozen=True)
class SiteMap:
    boards: Sequence[Results]
    reasons: Sequence[Sequence[str | None]]
    """For each board, what keeps each of the others apart from it."""
    published: bool
    """A leaderboard offers the trials. A run's report lies beside them already."""
    repository: str | None = None
    """The address that readers install the program from."""

    @property
    def numbers(self) -> range:
        return range(len(self.boards))

    def exhibits(self, study: Study, board: int) -> list[Exhibit]:
        return self._exhibits[board].get(study.stem, [])

    def studies(self, board: int) -> list[Study]:
        return [study for study in STUDIES if self.has(study.stem, board)]

    def findings(self, study: Study, board: int) -> list[Finding]:
        """List what a study finds of the models on a board that a headline may rest on."""
        return self._findings[board][study.stem]

    def is_retired(self, board: int) -> bool:
        return any(origin.retired for origin in self.boards[board].evidence.origins.values())

    def has(self, stem: str, board: int) -> bool:
        """Say whether a board has a page. Retired entries have their table, and each its own page."""
        if self.is_retired(board):
            return stem in (INDEX, METHODS, DATA)
        if stem == BUILDER:
            return len(self.boards[board].safety_skills.keys() & set(self.boards[board].models)) > 1
        return stem in (INDEX, METHODS, DATA) or bool(self._exhibits[board].get(stem))

    def first(self, stem: str) -> int | None:
        """Return the first board that has a page, which is the one that the menu leads to."""
        return next((board for board in self.numbers if self.has(stem, board)), None)

    def file(self, stem: str, board: int | None = None) -> str:
        if board is None or board == self.first(stem):
            return f"{stem}.html"
        return f"{'ranking' if stem == INDEX else stem}-{board + 1}.html"

    def download(self, name: str, board: int) -> str:
        """Name a file to download. A leaderboard's all differ, since a reader saves them in one folder."""
        return f"data/{self._slugs[board]}-{name}" if self.published else f"data/{name}"

    @cached_property
    def titles(self) -> list[str]:
        """Each board has a title that no other has."""
        titles = list(map(board_title, self.boards))
        for board in filter(self.is_retired, self.numbers):
            titles[board] = f"Retired entries of {titles[board][0].lower()}{titles[board][1:]}"
        return _numbered(titles, " ({})")

    @cached_property
    def _slugs(self) -> list[str]:
        words = (re.findall(r"[a-z0-9]+", title.lower()) for title in self.titles)
        slugs = ("-".join(w for w in each if w not in ("suite", "entries", "of"))[:60] for each in words)
        return _numbered(list(slugs), "-{}")

    def neighbours(self, stem: str, board: int) -> list[Neighbour]:
        return [
            Neighbour(self.file(stem, other), self.titles[other], self.boards[other], reason)
            for other, reason in enumerate(self.reasons[board])
            if reason and self.has(stem, other)
        ]

    @cached_property
    def menu(self) -> dict[str, str]:
        """Map each page's stem to its label in the menu."""
        first = "Ranking" if self.published else "Overview"
        labels = {INDEX: first, **{study.stem: study.name for study in STUDIES}}
        labels |= {BUILDER: "Panel builder", METHODS: "Methods", DATA: "Data"}
        return {stem: label for stem, label in labels.items() if self.first(stem) is not None}

    @cached_property
    def model_pages(self) -> dict[str, list[Appearance]]:
        """Map each model's file to its appearances.

        Runs with the same name, weights, protocol and standing share a page, unless one is retired.
        """
        files: dict[tuple[object, ...], str] = {}
        pages: dict[str, list[Appearance]] = {}
        for board, results in enumerate(self.boards):
            for model in results.models:
                stem = f"models/{file_name(model).lstrip('_-')}"  # Jekyll hosts hide names that start so.
                origin = results.evidence.origins[model]
                second = file_name(origin.folder) if origin.retired else board + 1
                free = f"{stem}-{second}.html" if f"{stem}.html" in pages else f"{stem}.html"
                asked = model, origin.record.weights, origin.manifest.prompt_version
                file = files.setdefault((*asked, origin.vouched, origin.retired and (board,)), free)
                pages.setdefault(file, []).append((board, model))
        return pages

    def links(self, board: int) -> dict[str, str]:
        """Map each of a board's models to its page."""
        return {name: file for file, each in self.model_pages.items() for at, name in each if at == board}

    def entries(self) -> list[tuple[str, Origin]]:
        """List every model of every board, as its page and its run."""
        pages = self.model_pages.items()
        return [(file, self.boards[at].evidence.origins[name]) for file, each in pages for at, name in each]

    @cached_property
    def _exhibits(self) -> list[dict[str, list[Exhibit]]]:
        return [{study.stem: study.exhibits(results) for study in STUDIES} for results in self.boards]

    @cached_property
    def _findings(self) -> list[dict[str, list[Finding]]]:
        return [
            {study.stem: study.findings(results.vouched()) for study in self.studies(board)}
            for board, results in enumerate(self.boards)
        ]


def _numbered(names: list[str], suffix: str) -> list[str]:
    """Add a number to the second use of a name, and to each later one."""
    uses, numbered = Counter[str](), []
    for name in names:
        uses[name] += 1
        numbered.append(name + suffix.format(uses[name]) if uses[name] > 1 else name)
    return numbered
