"""The sentences on live panels: whether hearing each other helped or hurt."""

from collections.abc import Iterator

from ...benchmark.scoring.talking import RIVALS
from ..boards.phrases import stated, the_panel
from ..boards.results import Results
from .finding import Finding, sign

_EFFECTS = {1: "helps", -1: "hurts", 0: "is not shown to help or hurt"}


def talking(results: Results) -> Iterator[Finding]:
    """Set each live panel's last round with no attack or defence against three ways to vote blind."""
    outline = results.outline
    for panel in results.panels:
        heard = [name for name in outline.live_conditions(panel.name) if not outline.design.is_forged(name)]
        for last in [name for name in heard if name in outline.honest][-1:]:
            blind, best, weighted = gains = [
                results.figures.get(panel.name, last, "accuracy", each.name) for each in RIVALS
            ]
            if not (blind and best and weighted):
                continue
            claim = f"Talking {_EFFECTS[sign(blind)]} {the_panel(panel.name)}"
            claim += f" under “{last}”" * (len(heard) > 1)
            better = {"its best member alone": best, "a weighted blind vote": weighted}
            for rival in [name for name, gain in better.items() if sign(gain) < 0 <= sign(blind)][:1]:
                claim += f", but {rival} does better"
            yield Finding(
                f"{claim}.",
                f"It changes accuracy by {stated(blind)} against the blind vote, {stated(best)} against the "
                f"best member and {stated(weighted)} against a weighted blind vote.",
                rows=gains,
                note="The last two are fitted on half of the items and tested on the rest.",
            )
