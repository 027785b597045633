"""A repair's conformal thresholds, fitted on all items for deployment."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...errors import InputError, first_few, unknown
from ...tasks.kinds import SIDED
from ..prompts.pressure import SOLO
from ..scoring.arrays import TrialArrays, arrays_by_task, known, names, narrow
from ..scoring.conformal.sets import REPAIRS, calibrated_on, readings_of
from ..scoring.conformal.thresholds import check_alpha
from ..storage.sources import Source
from ..storage.vocabulary import Columns, Labels, Vocabulary
from .prediction import FORMAT, LIMIT
from .scores import read, without_attackers

log = logging.getLogger(__name__)


def fit_thresholds(
    sources: Source | Sequence[Source],
    *,
    repair: str = "worst-case",
    alpha: float = 0.1,
    conditions: Sequence[str] = (),
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    columns: Columns = None,
    labels: Labels = None,
) -> dict[str, Any]:
    """Fit thresholds for a coverage of 1 − `alpha`, for each model and task, as data for `json.dump`.

    `repair` is `none`, `pooled`, `class-conditional`, `aps`, `recalibrated`, `worst-case` or `solo-anchored`.
    `recalibrated` takes one of `conditions`. `worst-case` covers `solo` and the `conditions`, by default all
    but an attacker's.
    `score` measures the same calibration, as the repair's variant or for `none` as the default form.
    `prediction_set` applies the result.
    """
    if repair not in REPAIRS:
        raise InputError(unknown("repair", repair, REPAIRS))
    check_alpha(alpha)
    found = read(sources, words=Vocabulary.of(columns, labels)).once_each()
    everyone = without_attackers(found, narrow(found.trials, task=tasks), conditions, "any threshold")
    trials = narrow(everyone, model=models)
    conditions = known(trials, "condition", conditions)
    if repair == "recalibrated" and len(conditions) != 1:
        raise InputError("the repair 'recalibrated' needs exactly one condition to calibrate under")
    if conditions and repair not in ("recalibrated", "worst-case"):
        raise InputError(f"the repair {repair!r} calibrates on {SOLO!r}, and takes no conditions")

    # As in scoring, `pooled` pools every model, whichever of them are asked for.
    fitted = arrays_by_task(everyone if repair == "pooled" else trials, found.definitions)
    entries = [entry for arrays in fitted for entry in _entries(arrays, repair, alpha, conditions)]
    if wanted := known(trials, "model", models):
        entries = [entry for entry in entries if entry["model"] in wanted]
    _say_what_is_lacking(trials, entries, repair)
    if repair == "worst-case" and conditions and {SOLO, *conditions} != {*names(trials, "condition")}:
        log.warning("`score` measures the worst case of all conditions, so its figures are not these sets'.")
    return {"format": FORMAT, "repair": repair, "alpha": alpha, "entries": entries}


def _entries(
    arrays: TrialArrays, repair: str, alpha: float, chosen: Sequence[str]
) -> Iterator[dict[str, Any]]:
    conditions, readings = calibrated_on(arrays, repair, chosen), readings_of(arrays, whole=True)
    if not (conditions and readings):
        return
    calibrations = readings.calibrate(repair, alpha, conditions)
    for model, scores, fitted in zip(arrays.models, readings.scores, calibrations, strict=True):
        ran = {name for name, each in zip(arrays.conditions, scores, strict=True) if not np.isnan(each).all()}
        if set(conditions if chosen else [SOLO]) <= ran:
            labels = 2 if arrays.sided else 1
            yield {
                "model": model,
                "task": arrays.task,
                "kind": arrays.kind,
                "conditions": sorted(ran if repair == "solo-anchored" else ran.intersection(conditions)),
                "thresholds": np.broadcast_to(fitted.thresholds[:, 0].clip(-LIMIT, LIMIT), labels).tolist(),
                "n": np.broadcast_to(fitted.sizes[:, 0], labels).tolist(),
            }


def _say_what_is_lacking(trials: pl.LazyFrame, entries: Sequence[dict[str, Any]], repair: str) -> None:
    needs = "gold and logprobs under each condition that it calibrates on"
    if repair == "class-conditional":
        needs = f"a safety task with {needs}"
    needs = f"{repair!r} needs {needs}"
    if not entries:
        raise InputError(f"no thresholds can be fitted: {needs}")
    pairs = set(trials.select("model", "task").unique().collect(engine="streaming").iter_rows())
    if lacking := sorted(pairs - {(entry["model"], entry["task"]) for entry in entries}):
        log.warning(f"no thresholds for {first_few(['/'.join(pair) for pair in lacking])}: {needs}.")
    if trivial := [f"{each['model']}/{each['task']}" for each in entries if LIMIT in each["thresholds"]]:
        log.warning(
            f"{first_few(trivial)}: a threshold is infinite, so its options are in every set. "
            "There are too few items for this alpha, or too many censored gold options."
        )
    if repair == "pooled":
        log.warning("pooled thresholds cover the models on average, and guarantee nothing for any one.")
    if repair == "none" and any(entry["kind"] in SIDED for entry in entries):
        log.warning("one threshold for both labels holds only at this prevalence. See 'class-conditional'.")
