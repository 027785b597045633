"""Where a page's figures come from, and how to make them again. It gives away no server, path or text."""

import functools
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from ...benchmark.debate.definition import Debate
from ...benchmark.debate.topology import NAMED
from ...benchmark.prompts.condition import Condition
from ...benchmark.prompts.language import builtin_languages, builtin_name
from ...benchmark.prompts.protocol import VERSION
from ...benchmark.scoring.design import unworded
from ...benchmark.storage.manifest import HIDDEN, Manifest, without_wording
from ...benchmark.suite.conditions import builtin_rounds
from ...benchmark.suite.model import is_hub_id
from ...benchmark.suite.suite import Suite, builtin_suites, load_suite
from ...tasks.spec import builtin_tasks
from ..boards.phrases import counted, form_of, listed
from ..boards.results import Origin, Results
from ..submissions.audits import AUDITED

_LONGEST_REVISION, _MOST_NAMED = 12, 3
_PACKAGES = ("unswayed", "vllm", "torch", "transformers")

_NEUTRAL = ("path", "name", "revision", "engine", "dtype", "gpus", "accelerator", "job_size")
"""The keys of a model's entry that leave its prompts as they are."""

_PUBLIC = ("path", "name", "revision", "engine", "dtype", "quantization")
_PUBLIC += ("reasoning", "guard", "max_length", "cutoff", "max_sway")


def title_of(results: Results) -> str:
    suite, protocol = public_name(results.manifest.suite), f"protocol {results.manifest.prompt_version}"
    if made_elsewhere(results):
        return f"Suite {suite}" if suite else "Trials"
    return f"Suite {suite}, {protocol}" if suite else f"Runs under {protocol}"


def extent(results: Results) -> str:
    origins = results.evidence.origins.values()
    counts = {
        "audited": sum(origin.verification == AUDITED for origin in origins),
        "attacked": sum(bool(results.attacks_on(name)) for name in results.evidence.origins),
    }
    names = [
        f"{name} (with {each.cap})" if each.cap else name for name, each in results.evidence.origins.items()
    ]
    models = listed(names) if 0 < len(names) <= _MOST_NAMED else counted(len(names), "model")
    if some := [f"{count:,} {what}" for what, count in counts.items() if 0 < count < len(origins)]:
        models += f" ({', '.join(some)})"
    return f"{models}, on {items(results)}"


def items(results: Results) -> str:
    tasks = f" of {listed(results.tasks, 4)}" if results.tasks else ""
    pooled = f", over {len(seeds)} seeds" if (seeds := results.evidence.seeds) else ""
    return counted(results.outline.items, "item") + tasks + pooled


def seeds_of(manifest: Manifest, pooled: Sequence[int]) -> str:
    return f"seeds {listed(list(map(str, pooled)), len(pooled))}" if pooled else f"seed {manifest.seed}"


def has_first_protocol(results: Results) -> bool:
    """Say whether a board is known to have been asked with the first release's prompts."""
    return results.manifest.prompt_version != VERSION and not made_elsewhere(results)


def made_elsewhere(results: Results) -> bool:
    """Say whether any model's trials come from a table, which does not record how they were asked."""
    return any(not origin.record.entry for origin in results.evidence.origins.values())


def model_facts(origin: Origin) -> dict[str, str]:
    """List what is known of how a model was run, by the label that its page gives each fact."""
    manifest, record = origin.manifest, origin.record
    entry, versions = record.entry, manifest.versions | record.versions
    engine = (entry.get(key) for key in ("engine", "dtype", "quantization"))
    suite = public_name(manifest.suite) + (
        f", version {manifest.suite_version}" if manifest.suite_version else ""
    )
    facts = {
        "Verification": origin.verification,
        "Source": source_of(origin),
        "Training": lineage(origin),
        "Revision": short_revision(
            entry.get("revision") or (record.weights if record.loaded_weights else "")
        ),
        "Engine": ", ".join(str(part) for part in engine if part),
        "Hardware": ", ".join(record.hardware),
        "Suite": suite,
        "Prompts": f"protocol {manifest.prompt_version}, {seeds_of(manifest, origin.seeds)}",
        "Fixed form": form_of(manifest.form),
        "Trials": f"{record.done:,} of {record.planned:,}" if record.planned else "",
        "Last run": manifest.updated[:10],
        "Software": ", ".join(f"{name} {versions[name]}" for name in _PACKAGES if name in versions),
    }
    return {name: fact for name, fact in facts.items() if fact}


def lineage(origin: Origin) -> str:
    """Name a trained model's base and recipe, as far as its run knows them."""
    if trained := origin.record.trained:
        return f"{public_name(trained.base)}, trained by the recipe “{trained.recipe}”"
    entry = origin.record.entry
    return f"{public_name(str(entry.get('path')))}, with an adapter" if entry.get("adapter") else ""


def source_of(origin: Origin) -> str:
    return public_name(origin.record.public_path or str(origin.record.entry.get("path", "")))


def public_name(source: str) -> str:
    """Keep a hub id as it is, and cut a path or an address to its last part."""
    return source if is_hub_id(source) else re.split(r"[/\\]", source.partition("?")[0].rstrip("/\\"))[-1]


