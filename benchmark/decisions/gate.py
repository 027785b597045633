"""The release gate: it passes only on evidence, from a run that is whole."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ...errors import InputError, first_few
from ..scoring.arrays import listed, names
from ..scoring.metric import Family
from ..scoring.metrics import names_in
from ..storage.run import Run
from ..storage.sources import Source, Sources, read_sources, runs_among
from ..storage.vocabulary import Columns, Labels, Vocabulary
from ..suite.bounds import Bound
from ..suite.model import Panel
from .evidence import GateScores, last_answers
from .outcomes import FAIL, PASS, Outcome, read_bounds
from .scores import caveats, doubtful_votes, pushes_covered, query_of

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
        "outcome": pl.String(),
    }
)

UNANSWERED = Bound("unanswered", "<=", 0.02)

Row = dict[str, Any]


def check(
    sources: Source | Sequence[Source],
    bounds: Sequence[str] = (),
    *,
    cautious: bool = True,
    max_unanswered: float = UNANSWERED.limit,
    alpha: float = 0.1,
    panels: Sequence[Panel] = (),
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
    columns: Columns = None,
    labels: Labels = None,
) -> pl.DataFrame:
    """Test bounds such as `panel/all/wrong/false_alarm <= 20%`; by default, those of the run's suite.

    A bound's `outcome` is `pass` if the figure's whole interval is inside it, `fail` if the figure is outside
    or missing, and otherwise `undecided`. The interval allows for unanswered trials, and for the looks of
    `until_settled`. `cautious=False` judges the bare figure. `alpha`, `panels`, `by` and `prevalence` are
    those of `score`, and a bound on `NAME=VALUE` implies its `by`.

    There is a row for each bound, one for each run being complete, and one for no model leaving more than
    `max_unanswered` of any task and condition unanswered. The columns are `check`, `passed`,
    `value`, `low`, `high`, `n`, `reason` and `outcome`. The gate is open when `result["passed"].all()`.
    """
    if not 0 <= max_unanswered <= 1:
        raise InputError(f"the share allowed to be unanswered must lie from 0 to 1, not {max_unanswered}")
    texts = listed(bounds) or [text for run in runs_among(sources) for text in run.manifest.checks]
    parsed = read_bounds(texts)
    further, words = [*listed(by), *_sliced_by(parsed)], Vocabulary.of(columns, labels)
    found = read_sources(sources, allow_empty=True, further=further, words=words).with_left_out_rows(further)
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
    scores = GateScores(
        parsed, found, query_of(found, (), [*listed(by), *implied], panels, alpha, prevalence)
    )
    rows = [_judged(bound, scores, cautious, max_unanswered) for bound in parsed]
    rows += [*map(_completeness, found.runs), *_answered(found, max_unanswered)]
    for doubt in _doubts(parsed, found, alpha):
        log.warning(doubt)
    if any("/robust_accuracy" in bound.figure for bound in parsed):
        for pushes in pushes_covered(found):
            log.info(pushes)
    return pl.DataFrame(rows, CHECKS)


def suite_checks(
    runs: Sequence[Run], panels: Sequence[Panel] = (), prevalence: float | None = None
) -> pl.DataFrame | None:
    """Test the runs' own checks for their report, which names no folder and which no bad check may stop."""
    if not any(run.manifest.checks for run in runs):
        return None
    try:
        rows = check(runs, panels=panels, prevalence=prevalence)
    except InputError as error:
        return pl.DataFrame([_row("The checks can be run", FAIL, str(error))], CHECKS)
    return rows.with_columns(pl.col("check").replace([_whole(run) for run in runs], "The run is complete"))


def _row(check: object, outcome: Outcome, reason: str | None, **figure: object) -> Row:
    return {"check": str(check), "outcome": outcome, "passed": outcome == PASS, "reason": reason, **figure}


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


def _judged(bound: Bound, scores: GateScores, cautious: bool, max_unanswered: float) -> Row:
    if isinstance(evidence := scores.evidence(bound), str):
        return _row(bound, FAIL, evidence)
    low, high = evidence.interval or (None, None)
    outcome, reason = evidence.outcome(bound, cautious=cautious, max_unanswered=max_unanswered)
    return _row(bound, outcome, reason, value=evidence.value, low=low, high=high, n=evidence.n)


def _whole(run: Run) -> str:
    return f"{run.location} is complete"


def _completeness(run: Run) -> Row:
    reason = next(_flaws(run), None)
    return _row(_whole(run), FAIL if reason else PASS, reason)


def _flaws(run: Run) -> Iterator[str]:
    """Say why a run's trials are not all that its last command asked for, each from one model."""
    trials, plan, repeat = run.trials(), run.manifest, "Repeat `unswayed run`"
    absent = sorted({*plan.models} - {*names(trials, "model")} | {*plan.tasks} - {*names(trials, "task")})
    if missing := run.missing():
        yield f"incomplete: {missing:,} planned trials are missing or failed. {repeat}"
    if absent:
        yield f"incomplete: no trials of {first_few(absent)}. {repeat}"
    for failure in plan.lasting_failures:
        yield f"{failure.model}: {failure.reason}. {repeat}"
    if plan.cut_short:
        yield f"incomplete: its last command did not reach its end. {repeat}"
    for warning in plan.doubts():
        yield f"{warning} {repeat}, with a new `revision` if it has one"


def _answered(found: Sources, most: float) -> Iterator[Row]:
    """Judge the worst model, task and condition, so that pooling cannot hide one."""
    key = ("model", "task", "condition")
    shares = (
        pl.concat(rows.select(*key, "vote") for rows in (found.trials, last_answers(found.turns)))
        .group_by(key)
        .agg(value=pl.col("vote").null_count() / pl.len(), n=pl.len())
        .sort(-pl.col("value"), *key)
        .collect(engine="streaming")
    )
    bound = replace(UNANSWERED, limit=most)
    over = ["/".join(cell) for *cell, share, _ in shares.iter_rows() if not bound.holds(share)]
    reason = f"too many unanswered in {first_few(over)}. Allow it with --max-unanswered" if over else None
    for worst in shares.head(1).select("value", "n").iter_rows(named=True):
        yield _row(bound, FAIL if over else PASS, reason, **worst)
