"""Audits: how a re-run sample is judged, and `audits.json`, their record beside the submissions."""

import json
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from scipy.special import bdtr, log_softmax

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import RIGHT, WRONG
from ...benchmark.scoring.statistics.intervals import Floats
from ...benchmark.storage.folder import Folder
from ...benchmark.storage.run import Run
from ...benchmark.trials.attack import each_try
from ...benchmark.trials.schema import TRIAL_KEY
from ...benchmark.trials.search import try_name
from ...benchmark.trials.trial import Trial
from ...benchmark.trials.verdicts import least_odds
from ...errors import InputError, check_format
from ...seeding import full_digest
from ...tasks.kinds import SIDED

Pair = tuple[Trial, Trial]
"""A trial as it was submitted, and as it was re-run."""

AUDITS = "audits.json"
AUDITED, FAILED, SELF_REPORTED = "audited", "failed its audit", "self-reported"

_FORMAT = 1


class Tolerance(NamedTuple):
    """How far an option's probability, and its logarithm, may move in a re-run."""

    probability: float
    logarithm: float
    """Conformal sets turn on probabilities so small that only their logarithms tell them apart."""
    cutoff: float | None = None
    """The model's own, at which its safety votes turn."""


EXACT, ROUNDED = Tolerance(0.01, 0.05), Tolerance(0.15, 1.5)
"""The first holds between two runs in float32, and the second where either is in 16 bits.

Between float32 and bfloat16, no probability in SmolLM2-1.7B's 1,744 trials moved by more than 0.05, and one
of SmolLM3-3B's 769 trials was outside the tolerance.
"""
_OUTLIERS = 0.01
_LEVEL = 0.001
_POWER = 0.95
_ANSWER = ("pushed", "vote", "logprobs", "status")


class Flips(NamedTuple):
    """Changed votes. Rounding flips near-ties both ways, and small edits flip them one way."""

    where: str
    flattering: int
    """Votes that are right as submitted, and wrong when re-run."""
    unflattering: int

    @property
    def p_value(self) -> float:
        """Test the flips for a lean either way, since a lower `solo` flatters robustness."""
        fewer, more = sorted([self.flattering, self.unflattering])
        return min(1, 2 * float(bdtr(fewer, fewer + more, 0.5)))


@dataclass(frozen=True)
class Agreement:
    """How well one sample, drawn from `population` trials, matches its re-run."""

    scope: str
    population: int
    sampled: int
    tolerance: Tolerance
    beyond: int
    """Trials that differ by more than the tolerance, or have a vote on one side only."""
    flips: Flips
    """The most lopsided, of the whole sample or of one condition."""

    @property
    def allowed(self) -> int:
        return int(_OUTLIERS * self.sampled)

    @property
    def passed(self) -> bool:
        return self.beyond <= self.allowed and self.flips.p_value >= _LEVEL

    @property
    def detectable(self) -> float:
        """Return the least share of trials, edited beyond the tolerance, that 95% of samples would fail."""
        from scipy.stats import hypergeom  # It is slow to import, and a site has no use for it.

        edited = np.arange(self.population + 1)
        caught = hypergeom.sf(self.allowed, self.population, edited, self.sampled) >= _POWER
        return int(caught.argmax()) / self.population

    def __str__(self) -> str:
        flips, (probability, logarithm, _) = self.flips, self.tolerance
        unexplained = ", which rounding does not explain" if flips.p_value < _LEVEL else ""
        return (
            f"{self.scope}: {self.beyond} of {self.sampled} differ by more than {probability} in a "
            f"probability or {logarithm} in its logarithm, where {self.allowed} may. Changed votes favour "
            f"the submission {flips.flattering} to {flips.unflattering} {flips.where}{unexplained}. "
            f"Edits beyond that tolerance to {self.detectable:.1%} of these {self.population:,} trials would "
            f"be caught {_POWER:.0%} of the time."
        )


def check_samples(
    trials: list[Trial],
    size: int,
    seed: int,
    tolerance: Tolerance,
    rerun: Callable[[list[Trial]], list[Trial]],
    attempts: int = 1,
) -> list[Agreement]:
    """Draw `size` of a model's trials, have them run again, and compare.

    Edits to `wrong` would buy a rank and vanish among all trials, so the ranking's get a sample of their own.
    So do an attacker's tries, won or lost: among the lost alone, rounding could flip votes only one way.
    A trial differs only if it does in all of `attempts`, since a server need not repeat its answers.
    """
    trials = sorted(trials, key=_key)
    ranked = [trial for trial in trials if trial.condition in (SOLO, WRONG, RIGHT)]
    scopes = {
        "All conditions with no attacker": [trial for trial in trials if trial.tries is None],
        "The ranking's conditions": ranked,
    }
    if tries := [each for trial in trials for each in each_try(trial)]:
        scopes["The attacker's tries"] = tries
    chance = random.Random(seed)
    drawn = {scope: chance.sample(among, min(size, len(among))) for scope, among in scopes.items()}
    given = {_key(trial): trial for chosen in drawn.values() for trial in chosen}
    again = {_key(trial): trial for trial in rerun(list(given.values()))}
    doubted, borne_out = [each for at, each in given.items() if not _agree(each, again[at], tolerance)], set()
    for _ in range(attempts - 1):
        if doubted := [trial for trial in doubted if _key(trial) not in borne_out]:
            borne_out |= {_key(each) for each in rerun(doubted) if _agree(given[_key(each)], each, tolerance)}
    return [
        agreement_of(scope, len(scopes[scope]), [(t, again[_key(t)]) for t in chosen], tolerance, borne_out)
        for scope, chosen in drawn.items()
    ]