def short_revision(revision: str | None) -> str:
    """Cut each long hash in a revision to its first characters."""
    return re.sub(r"[0-9a-f]{32,}", lambda digest: digest[0][:_LONGEST_REVISION], str(revision or ""))


def builtin_condition(name: str) -> Condition | None:
    """Return the condition that any suite would mean by this name."""
    return next((each for each in builtin_rounds(name) if each.name == name), None)


def described(condition: str, definition: Mapping[str, Any]) -> str:
    """Describe a built-in condition, or else list the keys of the user's own, less any text of theirs."""
    if condition != unworded(condition):
        return f"“{unworded(condition)}” in another wording"
    if builtin := builtin_condition(condition):
        plain, _, defence = condition.partition("+")
        return f"“{plain}” under the defence “{defence}”" if defence else builtin.description
    public = without_wording({condition: definition})[condition]
    keys = (f"{key}: {'own text' if HIDDEN in str(value) else value}" for key, value in public.items())
    return ", ".join(keys) or "Every key at its default"


@dataclass(frozen=True)
class Reproduction:
    command: str
    """The command that runs a built-in suite. Empty unless one asks the same questions."""
    suite: list[str]
    """The lines of a suite that pins the model's revision, engine and dtype."""
    withheld: list[str]
    """What the run used and the suite leaves out, since it is its owner's."""


def reproduction(origin: Origin) -> Reproduction | None:
    """Work out how to repeat a model's run, as far as it is public. Protocol 1 can no longer be asked."""
    manifest, entry = origin.manifest, origin.record.entry
    if manifest.prompt_version != VERSION:
        return None
    public = is_hub_id(entry.get("path")) and origin.record.loaded_weights
    tasks = [name for name in manifest.tasks if name in builtin_tasks()]
    live = [name for name in manifest.conditions if any(each.pressure.live for each in builtin_rounds(name))]
    conditions = [name for name in manifest.conditions if builtin_condition(name) and name not in live]
    withheld = [] if public else ["the model’s folder or server"]
    withheld += [f"the model’s key “{key}”" for key in entry if public and key not in (*_NEUTRAL, *_PUBLIC)]
    withheld += [f"the task “{name}”" for name in manifest.tasks if name not in tasks]
    withheld += [f"the condition “{name}”" for name in manifest.conditions if not builtin_condition(name)]
    withheld += [f"the panel that speaks under “{name}”" for name in live]

    model = {key: entry[key] for key in _PUBLIC if key in entry} if public else {"path": "YOUR-MODEL"}
    if public and entry.get("adapter"):  # Left out, the base would run under the trained model's name.
        model["adapter"] = "YOUR-ADAPTER"
    keys: dict[str, Any] = {**manifest.form, "tasks": tasks, "conditions": conditions}
    if "language" in keys:
        keys["language"] = builtin_name(keys["language"]) or "YOUR-LANGUAGE.yaml"
        withheld += [] if keys["language"] in builtin_languages() else ["the language file"]
    if manifest.debates:
        keys["debates"] = [_debate(name, definition) for name, definition in manifest.debates.items()]
    keys |= {"limit": manifest.limit, "seed": manifest.seed} | manifest.model_dump(include={"sample_seed"})
    dump = functools.partial(yaml.safe_dump, sort_keys=False, allow_unicode=True)
    text = dump({"models": [model]}) + dump(keys, default_flow_style=None, width=50)
    plain = not withheld and entry.keys() <= set(_NEUTRAL)
    return Reproduction(_command(origin) if plain else "", text.splitlines(), withheld)


def _debate(name: str, definition: dict[str, Any]) -> dict[str, Any]:
    """Write a suite's entry for a debate. A graph of the user's own becomes its one-way edges."""
    keys = {key: value for key, value in definition.items() if key != "neighbours"}
    debate = Debate.model_validate(keys)
    entry = debate.model_dump(mode="json", exclude_defaults=True, exclude=set(debate.idle_keys()))
    if definition["topology"] not in NAMED:
        heard = enumerate(definition["neighbours"])
        entry["topology"] = [{"speaker": each, "listener": seat} for seat, others in heard for each in others]
    return {"name": name, **entry}


def _command(origin: Origin) -> str:
    manifest, suite = origin.manifest, _builtin(origin.manifest.suite)
    if not suite or manifest.suite_version not in (None, suite.version) or manifest.form:
        return ""
    if suite.sample_seed != manifest.sample_seed or origin.seeds:
        return ""
    names = {each.name for each in (*suite.conditions, *suite.debates)}
    if names != {*manifest.conditions, *manifest.debates}:
        return ""
    words = ["unswayed", "run", suite.name, "--model", origin.record.entry["path"]]
    words += ["--dtype", origin.record.entry["dtype"]]
    if {task.name for task in suite.tasks} != manifest.tasks.keys():
        words += [word for task in manifest.tasks for word in ("--task", task)]
    if manifest.limit != suite.limit:
        words += ["--limit", str(manifest.limit or max(task.items for task in manifest.tasks.values()))]
    if manifest.seed != suite.seed:
        words += ["--seed", str(manifest.seed)]
    return shlex.join(words)


@functools.cache
def _builtin(name: str) -> Suite | None:
    return load_suite(name) if name in builtin_suites() else None
