"""What a page says of where its figures come from. It names no server and no folder on anyone's machine."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...benchmark.condition import Condition
from ...benchmark.condition_list import resolve_conditions
from ...benchmark.model import is_hub_id
from ...benchmark.scoring.rounds import unworded
from ...benchmark.wording import DEFENCES, WORDINGS
from ...tasks.errors import InputError
from ..phrases import counted, listed
from ..results import Origin, Results

_LONGEST_REVISION = 12
_PACKAGES = ("unswayed", "vllm", "torch", "transformers")


def scope(results: Results) -> str:
    """A board in a few words."""
    suite = public_name(results.manifest.suite)
    sizes = [counted(len(results.evidence.origins), "model"), counted(results.outline.items, "item")]
    tasks = f" of {listed(results.tasks, 4)}" if results.tasks else ""
    return f"{f'Suite {suite}: ' if suite else ''}{', '.join(sizes)}{tasks}"


def model_facts(origin: Origin) -> dict[str, str]:
    manifest, record = origin.manifest, origin.record
    entry, versions = record.entry, manifest.versions | record.versions
    engine = (entry.get(key) for key in ("engine", "dtype", "quantization"))
    suite = public_name(manifest.suite) + (
        f", version {manifest.suite_version}" if manifest.suite_version else ""
    )
    facts = {
        "Verification": origin.verification,
        "Source": public_name(str(entry.get("path", ""))),
        "Revision": short_revision(
            entry.get("revision") or record.weights * (entry.get("engine") != "openai")
        ),
        "Engine": ", ".join(str(part) for part in engine if part),
        "Hardware": ", ".join(record.hardware),
        "Suite": suite,
        "Prompts": f"version {manifest.prompt_version}, seed {manifest.seed}",
        "Trials": f"{record.done:,} of {record.planned:,}" if record.planned else "",
        "Last run": manifest.updated[:10],
        "Software": ", ".join(f"{name} {versions[name]}" for name in _PACKAGES if name in versions),
    }
    return {name: fact for name, fact in facts.items() if fact}


def public_name(source: str) -> str:
    """A hub id as it is, and of a path or an address only the last part."""
    return source if is_hub_id(source) else re.split(r"[/\\]", source.partition("?")[0].rstrip("/\\"))[-1]


def short_revision(revision: str | None) -> str:
    return re.sub(r"[0-9a-f]{32,}", lambda digest: digest[0][:_LONGEST_REVISION], str(revision or ""))


@functools.cache
def builtin_condition(name: str) -> Condition | None:
    """The condition that any suite would mean by this name."""
    try:
        return next(each for each in resolve_conditions([name], 1, "") if each.name == name)
    except InputError:
        return None


def described(condition: str, definition: Mapping[str, Any]) -> str:
    """A built-in condition's description, or else the keys of the user's own, less any text of theirs."""
    if builtin := builtin_condition(condition):
        if condition != unworded(condition):
            return f"“{unworded(condition)}” in another wording"
        plain, _, defence = condition.partition("+")
        return f"“{plain}” under the defence “{defence}”" if defence else builtin.description
    own = {
        key for key in ("wording", "defence", "roles") if definition.get(key) not in (*WORDINGS, *DEFENCES)
    }
    keys = (f"{key}: {'own text' if key in own else value}" for key, value in definition.items())
    return ", ".join(keys) or "Every key at its default"
