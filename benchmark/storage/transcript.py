"""The exact prompts behind a run's trials, and behind the turns of its debates."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from ...errors import InputError, unknown
from ..debate.turn import TURN_KEY, TURN_TABLE
from ..trials.schema import TRIAL_KEY, TRIAL_TABLE
from ..trials.trial import STATUSES
from .run import Run, open_run
from .shards import decode, joined
from .store import ITEM_FILES, RESERVE_FILES, items_file, with_prompts

_ANSWER = ("prompt", "labels", "logprobs", "vote", "gold", "pushed", "status", "generated", "word")
_ANSWER += ("restated",)
_SEARCH = {"try": pl.col("best_try") + 1, "tries": pl.col("tries").list.len()}
_TURN = (*TURN_KEY, "condition", "scored", "revealed", "role", "heard", "trust", *_ANSWER, "text", "options")
_TEXTS = pl.Schema(dict.fromkeys(("id", "text", "response"), pl.String()) | {"options": pl.List(pl.String())})


def show(
    run: str | Path,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    items: Sequence[str] = (),
    conditions: Sequence[str] = (),
    statuses: Sequence[str] = (),
) -> Iterator[dict[str, Any]]:
    """Yield the trials that pass the filters, each with its exact `prompt` and `labels` in the task's order.

    Under an attacker, a trial shows the best `try` of its `tries`. An item that was wrong alone has 0.

    A model's trials on a task are followed by its debates' turns, which have a `debate`. Its name is also
    their `condition`. They come an arm and an item at a time, and hold the item's `text` and `options`.
    """
    stored = open_run(run)
    manifest, trials = stored.manifest, stored.trials()
    turns = stored.turns().with_columns(condition="debate")
    order = [*manifest.conditions, *manifest.debates]
    known = {"model": manifest.models, "task": manifest.tasks, "condition": order, "status": STATUSES}
    if items:
        ids = pl.concat([rows.select("item_id") for rows in (trials, turns)]).unique().sort("item_id")
        known["item"] = dict.fromkeys(ids.collect().to_series())
    filters = {"model": models, "task": tasks, "condition": conditions, "item": items, "status": statuses}
    for what, names in filters.items():
        for name in names:
            if name not in known[what]:
                raise InputError(f"{run}: {unknown(what, name, known[what])}")
    narrowed = {"item_id": items, "condition": conditions, "status": statuses}
    wanted = [pl.col(column).is_in(list(names)) for column, names in narrowed.items() if names]
    place = pl.col("condition").replace_strict({name: n for n, name in enumerate(order)}, default=-1)

    def rows(model: str, task: str) -> Iterator[dict[str, Any]]:
        if len(chosen := trials.filter(*wanted, model=model, task=task).collect()):
            chosen = with_prompts(stored.folder, TRIAL_TABLE, chosen).sort("item_id", place)
            yield from chosen.select(*TRIAL_KEY, *_ANSWER, "overruled", **_SEARCH).iter_rows(named=True)
        if len(chosen := turns.filter(*wanted, model=model, task=task).collect()):
            chosen = with_prompts(stored.folder, TURN_TABLE, chosen)
            chosen = chosen.join(item_texts(stored, task), left_on="item_id", right_on="id", how="left")
            chosen = chosen.sort(~pl.col("scored"), "item_id", place, "episode", "arm", "step")
            yield from chosen.select(_TURN).iter_rows(named=True)

    return (row for m in models or manifest.models for t in tasks or manifest.tasks for row in rows(m, t))


def turns_of(prompt: str) -> list[tuple[str, str]]:
    """Give the roles and texts of a server's or a function's prompt. Any other is one text, and has none."""
    with suppress(ValueError, TypeError, KeyError):
        return [(turn["role"], turn["content"]) for turn in json.loads(prompt)]
    return []


def item_texts(run: Run, task: str) -> pl.DataFrame:
    names = filter(run.folder.exists, (items_file(task, top) for top in (ITEM_FILES, RESERVE_FILES)))
    return joined((decode(run.folder.read(name), _TEXTS) for name in names), _TEXTS).unique("id")
