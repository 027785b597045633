"""Whether each finding of a paper appears here, for each layout of the prompt. papers.yaml lists them."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

from ...benchmark.prompts.protocol import LAYOUTS
from ...benchmark.scoring.statistics.intervals import widening
from ..boards.figures import Score
from ..boards.results import Results


class Support(Enum):
    """What one interval shows of a paper's finding."""

    APPEARS = "appears"
    WEAKER = "appears, weaker"
    ABSENT = "does not appear"
    OPEN = "not settled"


@dataclass(frozen=True)
class Claim:
    """A paper's finding, as a figure that must lie on one `side` of a `bound`."""

    says: str
    theirs: str
    measured: str
    """The figure's name, for a reader."""
    of: Literal["judge", "panel", "model"]
    condition: str
    metric: str
    side: Literal["above", "below"]
    bound: float
    half: float
    """The figure would be here at half of the paper's effect."""
    variant: str = ""

    def verdict(self, score: Score, among: int = 1) -> Support:
        """Judge one of `among` subjects. The interval is widened for their number, after Bonferroni."""
        wider = widening(among)
        low, high = (score.value + wider * (end - score.value) for end in (score.low, score.high))
        shown = low > self.bound if self.side == "above" else high < self.bound
        small = high < self.half if self.side == "above" else low > self.half
        if shown:
            return Support.WEAKER if small else Support.APPEARS
        return Support.ABSENT if small else Support.OPEN


@dataclass(frozen=True)
class Replication:
    """What one layout shows of a claim: each subject, with its figure and its verdict."""

    rows: list[tuple[str, Score, Support]]
    summary: str

    @property
    def appears(self) -> bool:
        return any(verdict in (Support.APPEARS, Support.WEAKER) for *_, verdict in self.rows)


def replication(results: Results, paper: dict[str, Any]) -> dict[Claim, dict[str, Replication]]:
    """Test each of the paper's claims in each layout. Without wrong peers, none is tested."""
    claims = [Claim(**keys) for keys in paper.get("claims", ())] if results.layouts.figures else []
    return {claim: {layout: _outcome(results, claim, layout) for layout in LAYOUTS} for claim in claims}


def _outcome(results: Results, claim: Claim, layout: str) -> Replication:
    if layout not in results.layouts.figures:
        return Replication([], "Not run in this layout")
    if not (able := _able(results, claim)):
        return Replication([], f"Not tested: no {claim.of} shows skill alone")
    scores = {subject: score for subject in able if (score := _figure(results, claim, layout, subject))}
    rows = [(subject, score, claim.verdict(score, len(scores))) for subject, score in scores.items()]
    counts = Counter(verdict for *_, verdict in rows)
    if len(counts) < 2:
        return Replication(
            rows, rows[0][2].value.capitalize() if rows else "Not tested: the runs lack this figure"
        )
    found = counts[Support.APPEARS] + counts[Support.WEAKER]
    others = {"weaker": counts[Support.WEAKER], "not settled": counts[Support.OPEN]}
    remarks = "".join(f", {words} for {count}" for words, count in others.items() if count)
    return Replication(rows, f"Appears for {found or 'none'} of {len(rows)} {claim.of}s{remarks}")


def _figure(results: Results, claim: Claim, layout: str, subject: str) -> Score | None:
    return results.layouts.figures[layout].get(subject, claim.condition, claim.metric, claim.variant)


def _able(results: Results, claim: Claim) -> list[str]:
    """List the subjects that a claim is tested on. One with no skill would bear out many by accident."""
    if claim.of != "panel":
        return results.capable(on_safety=claim.of == "judge")
    skills = results.safety_skills
    return [p.name for p in results.voting_panels if p.name in skills and skills[p.name].above_chance]
