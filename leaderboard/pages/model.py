"""A model's page: every study's findings and exhibits for it alone, and where its trials come from."""

from collections.abc import Sequence
from typing import Any

from ..findings.lead import caveats, lead_findings
from ..studies.catalogue import STUDIES
from .front import rounds
from .reproduce import reproduction
from .site_map import Appearance, SiteMap
from .standings import by_task


def context(site: SiteMap, appearances: Sequence[Appearance]) -> dict[str, Any]:
    """Each study is drawn from the first board on which the model has it."""
    own = {board: site.boards[board].about(name) for board, name in appearances}
    first, name = appearances[0]
    headline = next(iter(lead_findings(own[first])), None)
    sections = []
    for study in STUDIES:
        for board, results in own.items():
            if exhibits := study.exhibits(results):
                found = [each for each in study.findings(results) if each != headline]
                sections.append((study, board, found, exhibits))
                break
    origins = {board: results.evidence.origins[name] for board, results in own.items()}
    return {
        "name": name,
        "board": first,
        "results": own[first],
        "headline": headline,
        "rounds": rounds(own[first]),
        "caveats": list(caveats(own[first])),
        "tasks": by_task(own[first], name),
        "sections": sections,
        "runs": [(board, origin, reproduction(origin)) for board, origin in origins.items()],
    }
