"""`audits.json`: the maintainers' record of audits. It lies beside the submissions, and so is in none."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...benchmark.folder import Folder
from ...benchmark.run import Run
from ...benchmark.schema import TRIAL_KEY
from ...tasks.errors import InputError, check_format
from ...tasks.seeding import full_digest

AUDITS = "audits.json"
AUDITED, FAILED, SELF_REPORTED = "audited", "failed its audit", "self-reported"

_FORMAT = 1


class Audit(BaseModel):
    model: str
    contents: str
    """A digest of the model's entry and trials. An audit holds for nothing else."""
    passed: bool
    date: str
    seed: int
    rerun: dict[str, Any]
    """The weights, engine, dtype and hardware with which the sample was run again."""
    findings: list[str]


class _File(BaseModel):
    format: int = _FORMAT
    audits: list[Audit] = Field(default_factory=list)


def verification(run: Run) -> dict[str, str]:
    """For each model, what the last audit of these very trials found, or `SELF_REPORTED` if there is none."""
    audits = _read(run).audits if run.folder.is_local else []
    found = {audit.contents: AUDITED if audit.passed else FAILED for audit in audits}
    named = {audit.model for audit in audits}
    return {
        model: found.get(contents(run, model), SELF_REPORTED) if model in named else SELF_REPORTED
        for model in run.manifest.models
    }


def contents(run: Run, model: str) -> str:
    trials = (
        run.trials().filter(model=model).select(*TRIAL_KEY, "gold", "pushed", "vote", "logprobs", "status")
    )
    return full_digest(run.manifest.models[model].entry, trials.sort(TRIAL_KEY).collect().rows())


def add_audit(run: Run, audit: Audit) -> None:
    file = _read(run)
    file.audits.append(audit)
    _beside(run).write(AUDITS, file.model_dump_json(indent=2).encode() + b"\n")


def _beside(run: Run) -> Folder:
    return Folder(Path(run.location).expanduser().resolve().parent)


def _read(run: Run) -> _File:
    folder = _beside(run)
    try:
        keys = json.loads(folder.read(AUDITS)) if folder.exists(AUDITS) else {"format": _FORMAT}
        check_format(folder / AUDITS, keys["format"], _FORMAT)
        return _File.model_validate(keys)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / AUDITS} is damaged") from None
