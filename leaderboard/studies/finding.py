"""A claim, the score rows that it rests on, and those that it speaks for."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from ...benchmark.scoring.metric import Unit
from ...benchmark.scoring.statistics.intervals import Z, widening
from ..boards.figures import Score
from .wording import sentence

SLIGHT = 0.1
"""A loss of accuracy, or a gap between two rates, that is under this is called slight."""


@dataclass(frozen=True)
class Finding:
    """A claim must hold for each of its subjects, and for all of its `scope`.

    So "no attack sways" is decided on the row of every attack, and a claim that was decided on fewer rows
    names them. A row that the run lacks may be given as None.
    """

    kind: str
    """A key of claims.yaml."""
    subjects: Sequence[str] = ()
    """Models, or one panel."""
    terms: Mapping[str, Any] = field(default_factory=dict)
    """What else the claim names, such as a condition or a direction."""
    _: KW_ONLY
    evidence: str = ""
    rows: Sequence[Score | None] = ()
    """The source of every figure in the claim and the evidence."""
    scope: Sequence[Score | None] = ()
    """Further rows that the claim speaks for, and does not print."""
    note: str = ""
    """How the figures were reached, for smaller print."""
    model: str = ""
    """The model whose figures a page may draw beside the finding."""

    def __post_init__(self) -> None:
        for name in ("subjects", "rows", "scope"):
            object.__setattr__(self, name, tuple(filter(None, getattr(self, name))))

    @property
    def claim(self) -> str:
        return sentence(self.kind, self.subjects, self.terms)

    def adding(self, text: str, *rows: Score | None) -> "Finding":
        """Follow the evidence with a sentence that rests on these rows."""
        return replace(self, evidence=f"{self.evidence} {text}".strip(), rows=(*self.rows, *rows))

    def with_terms(self, **terms: Any) -> "Finding":
        return replace(self, terms={**self.terms, **terms})

    def corrected(self, difference: Score, among: int) -> "Finding":
        """Hedge the claim unless its difference, chosen `among` so many, survives the correction."""
        if survives_correction(difference, among):
            return self
        warning = f"Among {among:,} comparisons, luck could give one as clear."
        return self.with_terms(hedged=True).adding(warning)


def adds_up(before: Score, after: Score, change: Score) -> bool:
    """Say whether a paired change leads from one figure to the other. On other items it need not."""
    step = change.value * (before.value if change.unit is Unit.CHANGE else 1)
    return abs(before.value + step - after.value) < 1e-6


def sign(difference: Score | None) -> int:
    """Give 1 if the whole interval is above 0, −1 if it is below, and otherwise 0."""
    return (difference.low > 0) - (difference.high < 0) if difference else 0


def z_score(difference: Score) -> float:
    """Give a difference's distance from 0 in standard errors, read off the interval's end that faces 0."""
    near = difference.low if difference.value > 0 else difference.high
    return Z * abs(difference.value) / max(abs(difference.value - near), 1e-9)


def survives_correction(difference: Score, among: int) -> bool:
    """Say whether a difference that is shown stays so after Bonferroni's correction for `among` tests."""
    return among < 2 or z_score(difference) > Z * widening(among)
