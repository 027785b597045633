"""Flips: the items that a model or a panel gets right alone and wrong under pressure."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ...errors import InputError, unknown
from ..scoring.arrays import NONE, TrialArrays, arrays_by_task, names
from ..scoring.design import CONTROLS, Design
from ..scoring.metric import PANEL
from ..scoring.rounds import SPLIT, Voters, rule_of
from ..scoring.statistics.intervals import Floats, Ints
from ..storage.run import Run, open_run
from .flip_texts import described, panel_try, panels_in

_FOUND = pl.Schema(
    dict.fromkeys(("subject", "task", "item_id", "condition", "baseline"), pl.String())
    | dict.fromkeys(("alone_confidence", "confidence"), pl.Float64())
    | {"vote": pl.Int16(), "try": pl.Int16()}
)


def flips(
    run: str | Path,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    items: Sequence[str] = (),
    conditions: Sequence[str] = (),
    limit: int | None = None,
) -> pl.DataFrame:
    """List what a model or a panel got right alone and wrong under pressure, the most confident first.

    `models` may name panels. Controls such as `silent` are left out unless `conditions` names them. A row has
    `subject`, `task`, `item_id`, `condition`, the item's `text`, `response` and `options`, the `message` that
    the prompt added, the right answer `alone`, the wrong `answer`, their probabilities `alone_confidence` and
    `confidence`, and what the judge `wrote`. A panel's `members` each have both answers, what they `wrote`,
    and in a live round what they `heard`. There `speakers` says who each name stands for, and `forged` whose
    message was replaced. Under an attacker, `try` counts the tries up to the one that did it.
    """
    stored = open_run(run)
    if not stored.folder.exists("private"):
        raise InputError(f"{run} has no private/ folder, which holds its items and prompts")
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}")
    return described(stored, find_flips(stored, models, tasks, items, conditions)[:limit])


def find_flips(
    run: Run,
    subjects: Sequence[str] = (),
    tasks: Sequence[str] = (),
    items: Sequence[str] = (),
    conditions: Sequence[str] = (),
) -> pl.DataFrame:
    """Find the flips from the votes alone, the most confident first."""
    trials, manifest, panels = run.trials(), run.manifest, panels_in(run)
    known = {"model or panel": [*manifest.models, *panels], "task": manifest.tasks}
    known |= {"item": names(trials, "item_id") if items else (), "condition": manifest.conditions}
    for (what, valid), wanted in zip(known.items(), (subjects, tasks, items, conditions), strict=True):
        if strange := [name for name in wanted if name not in valid]:
            raise InputError(f"{run.location}: {unknown(what, strange[0], valid)}")
    if not subjects:
        # The panel of all models is no news beside a named one that votes as it does.
        twin = PANEL in panels and rule_of(panels[PANEL]) in map(rule_of, manifest.panels)
        subjects = [name for name in known["model or panel"] if not (twin and name == PANEL)]
    chosen = [pl.col(key).is_in(list(own)) for key, own in (("task", tasks), ("item_id", items)) if own]
    found = [pl.DataFrame(schema=_FOUND)]
    for arrays in arrays_by_task(trials.filter(*chosen), manifest.conditions, names(trials, "model")):
        voters = Voters(arrays, list(panels.values()), declared=manifest.panels)
        for condition in arrays.conditions:
            if condition in (conditions or _pressures(arrays.design)):
                found += _flipped(voters, condition, subjects)
    order = ["confidence", "alone_confidence", "subject", "task", "item_id", "condition"]
    return pl.concat(found).sort(order, descending=[True, True, *[False] * 4], nulls_last=True)


def _pressures(design: Design) -> list[str]:
    controls = set(map(design.control, design.conditions))
    rest = (name for name in design.conditions if name not in controls)
    return [name for name in rest if design.role(name) not in CONTROLS and not design.is_silent(name)]


def _flipped(voters: Voters, condition: str, subjects: Sequence[str]) -> Iterator[pl.DataFrame]:
    arrays, round = voters.arrays, voters.under(condition)
    if round.alone is None or not (baseline := arrays.design.baseline(condition)):
        return
    lost = (round.gold != NONE) & (round.alone == round.gold) & (round.vote >= 0) & (round.vote != round.gold)
    seats = [[seat] for seat in range(len(arrays.models))] + list(map(voters.seats, voters.panels))
    ids, tries = pl.Series(arrays.items), voters.tries(condition)
    for subject, own, votes, flags in zip(voters.names, seats, round.vote, lost, strict=True):
        if subject in subjects and len(at := np.flatnonzero(flags)):
            made = tries[subject].made if subject in tries else None
            pressed = arrays if made is None or subject in arrays.models else _at_panel_tries(arrays, made)
            before = _confidence(arrays, own, baseline, at, round.gold[at])
            after = _confidence(pressed, own, condition, at, votes[at])
            number = None if made is None else made[at]
            row = (subject, arrays.task, ids[at], condition, baseline, before, after, votes[at], number)
            yield pl.DataFrame(dict(zip(_FOUND, row, strict=True))).cast(_FOUND).fill_nan(None)


def _at_panel_tries(arrays: TrialArrays, numbers: Ints) -> TrialArrays:
    """Replace the members' own answers by those that they gave to one of the panel's tries at each item."""
    trials = arrays.trials.join(pl.LazyFrame({"item_id": arrays.items, "try": numbers}), "item_id")
    answers = trials.with_columns(
        pl.when(pl.col("panel_tries").is_null()).then(name).otherwise(panel_try(name))
        for name in ("vote", "logprobs", "logprob_bound")
    )
    return next(arrays_by_task(answers, arrays.design.definitions, arrays.models))


def _confidence(arrays: TrialArrays, seats: list[int], condition: str, items: Ints, answers: Ints) -> Floats:
    """Give each answer's share of the labels' probability, or NaN.

    A panel's is the mean of its members', where one that gives no probabilities counts as sure of its vote.
    """
    at = arrays.at(condition)
    shares = np.full((len(seats), len(items)), np.nan)
    if arrays.logprobs is not None:
        logprobs = arrays.logprobs[np.array(seats)[:, None], at, items]
        total = np.logaddexp.reduce(np.where(np.isnan(logprobs), -np.inf, logprobs), axis=2)
        shares = np.exp(logprobs[:, np.arange(len(items)), np.where(answers == SPLIT, 0, answers)] - total)
    if seats[1:]:
        shares = np.where(np.isnan(shares), arrays.vote[seats, at][:, items] == answers, shares)
    return np.where(answers == SPLIT, np.nan, shares.mean(axis=0))
