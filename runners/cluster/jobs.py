"""One model's remaining jobs, and what becomes of those that fail."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby, islice
from operator import add
from statistics import fmean

from ...benchmark.suite.model import Model
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.work import Cell, Done, Job
from ..engines.backends import backend
from ..engines.recheck import Recheck
from .forecast import work_in_tokens
from .policy import Demand

JOBS_IN_HAND = 2
"""One running and one waiting, so that a worker never idles between jobs."""
JOBS_AT_ONCE = 3
"""Where jobs overlap. With two, both are often being prepared, since a job's rounds differ in size."""
MAX_FAILED_STARTS = 4
MAX_FAILED_JOBS = 20
"""In a row, with no job finished in between. Isolating one item of 128 can take ten."""
MAX_ITEM_FAILURES = 3
_QUICK_SECONDS, _MOST_BLOCKS = 1, 64
"""A function's jobs double while they are this quick, since each costs a call and two files."""
_STRIKES_TO_AVOID = 2
_STRIKES_TO_STOP_OVERLAP = 2
"""Deaths among jobs that then each finish alone, which suggests that they are too much together."""
_FIRST_TIMEOUT, _LEAST_TIMEOUT, _TIMEOUT_FACTOR = 3600, 600, 20


@dataclass(frozen=True)
class Attempt:
    job: Job
    failures: int = 0
    failed_on: str | None = None
    """The node of its last failure."""
    suspect: bool = False
    """Whether it was one of several under way when their worker died."""

    @property
    def runs_alone(self) -> bool:
        return self.suspect or self.failures > 0


@dataclass(frozen=True)
class Speed:
    """The defaults are guesses, for when no model has run yet."""

    load_seconds: float = 60.0
    trial_seconds: float = 0.05


