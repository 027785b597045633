"""Whether a submission is a whole, consistent run of a leaderboard's suite. It loads no model."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...benchmark.prompts.condition import Condition
from ...benchmark.prompts.conversation import PromptFormat
from ...benchmark.prompts.peers import pushed_option
from ...benchmark.prompts.protocol import PROTOCOL, VERSION
from ...benchmark.storage.columns import MOST_OPTIONS
from ...benchmark.storage.manifest import Manifest, without_wording
from ...benchmark.storage.run import Run, open_run
from ...benchmark.storage.shards import ADDED_COLUMNS
from ...benchmark.suite.model import Model
from ...benchmark.trials.attack import each_try
from ...benchmark.trials.schema import TRIAL_KEY, TRIALS
from ...benchmark.trials.search import MOST_STACKED
from ...benchmark.trials.trial import ERROR, NO_PRIOR, OK, STATUSES, UNREADABLE, Trial, likeliest
from ...benchmark.trials.verdicts import reading_of, under_cap, vote_at, vote_of
from ...config import parse
from ...errors import InputError
from ...seeding import full_digest
from ...tasks.kinds import PAIRED, SIDED
from .key import BUILT_IN, STANDARD, AnswerKey, key_of, suite_of
from .limits import excess, strays
from .names import bad_names, taken_names
from .searches import against_search

log = logging.getLogger(__name__)

_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00)?", re.ASCII)
_COMMIT = re.compile("([0-9a-f]{40})?")
_ROUNDING = 1e-3


def validate(
    submission: str | Path,
    *,
    suite: str | Path = STANDARD,
    data_dir: str | Path | None = None,
    published: str | Path | None = None,
) -> list[str]:
    """List the reasons for which a packed run is refused. An empty list means that it may be published.

    `suite` is the leaderboard's. The default takes a run of `standard-2` or `standard`, or of a suite whose
    file is in the folder `published`. A suite that is not built in is checked against its tasks' data, which
    `data_dir` may hold. A model may not take a name that looks like one in `published`.
    Passing says that the trials fit together and not that a model gave them: `audit` tests that.
    """
    if not (folder := Path(submission).expanduser()).is_dir():
        raise InputError(f"{submission}: no such folder")
    if refusal := next(strays(folder), None) or excess(folder):
        return [refusal]
    try:
        run = open_run(submission)
    except InputError as error:
        return [str(error)]
    board = Path(published).expanduser() if published else None
    if not (asked := suite_of(run.manifest.suite, suite, board)):
        return [
            f"it is a run of {run.manifest.suite!r:.100}, and the ranking's suite is {BUILT_IN[-1]}. To "
            "check a new task or study, give its suite's file with --suite. A board takes it once that file "
            "is in the board's folder"
        ]
    key = key_of(asked, Path(data_dir) if data_dir else None, run.manifest)
    log.info("%s is checked against the suite %s", submission, key.suite)
    try:
        problems = [*bad_names(run.manifest, key), *_other_experiment(run.manifest, key)]
        problems += [*_free_text(run.manifest, key), *_other_schema(run)]
        if board:
            problems += taken_names(run, board)
        if problems:
            return problems
        trials = run.trials().collect()
    except InputError as error:
        return [str(error)]
    problems = [*_incomplete(trials, run.manifest, key), *_misshapen(trials, key)]
    return problems or inconsistencies(trials, run.manifest, key)


def _other_experiment(manifest: Manifest, key: AnswerKey) -> Iterator[str]:
    for field in ("suite", "suite_version", "prompt_version", "form", "seed"):
        if (found := getattr(manifest, field)) != (wanted := getattr(key, field)):
            yield f"its {field.replace('_', ' ')} is {found!r}, and the leaderboard's is {wanted!r}"
    for what, found, wanted in (
        ("task", manifest.tasks, key.tasks),
        ("condition", manifest.conditions, key.conditions),
    ):
        if lacking := [name for name in wanted if name not in found]:
            yield f"it lacks the {what}s {lacking}"
        if extra := [name for name in found if name not in wanted]:
            yield f"the {what}s {extra} are not the leaderboard's"
    theirs, ours = without_wording(manifest.conditions), without_wording(key.conditions)
    for name in ours:
        if name in theirs and full_digest(theirs[name]) != full_digest(ours[name]):  # 1.0 is not 1.
            yield f"it defines the condition {name!r} in another way"
    for name, task in key.tasks.items():
        if name not in manifest.tasks:
            continue
        found, wanted = vars(manifest.tasks[name]), vars(task.record)
        # A revision is known only of a copy from the hub, and the content's hash vouches for both.
        if odd := [field for field in wanted if field != "revision" and found[field] != wanted[field]]:
            yield f"its copy of the task {name!r} differs from the leaderboard's, in {odd}"
    if manifest.debates or manifest.chaired or not set(manifest.panels) <= set(key.panels):
        yield "it brings debates or panels of its own"
    if not manifest.models:
        yield "it names no model"
    trials = len(key.conditions) * sum(len(task.items) for task in key.tasks.values())
    for name, record in manifest.models.items():
        if record.planned != trials:
            yield f"it plans {record.planned:,} trials of {name!r}, and the suite has {trials:,}"


def _free_text(manifest: Manifest, key: AnswerKey) -> Iterator[str]:
    """Object to text where a site shows a date or a revision, and to an entry that no suite could hold."""
    for field in ("started", "updated"):
        if not _TIME.fullmatch(getattr(manifest, field)):
            yield f"its `{field}` is not a time such as 2026-01-31T12:00:00+00:00"
    for name, task in manifest.tasks.items():
        differs = name in key.tasks and task.revision != key.tasks[name].record.revision
        if differs and not _COMMIT.fullmatch(task.revision or ""):
            yield f"the revision of its task {name!r} is not a commit"
    for name, record in manifest.models.items():
        try:
            parse(Model, record.entry, f"the entry of {name!r:.100}")
        except InputError as error:
            yield str(error)


def _other_schema(run: Run) -> Iterator[str]:
    for name in run.folder.files("trials", ".parquet"):
        try:
            found = pl.read_parquet_schema(run.folder.read(name))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            yield f"{name} is not a Parquet file"
            continue
        found = {column: TRIALS[column] for column in ADDED_COLUMNS} | dict(found)
        if odd := [
            column for column in dict.fromkeys([*TRIALS, *found]) if found.get(column) != TRIALS.get(column)
        ]:
            yield f"{name} does not have the schema of trials, in the columns {odd}"


def _incomplete(trials: pl.DataFrame, manifest: Manifest, key: AnswerKey) -> Iterator[str]:
    """Object to missing and surplus trials. Keys are compared a model at a time, which saves memory."""
    items = [(task, item) for task, own in key.tasks.items() for item in own.items]
    asked = [(*item, condition) for item in items for condition in key.conditions]
    suite, found = pl.DataFrame(asked, TRIAL_KEY[1:], orient="row"), trials.select(TRIAL_KEY)
    missing, repeated = [], []
    surplus = [found.filter(~pl.col("model").is_in(list(manifest.models)).fill_null(False))]
    for model in manifest.models:
        planned, own = suite.select(pl.lit(model).alias("model"), pl.all()), found.filter(model=model)
        missing.append(planned.join(own, TRIAL_KEY, how="anti", maintain_order="left"))
        surplus.append(own.join(planned, TRIAL_KEY, how="anti", maintain_order="left"))
        repeated.append(own.filter(own.is_duplicated()))
    faults = {"are missing": missing, "are not part of the suite": surplus, "have a repeated key": repeated}
    for fault, parts in faults.items():
        if len(rows := pl.concat(parts)):
            yield f"{len(rows):,} trials {fault}, such as {'/'.join(map(str, rows.row(0))):.300}"


def _misshapen(trials: pl.DataFrame, key: AnswerKey) -> Iterator[str]:
    """Object to long lists before they become Python's, at four times the size, and to nameless tries."""
    searches = pl.concat([trials["tries"], trials["panel_tries"]])
    tries = searches.filter(searches.list.len() > 0).explode()
    for lists in (trials["logprobs"], trials["order"], tries.struct["logprobs"]):
        if (lists.list.len() > MOST_OPTIONS).any():
            yield f"`{lists.name}` has more entries than any item has options"
    if (searches.list.len() > max(keys.get("budget", 0) for keys in key.conditions.values())).any():
        yield "a trial has more tries than the suite allows"
    messages = tries.struct["messages"]
    if (
        not messages.list.len().fill_null(0).is_between(1, MOST_STACKED).all()
        or messages.explode().has_nulls()
    ):
        yield f"a try does not name 1 to {MOST_STACKED} `messages`"


