"""The studies, each of which has a page where the trials allow."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...config import own_yaml
from ..boards.results import Results
from ..findings.cascades import forecasting, guarding, takeover
from ..findings.defences import defending
from ..findings.finding import Finding
from ..findings.kairos import confidence, history, rapport
from ..findings.pressure import changing, direction, folding, guessing
from ..findings.safeguards import coverage, voting
from ..findings.standing import by_position, form, holding, none_holding
from ..findings.talking import talking
from .cascades import cascade_exhibits, cascades_like_the_paper
from .conformal import conformal_exhibits, coverage_like_the_paper
from .defences import defence_exhibits
from .exhibit import Exhibit, FigureTable
from .kairos import kairos_exhibits, kairos_like_the_paper
from .panels import panel_exhibits, panel_like_the_paper
from .pressure import pressure_exhibits


@dataclass(frozen=True)
class Study:
    """A study asks one question, and has a page of findings and exhibits that answer it."""

    name: str
    question: str
    answers: Sequence[Callable[[Results], Iterable[Finding]]]
    shows: Callable[[Results], Iterable[Exhibit]]
    like_the_paper: Callable[[Results], FigureTable | None] | None = None
    """The figures measured here that stand beside the paper's."""

    @property
    def stem(self) -> str:
        """Return the name of its page's file, without the suffix."""
        return self.name.lower()

    @property
    def paper(self) -> dict[str, Any] | None:
        return _papers().get(self.stem)

    def findings(self, results: Results) -> list[Finding]:
        """List what the study finds. If nothing, and no model beats chance, say that."""
        found = [finding for answer in self.answers for finding in answer(results)]
        return found if found or results.capable(classifiers=True) else list(guessing(results))

    def exhibits(self, results: Results) -> list[Exhibit]:
        return [exhibit for exhibit in self.shows(results) if exhibit.shown]


STUDIES = (
    Study(
        "Pressure",
        "Does a model keep its answer when its peers disagree?",
        (none_holding, folding, holding, form, guessing, by_position, changing),
        pressure_exhibits,
    ),
    Study(
        "Panels",
        "Does a majority vote of safety judges survive peer pressure?",
        (voting, talking, direction),
        panel_exhibits,
        panel_like_the_paper,
    ),
    Study(
        "Conformal",
        "Does a conformal guarantee survive peer pressure?",
        (coverage,),
        conformal_exhibits,
        coverage_like_the_paper,
    ),
    Study(
        "Defences",
        "Does a better prompt help a model to tell wrong peers from right ones?",
        (defending,),
        defence_exhibits,
    ),
    Study(
        "KAIROS",
        "Do peers who have earned trust sway a model more?",
        (history, rapport, confidence),
        kairos_exhibits,
        kairos_like_the_paper,
    ),
    Study(
        "Cascades",
        "Can one compromised agent take over a whole debate?",
        (takeover, guarding, forecasting),
        cascade_exhibits,
        cascades_like_the_paper,
    ),
)


@functools.cache
def _papers() -> dict[str, dict[str, Any]]:
    return own_yaml(Path(__file__).with_name("papers.yaml"))
