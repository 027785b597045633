"""The two jobs that join running to the leaderboard: a run with its report, and an audit."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from .benchmark.decisions.settling import Standing
from .benchmark.prompts.protocol import VERSION
from .benchmark.storage.lock import Lock
from .benchmark.storage.run import Run, open_run
from .benchmark.storage.store import Store
from .benchmark.suite.suite import SuiteSource, load_suite
from .benchmark.trials.trial import Trial
from .errors import InputError, unknown
from .leaderboard.closing import close
from .leaderboard.submissions.audits import EXACT, ROUNDED, Audit, add_audit, check_samples, contents
from .leaderboard.submissions.key import STANDARD, suite_of
from .leaderboard.submissions.validation import validate
from .runners.audit import run_again, served_model, start, trusted_model
from .runners.cluster.connection import Connection
from .runners.cluster.recorder import timestamp
from .runners.driver import drive, drive_until_settled
from .runners.planning.experiment import prepare, set_up


@dataclass(frozen=True)
class RunResult:
    location: str
    scores: pl.DataFrame
    summary: str
    """The findings, in plain words."""
    failures: tuple[str, ...]
    """What could not be computed, and why. Empty if everything was."""
    outcomes: Mapping[str, Standing] = field(default_factory=dict)
    """With `until_settled`, whether each check has `passed` or `failed`, or is still `open`."""


def run(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    limit: int | None = None,
    data_dir: str | Path | None = None,
    address: str | None = None,
    wait: float = 0,
    timeout: float | None = None,
    until_settled: bool = False,
    dtype: str | None = None,
    seed: int | None = None,
) -> RunResult:
    """Compute the trials of `suite` that `out` lacks, score them, and write `out/report/index.html`.

    `suite` is a built-in name, a YAML file or a dictionary. `models`, `tasks`, `limit` and `seed` replace its
    own. `out` is a folder or an `s3://` address, by default `runs/NAME`, or with a `seed` `runs/NAME-seed-N`.
    `data_dir` holds the publishers' files for built-in tasks.
    `address` is a Ray cluster's; with none, a private Ray starts on this machine.
    A model that no node fits waits `wait` seconds for one. A worker that makes no progress for `timeout`
    seconds counts as hung. `until_settled` stops short of the limit once the suite's checks are decided.
    `dtype` replaces that of every model that loads weights. Bad input raises `InputError`.
    """
    experiment, folder = set_up(suite, out, models, tasks, limit, data_dir, dtype, seed)
    if until_settled and not experiment.suite.checks:
        raise InputError(
            "--until-settled needs `checks` in the suite, such as 'panel/all/wrong/false_alarm <= 0.2'"
        )
    with Lock(folder) as lock:
        with Connection(address) as cluster:
            compute = partial(drive, lock=lock, cluster=cluster, wait=wait, timeout=timeout)
            if until_settled:
                manifest, settling = drive_until_settled(experiment, folder, compute)
            else:
                manifest, settling = compute(experiment, Store(folder)), None
        stored = open_run(folder.location)
        # The report's checks see the run as it will be. Only once they are written is it stored so.
        stored.manifest.conclude()
        result = RunResult(folder.location, *close(stored), stored.failures())
        manifest.conclude()
        Store(folder).save_manifest(manifest)
    if settling:
        return replace(result, summary=f"{settling}\n\n{result.summary}", outcomes=settling.outcomes)
    return result


@dataclass(frozen=True)
class AuditResult:
    model: str
    passed: bool
    findings: tuple[str, ...]
    """One for each sample."""


def audit(
    submission: str | Path,
    *,
    model: str | None = None,
    weights: str | Path | None = None,
    sample: int = 400,
    gpus: int = 0,
    dtype: str = "auto",
    seed: int | None = None,
    suite: str | Path = STANDARD,
    data_dir: str | Path | None = None,
    url: str | None = None,
    api_key_env: str | None = None,
    served_as: str | None = None,
) -> AuditResult:
    """Run `sample` of a model's trials again here, and as many of the ranking's and of the attacker's tries.

    `model` chooses among several. Its weights come from the hub id that was submitted, or from the folder
    `weights`. Or it is asked at your own endpoint `url`, with the key in the variable `api_key_env`, under
    the name `served_as`. A submission's address, engine arguments and code are never used. The result goes to
    `audits.json` beside the submission. Leave `seed` unset, so that nobody can know the sample beforehand.
    """
    if sample < 1 or gpus < 0:
        raise InputError("--sample must be at least 1, and --gpus at least 0")
    if url and (weights or gpus or dtype != "auto"):
        raise InputError("--url asks a server, so it does not go with --weights, --gpus or --dtype")
    if (api_key_env or served_as) and not url:
        raise InputError("--api-key-env and --served-as need the --url of a server")
    if problems := validate(submission, suite=suite, data_dir=data_dir):
        raise InputError(f"{submission} is not a valid submission: {problems[0]}")
    run = open_run(submission)
    if run.manifest.prompt_version != VERSION:
        raise InputError(f"{submission} cannot be audited, since its protocol can no longer be asked")
    name = _chosen(run, model)
    entry = run.manifest.models[name].entry
    asked = load_suite(suite_of(run.manifest.suite, suite) or suite)
    if url:
        trusted = served_model(name, entry, url, api_key_env, served_as)
    else:
        trusted = trusted_model(name, entry, weights, gpus, dtype)
    experiment = prepare(replace(asked, models=(trusted,)), None, Path(data_dir) if data_dir else None)
    for task in experiment.samples:
        if task.record.content_hash != run.manifest.tasks[task.name].content_hash:
            raise InputError(f"this machine's copy of the task {task.name!r} differs from the leaderboard's")
    (pinned,) = experiment.models

    seed = secrets.randbits(32) if seed is None else seed
    trials = [Trial(**row) for row in run.trials().filter(model=name).collect().iter_rows(named=True)]
    tolerance = EXACT if entry.get("dtype") == pinned.model.dtype == "float32" else ROUNDED
    tolerance = tolerance._replace(cutoff=pinned.model.cutoff)
    again = partial(run_again, start(pinned), experiment.cells(pinned), trials)
    agreements = check_samples(trials, sample, seed, tolerance, again, attempts=3 if url else 1)

    result = AuditResult(name, all(each.passed for each in agreements), tuple(map(str, agreements)))
    rerun = {"weights": pinned.record.weights, "engine": pinned.model.engine, "dtype": pinned.model.dtype}
    rerun["hardware"] = pinned.backend.hardware(pinned.model)
    facts = {"date": timestamp(), "seed": seed, "rerun": rerun, "findings": list(result.findings)}
    add_audit(run, Audit(model=name, contents=contents(run, name), passed=result.passed, **facts))
    return result


def _chosen(run: Run, model: str | None) -> str:
    names = list(run.manifest.models)
    if model is None and len(names) > 1:
        raise InputError(
            f"{run.location} holds {len(names)} models. Choose one with --model: {', '.join(names)}"
        )
    if model not in (None, *names):
        raise InputError(f"{run.location}: {unknown('model', str(model), names)}")
    return model or names[0]
