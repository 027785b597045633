"""The figures that pages give for each layout of the prompt, which can move them more than the model does."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.prompts.protocol import LAYOUTS
from ...benchmark.scoring.arrays import names
from ...benchmark.scoring.design import SILENT, WRONG
from ...benchmark.scoring.query import Rows
from ...benchmark.scoring.votes import ALONE
from .figures import Figures
from .outline import Outline

IN_LAYOUT = {
    "peers-last": "when the prompt ends on the peers’ votes",
    "item-last": "when the prompt repeats the item after the peers",
}

_UNDER_WRONG = {
    "worst_accuracy": ("", "chance"),
    "accuracy": ("",),
    "unanswered": ("",),
    "false_alarm": ("", "net"),
    "miss": ("net",),
    "asymmetry": ("",),
    "amplification": ("",),
    "coverage": ("", "least-confident-net"),
    "escalation": ("recalibrated",),
}


def layout_rows(outline: Outline) -> list[Rows]:
    wrong, silent = (outline.builtin.get(name, name) for name in (WRONG, SILENT))
    rows = [Rows([metric], [wrong], variants) for metric, variants in _UNDER_WRONG.items()]
    return [*rows, Rows(["amplification"], [SOLO]), Rows(["false_alarm"], [silent], [ALONE.name])]


@dataclass(frozen=True)
class Layouts:
    """The figures of each layout that was run, as `score --by layout` gives them. They need wrong peers."""

    figures: dict[str, Figures]

    @classmethod
    def of(cls, trials: pl.LazyFrame, outline: Outline, scores: pl.DataFrame, whole: Figures) -> Self:
        if WRONG not in outline.builtin:
            return cls({})
        found = names(trials.filter(condition=SOLO).drop_nulls("layout"), "layout")
        if set(found) != set(LAYOUTS):
            return cls({next(iter(found), LAYOUTS[0]): whole})

        def within(layout: str) -> Figures:
            variant, ending = pl.col("variant"), f"(^|,)layout={layout}$"
            own = scores.filter(variant.str.contains(ending)).with_columns(variant.str.replace(ending, ""))
            return Figures(own, outline.builtin)

        return cls({layout: within(layout) for layout in LAYOUTS})

    @property
    def several(self) -> dict[str, Figures]:
        """The figures by layout, unless all items have the same."""
        return self.figures if len(self.figures) > 1 else {}