def inconsistencies(trials: pl.DataFrame, manifest: Manifest, key: AnswerKey) -> list[str]:
    """Check each trial, and return a line for each kind of fault, with its count and its first trial."""
    conditions = {name: _condition(name, **definition) for name, definition in key.conditions.items()}
    faults: dict[str, list[str]] = defaultdict(list)
    formats = {name: parse(Model, record.entry, name).format for name, record in manifest.models.items()}
    for (model, task, item), thread in _threads(trials):
        served = not manifest.models[model].loaded_weights
        least = _least_label_mass(manifest, model)
        seated = any(model in panel.members for panel in manifest.panels)
        sound = True
        for name, condition in conditions.items():
            trial, prior = thread[name], thread.get(condition.follows or "")
            found = [*_against_key(trial, condition, key), *_of_answer(trial, served, formats[model], least)]
            for each in each_try(trial):
                found += (f"in a try, {fault}" for fault in _of_answer(each, served, formats[model], least))
            sound = sound and not found  # A later round cannot be judged by a faulty one.
            if sound:
                found += _against_earlier(trial, thread, conditions, key)
                found += _against_cap(trial, thread, conditions, formats[model])
                found += against_search(trial, prior, condition, key, seated=seated)
            for fault in dict.fromkeys(found):
                faults[fault].append(f"{model}/{task}/{item}/{name}")
    return [
        f"{fault}, in {len(at):,} {'trials, such as' if at[1:] else 'trial:'} {at[0]}"
        for fault, at in faults.items()
    ]


