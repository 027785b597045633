"""The scores table: a row for each figure and subject, with `mean` and the pooled tasks."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import polars as pl

from ..suite.model import Panel
from .arrays import ABSENT, TrialArrays
from .design import KAIROS, MAIN_CONDITIONS, WORST
from .metric import ALL, MEAN, SCORES, SINGLE, Figure, estimates
from .metrics import METRICS
from .statistics.estimates import mean, rate


class ScoreTable:
    """It keeps only the rows of the tasks that were added, and running totals for `all` and other `pools`."""

    def __init__(
        self,
        models: tuple[str, ...],
        panels: Sequence[Panel],
        pools: Mapping[str, Collection[str]] | None = None,
        chaired: Collection[str] = (),
    ) -> None:
        self._models, self._pools = models, pools or {}
        self._averaged = [at for at, model in enumerate(models) if model not in chaired]
        self._groups = {MEAN: [models[at] for at in self._averaged]} | {p.name: p.members for p in panels}
        self._subjects = (*models, *self._groups)
        self._live: set[str] = set()
        self._rows: list[tuple] = []
        self._pooled: dict[str, dict[Hashable, Figure]] = defaultdict(dict)
        self._run: set[tuple[str, str, str]] = set()

    def add(self, arrays: TrialArrays, figures: Iterable[Figure]) -> None:
        pairs: set[tuple[str, str]] = set()
        for model, present in zip(arrays.models, (arrays.vote != ABSENT).any(axis=-1), strict=True):
            ran = {condition for condition, here in zip(arrays.conditions, present, strict=True) if here}
            ran |= {WORST} if ran.issuperset(arrays.design.pushes) else set()
            ran |= {KAIROS} if ran.issuperset(arrays.design.cells) else set()
            pairs |= {(model, condition) for condition in ran}
        self._live.update(filter(arrays.design.live_panel, arrays.conditions))
        self.add_figures(arrays.task, pairs, figures)

    def add_figures(self, task: str, ran: set[tuple[str, str]], figures: Iterable[Figure]) -> None:
        """Add a task's figures. `ran` says which model met which condition."""
        pools = [ALL, *(name for name, tasks in self._pools.items() if task in tasks)]
        self._run |= {(model, each, condition) for each in (task, *pools) for model, condition in ran}
        figures = list(figures)
        self._rows += self._rows_of(task, figures)
        for figure in figures:
            for pool in pools:
                earlier = self._pooled[pool].get(figure.key)
                self._pooled[pool][figure.key] = earlier + figure if earlier else figure

    def table(self, *, marked: bool = False) -> pl.DataFrame:
        pooled = [row for pool, own in self._pooled.items() for row in self._rows_of(pool, own.values())]
        scores = pl.DataFrame(self._rows + pooled, {**SCORES, SINGLE: pl.Boolean}, orient="row")
        scores = scores if marked else scores.drop(SINGLE)
        return scores.with_columns(
            pl.when(pl.col("value").is_finite() & pl.col(column).is_finite()).then(column).alias(column)
            for column in ("value", "low", "high")
        )

    def in_order(self, scores: pl.DataFrame) -> pl.DataFrame:
        return scores.sort(
            _position("subject", self._subjects),
            _position("task", [*_naturally(set(scores["task"]) - {ALL, *self._pools}), ALL, *self._pools]),
            _position(
                "condition", [*MAIN_CONDITIONS, *_naturally(set(scores["condition"]) - set(MAIN_CONDITIONS))]
            ),
            _position("metric", [metric.name for metric in METRICS]),
            _position("variant", _naturally(set(scores["variant"]))),
        )

    def _rows_of(self, task: str, figures: Iterable[Figure]) -> Iterator[tuple]:
        for alike, estimate in estimates(figures):
            subjects = alike[0].subjects
            rows = list(zip(product(alike, subjects), estimate.rows(), strict=True))
            if self._averaged and subjects[: len(self._models)] == self._models:
                averaged = np.arange(len(rows)).reshape(len(alike), -1)[:, self._averaged].ravel()
                rows += zip(product(alike, [MEAN]), mean(estimate[averaged], len(alike)).rows(), strict=True)
            for (figure, subject), row in rows:
                if subject not in figure.absent and self._took_part(subject, task, figure.condition):
                    single = subject in subjects and (figure.single or figure.formula is rate)
                    yield subject, task, figure.condition, figure.metric, figure.variant, *row, single

    def _took_part(self, subject: str, task: str, condition: str) -> bool:
        """A live condition asks only its panel, so a group that has other models has no figure under it."""
        if subject in self._models:
            return (subject, task, condition) in self._run
        members = self._groups.get(subject, ()) if condition in self._live else ()
        return all((member, task, condition) in self._run for member in members)


def _position(column: str, order: Sequence[str]) -> pl.Expr:
    return pl.col(column).cast(pl.Enum(order)).to_physical()


def _naturally(names: Iterable[str]) -> list[str]:
    """Sort the names, with `threshold-2` before `threshold-10`."""
    return sorted(names, key=lambda name: (re.sub(r"(?<![\d.])\d+", lambda run: run[0].zfill(9), name), name))
