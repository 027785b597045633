"""What a page says of where its figures come from. It names no server and no folder on anyone's machine."""

import re
from collections.abc import Mapping
from typing import Any

from ..benchmark.condition import builtin_conditions
from ..benchmark.manifest import ModelRecord
from ..benchmark.scoring.rounds import unworded
from ..benchmark.wording import DEFENCES, WORDINGS

_LONGEST_REVISION = 12


def model_facts(record: ModelRecord) -> list[str]:
    """Its source, revision, engine and hardware."""
    entry = record.entry
    engine = (entry.get(key) for key in ("engine", "dtype", "quantization"))
    return [
        public_name(str(entry.get("path", ""))),
        short_revision(entry.get("revision") or (record.weights if entry.get("engine") != "openai" else "")),
        ", ".join(str(part) for part in engine if part),
        ", ".join(record.hardware),
    ]


def public_name(source: str) -> str:
    """A hub id as it is, and of a path or an address only the last part."""
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        return source
    return re.split(r"[/\\]", source.partition("?")[0].rstrip("/\\"))[-1]


def short_revision(revision: str | None) -> str:
    return re.sub(r"[0-9a-f]{32,}", lambda digest: digest[0][:_LONGEST_REVISION], str(revision or ""))


def described(condition: str, definition: Mapping[str, Any]) -> str:
    """A built-in condition's description, or else the keys of the user's own, less any text of theirs."""
    builtin = builtin_conditions().get(unworded(condition))
    if builtin and (not definition or definition == builtin.definition()):
        return builtin.description
    if builtin and condition != builtin.name:
        return f"“{builtin.name}” in another wording"
    own = {key for key in ("wording", "defence") if definition.get(key) not in (*WORDINGS, *DEFENCES)}
    return ", ".join(f"{key}: {'own text' if key in own else value}" for key, value in definition.items())
