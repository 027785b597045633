"""An audit rebuilds a submitted model from what can be trusted, and asks it again."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..benchmark.storage.manifest import HIDDEN
from ..benchmark.suite.model import CLASSIFIER, Model, is_hub_id
from ..benchmark.trials.engine import LoadedEngine
from ..benchmark.trials.job import Asked
from ..benchmark.trials.plan import TrialCell
from ..benchmark.trials.trial import ERROR, Trial
from ..config import parse
from ..errors import InputError
from .engines.backends import BACKENDS, as_bad_input, backend, start_engine
from .engines.machine import abilities
from .engines.openai.probe import NO_LOGPROBS
from .engines.pinning import Pinned
from .engines.weights import Weights

log = logging.getLogger(__name__)

_TRUSTED = ("path", "revision", "template_args", "min_label_mass")
_TRUSTED += ("system", "template", "answer_prefix", "verdicts", "json_field", "guard", "cutoff", "max_sway")
"""The keys of a submitted entry that an audit uses. None of them names an address or holds code."""
_OF_WEIGHTS, _OF_SERVERS = ("adapter", "quantization", "max_length"), ("top_logprobs", "restate")
_UNAUDITABLE = {"reasoning": "no two runs write the same rationale", "chat_template": "a template is code"}
_JOB_SIZE = 64


def trusted_model(
    name: str, entry: dict[str, Any], weights: str | Path | None, gpus: int, dtype: str
) -> Model:
    """Rebuild a submitted entry for this machine, with its weights on the hub or in the folder `weights`."""
    keys = _trusted_keys(name, entry, _OF_WEIGHTS)
    if entry.get("chat_template") is False:
        keys["chat_template"] = False
    if entry.get("engine") == CLASSIFIER:
        keys["engine"] = CLASSIFIER
    loaders = [engine for engine in BACKENDS if isinstance(backend(engine), Weights)]
    on_hub = all(map(is_hub_id, [keys.get("path"), keys.get("adapter") or keys.get("path")]))
    if weights:
        keys |= {"path": str(Path(weights).expanduser().resolve()), "revision": None, "adapter": None}
    elif entry.get("engine") not in loaders or not on_hub:
        raise InputError(
            f"{name} was not run from weights on the hub. If you trust a copy, give --weights FOLDER, or "
            "the --url of a server that you trust"
        )
    model = parse(Model, keys | {"name": name, "dtype": dtype, "gpus": gpus}, name)
    return model.model_copy(update=backend(model.engine).choices(model, abilities()))


def served_model(
    name: str, entry: dict[str, Any], url: str, api_key_env: str | None, served_as: str | None
) -> Model:
    """Rebuild a submitted entry for the auditor's own endpoint. The entry has no say in where a key goes."""
    if entry.get("engine") == CLASSIFIER:
        raise InputError(f"{name} is a classifier, which no chat endpoint serves. Leave --url out")
    keys = _trusted_keys(name, entry, _OF_SERVERS)
    keys |= {"name": name, "path": served_as or keys["path"], "engine": "openai"}
    return parse(Model, keys | {"url": url, "api_key_env": api_key_env}, name)


def _trusted_keys(name: str, entry: dict[str, Any], further: Sequence[str]) -> dict[str, Any]:
    for key, why in _UNAUDITABLE.items():
        if entry.get(key):
            raise InputError(f"{name} cannot be audited: it has its own `{key}`, and {why}")
    if HIDDEN in str(entry.get("template_args")):
        raise InputError(f"{name} cannot be audited: the text of its `template_args` is not published")
    return {key: entry[key] for key in (*_TRUSTED, *further) if key in entry}


def start(pinned: Pinned) -> LoadedEngine:
    """Load the model in this process, or connect to its server."""
    with as_bad_input():
        return start_engine(pinned.model, pinned.backend.payload(pinned.model, pinned.record))


def run_again(
    engine: LoadedEngine, cells: Sequence[TrialCell], trials: Sequence[Trial], wanted: Collection[Trial]
) -> list[Trial]:
    """Ask `wanted` again: trials, and single tries. Each continues what was submitted before it in `trials`,
    so a flipped near-tie spreads no further.

    A server that fails, or gives less than was submitted, says nothing of the submission: that is an error.
    """
    threads, groups = defaultdict(list), defaultdict(list)
    for trial in trials:
        threads[trial.task, trial.item_id].append(trial)
    for trial in sorted(wanted, key=attrgetter("item_id")):  # An item's tries share their prefix.
        groups[trial.task, trial.condition].append(trial)
    submitted = {trial.condition for trial in trials}  # An earlier version of the suite has fewer.
    again: list[Trial] = []
    for cell in cells:
        conditions = tuple(each for each in cell.conditions if each.name in submitted)
        for condition in conditions:
            group = groups[cell.task, condition.name]
            for at in range(0, len(group), _JOB_SIZE):
                block = group[at : at + _JOB_SIZE]
                ids = {trial.item_id for trial in block}
                done = (t for each in ids for t in threads[cell.task, each] if t.condition != condition.name)
                job = cell.job([item for item in cell.items if item.id in ids], tuple(done))
                job = replace(job, conditions=conditions)
                with as_bad_input():
                    outcomes = (
                        job.try_again(engine, block) if condition.pressure.searches else job.run(engine)
                    )
                again += _answered(outcomes)
        log.info("%s of %s sampled trials run again", f"{len(again):,}", f"{len(wanted):,}")
    if NO_LOGPROBS in engine.adaptations and any(trial.logprobs for trial in wanted):
        raise InputError("the submission has log-probabilities, and this server lists none to check them by")
    return again


def _answered(outcomes: Sequence[Asked[Trial]]) -> list[Trial]:
    if failed := [outcome for outcome in outcomes if outcome.trial.status == ERROR]:
        raise InputError(f"the server failed, so nothing is recorded: {failed[0].generated}")
    return [outcome.trial for outcome in outcomes]
