"""From trials to the scores table: each task's figures, with `mean`, `all` and the range over wordings."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import polars as pl

from ...errors import InputError, unknown
from ..suite.model import Panel
from .arrays import ABSENT, TrialArrays, arrays_by_task, names, slices
from .conformal.thresholds import check_alpha
from .design import KAIROS, MAIN_CONDITIONS, WORST, Definitions, unworded
from .metric import ALL, MEAN, PANEL, SCORES, Figure, Metric, Variant, combined
from .metrics import METRICS
from .prevalence import check_prevalence
from .rounds import Voters, Votes
from .statistics.estimates import mean, mean_by_subject, rate
from .statistics.resamples import MANY_ITEMS, one_thread

MANY_UNANSWERED = 0.02
"""A figure gets a range where its unanswered trials could move it by more than this."""

_THREADS = min(4, pl.thread_pool_size())
"""This many conditions are measured at once. More would only wait for the interpreter."""

SINGLE = "single"
"""This column says whether a figure is one count over another, which has an exact interval."""

_RANGE = {"unanswered-right": True, "unanswered-wrong": False}
_KEY = ("subject", "task", "condition", "metric", "variant")

Selection = Callable[[TrialArrays, str, Metric, str], bool]
"""A selection says whether to measure a task, condition, metric and variant. It changes no figure."""


def defaults(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    """Select the default form of every metric."""
    return not variant


def everything(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    """Select every variant of every metric."""
    return True


def score_trials(
    trials: pl.DataFrame | pl.LazyFrame,
    *,
    definitions: Definitions | None = None,
    alpha: float = 0.1,
    panels: Sequence[Panel] = (),
    select: Selection = defaults,
    everyone: bool = True,
    by: Sequence[str] = (),
    for_gate: bool = False,
    prevalence: float | None = None,
) -> pl.DataFrame:
    """Measure the selected figures for each model, `mean` and panel, by task and pooled.

    `trials` has the dtypes of `TRIALS` and unique keys, and may lack the optional columns. `definitions` are
    those of the conditions, where they are known. Conformal sets aim at a coverage of 1 − `alpha`. `panels`
    are scored beside `panel`, which is all models and which `everyone=False` leaves out. Each slice `by` a
    column is scored again, as a variant. `for_gate` keeps narrow ranges too, and adds the column `SINGLE`.
    The metrics that need a `prevalence` are absent without one. The result has the schema `SCORES`; a figure
    that cannot be computed is null.
    """
    models = names(trials, "model")
    _check(alpha, models, names(trials, "task"), panels)
    check_prevalence(prevalence)
    if everyone and len(models) > 1:
        panels = (Panel(name=PANEL, members=models, threshold=None), *panels)
    parts = []
    for label, some in [("", trials.lazy()), *slices(trials.lazy(), by)]:
        scored, ranges = ScoreTable(models, panels), for_gate or _in_doubt(some)
        for arrays in arrays_by_task(some, definitions, models):
            scored.add(arrays, figures_of(Voters(arrays, panels, alpha, prevalence), select, ranges=ranges))
        scores = scored.table(marked=for_gate)
        if ranges and not for_gate:
            narrow = ranges_in(scores).filter(
                (pl.col("most") - pl.col("least")).fill_null(0).round(9) <= MANY_UNANSWERED
            )
            scores = scores.join(narrow.explode("ends").select(*_KEY[:-1], variant="ends"), _KEY, "anti")
        scores = (
            scores if select is defaults else pl.concat([scores, _across_wordings(scores)], how="diagonal")
        )
        variant = pl.concat_str(
            pl.col("variant").replace("", None), pl.lit(label), separator=",", ignore_nulls=True
        )
        parts.append(scores.with_columns(variant) if label else scores)
    return ScoreTable(models, panels).in_order(pl.concat(parts))


def figures_of(voters: Voters, select: Selection, *, ranges: bool = False) -> Iterator[Figure]:
    """Yield a task's selected figures. Those under `kairos` are means over its cells, which share items."""
    arrays, over_cells = voters.arrays, {}
    entries = [(metric, variant) for metric in METRICS if metric.function for variant in metric.variants]

    def under(condition: str) -> list[tuple[Figure, bool, bool]]:
        """List a condition's figures, each with whether it is wanted itself, and whether in the mean."""
        round, found = voters.under(condition), []
        for metric, variant in entries:
            wanted = select(arrays, condition, metric, variant.name)
            in_mean = condition in arrays.design.cells and variant in metric.over_cells
            in_mean = in_mean and select(arrays, KAIROS, metric, variant.name)
            if wanted or in_mean:
                found += [(each, wanted, in_mean) for each in _measured(round, metric, variant, ranges)]
        return found

    with one_thread(), ThreadPoolExecutor(1 if len(arrays.items) > MANY_ITEMS else _THREADS) as threads:
        for figure, wanted, in_mean in chain.from_iterable(threads.map(under, arrays.conditions)):
            if in_mean:
                over_cells.setdefault((figure.metric, figure.variant), []).append(figure)
            if wanted:
                yield figure
    for cells in over_cells.values():
        yield replace(combined(lambda *each: mean_by_subject(each), *cells), condition=KAIROS)


def _measured(round: Votes, metric: Metric, variant: Variant, ranges: bool) -> Iterator[Figure]:
    ends = _RANGE if ranges and metric.ranged and variant.ranged else {}
    for end, right in {"": None, **ends}.items():
        for figure in variant.function(metric.function, round.counting(right)):
            name = ",".join(filter(None, [variant.name + figure.variant, end]))
            yield replace(
                figure, condition=figure.condition or round.condition, metric=metric.name, variant=name
            )


