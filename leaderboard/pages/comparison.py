"""What the page that compares two models is given: every pair's differences, ready to be shown."""

from itertools import combinations
from typing import Any, NamedTuple

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import CONTROLS, WORST
from ...benchmark.scoring.metric import Unit
from ...benchmark.scoring.pairs import every_pair
from ...benchmark.scoring.query import Rows
from ...text import printable
from ..boards.figures import Score
from ..boards.phrases import setting, stated
from ..boards.results import Results
from ..studies.finding import sign, survives_correction
from .site_map import COMPARE, Board, Part, SiteMap

_METRICS = {
    "worst_accuracy": "Worst accuracy",
    "accuracy": "Accuracy",
    "false_alarm": "False alarms",
    "miss": "Misses",
}
_ERRORS = ("false_alarm", "miss")


class Lead(NamedTuple):
    side: int
    """0 if the pair's first model does better, and 1 if its second does."""
    stated: str
    shown: bool
    """Whether luck is ruled out, allowing for the table's other rows."""


def compare_page(site: SiteMap, board: Board) -> dict[str, Any]:
    tables = [_table(part, site.links(part)) for part in board.compared]
    models = {
        file: printable(each[0].name)
        for file, each in site.models(board).items()
        if any(file in table["models"] for table in tables)
    }
    return {"stem": COMPARE, "models": models, "tables": tables}


def _table(part: Part, links: dict[str, str]) -> dict[str, Any]:
    """Give each model's figures, and each pair's `Lead`s under the key `FIRST SECOND` of their places."""
    results, outline = part.results, part.results.outline
    models = part.comparable
    pressed = [n for n in outline.main_conditions if n == SOLO or outline.design.role(n) not in CONTROLS]
    wanted = [Rows(_METRICS, pressed)]
    gaps = {
        (m, c): gap.rows()
        for c, m, gap in every_pair(results.counted, models, results.query.definitions, wanted)
    }
    keys = [(metric, name) for metric in _METRICS for name in (WORST, *pressed) if (metric, name) in gaps]
    figures = [[_figure(results, model, *key) for key in keys] for model in models]
    leads = {}
    for at, (first, second) in enumerate(combinations(range(len(models)), 2)):
        both = list(zip(figures[first], figures[second], strict=True))
        among = sum(map(all, both))
        leads[f"{first} {second}"] = [
            _lead(Score(*gaps[key][at], Unit.POINTS), key[0], among, bool(one.span or other.span))
            if one and other
            else None
            for key, (one, other) in zip(keys, both, strict=True)
        ]
    return {
        "scope": printable(part.scope),
        "models": [links[model] for model in models],
        "unproven": [links[model] for model in models if not results.evidence.origins[model].vouched],
        "rows": [printable(_METRICS[m] + ("" if name == WORST else f" {setting(name)}")) for m, name in keys],
        "figures": [[each and stated(each) for each in own] for own in figures],
        "leads": leads,
    }


def _figure(results: Results, model: str, metric: str, condition: str) -> Score | None:
    """A classifier hears no peers, so it would seem to resist them."""
    unheard = model in results.evidence.classifiers and results.outline.hears_peers(condition)
    return None if unheard else results.figures.get(model, condition, metric)


def _lead(gap: Score, metric: str, among: int, unanswered: bool) -> Lead:
    """A model that leaves many items unanswered was measured on easier ones, so no lead is shown."""
    side = int((gap.value < 0) != (metric in _ERRORS))
    if side:
        gap = Score(-gap.value, -gap.high, -gap.low, gap.n, gap.unit)
    return Lead(side, stated(gap), bool(sign(gap)) and survives_correction(gap, among) and not unanswered)
