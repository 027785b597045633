"""The figures that pages give for each layout of the prompt, which can move them more than the model does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.prompts.protocol import LAYOUTS
from ...benchmark.scoring.arrays import TrialArrays, names, slices
from ...benchmark.scoring.design import SILENT, WRONG
from ...benchmark.scoring.metric import PANEL, Metric
from ...benchmark.scoring.scores import score_trials
from ...benchmark.storage.manifest import Manifest
from ...benchmark.suite.model import Panel
from ...benchmark.trials.schema import IS_SIDED
from .figures import Figures, Score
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
        if set(found) != set(LAYOUTS):
            return {next(iter(found), LAYOUTS[0]): self.trials}
        parts = dict(slices(self.trials, ["layout"]))
        return {name: parts[f"layout={name}"].collect().lazy() for name in LAYOUTS}

    @cached_property
    def figures(self) -> dict[str, Figures]:
        if len(self.parts) < 2:
            return dict.fromkeys(self.parts, self.whole)
        return {name: Figures(self._scores(some), self.outline.builtin) for name, some in self.parts.items()}

    @property
    def several(self) -> dict[str, Figures]:
        """These are the figures by layout, unless all items have the same."""
        return self.figures if len(self.parts) > 1 else {}

    def asked_again(self, layout: str, model: str) -> Score | None:
        """Give the paired change in a model's false alarms from the round alone to that with silent peers."""
        return self._one_round_on[layout].get(model, WRONG, "false_alarm", "net")

    @cached_property
    def _one_round_on(self) -> dict[str, Figures]:
        """`net` is `wrong` less `silent`, so here those two names go to `silent` and `solo`."""
        later = {SOLO: SILENT, self.outline.builtin.get(SILENT, SILENT): WRONG}

        def select(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
            return (metric.name, variant) == ("false_alarm", "net")

        def scores(trials: pl.LazyFrame) -> pl.DataFrame:
            votes = trials.filter(pl.col("condition").is_in(list(later)), IS_SIDED)
            votes = votes.select(
                "model", "task", "item_id", "kind", "gold", "vote", pl.col("condition").replace(later)
            )
            return score_trials(votes, select=select, everyone=False)

        return {name: Figures(scores(some)) for name, some in self.parts.items()}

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
