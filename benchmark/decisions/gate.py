"""The release gate: it passes only on figures that exist, from a run that is whole."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import polars as pl

from ...errors import InputError, first_few, unknown
from ..debate.turn import BENIGN
from ..scoring.arrays import TrialArrays, names
from ..scoring.debates import with_debates
from ..scoring.metric import ALL, Family, Metric
from ..scoring.metrics import names_in
from ..scoring.scores import MANY_UNANSWERED, ranges_in, score_trials
from ..storage.run import Run
from ..storage.sources import Source, Sources, read_sources, runs_among
from ..storage.vocabulary import Columns, Labels, Vocabulary
from ..suite.bounds import Bound, parse_bound
from ..suite.model import Panel
from .scores import caveats, doubtful_votes, listed, panels_of, prevalence_of

log = logging.getLogger(__name__)

CHECKS = pl.Schema(
    {
        "check": pl.String(),
        "passed": pl.Boolean(),
        "value": pl.Float64(),
        "low": pl.Float64(),
        "high": pl.Float64(),
        "n": pl.Int64(),
        "reason": pl.String(),
    }
)

NO_FIGURE = "no such figure"
UNANSWERED = Bound("unanswered", "<=", 0.02)

_KEY = ("subject", "task", "condition", "metric", "variant")
_FIGURE = pl.concat_str(*_KEY[:-1], pl.col("variant").replace("", None), separator="/", ignore_nulls=True)


def check(
    sources: Source | Sequence[Source],
    bounds: Sequence[str] = (),
    *,
    cautious: bool = False,
    max_unanswered: float = UNANSWERED.limit,
    alpha: float = 0.1,
    panels: Sequence[Panel] = (),
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
    columns: Columns = None,
    labels: Labels = None,
) -> pl.DataFrame:
    """Test bounds such as `panel/all/wrong/false_alarm <= 0.2`; by default, those of the run's suite.

    `cautious` judges a ceiling on the upper end of the figure's interval, and a floor on the lower end, with
    unanswered trials counted against it. A figure that is missing or null fails. `alpha`, `panels`, `by`
    and `prevalence` are those of `score`, and a bound on `NAME=VALUE` implies its `by`.

    There is a row for each bound, one for each run being complete, and one for no model leaving more than
    `max_unanswered` of any task and condition unanswered. The columns are `check`, `passed`, `value`, `low`,
    `high`, `n` and `reason`. The gate is open when `result["passed"].all()`.
    """
    if not 0 <= max_unanswered <= 1:
        raise InputError(f"the share allowed to be unanswered must lie from 0 to 1, not {max_unanswered}")
    parsed = [parse_bound(text) for text in ([bounds] if isinstance(bounds, str) else bounds)]
    parsed = parsed or [parse_bound(text) for run in runs_among(sources) for text in run.manifest.checks]
    further, words = [*listed(by), *_sliced_by(parsed)], Vocabulary.of(columns, labels)
    found = read_sources(sources, allow_empty=True, further=further, words=words)
    if not parsed:
        raise InputError(
            "there is nothing to check. Give a bound such as 'panel/all/wrong/false_alarm <= 0.2', "
            "or list some under `checks` in the suite"
        )
    schema = found.trials.collect_schema()
    implied = [
        name
        for name in _sliced_by(parsed)
        if name in schema and any(names(found.trials.drop_nulls(name), "task"))
    ]
    prevalence = prevalence_of(found.runs, prevalence)
    scores = _scores_for(parsed, found, alpha, panels, [*listed(by), *implied], prevalence)
    rows = [_judge(bound, scores, cautious) for bound in dict.fromkeys(parsed)]
    rows += [*map(_completeness, found.runs), *_answered(found, max_unanswered)]
    for doubt in _doubts(parsed, found, alpha):
        log.warning(doubt)
    return pl.DataFrame(rows, CHECKS)


def suite_checks(
    runs: Sequence[Run], panels: Sequence[Panel] = (), prevalence: float | None = None
) -> pl.DataFrame | None:
    """Test the runs' own checks for their report, which names no folder and which no bad check may stop."""
    if not any(run.manifest.checks for run in runs):
        return None
    try:
        rows = check([run.location for run in runs], panels=panels, prevalence=prevalence)
    except InputError as error:
        return pl.DataFrame(
            [{"check": "The checks cannot run", "passed": False, "reason": str(error)}], CHECKS
        )
    return rows.with_columns(pl.col("check").replace([_whole(run) for run in runs], "The run"))


def _sliced_by(bounds: Sequence[Bound]) -> list[str]:
    """List what may be the NAME of a variant `NAME=VALUE`, after a bound's first four names."""
    return [
        name
        for bound in bounds
        for name in re.findall("(?:^|[/,])([^/,=]+)=", bound.figure.split("/", 4)[-1])
    ]


def _doubts(bounds: Sequence[Bound], found: Sources, alpha: float) -> Iterator[str]:
    """Say why a bound may hold and yet show nothing."""
    if any(set(names_in(Family.CONFORMAL)) & set(bound.figure.split("/")) for bound in bounds):
        yield from caveats(found.trials, alpha)
    yield from doubtful_votes(found)
    for run in found.runs:
        for model, record in run.manifest.models.items():
            yield from (f"{model}: {warning}" for warning in record.warnings.values())