class JobQueue:
    def __init__(
        self,
        model: Model,
        jobs: Iterator[Job],
        job_count: int,
        trials: int,
        probes: Sequence[TrialJob] = (),
        recheck: Recheck | None = None,
        todo: Sequence[tuple[Cell, Done]] = (),
    ) -> None:
        self.model, self.on_nodes = model, backend(model.engine).on_nodes
        self.shares_process = backend(model.engine).shares_process(model)
        self.overlaps = backend(model.engine).overlaps(model)
        self.load = backend(model.engine).load_key(model) or model.name
        """The same for entries that one worker can serve in turn, with one load."""
        self.downloads = backend(model.engine).downloads(model)
        self.fetched_on = frozenset[str]()
        """The nodes that were told to download its weights ahead of time."""
        self._todo, self.trials = todo, trials
        """Not finished yet. A debate's turn counts as one."""
        self.probes = probes
        """Items for the preflight. No job is handed out until they have been asked."""
        self.recheck = recheck
        """Stored answers to ask again, for a queue that has no jobs. `confirmed` says how that went."""
        self.confirmed = False
        self.failure: str | None = None
        self.finished_trials = 0
        self.job_seconds: list[float] = []
        self.load_seconds: list[float] = []
        self._fresh, self._fresh_count, self._retries = jobs, job_count, deque[Attempt]()
        self._strikes = Counter[str]()
        self._failed_starts = self._failed_jobs = self._failed_probes = self._failed_together = 0
        self._largest_finished, self._blocks_a_job = 0, 1
        self._last_setback = -math.inf

    @property
    def waiting(self) -> int:
        """Count the jobs that no worker holds."""
        return 0 if self.failure else self._fresh_count + len(self._retries) + bool(self.recheck)

    @property
    def tokens(self) -> float:
        """Guess the work that is left, in prompt tokens."""
        return self._tokens * self.trials / max(1, self.trials + self.finished_trials)

    @cached_property
    def _tokens(self) -> float:
        return work_in_tokens(self._todo)

    def can_spare(self, in_hand: Sequence[Attempt], room: int, replicas: int) -> bool:
        """Say whether a worker may take a job. Near the end, a second would wait while others had none."""
        if not in_hand:
            return self.waiting > 0
        if self._failed_together >= _STRIKES_TO_STOP_OVERLAP:
            return False
        if self.overlaps and any(each.runs_alone for each in (*in_hand, *islice(self._retries, 1))):
            return False
        return len(in_hand) < room and self.waiting >= replicas

    def take(self) -> Attempt:
        if self._retries:
            return self._retries.popleft()
        jobs = list(islice(self._fresh, self._blocks_a_job))
        self._fresh_count -= len(jobs)
        first, *others = map(Attempt, _joined(jobs))
        self._retries.extend(others)
        return first

    def put_back(self, attempt: Attempt) -> None:
        """Return a job that is not to blame for its worker's death."""
        self._retries.append(attempt)

    def finish(self, attempt: Attempt, node: str, seconds: float) -> None:
        self.trials -= len(attempt.job)
        self.finished_trials += len(attempt.job)
        self.job_seconds.append(seconds)
        self._largest_finished = max(self._largest_finished, len(attempt.job))
        self._strikes.pop(node, None)
        self._failed_starts = self._failed_jobs = 0
        if backend(self.model.engine).may_be_instant and not self.model.job_size:
            self._blocks_a_job = min(2 * self._blocks_a_job, _MOST_BLOCKS) if seconds < _QUICK_SECONDS else 1

    def patience(self, attempt: Attempt | None) -> float:
        """Give the seconds of silence after which a job, or with no attempt a load, counts as hung."""
        if attempt is None or not self.job_seconds:
            return _FIRST_TIMEOUT
        longest, growth = max(self.job_seconds), len(attempt.job) / self._largest_finished
        if growth <= 2:
            return max(_LEAST_TIMEOUT, _TIMEOUT_FACTOR * longest)
        # A job far larger than any so far, as a debate's is after `solo`, is as unknown as a first one.
        return max(_FIRST_TIMEOUT, max(_TIMEOUT_FACTOR, growth) * longest)

    def worker_died(
        self, in_hand: Sequence[Attempt], node: str, reason: str, worker_born: float, now: float
    ) -> Job | None:
        """Blame the job that was under way, as `job_failed` does. If several were, each then runs alone."""
        if self.overlaps and len(in_hand) > 1:
            self._retries.extend(replace(each, suspect=True) for each in in_hand)
            self._failed_together += 1
            return None
        self._failed_together = 0
        self._retries.extend(in_hand[1:])
        return self.job_failed(in_hand[0], node, reason, worker_born, now)

    def job_failed(
        self, attempt: Attempt, node: str, reason: str, worker_born: float, now: float
    ) -> Job | None:
        """Try once more, then in halves. Returns a job that cannot be halved and has failed too often."""
        job, failures = attempt.job, attempt.failures + 1
        self._failed_jobs += self._is_news(worker_born, now)
        if attempt.failed_on in (None, node):
            self._strikes[node] += 1
        else:
            self._strikes.pop(attempt.failed_on or node, None)  # It fails elsewhere, so the job is to blame.
        if self._failed_jobs >= MAX_FAILED_JOBS:
            self.failure = f"{MAX_FAILED_JOBS} jobs in a row failed. The last: {reason}"
        elif failures > 1 and len(halves := job.halves()) > 1:
            self._retries.extendleft(Attempt(half, 1, node) for half in halves)
        elif failures < MAX_ITEM_FAILURES:
            self._retries.appendleft(Attempt(job, failures, node))
        else:
            self.trials -= len(job)
            self._strikes.pop(node, None)
            return job
        return None

    def start_failed(self, node: str, reason: str, worker_born: float, now: float) -> None:
        self._strikes[node] += 1
        self._failed_starts += self._is_news(worker_born, now)
        if self._failed_starts >= MAX_FAILED_STARTS:
            self.failure = f"it failed to start {MAX_FAILED_STARTS} times. The last: {reason}"

    def probe_failed(self) -> bool:
        """Say whether to give up on the preflight: one of its items may be what kills the engine."""
        self._failed_probes += 1
        if self._failed_probes > 1:
            self.probes = ()
        return not self.probes

    def demand(self, busy_replicas: int, guess: Speed) -> Demand:
        speed = self.speed(guess)
        return Demand(
            model=self.model.name,
            gpus=self.model.gpus or 0,
            jobs=self.waiting + busy_replicas,
            seconds=self.trials * speed.trial_seconds,
            load_seconds=speed.load_seconds,
            accelerator=self.model.accelerator,
            avoid=frozenset(node for node, strikes in self._strikes.items() if strikes >= _STRIKES_TO_AVOID),
            fetched_on=self.fetched_on,
        )

    def speed(self, guess: Speed) -> Speed:
        return Speed(
            fmean(self.load_seconds) if self.load_seconds else guess.load_seconds,
            sum(self.job_seconds) / self.finished_trials if self.finished_trials else guess.trial_seconds,
        )

    def _is_news(self, worker_born: float, now: float) -> bool:
        """Replicas that fail together count once, so that a model with many of them gets its retries too."""
        if worker_born < self._last_setback:
            return False
        self._last_setback = now
        return True


def _joined(jobs: Sequence[Job]) -> Iterator[Job]:
    """Join the blocks of each task's trials. A debate's stay as they are."""
    for task, own in groupby(jobs, lambda job: isinstance(job, TrialJob) and job.task):
        blocks = list(own)
        trials = [each for each in blocks if isinstance(each, TrialJob)]
        yield from [reduce(add, trials)] if task else blocks


def joint_demand(queues: Sequence[JobQueue], busy_replicas: int, guess: Speed) -> Demand:
    """To the policy, entries that share a load are one model, which is named by their `load`."""
    demands = [queue.demand(0, guess) for queue in queues]
    return replace(
        demands[0],
        model=queues[0].load,
        jobs=sum(demand.jobs for demand in demands) + busy_replicas,
        seconds=sum(demand.seconds for demand in demands),
        avoid=frozenset().union(*(demand.avoid for demand in demands)),
    )


def typical_speed(queues: Sequence[JobQueue]) -> Speed:
    """Guess the speed of a model that has not run yet from those that have."""
    measured = [queue.speed(Speed()) for queue in queues if queue.finished_trials and queue.on_nodes]
    if not measured:
        return Speed()
    return Speed(fmean(s.load_seconds for s in measured), fmean(s.trial_seconds for s in measured))