def _in_doubt(trials: pl.LazyFrame) -> bool:
    """Say whether a model lacks a vote on an item that was asked. Even one may move a rare label's rate."""
    cells = trials.group_by("task", "condition").agg(
        pl.col("vote").count() < pl.col("item_id").n_unique() * pl.col("model").n_unique()
    )
    return cells.collect(engine="streaming")["vote"].any()


def ranges_in(scores: pl.DataFrame) -> pl.DataFrame:
    """Give each figure that has a range its `least` and `most` values, and an interval around both.

    The interval runs from `lowest` to `highest`, `asked` counts the items with the unanswered ones, and
    `ends` lists the range's two variants.
    """
    end, variant = f"(^|,)({'|'.join(_RANGE)})\\b", pl.col("variant")
    return (
        scores.filter(variant.str.contains(end))
        .with_columns(variant.str.replace(end, "").str.strip_prefix(","), ends=variant)
        .group_by(_KEY)
        .agg(
            "ends",
            least=pl.min("value"),
            most=pl.max("value"),
            lowest=pl.min("low"),
            highest=pl.max("high"),
            asked=pl.max("n"),
        )
    )


def _check(alpha: float, models: Sequence[str], tasks: Sequence[str], panels: Sequence[Panel]) -> None:
    check_alpha(alpha)
    if ALL in tasks:
        raise InputError(f"a task cannot be named {ALL!r}, which stands for all tasks pooled. Rename it.")
    taken = {MEAN: "the mean of the models", PANEL: "the panel of all models"}
    for what, name in [*(("model", name) for name in models), *(("panel", panel.name) for panel in panels)]:
        if name in taken:
            raise InputError(f"a {what} cannot be named {name!r}, which stands for {taken[name]}. Rename it.")
        taken[name] = f"a {what} already"
    for panel in panels:
        for member in panel.members:
            if member not in models:
                raise InputError(f"panel {panel.name!r}: {unknown('model', member, models)}")


class ScoreTable:
    """A table keeps only the rows of the tasks that were added, and the running totals for `all`."""

    def __init__(self, models: tuple[str, ...], panels: Sequence[Panel]) -> None:
        self._models = models
        self._groups = {MEAN: models} | {panel.name: panel.members for panel in panels}
        self._subjects = (*models, *self._groups)
        self._live: set[str] = set()
        self._rows: list[tuple] = []
        self._pooled: dict[Hashable, Figure] = {}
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
        self._run |= {(model, each, condition) for each in (task, ALL) for model, condition in ran}
        for figure in figures:
            self._rows += self._rows_of(task, figure)
            earlier = self._pooled.get(figure.key)
            self._pooled[figure.key] = earlier + figure if earlier else figure

    def table(self, *, marked: bool = False) -> pl.DataFrame:
        pooled = [row for figure in self._pooled.values() for row in self._rows_of(ALL, figure)]
        scores = pl.DataFrame(self._rows + pooled, {**SCORES, SINGLE: pl.Boolean}, orient="row")
        scores = scores if marked else scores.drop(SINGLE)
        return scores.with_columns(
            pl.when(pl.col("value").is_finite() & pl.col(column).is_finite()).then(column).alias(column)
            for column in ("value", "low", "high")
        )

    def in_order(self, scores: pl.DataFrame) -> pl.DataFrame:
        return scores.sort(
            _position("subject", self._subjects),
            _position("task", [*_naturally(set(scores["task"]) - {ALL}), ALL]),
            _position(
                "condition", [*MAIN_CONDITIONS, *_naturally(set(scores["condition"]) - set(MAIN_CONDITIONS))]
            ),
            _position("metric", [metric.name for metric in METRICS]),
            _position("variant", _naturally(set(scores["variant"]))),
        )

    def _rows_of(self, task: str, figure: Figure) -> list[tuple]:
        """Make a row for each subject that took part."""
        subjects, estimate = figure.subjects, figure.estimate()
        numbers = estimate.rows()
        if self._models and subjects[: len(self._models)] == self._models:
            subjects, numbers = (*subjects, MEAN), numbers + mean(estimate[: len(self._models)]).rows()
        single = figure.subjects if figure.formula is rate else ()
        return [
            (subject, task, figure.condition, figure.metric, figure.variant, *row, subject in single)
            for subject, row in zip(subjects, numbers, strict=True)
            if self._took_part(subject, task, figure.condition)
        ]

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


def _across_wordings(scores: pl.DataFrame) -> pl.DataFrame:
    """Take the mean of a figure under `NAME`, `NAME@2`, …, with their range in place of an interval.

    It is null if the figure is null in any wording, and `n` is the smallest of theirs.
    """
    names = {condition: unworded(condition) for condition in scores["condition"].unique()}
    value, complete = pl.col("value"), pl.col("value").null_count() == 0
    return (
        scores.filter(variant="")
        .group_by("subject", "task", pl.col("condition").replace(names), "metric")
        .agg(
            variant=pl.lit("wordings"),
            value=pl.when(complete).then(value.sort().mean().clip(value.min(), value.max())),
            low=pl.when(complete).then(value.min()),
            high=pl.when(complete).then(value.max()),
            n=pl.col("n").min(),
            wordings=pl.len(),
        )
        .filter(pl.col("wordings") > 1)
        .select(SCORES.names())
    )