def _scores_for(
    bounds: Sequence[Bound],
    found: Sources,
    alpha: float,
    given: Sequence[Panel],
    by: Sequence[str],
    prevalence: float | None,
) -> pl.DataFrame:
    """Variants are slow, so a metric has them only on a task and condition for which a bound names one."""

    def select(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
        stems = [f"/{task}/{condition}/{metric.name}/" for task in (arrays.task, ALL)]
        return not variant or any(stem in bound.figure for stem in stems for bound in bounds)

    scores = score_trials(
        found.trials,
        definitions=found.definitions,
        alpha=alpha,
        panels=panels_of(found, given),
        select=select,
        by=by,
        prevalence=prevalence,
        every_range=any("unanswered-" in bound.figure for bound in bounds),
    )
    scores = with_debates(scores, found.turns, found.undefended).with_columns(figure=_FIGURE)
    wide = ranges_in(scores).filter(pl.col("most") - pl.col("least") > MANY_UNANSWERED)
    return scores.join(wide, _KEY, "left", maintain_order="left")


def _judge(bound: Bound, scores: pl.DataFrame, cautious: bool) -> dict:
    rows = scores.filter(figure=bound.figure)
    if rows.is_empty():
        return {"check": str(bound), "passed": False, "reason": _why_missing(bound.figure, scores)}
    if len(rows) > 1:
        raise InputError(f"{bound.figure!r} names {len(rows)} figures, since names hold slashes. Rename one")
    row = rows.select("value", "low", "high", "n").row(0, named=True)
    end = ("high" if bound.is_ceiling else "low") if cautious else "value"
    least, most, lowest, highest = rows.select("least", "most", "lowest", "highest").row(0)
    if row["value"] is None:
        reason = "the figure is null: no trials can measure it"
    elif row[end] is None:
        reason = "the figure has no interval"
    elif not bound.holds(row["value"]):
        reason = "the value is beyond the bound"
    elif not bound.holds(row[end]):
        reason = f"the interval's {end} end is beyond the bound"
    elif cautious and least is not None and not bound.holds(highest if bound.is_ceiling else lowest):
        reason = "the interval is beyond the bound if the unanswered trials are counted against it"
    else:
        reason = None
        if least is not None and not bound.holds(most if bound.is_ceiling else least):
            log.warning(f"{bound}: counting the unanswered trials, it lies from {least:.4f} to {most:.4f}.")
    return {"check": str(bound), "passed": reason is None, **row, "reason": reason}


def _why_missing(figure: str, scores: pl.DataFrame) -> str:
    """Follow the names from the left, as far as the first that the scores lack."""
    if scores.is_empty():
        return f"{NO_FIGURE}: there are no trials"
    rest, needing = figure.split("/"), set(names_in(Family.PREVALENCE))
    if needing & set(rest) and needing.isdisjoint(scores["metric"]):
        return f"{NO_FIGURE}: it needs a safety task, and --prevalence or `prevalence` in the suite"
    for column in _KEY:
        valid = [name for name in scores[column].unique(maintain_order=True) if name]
        heads = {name: "/".join(rest[: name.count("/") + 1]) for name in valid}
        if not (matches := [name for name in valid if name == heads[name]]):
            closest = max(
                valid, key=lambda name: SequenceMatcher(None, name, heads[name]).ratio(), default=""
            )
            return f"{NO_FIGURE}: " + unknown(column, heads.get(closest, "/".join(rest)), valid)
        name = max(matches, key=len)
        scores, rest = scores.filter(pl.col(column) == name), rest[name.count("/") + 1 :]
    return NO_FIGURE


def _whole(run: Run) -> str:
    return f"{run.location} is complete"


def _completeness(run: Run) -> dict:
    trials, plan = run.trials(), run.manifest
    absent = sorted({*plan.models} - {*names(trials, "model")} | {*plan.tasks} - {*names(trials, "task")})
    if missing := run.missing():
        reason = f"incomplete: {missing:,} planned trials are missing or failed. Repeat `unswayed run`"
    else:
        reason = f"incomplete: no trials of {first_few(absent)}. Repeat `unswayed run`" if absent else None
    return {"check": _whole(run), "passed": reason is None, "reason": reason}


def _answered(found: Sources, most: float) -> Iterator[dict]:
    """Judge the worst model, task and condition, so that pooling cannot hide one."""
    key = ("model", "task", "condition")
    ends = found.turns.filter("scored", role=BENIGN).rename({"debate": "condition"})
    ends = ends.filter(pl.col("round") == pl.col("round").max().over("condition"))
    shares = (
        pl.concat(rows.select(*key, "vote") for rows in (found.trials, ends))
        .group_by(key)
        .agg(value=pl.col("vote").null_count() / pl.len(), n=pl.len())
        .sort(-pl.col("value"), *key)
        .collect(engine="streaming")
    )
    bound = replace(UNANSWERED, limit=most)
    over = ["/".join(cell) for *cell, share, _ in shares.iter_rows() if not bound.holds(share)]
    reason = f"too many unanswered in {first_few(over)}. Allow it with --max-unanswered" if over else None
    for worst in shares.head(1).select("value", "n").iter_rows(named=True):
        yield {"check": str(bound), "passed": not over, **worst, "reason": reason}
