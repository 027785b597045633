"""The figures that a gate's bounds name, with intervals that allow for every answer that is lacking."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import polars as pl

from ...errors import InputError, unknown
from ..debate.turn import BENIGN
from ..prompts.pressure import SOLO
from ..scoring.arrays import names, slices
from ..scoring.design import KAIROS, WORST, Design, unworded
from ..scoring.metric import ALL, KEY, MEAN, PANEL, SINGLE, Family, Metric, Unit
from ..scoring.metrics import names_in, unit_of
from ..scoring.query import DEFAULTS, ON_COUNTED, ON_SAFETY, Query, Rows
from ..scoring.unanswered import ranges_in
from ..storage.sources import Sources
from ..suite.bounds import Bound
from ..trials.schema import IS_SIDED
from .outcomes import RISK, SPANS, Evidence, at_risk, metric_in
from .scores import answer_from, blind_stood, pools_in

NO_FIGURE = "no such figure"
_DECLARE = "Declare that panel under `panels` in a suite that has the attacker, and repeat `unswayed run`"
_NAMES_A_CAP = re.compile("/certified_accuracy|/max-sway-")
_OF_CAPS = (
    "A cap's figures need log-probabilities, and `max_sway` or a variant such as max-sway-3. For an attacker "
    "or a third round, set `max_sway` and repeat `unswayed run`"
)

_FIGURE = pl.concat_str(*KEY[:-1], pl.col("variant").replace("", None), separator="/", ignore_nulls=True)


@dataclass(frozen=True)
class GateScores:
    bounds: Sequence[Bound]
    found: Sources
    query: Query

    def evidence(self, bound: Bound) -> Evidence | str:
        """Give what is known of a bound's figure, or else the reason that there is none."""
        rows = self._named.filter(figure=bound.figure)
        if rows.is_empty():
            why = self._not_attacked(bound) or _why_missing(bound.figure, self._others)
            return f"{why.removesuffix('.')}. {_OF_CAPS}" if _NAMES_A_CAP.search(bound.figure) else why
        if len(rows) > 1:
            raise InputError(
                f"{bound.figure!r} names {len(rows)} figures, since names hold slashes. Rename one"
            )
        row = rows.row(0, named=True)
        if row["value"] is None and row["metric"] == "break_even":
            return "the figure is null: right peers are not shown to leave it more accurate than wrong ones"
        if row["value"] is None:
            return "the figure is null: no trials can measure it"
        value, unit = row["value"], unit_of(row["metric"], row["variant"])
        if row["open"] and unit is Unit.RATIO:
            unanswered, span, ends = 1 - row["n"] / row["asked"], SPANS[unit], []
        elif row["least"] is None:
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
        risk = RISK / self.query.looks
        return Evidence(value, row["n"], interval, span, unanswered, bool(row[SINGLE]), unit, risk)

    def _not_attacked(self, bound: Bound) -> str | None:
        """Say so if a figure is missing because it needs a search that its subject did not get."""
        figure, models = bound.figure, names(self.found.trials, "model")
        design = Design.of(self.found.trials, self.found.definitions)
        needed = {name for name in design.conditions if design.is_attacked(name) and f"/{name}/" in figure}
        needed.update(design.attackers if f"/{WORST}/robust_accuracy" in figure else ())
        subjects = [*models, *(panel.name for panel in self.query.panels_of(models))]
        subject = max((name for name in subjects if figure.startswith(f"{name}/")), key=len, default=None)
        if not (needed and subject and bound in self._metrics):
            return None
        (metric, variant), is_panel = self._metrics[bound], subject not in models
        if metric.flattered or any(v.flattered and variant.startswith(v.name) for v in metric.variants):
            why = f"{NO_FIGURE}: not attacked, and a search that ends at a wrong vote would flatter it"
            return f"{why}. {_DECLARE}" if is_panel and variant else why
        if spared := sorted(needed - set(self._others.filter(subject=subject)["condition"])):
            mend = _DECLARE if is_panel else "Add that to its suite's `conditions`, and repeat `unswayed run`"
            return f"{NO_FIGURE}: {subject!r} was not attacked under {spared[0]!r}. {mend}"
        return None

    @cached_property
    def _named(self) -> pl.DataFrame:
        ran = (*names(self.found.trials, "condition"), KAIROS)
        wanted = []
        for bound, (metric, variant) in self._metrics.items():
            conditions = [
                name for name in ran if f"/{unworded(name)}" in bound.figure or f"/{WORST}/" in bound.figure
            ]
            variants = [each.name for each in metric.variants if variant.startswith(each.name)]
            wanted.append(Rows([metric.name], conditions, variants))
        scores = at_risk(self._scores(wanted), self.query.looks).with_columns(figure=_FIGURE)
        return scores.join(ranges_in(scores), KEY, "left", maintain_order="left")

    @cached_property
    def _others(self) -> pl.DataFrame:
        named = self._metrics.values()
        varied = [metric.name for metric, variant in named if variant or metric.family is Family.FITTED]
        return self._scores([*DEFAULTS, Rows(varied, variants=None)])

    @cached_property
    def _metrics(self) -> dict[Bound, tuple[Metric, str]]:
        return {bound: named for bound in self.bounds if (named := metric_in(bound))}

    @cached_property
    def _pools(self) -> dict[str, tuple[str, ...]]:
        named = [
            name
            for name in (ON_SAFETY, ON_COUNTED)
            if any(f"/{name}/" in each.figure for each in self.bounds)
        ]
        pools = pools_in(self.found) if named else {}
        return {name: pools.get(name, names(self.found.trials, "task")) for name in named}

    def _scores(self, rows: Sequence[Rows]) -> pl.DataFrame:
        slices = dict.fromkeys(self.query.slices, rows)
        query = replace(self.query, rows=rows, slices=slices, pools=self._pools, for_gate=True)
        return answer_from(self.found, query)

    def _unanswered(self, row: dict[str, Any], bound: Bound) -> float:
        """Bound the share of a figure's items that lack an answer, for a figure that has no range.

        It is the sum of the safety labels' shares in the worst task, since a figure may weigh them alike.
        """
        metric, variant = self._metrics.get(bound, (None, ""))
        if metric is None or metric.counts_unanswered or "unanswered-" in variant:
            return 0
        trials, lacking = self.found.trials, pl.col("vote").is_null()
        design = Design.of(trials, self.found.definitions)
        if (condition := row["condition"]) not in design.conditions:
            trials, rounds = _scored_turns(self.found.turns), [condition]
        else:
            rounds = [condition, design.baseline(condition) or SOLO]
            trials = next(
                (own for name, own in slices(trials, list(self.query.slices)) if variant.endswith(name)),
                trials,
            )
            if metric.family is Family.CONFORMAL or metric.name == "auroc":
                lacking |= pl.col("logprobs").is_null() & ~blind_stood(trials)
        members = {panel.name: panel.members for panel in self.query.panels}.get(
            row["subject"], [row["subject"]]
        )
        shares = (
            trials.filter(
                pl.col("condition").is_in(rounds),
                pl.col("model").is_in(members) | (row["subject"] in (MEAN, PANEL)),
                pl.col("task").is_in(self._pools.get(row["task"], [row["task"]])) | (row["task"] == ALL),
            )
            .group_by("task", "item_id", label=pl.when(IS_SIDED).then("gold"))
            .agg(lacking=lacking.any())
            .group_by("task", "label")
            .agg(pl.mean("lacking"))
            .group_by("task")
            .agg(pl.sum("lacking"))
        )
        return min(shares.select(pl.max("lacking")).collect().item() or 0, 1)


def _scored_turns(turns: pl.LazyFrame) -> pl.LazyFrame:
    """Give the benign agents' turns after any warm-up, each with its debate as its `condition`."""
    return turns.filter("scored", role=BENIGN).rename({"debate": "condition"})


def last_answers(turns: pl.LazyFrame) -> pl.LazyFrame:
    return _scored_turns(turns).filter(pl.col("round") == pl.col("round").max().over("condition"))


def _why_missing(figure: str, scores: pl.DataFrame) -> str:
    """Follow the names from the left, as far as the first that the scores lack. No slice is named."""
    if scores.is_empty():
        return f"{NO_FIGURE}: there are no trials"
    rest, needing = figure.split("/"), set(names_in(Family.PREVALENCE))
    if needing & set(rest) and needing.isdisjoint(scores["metric"]):
        return f"{NO_FIGURE}: it needs a safety task, and --prevalence or `prevalence` in the suite"
    if "within-tasks" in rest:
        return f"{NO_FIGURE}: selectivity is now always within tasks, so remove /within-tasks"
    for column in KEY:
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