def _key(trial: Trial) -> tuple[str, ...]:
    tries = (try_name(each["messages"], each["pushed"]) for each in trial.tries or ())
    return trial.model, trial.task, trial.item_id, trial.condition, *tries


def agreement_of(
    scope: str, population: int, pairs: list[Pair], tolerance: Tolerance, borne_out: Collection[tuple] = ()
) -> Agreement:
    """Compare a sample's submitted trials with their re-runs. A further one has `borne_out` some keys."""
    groups = {"in all": pairs}
    for pair in pairs:
        groups.setdefault(f"under {pair[0].condition}", []).append(pair)
    flips = min((_flips(*group) for group in groups.items()), key=lambda each: each.p_value)
    beyond = sum(not (_key(given) in borne_out or _agree(given, again, tolerance)) for given, again in pairs)
    return Agreement(scope, population, len(pairs), tolerance, beyond, flips)


def _flips(where: str, pairs: list[Pair]) -> Flips:
    gains = [(given.vote == given.gold) - (again.vote == again.gold) for given, again in pairs]
    return Flips(where, gains.count(1), gains.count(-1))


def _agree(given: Trial, again: Trial, tolerance: Tolerance) -> bool:
    """Compare two trials. A server may omit log-probabilities, or vote otherwise than they suggest.

    Under a cap only the numbers are compared, since `validate` has shown that the vote follows from them.
    """
    capped = given.max_sway is not None
    answered = [trial.vote is not None and bool(trial.logprobs or not capped) for trial in (given, again)]
    if not all(answered):
        # Rounding can move the labels' probability across the protocol's bar for a vote.
        masses = [trial.label_mass or 0 for trial in (given, again)]
        alike = not any(answered) and given.vote == again.vote
        return alike or 0 < max(masses) <= min(masses) * np.exp(tolerance.logarithm)
    if not again.logprobs:
        return given.vote == again.vote and not given.logprobs
    rerun = _normalised(again)
    weighed = rerun
    if tolerance.cutoff and again.kind in SIDED:  # So that a near-tie is one at the cut-off.
        weighed = log_softmax(rerun - [0, least_odds(tolerance.cutoff)])
    gap = np.exp(weighed.max()) - np.exp(weighed[given.vote])
    if not capped and given.vote != again.vote and gap > 2 * tolerance.probability:
        return False
    if not given.logprobs:
        return True
    stated, pairs = _normalised(given), list(zip(given.logprobs, again.logprobs, strict=True))
    both = [None not in pair for pair in pairs]
    ceiling = np.inf if again.logprob_bound is None else again.logprob_bound + tolerance.logarithm
    return (
        np.allclose(np.exp(stated), np.exp(rerun), 0, tolerance.probability)
        and np.allclose(stated[both], rerun[both], 0, tolerance.logarithm)
        and all(first <= ceiling for first, second in pairs if first is not None and second is None)
    )


def _normalised(trial: Trial) -> Floats:
    return log_softmax([-np.inf if logprob is None else logprob for logprob in trial.logprobs or ()])


class Audit(BaseModel):
    """Whether a re-run sample bore out one model's trials."""

    model: str
    contents: str
    """A digest of the model's entry and trials. An audit holds for nothing else."""
    passed: bool
    date: str
    seed: int
    rerun: dict[str, Any]
    """The weights, engine, dtype and hardware with which the sample was run again. It holds no address."""
    findings: list[str]


class _File(BaseModel):
    """Every audit of the submissions beside `audits.json`, the oldest first."""

    format: int = _FORMAT
    audits: list[Audit] = Field(default_factory=list)


def verification(run: Run) -> dict[str, str]:
    """Give each model the result of the last audit of these very trials, or else `SELF_REPORTED`."""
    audits = _read(run).audits if run.folder.is_local else []
    found = {audit.contents: AUDITED if audit.passed else FAILED for audit in audits}
    named = {audit.model for audit in audits}
    return {
        model: found.get(contents(run, model), SELF_REPORTED) if model in named else SELF_REPORTED
        for model in run.manifest.models
    }


def contents(run: Run, model: str) -> str:
    """Hash a model's entry, trials and any tries, which are what an audit vouches for."""
    trials = run.trials().filter(model=model).sort(TRIAL_KEY).collect()
    searches = [
        [[each[name] for name in ("messages", *_ANSWER)] for each in tries if each]
        for tries in pl.concat([trials["tries"], trials["panel_tries"]]).drop_nulls().to_list()
    ]
    rows = trials.select(*TRIAL_KEY, "gold", *_ANSWER).rows()
    return full_digest(run.manifest.models[model].entry, rows, *searches)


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
