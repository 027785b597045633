"""A claim, and the figures that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..phrases import agreeing
from ..results import Results

_MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    claim: str
    evidence: str
    model: str = ""
    """The one whose figures the evidence gives, where a page may draw them."""


def of_models(results: Results, models: Sequence[str], one: str, several: str) -> str:
    """The models as the subject of a verb: `a folds`, `a and b fold`, or `7 of 9 models fold`."""
    if len(models) <= _MOST_NAMED:
        return agreeing(models, one, several)
    everyone = len(results.places)
    return f"{'All' if len(models) == everyone else f'{len(models):,} of'} {everyone:,} models {several}"
