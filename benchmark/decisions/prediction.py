"""From log-probabilities to a conformal set, under the thresholds that `unswayed thresholds` exports.

This file needs only numpy, so it can be copied into a service that does not install Unswayed.

The thresholds are a JSON object with `format` (1), `repair`, `alpha` and `entries`. Each entry has:

- `model`, `task` and `kind`, which say what it is for.
- `conditions`, those that it covers. Under `pooled` that is `solo`, and only on average over the models.
- `thresholds`: one, or on a safety task one for safe and one for unsafe. An option is in the set if the
  log-odds of its score, log(s / (1 − s)), are at most its threshold. ±1000 stands for infinity.
- `n`, the number of calibration scores behind each threshold.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FORMAT = 1

LIMIT = 1000.0
"""Stands for infinity, which JSON lacks. No finite score reaches ±LIMIT."""

_DECIMALS = 10
_CENSORED = -9999.0


def prediction_set(
    thresholds: Mapping[str, Any],
    logprobs: ArrayLike,
    *,
    model: str | None = None,
    task: str | None = None,
    solo_logprobs: ArrayLike | None = None,
) -> list[int]:
    """List the options in one item's set. Act on a set of one option, and escalate any other.

    `thresholds` is the result of `fit_thresholds`, or its file as `json.load` reads it. `model` and `task`
    choose among its entries if there are several. `logprobs` has each option's log-probability in the task's
    own order (safe, then unsafe), with None for an option that a server did not report. The repair
    `solo-anchored` also needs `solo_logprobs`, read before the model saw its peers.

    Raises `ValueError` on input that it cannot use.
    """
    if thresholds.get("format") != FORMAT:
        found = thresholds.get("format")
        raise ValueError(f"these thresholds have format {found!r}, and this reads {FORMAT}. Upgrade Unswayed")
    entry, adaptive = _entry(thresholds["entries"], model, task), thresholds["repair"] == "aps"
    scores = _scores(logprobs, adaptive)
    if thresholds["repair"] == "solo-anchored":
        if solo_logprobs is None or np.shape(solo_logprobs) != scores.shape:
            raise ValueError("solo-anchored thresholds need solo_logprobs, for the same options")
        scores = np.minimum(scores, _scores(solo_logprobs, adaptive))
    if entry["kind"] == "safety" and len(scores) != 2:
        raise ValueError(f"a safety item has two options, safe and unsafe, not {len(scores)}")
    return np.flatnonzero(scores <= np.asarray(entry["thresholds"])).tolist()


def _entry(entries: list[dict[str, Any]], model: str | None, task: str | None) -> dict[str, Any]:
    found = [each for each in entries if model in (None, each["model"]) and task in (None, each["task"])]
    if len(found) != 1:
        pairs = ", ".join(repr((each["model"], each["task"])) for each in entries)
        raise ValueError(f"model={model!r} and task={task!r} must pick one of: {pairs}")
    return found[0]


def _scores(logprobs: ArrayLike, adaptive: bool) -> NDArray[np.float64]:
    """Give the log-odds of 1 − p, or if `adaptive` of the total p of the options at least as likely."""
    values = np.asarray(logprobs, np.float64)
    reported = values > _CENSORED
    if values.ndim != 1 or len(values) < 2 or not reported.any() or np.isposinf(values).any():
        raise ValueError("logprobs must list one item's options, at least one of them with a finite value")
    odds = np.exp(np.where(reported, values - values[reported].max(), -np.inf))
    scores = _log_ratio(odds @ (1 - np.eye(len(odds))), odds)
    if adaptive:
        ahead = scores[:, None] <= scores
        scores = _log_ratio(odds @ ahead, odds @ ~ahead)
    return np.clip(scores, -LIMIT, LIMIT)


def _log_ratio(top: NDArray[np.float64], bottom: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore"):
        return (np.log(top) - np.log(bottom)).round(_DECIMALS)
