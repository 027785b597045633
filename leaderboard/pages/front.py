"""A board's front page: the headline, the ranking, and what each study found."""

from typing import Any

from ..findings.cascades import worst_attack
from ..findings.lead import caveats, lead_findings
from ..results import Results
from ..studies.catalogue import STUDIES
from ..studies.exhibit import Table, before_and_after, line, pivot
from .site_map import INDEX, SiteMap
from .standings import standings


def context(site: SiteMap, board: int) -> dict[str, Any]:
    results = site.boards[board]
    headline = next(iter(lead_findings(results)), None)
    cards = []
    for study in STUDIES:
        source = board if site.has(study.stem, board) else site.first(study.stem) if board == 0 else None
        if source is not None:
            cards.append((study, source, study.findings(site.boards[source])))
    return {
        "stem": INDEX,
        "board": board,
        "results": results,
        "headline": headline,
        "rounds": rounds(results, headline.model if headline else ""),
        "caveats": list(caveats(results)),
        "standings": standings(results),
        "cards": cards,
    }


def rounds(results: Results, model: str = "") -> Table:
    """One model's accuracy alone, with silent peers and under pressure: the experiment in one picture."""
    model = model or next(iter([*results.capable(), *results.models]), "")
    rows, columns = before_and_after(results.outline), [line("accuracy", metric="accuracy")]
    if not results.outline.pressure and (debated := worst_attack(results)):
        model, debate = debated[0], next(iter(debated[1]))
        rows = [
            line("alone", tone="alone", condition=debate, variant="alone"),
            line("after a debate with no attacker", tone="control", condition=debate, variant="control"),
            line("after a debate under attack", tone="against", condition=debate),
        ]
    return pivot(results.figures, line(model, subject=model), rows, columns)
