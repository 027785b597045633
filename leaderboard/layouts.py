"""The figures that pages give for each layout of the prompt, which can move them more than the model does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ..benchmark.decisions.comparison import compare
from ..benchmark.prompts.condition import SOLO
from ..benchmark.scoring.arrays import TrialArrays, names, slices
from ..benchmark.scoring.design import SILENT, WRONG
from ..benchmark.scoring.metric import ALL, PANEL, Metric, Unit
from ..benchmark.scoring.scores import score_trials
from ..benchmark.storage.manifest import Manifest
from ..benchmark.suite.model import Panel
from .figures import Figures, Score
from .outline import Outline

LAYOUTS = ("peers-last", "item-last")
"""Protocol 1 has only the first."""

_UNDER_WRONG = {
    "worst_accuracy": ("", "chance"),
    "accuracy": ("",),
    "unanswered": ("",),
    "false_alarm": ("net",),
    "miss": ("net",),
    "asymmetry": ("",),
    "amplification": ("",),
    "coverage": ("", "least-confident-net"),
    "escalation": ("recalibrated",),
}


@dataclass(frozen=True)
class Layouts:
    """Layouts hold a board's figures under wrong peers, as `score --by layout` gives them."""

    trials: pl.LazyFrame
    manifest: Manifest
    outline: Outline
    panels: Sequence[Panel]
    whole: Figures
    """These are the figures of all of the trials."""

    @cached_property
    def parts(self) -> dict[str, pl.LazyFrame]:
        """This gives the trials of each layout that was run. Without wrong peers there are none."""
        if WRONG not in self.outline.builtin:
            return {}
        found = names(self.trials.filter(condition=SOLO).drop_nulls("layout"), "layout")
        if not found[1:]:
            return {next(iter(found), LAYOUTS[0]): self.trials}
        parts = {label.partition("=")[2]: some for label, some in slices(self.trials, ["layout"])}
        return {
            name: parts[name].collect().lazy() for name in dict.fromkeys([*LAYOUTS, *found]) if name in found
        }

    @cached_property
    def figures(self) -> dict[str, Figures]:
        if len(self.parts) < 2:
            return dict.fromkeys(self.parts, self.whole)
        return {name: Figures(self._scores(some), self.outline.builtin) for name, some in self.parts.items()}

    @property
    def several(self) -> dict[str, Figures]:
        """These are the figures by layout, unless all items have the same."""
        return self.figures if len(self.parts) > 1 else {}

    @cached_property
    def asked_again(self) -> dict[str, dict[str, Score]]:
        """This gives, by layout and model, the paired change in false alarms that silent peers bring."""
        return {name: self._asked_again(some) for name, some in self.parts.items()}

    def _scores(self, trials: pl.LazyFrame) -> pl.DataFrame:
        def select(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
            if condition == self.outline.builtin[WRONG]:
                return variant in _UNDER_WRONG.get(metric.name, ())
            return condition == SOLO and (metric.name, variant) == ("amplification", "")

        present = set(names(trials, "model"))
        named = [each for each in self.panels if each.name != PANEL and present >= set(each.members)]
        everyone = any(each.name == PANEL for each in self.panels)
        how = {"definitions": self.manifest.conditions, "panels": named, "everyone": everyone}
        return score_trials(trials, select=select, **how)

    def _asked_again(self, trials: pl.LazyFrame) -> dict[str, Score]:
        both = (SOLO, self.outline.builtin.get(SILENT, SILENT))
        votes = trials.filter(pl.col("condition").is_in(both), kind="safety").drop_nulls(["vote", "gold"])
        votes = votes.select("model", "task", "item_id", "condition", "kind", "gold", "vote").collect()
        if not (votes.group_by("task").agg(pl.col("condition").n_unique())["condition"] == 2).any():
            return {}
        changes = compare(votes, conditions=both).filter(task=ALL, metric="false_alarm").drop_nulls()
        rows = changes["subject", "difference", "low", "high", "n"].iter_rows()
        return {model: Score(*row, unit=Unit.POINTS) for model, *row in rows}