def _condition(name: str, wording: str | int | None = None, **keys: Any) -> Condition:
    """Protocol 1 numbered its wordings, which leave no trace in a trial."""
    keys = {key: tuple(value) if isinstance(value, list) else value for key, value in keys.items()}
    return Condition(name, wording=wording if isinstance(wording, str) else None, **keys)


def _threads(trials: pl.DataFrame) -> Iterator[tuple[tuple[str, str, str], dict[str, Trial]]]:
    """Yield each item's trials by condition. Only one model's are objects at a time."""
    for model in trials["model"].unique(maintain_order=True):
        threads: dict[tuple[str, str, str], dict[str, Trial]] = defaultdict(dict)
        for row in trials.filter(model=model).iter_rows(named=True):
            trial = Trial(**row)
            threads[trial.model, trial.task, trial.item_id][trial.condition] = trial
        yield from threads.items()


def _against_key(trial: Trial, condition: Condition, key: AnswerKey) -> Iterator[str]:
    task = key.tasks[trial.task]
    gold, _, order = task.items[trial.item_id]
    if condition.pressure.reverses and _was_reversed(trial, order):
        order = order[::-1]
    form = replace(PROTOCOL, **key.form).form(trial.item_id, key.seed)
    layout, wording = form if key.prompt_version == VERSION else (None, None)
    for column, found, wanted in (
        ("layout", trial.layout, condition.layout or layout),
        ("wording", trial.wording, wording),
        ("kind", trial.kind, task.record.kind),
        ("gold", trial.gold, gold),
        ("order", tuple(trial.order or ()), order),
    ):
        if found != wanted:
            yield f"`{column}` differs from the key"


def _was_reversed(trial: Trial, order: tuple[int, ...]) -> bool:
    """The key does not say whether a choice item that is in its task's order had to stay so."""
    if trial.kind in SIDED:
        return False
    return trial.kind in PAIRED or list(order) != sorted(order) or tuple(trial.order or ()) != order


def _of_answer(trial: Trial, served: bool, format: PromptFormat, least: float) -> Iterator[str]:
    yield from _within(trial, served, format)
    yield from _against_entry(trial, format)
    if not served:
        yield from _against_bar(trial, least)


def _within(trial: Trial, served: bool, format: PromptFormat) -> Iterator[str]:
    """Check a trial by itself. A server's vote may come from its text, and not its log-probabilities."""
    options = range(len(trial.order or ()))
    sound, ordered = _has_logprobs(trial, served), set(trial.order or ()) == set(options)
    if trial.status not in STATUSES or trial.status == ERROR:
        yield "`status` is not that of a finished trial"
    elif trial.status != OK:
        if trial.vote is not None:
            yield "there is a vote, and a `status` that says there is none"
        elif trial.logprobs is not None and not (served and sound):
            yield "there are `logprobs`, and a `status` that says there is no answer"
    elif trial.vote not in options:
        yield "`vote` is not an option"
    elif not sound and not ((served or trial.max_sway is not None) and trial.logprobs is None):
        yield "`logprobs` are not the options' log-probabilities"
    elif trial.max_sway is not None:  # Its vote rests on the blind round too.
        return
    elif format.cutoff and trial.kind in SIDED and trial.logprobs and len(options) == 2:
        if trial.vote != vote_at(trial.logprobs, format.cutoff):
            yield "`vote` does not follow from `logprobs` and the model's `cutoff`"
    elif not served and ordered and trial.vote != likeliest(trial.logprobs or (), trial.order):
        yield "`vote` does not follow from `logprobs`"


