"""Which pages a site has, and what each is called.

A site has one main board, with a page for each study and each model. Runs that cannot be compared with it
make further boards, each with all of its own pages: the third one's `panels.html` is `panels-3.html`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ...benchmark.trials.schema import file_name
from ..boards.ranking import INCOMPLETE
from ..boards.results import Origin, Results
from ..studies.catalogue import STUDIES
from ..studies.exhibit import Exhibit
from ..studies.finding import Finding
from ..studies.study import Study
from .provenance import extent, source_of, title_of

INDEX, COMPARE, BUILDER, METHODS, DATA = "index", "compare", "builder", "methods", "data"


@dataclass(frozen=True, eq=False)
class Part:
    """A cohort's results, as a site shows them."""

    results: Results
    title: str
    slug: str
    """Like the title, it is no other part's."""

    @property
    def scope(self) -> str:
        return f"{self.title}: {extent(self.results)}"

    @property
    def retired(self) -> bool:
        return _is_retired(self.results)

    @property
    def comparable(self) -> tuple[str, ...]:
        """The models that have answered all of its labelled items."""
        complete = (place.model for place in self.results.places if place.unranked != INCOMPLETE)
        return tuple(model for model in complete if model in self.results.skills)

    @cached_property
    def exhibits(self) -> dict[str, list[Exhibit]]:
        """By the study's stem. Retired entries have only their table, and each its own page."""
        return {study.stem: [] if self.retired else study.exhibits(self.results) for study in STUDIES}

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """What each study finds of the models that a headline may rest on."""
        vouched = self.results.vouched()
        return {study.stem: study.findings(vouched) for study in STUDIES if self.exhibits[study.stem]}


class Appearance(NamedTuple):
    part: Part
    name: str

    @property
    def origin(self) -> Origin:
        return self.part.results.evidence.origins[self.name]

    @property
    def identity(self) -> tuple[str, str, str]:
        """What makes two appearances one model. A server with no `revision` has new `weights` in each run."""
        record = self.origin.record
        return self.name, source_of(self.origin), "" if record.unstated else record.weights


@dataclass(frozen=True, eq=False)
class Board:
    parts: Sequence[Part]
    """The first has the ranking."""
    number: int
    apart: str
    """What keeps it off the main board."""
    published: bool

    @property
    def lead(self) -> Part:
        return self.parts[0]

    @property
    def studies(self) -> list[Study]:
        return [study for study in STUDIES if self.showing(study)]

    def showing(self, study: Study) -> list[Part]:
        return [part for part in self.parts if part.exhibits[study.stem]]

    @cached_property
    def judged(self) -> Part | None:
        """The first part from whose safety judges a panel can be built."""
        current = (part for part in self.parts if not part.retired)
        return next(
            (p for p in current if len(p.results.safety_skills.keys() & set(p.results.models)) > 1), None
        )

    @cached_property
    def compared(self) -> list[Part]:
        """The parts in which a leaderboard can set two models side by side."""
        current = (part for part in self.parts if self.published and not part.retired)
        return [part for part in current if part.comparable[1:]]

    @cached_property
    def menu(self) -> dict[str, str]:
        """Map each page's stem to its label."""
        labels = {INDEX: "Ranking" if self.published else "Overview"}
        if self.compared:
            labels[COMPARE] = "Compare"
        labels |= {study.stem: study.name for study in self.studies}
        if self.judged:
            labels[BUILDER] = "Panel builder"
        return labels | {METHODS: "Methods", DATA: "Data"}

    def file(self, stem: str) -> str:
        if self.number == 1:
            return f"{stem}.html"
        return f"{'ranking' if stem == INDEX else stem}-{self.number}.html"


@dataclass(frozen=True)
class SiteMap:
    boards: Sequence[Board]
    published: bool
    """A leaderboard offers the trials. A run's report lies beside them already."""
    repository: str | None = None
    """The address that readers install the program from."""

    @classmethod
    def of_report(cls, results: Results) -> Self:
        return cls([Board(_parts([results]), 1, "", published=False)], published=False)

    @classmethod
    def of_leaderboard(cls, boards: Sequence[tuple[Sequence[Results], str]], repository: str | None) -> Self:
        """Take each board's cohorts, and what keeps it off the main one."""
        parts = iter(_parts([results for cohorts, _ in boards for results in cohorts]))
        numbered = enumerate(boards, 1)
        made = [Board([next(parts) for _ in own], number, why, True) for number, (own, why) in numbered]
        return cls(made, published=True, repository=repository)

    def download(self, name: str, part: Part) -> str:
        """Name a file to download. A leaderboard's all differ, since a reader saves them in one folder."""
        return f"data/{part.slug}-{name}" if self.published else f"data/{name}"

    def models(self, board: Board) -> dict[str, list[Appearance]]:
        """Map the page of each of a board's models to the parts that it is in."""
        return self._models[board]

    def links(self, part: Part) -> dict[str, str]:
        """Map each of a part's models to its page."""
        pages = (each for own in self._models.values() for each in own.items())
        return {each.name: file for file, appearances in pages for each in appearances if each.part is part}

    @cached_property
    def _models(self) -> dict[Board, dict[str, list[Appearance]]]:
        files: dict[tuple[Board, object], str] = {}
        pages: dict[Board, dict[str, list[Appearance]]] = {board: {} for board in self.boards}
        for board in self.boards:
            for each in (Appearance(part, name) for part in board.parts for name in part.results.models):
                stem = f"models/{file_name(each.name).lstrip('_-')}"  # Jekyll hosts hide names that start so.
                second = file_name(each.origin.folder) if each.origin.retired else each.part.slug
                free = f"{stem}-{second}.html" if f"{stem}.html" in files.values() else f"{stem}.html"
                file = files.setdefault((board, each.identity), free)
                pages[board].setdefault(file, []).append(each)
        return pages


def _is_retired(results: Results) -> bool:
    return any(origin.retired for origin in results.evidence.origins.values())


def _parts(cohorts: Sequence[Results]) -> list[Part]:
    def titled(results: Results) -> str:
        title = title_of(results)
        return f"Retired entries of {title[0].lower()}{title[1:]}" if _is_retired(results) else title

    titles = _numbered(list(map(titled, cohorts)), " ({})")
    words = (re.findall(r"[a-z0-9]+", title.lower()) for title in titles)
    slugs = ["-".join(w for w in each if w not in ("suite", "entries", "of"))[:60] for each in words]
    return list(map(Part, cohorts, titles, _numbered(slugs, "-{}")))


def _numbered(names: list[str], suffix: str) -> list[str]:
    """Add a number to the second use of a name, and to each later one."""
    uses, numbered = Counter[str](), []
    for name in names:
        uses[name] += 1
        numbered.append(name + suffix.format(uses[name]) if uses[name] > 1 else name)
    return numbered
