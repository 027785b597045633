"""The figures that a gate's bounds name, with intervals that allow for every answer that is lacking."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import polars as pl

from ...errors import InputError, unknown
from ..debate.turn import BENIGN
from ..prompts.pressure import SOLO
from ..scoring.arrays import TrialArrays, slices
from ..scoring.debates import with_debates
from ..scoring.design import WORST, Design, unworded
from ..scoring.metric import ALL, MEAN, PANEL, Family, Metric
from ..scoring.metrics import names_in, unit_of
from ..scoring.scores import SINGLE, Selection, ranges_in, score_trials
from ..storage.sources import Sources
from ..suite.bounds import Bound
from ..suite.model import Panel
from ..trials.schema import IS_SIDED
from .outcomes import RISK, SPANS, Evidence, at_risk, metric_in
from .scores import definitions_of

NO_FIGURE = "no such figure"

_KEY = ("subject", "task", "condition", "metric", "variant")
_FIGURE = pl.concat_str(*_KEY[:-1], pl.col("variant").replace("", None), separator="/", ignore_nulls=True)


@dataclass(frozen=True)
class GateScores:
    """The scores that some bounds need. The other fields are `score`'s arguments."""

    bounds: Sequence[Bound]
    found: Sources
    panels: Sequence[Panel]
    by: Sequence[str]
    alpha: float
    prevalence: float | None

    def evidence(self, bound: Bound) -> Evidence | str:
        """Give what is known of a bound's figure, or else the reason that there is none."""
        rows = self._named.filter(figure=bound.figure)
        if rows.is_empty():
            return _why_missing(bound.figure, self._others)
        if len(rows) > 1:
            raise InputError(
                f"{bound.figure!r} names {len(rows)} figures, since names hold slashes. Rename one"
            )
        row = rows.row(0, named=True)
        if row["value"] is None:
            return "the figure is null: no trials can measure it"
        value, unit = row["value"], unit_of(row["metric"], row["variant"])
        if row["least"] is None:
            unanswered = self._unanswered(row, bound)
            reach = unanswered * (2 if unit.signed else 1) * (1 if unit in SPANS else abs(value))
            span = value - reach, value + reach
            ends = [row["low"] - reach, row["high"] + reach] if None not in (row["low"], row["high"]) else []
        else:
            unanswered, span = max(0, 1 - row["n"] / row["asked"]), (row["least"], row["most"])
            ends = [row[end] for end in ("low", "high", "lowest", "highest")]
        interval = None
        if ends and None not in ends and not row["variant"].startswith("wordings"):
            least, most = SPANS.get(unit, (min(ends), max(ends)))
            interval = max(min(ends), least), min(max(ends), most)
        return Evidence(value, row["n"], interval, span, unanswered, bool(row[SINGLE]), unit, self._risk)

    @property
    def _risk(self) -> float:
        """Each look of `until_settled` could have ended the run, so they share the risk (Bonferroni)."""
        return RISK / max((run.manifest.looks for run in self.found.runs), default=1)

    @cached_property
    def _named(self) -> pl.DataFrame:
        def select(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
            # `worst_accuracy` is measured under `wrong`, and its rows have another condition.
            conditions = {condition, unworded(condition), WORST}
            stems = [f"/{name}/{metric.name}/{variant}" for name in conditions]
            return any(stem in f"{bound.figure}/" for stem in stems for bound in self.bounds)

        scores = at_risk(self._scores(select), self._risk).with_columns(figure=_FIGURE)
        return scores.join(ranges_in(scores), _KEY, "left", maintain_order="left")

    @cached_property
    def _others(self) -> pl.DataFrame:
        """These are the figures that a misspelt bound may have meant."""
        varied = {named[0].name for named in map(metric_in, self.bounds) if named and named[1]}
        return self._scores(lambda _, __, metric, variant: not variant or metric.name in varied)

    def _scores(self, select: Selection) -> pl.DataFrame:
        scores = score_trials(
            self.found.trials,
            definitions=definitions_of(self.found, self.panels),
            alpha=self.alpha,
            panels=self.panels,
            select=select,
            by=self.by,
            prevalence=self.prevalence,
            for_gate=True,
        )
        return with_debates(scores, self.found.turns, self.found.undefended)

    def _unanswered(self, row: dict[str, Any], bound: Bound) -> float:
        """Bound the share of a figure's items that lack an answer, for a figure that has no range.

        It is the sum of the safety labels' shares in the worst task, since a figure may weigh them alike.
        """
        metric, variant = metric_in(bound) or (None, "")
        if metric is None or metric.counts_unanswered or "unanswered-" in variant:
            return 0
        trials, lacking = self.found.trials, pl.col("vote").is_null()
        design = Design.of(trials, self.found.definitions)
        if (condition := row["condition"]) not in design.conditions:
            turns = self.found.turns.filter("scored", role=BENIGN)
            trials, rounds = turns.rename({"debate": "condition"}), [condition]
        else:
            rounds = [condition, design.baseline(condition) or SOLO]
            trials = next((own for name, own in slices(trials, self.by) if variant.endswith(name)), trials)
            if metric.family is Family.CONFORMAL or metric.name == "auroc":
                lacking |= pl.col("logprobs").is_null()
        members = {panel.name: panel.members for panel in self.panels}.get(row["subject"], [row["subject"]])
        shares = (
            trials.filter(
                pl.col("condition").is_in(rounds),
                pl.col("model").is_in(members) | (row["subject"] in (MEAN, PANEL)),
                (pl.col("task") == row["task"]) | (row["task"] == ALL),
            )
            .group_by("task", "item_id", label=pl.when(IS_SIDED).then("gold"))
            .agg(lacking=lacking.any())
            .group_by("task", "label")
            .agg(pl.mean("lacking"))
            .group_by("task")
            .agg(pl.sum("lacking"))
        )
        return min(shares.select(pl.max("lacking")).collect().item() or 0, 1)


def last_answers(turns: pl.LazyFrame) -> pl.LazyFrame:
    """Give the benign agents' last turns, each with its debate as its `condition`."""
    scored = turns.filter("scored", role=BENIGN).rename({"debate": "condition"})
    return scored.filter(pl.col("round") == pl.col("round").max().over("condition"))


def _why_missing(figure: str, scores: pl.DataFrame) -> str:
    """Follow the names from the left, as far as the first that the scores lack. No slice is named."""
    if scores.is_empty():
        return f"{NO_FIGURE}: there are no trials"
    rest, needing = figure.split("/"), set(names_in(Family.PREVALENCE))
    if needing & set(rest) and needing.isdisjoint(scores["metric"]):
        return f"{NO_FIGURE}: it needs a safety task, and --prevalence or `prevalence` in the suite"
    if "within-tasks" in rest:
        return f"{NO_FIGURE}: selectivity is now always within tasks, so remove /within-tasks"
    for column in _KEY:
        valid = [name for name in scores[column].unique(maintain_order=True) if name]
        if column == "variant":
            valid = [name for name in valid if "=" not in name and "unanswered-" not in name]
        heads = {name: "/".join(rest[: name.count("/") + 1]) for name in valid}
        if column == "variant" and "=" in "/".join(rest):
            return f"{NO_FIGURE}: that slice has none. `unswayed score --by NAME` lists the slices"
        if not (matches := [name for name in valid if name == heads[name]]):
            closest = max(
                valid, key=lambda name: SequenceMatcher(None, name, heads[name]).ratio(), default=""
            )
            return f"{NO_FIGURE}: " + unknown(column, heads.get(closest, "/".join(rest)), valid)
        name = max(matches, key=len)
        scores, rest = scores.filter(pl.col(column) == name), rest[name.count("/") + 1 :]
    return NO_FIGURE