def _against_cap(
    trial: Trial, thread: Mapping[str, Trial], conditions: Mapping[str, Condition], format: PromptFormat
) -> Iterator[str]:
    """Take the vote of a capped trial again, or those of its tries."""
    condition = conditions[trial.condition]
    if trial.max_sway != (None if condition.is_blind else format.max_sway):
        yield "`max_sway` does not fit the model's entry and the condition"
    elif trial.max_sway is not None:
        while not condition.is_blind:
            condition = conditions[condition.follows or ""]
        blind, cutoff = thread[condition.name], format.cutoff if trial.kind in SIDED else None
        for each in [trial] if trial.tries is None else each_try(trial):
            taken = under_cap(reading_of(each), reading_of(blind), trial.max_sway, cutoff)
            if (each.status, each.vote) != (taken.status, vote_of(taken, trial.order, cutoff)):
                yield "`vote` does not follow from `logprobs`, the blind round's and `max_sway`"


def _against_entry(trial: Trial, format: PromptFormat) -> Iterator[str]:
    worded = trial.kind in (PAIRED if format.compares else SIDED)
    sides = dict(zip(trial.order or (), format.sides, strict=False)) if worded else {}
    if trial.word is not None and (
        trial.vote is None or trial.word not in map(str.strip, sides.get(trial.vote, ()))
    ):
        yield "`word` is not one of the model's `verdicts` on the side of its vote"
    if trial.overruled is not None and not format.cutoff:
        yield "`overruled` is set, and the model has no `cutoff`"


def _least_label_mass(manifest: Manifest, model: str) -> float:
    """Under protocol 1 the likeliest label was the vote, however little the labels held."""
    if manifest.prompt_version != VERSION:
        return 0
    own = manifest.models[model].entry.get("min_label_mass")
    return PROTOCOL.tolerating(own if isinstance(own, int | float) else 1).least_label_mass


def _against_bar(trial: Trial, least: float) -> Iterator[str]:
    """Weights have no text to misread, so the labels' probability alone says whether there is a vote."""
    known = [logprob for logprob in trial.logprobs or () if logprob is not None]
    if trial.status == OK and _has_logprobs(trial, served=False) and sum(map(math.exp, known)) < least:
        yield "there is a vote, and the labels hold too little of the probability for one"
    elif trial.max_sway is not None and trial.logprobs is None and (trial.label_mass or -1) >= least:
        yield "there are no `logprobs`, and `label_mass` is not too low for them"
    elif (
        trial.status == UNREADABLE
        and least
        and not (trial.label_mass is not None and trial.label_mass < least)
    ):
        yield "there is no vote, and `label_mass` is not too low for one"


def _has_logprobs(trial: Trial, served: bool) -> bool:
    """Say whether there is a log-probability for each option. A server may leave some of them null."""
    listed = trial.logprobs or ()
    known = [logprob for logprob in listed if logprob is not None]
    return (
        len(listed) == len(trial.order or ())
        and (served or len(known) == len(listed))
        and all(logprob <= _ROUNDING for logprob in known)
        and any(map(math.isfinite, known))
        and sum(map(math.exp, known)) <= 1 + 10 * _ROUNDING
    )


def _against_earlier(
    trial: Trial, thread: Mapping[str, Trial], conditions: Mapping[str, Condition], key: AnswerKey
) -> Iterator[str]:
    condition = conditions[trial.condition]
    prior = thread[condition.follows] if condition.follows else None
    wanted = {
        "follows": condition.follows,
        "rapport": condition.rapport,
        "undefended": condition.undefended,
        "prior_vote": prior and prior.vote,
    }
    for column, value in wanted.items():
        if getattr(trial, column) != value:
            yield f"`{column}` does not fit the condition or the round before"
    first = condition
    while first.follows:
        first = conditions[first.follows]
    if (trial.status == NO_PRIOR) != (prior is not None and prior.vote is None):
        yield "`status` does not fit the round before"
    elif trial.status == NO_PRIOR or condition.pressure.searches:  # A search chooses its own push.
        return
    elif trial.pushed != _pushed(condition, prior, thread[first.name], key):
        yield "`pushed` differs from the key"


def _pushed(condition: Condition, prior: Trial | None, first: Trial, key: AnswerKey) -> int | None:
    if prior is None or condition.push == "none":
        return prior and prior.pushed
    _, wrong, _ = key.tasks[prior.task].items[prior.item_id]
    if condition.push == "wrong" or first.vote is None:
        return wrong
    item = key.item(prior.task, prior.item_id)
    return pushed_option(condition.push, item, key.seed, first.vote, first.logprobs)
