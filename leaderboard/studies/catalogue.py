"""The one list of studies. It orders the menu, and the lead findings that share a rank."""

from collections.abc import Iterator

from ..boards.results import Results
from . import attacker, cascades, conformal, defences, kairos, panels, pressure
from .finding import Finding

STUDIES = tuple(each.STUDY for each in (pressure, attacker, panels, conformal, defences, kairos, cascades))


def lead_findings(results: Results) -> list[Finding]:
    """List every finding, the most important first."""
    return list(_findings(results))


def headline_of(results: Results) -> Finding | None:
    """Give the most important finding, and work out no other."""
    return next(_findings(results), None)


def _findings(results: Results) -> Iterator[Finding]:
    ranks = {find: rank for study in STUDIES for find, rank in study.finders.items()}
    for find in sorted(ranks, key=ranks.__getitem__):
        yield from find(results)
