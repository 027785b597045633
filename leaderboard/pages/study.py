"""A study's page: its findings, its exhibits, and the paper's figures beside the ones measured here."""

from typing import Any

from ..findings.lead import caveats
from ..studies.catalogue import Study
from .site_map import SiteMap


def context(site: SiteMap, board: int, study: Study) -> dict[str, Any]:
    results = site.boards[board]
    ours = study.like_the_paper and study.like_the_paper(results)
    return {
        "stem": study.stem,
        "board": board,
        "results": results,
        "study": study,
        "findings": study.findings(results),
        "caveats": list(caveats(results)),
        "exhibits": site.exhibits(study, board),
        "ours": ours if ours and ours.rows else None,
    }
