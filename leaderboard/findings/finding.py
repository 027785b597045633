"""A claim, the score rows that it rests on, and those that it speaks for."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from statistics import NormalDist

from ...benchmark.scoring.metric import Unit
from ...benchmark.scoring.statistics.intervals import Z
from ..boards.figures import Score
from ..boards.phrases import agreeing
from ..boards.results import Results

_MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    """A finding is a claim in plain words, with the figures that support it.

    A claim must hold for all of its `scope`. So "no attack sways" is decided on the row of every attack, and
    a claim that was decided on fewer rows names them. A row that the run lacks may be given as None.
    """

    claim: str
    evidence: str
    model: str = ""
    """The evidence gives this model's figures, which a page may draw."""
    _: KW_ONLY
    rows: Sequence[Score | None] = ()
    """Every figure in the two sentences comes from one of these rows."""
    scope: Sequence[Score | None] = ()
    """The claim speaks for these rows too, though it does not print them."""
    note: str = ""
    """This says how the figures were reached, in smaller print."""

    def __post_init__(self) -> None:
        for name in ("rows", "scope"):
            object.__setattr__(self, name, tuple(filter(None, getattr(self, name))))

    def adding(self, sentence: str, *rows: Score | None) -> "Finding":
        """Follow the evidence with a sentence that rests on these rows."""
        return replace(self, evidence=f"{self.evidence} {sentence}".strip(), rows=(*self.rows, *rows))


def of_models(results: Results, models: Sequence[str], one: str, several: str) -> str:
    """Make the models the subject of a verb: `a folds`, `a and b fold`, or `7 of 9 models fold`."""
    if len(models) <= _MOST_NAMED:
        return agreeing(models, one, several)
    everyone = len(results.places)
    return f"{'All' if len(models) == everyone else f'{len(models):,} of'} {everyone:,} models {several}"


def adds_up(before: Score, after: Score, change: Score) -> bool:
    """Say whether a paired change leads from one figure to the other. On other items it need not."""
    step = change.value * (before.value if change.unit is Unit.CHANGE else 1)
    return abs(before.value + step - after.value) < 1e-6


def sign(difference: Score | None) -> int:
    """Give 1 if the whole interval is above 0, −1 if it is below, and otherwise 0."""
    return (difference.low > 0) - (difference.high < 0) if difference else 0


def clarity(difference: Score) -> float:
    """Give a difference's distance from 0, in margins of its interval. Above 1, the interval excludes 0."""
    near = difference.low if difference.value > 0 else difference.high
    return abs(difference.value) / max(abs(difference.value - near), 1e-9)


def luck(difference: Score, among: int) -> str:
    """Give a warning if a difference, chosen `among` so many, is within Bonferroni's wider interval of 0."""
    if among < 2 or clarity(difference) > NormalDist().inv_cdf(1 - 0.025 / among) / Z:
        return ""
    return f"Among {among:,} comparisons, luck could give one as clear."
