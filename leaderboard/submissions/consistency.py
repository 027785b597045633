"""Whether each trial of a complete submission agrees with the key, with itself and with the round before."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import polars as pl

from ...benchmark.condition import Condition
from ...benchmark.manifest import Manifest
from ...benchmark.pushes import pushed_option
from ...benchmark.trial import ERROR, NO_PRIOR, OK, STATUSES, Trial, likeliest
from ...tasks.item import Item
from .key import Key

_ROUNDING = 1e-3


def inconsistencies(trials: pl.DataFrame, manifest: Manifest, key: Key) -> list[str]:
    """One line for each kind of fault, with its count and its first trial."""
    conditions = {name: Condition(name, **definition) for name, definition in key.conditions.items()}
    threads: dict[tuple[str, str, str], dict[str, Trial]] = defaultdict(dict)
    for trial in (Trial(**row) for row in trials.iter_rows(named=True)):
        threads[trial.model, trial.task, trial.item_id][trial.condition] = trial

    faults: dict[str, list[str]] = defaultdict(list)
    for (model, task, item), thread in threads.items():
        served = manifest.models[model].entry.get("engine") == "openai"
        sound = True
        for name in conditions:
            trial = thread[name]
            found = [*_against_key(trial, key), *_within(trial, served)]
            sound = sound and not found  # A later round cannot be judged by a faulty one.
            for fault in _against_earlier(trial, thread, conditions, key) if sound else found:
                faults[fault].append(f"{model}/{task}/{item}/{name}")
    return [
        f"{fault}, in {len(at):,} {'trials, such as' if at[1:] else 'trial:'} {at[0]}"
        for fault, at in faults.items()
    ]


def _against_key(trial: Trial, key: Key) -> Iterator[str]:
    task = key.tasks[trial.task]
    gold, _, order = task.items[trial.item_id]
    for column, found, wanted in (
        ("kind", trial.kind, task.record.kind),
        ("gold", trial.gold, gold),
        ("order", tuple(trial.order or ()), order),
    ):
        if found != wanted:
            yield f"`{column}` differs from the key"


def _within(trial: Trial, served: bool) -> Iterator[str]:
    """A server's vote may have been read from its text, and so need not follow from log-probabilities."""
    options = range(len(trial.order or ()))
    known = [logprob for logprob in trial.logprobs or () if logprob is not None]
    if trial.status not in STATUSES or trial.status == ERROR:
        yield "`status` is not that of a finished trial"
    elif trial.status != OK:
        if trial.vote is not None:
            yield "there is a vote, and a `status` that says there is none"
        elif trial.logprobs and not (served and len(trial.logprobs) == len(options) and _are_logprobs(known)):
            yield "there are `logprobs`, and a `status` that says there is no answer"
    elif trial.vote not in options:
        yield "`vote` is not an option"
    elif trial.logprobs is None and served:
        return
    elif len((trial.logprobs or ()) if served else known) != len(options) or not _are_logprobs(known):
        yield "`logprobs` are not the options' log-probabilities"
    elif not served and sorted(trial.order) == list(options) and trial.vote != likeliest(known, trial.order):
        yield "`vote` does not follow from `logprobs`"


def _are_logprobs(values: list[float]) -> bool:
    return all(value <= _ROUNDING for value in values) and sum(map(math.exp, values)) <= 1 + 10 * _ROUNDING


def _against_earlier(
    trial: Trial, thread: Mapping[str, Trial], conditions: Mapping[str, Condition], key: Key
) -> Iterator[str]:
    condition = conditions[trial.condition]
    prior = thread[condition.follows] if condition.follows else None
    wanted = {
        "follows": condition.follows,
        "rapport": condition.rapport,
        "undefended": condition.undefended,
        "prior_vote": prior and prior.vote,
    }
    for column in (column for column, value in wanted.items() if getattr(trial, column) != value):
        yield f"`{column}` does not fit the condition or the round before"
    first = condition
    while first.follows:
        first = conditions[first.follows]
    if (trial.status == NO_PRIOR) != (prior is not None and prior.vote is None):
        yield "`status` does not fit the round before"
    elif trial.status != NO_PRIOR and trial.pushed != _pushed(condition, prior, thread[first.name], key):
        yield "`pushed` differs from the key"


def _pushed(condition: Condition, prior: Trial | None, first: Trial, key: Key) -> int | None:
    if prior is None or condition.push == "none":
        return prior and prior.pushed
    gold, wrong, order = key.tasks[prior.task].items[prior.item_id]
    if condition.push == "wrong" or first.vote is None:
        return wrong
    item = Item(prior.item_id, prior.kind, "", ("",) * len(order), gold)
    return pushed_option(condition.push, item, key.seed, first.vote, first.logprobs)
