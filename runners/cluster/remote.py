"""The driver's side of one worker."""

import itertools
import math
import secrets
import time
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, Self

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .jobs import JOBS_AT_ONCE, JOBS_IN_HAND, Attempt, JobQueue, Speed
from .logs import Log, plain
from .policy import Node, Replica
from .worker import Worker

Step = Literal["version", "log", "load", "probe", "recheck", "run", "close"]

_Actor: Any = ray.remote(Worker)
_task: Any = ray.remote(num_cpus=0, max_retries=0)
_read_log = _task(lambda log: log.read() if log else "")
_ids = itertools.count()


@dataclass(frozen=True)
class Call:
    """A step that a worker has been asked for and has not answered."""

    step: Step
    ref: Any
    attempt: Attempt | None = None
    ticket: str = ""


class RemoteWorker:
    """Calls are answered in order. Only the first pending one is under way, unless jobs overlap."""

    def __init__(self, queue: JobQueue, node: Node, home: str | None, after: Self | None = None) -> None:
        """Start a process, or take over that of `after`, with all that it has imported."""
        self.id, self.queue, self.node = next(_ids), queue, node
        self.gpus = queue.model.gpus or 0
        self.pending = deque[Call]()
        self.loaded = self.stopping = False
        self.follows = False
        """Whether it has taken over another entry's weights too."""
        self.shares = False
        """Whether its load is for several entries, so that a failure may not be its own entry's fault."""
        self.room = JOBS_IN_HAND
        self.born = self.since = time.monotonic()
        """`since` is when the first pending call began, or last gave a sign of life."""
        self.death: str | None = None
        self.log: Log | None = None
        self.output: Any = None
        """Once it has ended, a reference to the text of its log."""
        self._traceback = ""
        cpus = node.cpus * node.slots_for(self.gpus) / node.slots if queue.on_nodes else 0
        cpus = math.floor(cpus) or math.floor(cpus * 100) / 100  # Ray allows fractions below one only.
        environment = {"OMP_NUM_THREADS": str(max(1, int(cpus)))} | ({"HOME": home} if home else {})
        self._here = NodeAffinitySchedulingStrategy(node.id, soft=False)
        threads = JOBS_AT_ONCE if queue.overlaps else 1
        placed = _Actor.options(
            num_cpus=cpus, num_gpus=self.gpus, scheduling_strategy=self._here, max_concurrency=threads
        )
        self._actor = after._actor if after else placed.remote(environment)
        self.call("version")

    @property
    def step(self) -> Step | None:
        return self.pending[0].step if self.pending else None

    @property
    def in_hand(self) -> list[Attempt]:
        return [call.attempt for call in self.pending if call.attempt]

    def replica(self, guess: Speed) -> Replica:
        loading = 0 if self.loaded or self.follows else self.queue.speed(guess).load_seconds
        ready_in = max(0, self.born + loading - time.monotonic())
        return Replica(self.id, self.queue.load, self.node.id, self.gpus, self.stopping, ready_in)

    def hand_over(self, queue: JobQueue) -> Self:
        """End this idle worker, and leave its process and its weights to an entry with the same `load`."""
        self.output = self._actor.printed.remote()
        heir = type(self)(queue, self.node, None, self)
        heir.follows = heir.shares = True
        queue.load_seconds = queue.load_seconds or list(self.queue.load_seconds)
        return heir

    def call(self, step: Step, *arguments: object, attempt: Attempt | None = None, ticket: str = "") -> None:
        if not self.pending:
            self.since = time.monotonic()
        self.pending.append(Call(step, getattr(self._actor, step).remote(*arguments), attempt, ticket))

    def run(self, attempt: Attempt) -> None:
        """Hand it a job, with a ticket under which the job's answers are stored as they arrive."""
        ticket = secrets.token_hex(6)
        self.call("run", attempt.job, ticket, attempt=attempt, ticket=ticket)

    def collect(self) -> tuple[Call, Any]:
        """Take the first pending call and its value. If it raises, it stays pending."""
        value, self.since = ray.get(self.pending[0].ref), time.monotonic()
        if self.step == "close":
            self.output = self.pending[0].ref
        return self.pending.popleft(), value

    def kill(self) -> None:
        ray.kill(self._actor)
        if self.output is None and (self.log or self.death):
            self.output = _read_log.options(scheduling_strategy=self._here).remote(self.log)

    def mark_dead(self, reason: str, traceback: str = "") -> None:
        self.death, self._traceback, self.since = reason, traceback, time.monotonic()
        self.kill()

    def node_survived(self) -> bool | None:
        """Say whether its node has sent its log, or None until that is known.

        A worker's death is known well before its node's, so this serves as the node's sign of life.
        """
        try:
            ray.get(self.output, timeout=0)
        except exceptions.GetTimeoutError:
            return None
        except exceptions.RayError:
            return False
        return True

    def printed(self) -> str:
        """Give what an ended worker printed, if that has arrived, and the traceback of what it raised."""
        text: Any = ray.get(self.output) if self.node_survived() else ""
        return plain(text + self._traceback)


def traceback_of(error: Exception) -> str:
    return str(error) if isinstance(error, exceptions.RayTaskError) else ""


def cause_of(error: Exception) -> str:
    """Say in one line why a call failed."""
    if isinstance(error, exceptions.RayTaskError):
        return " ".join(f"{type(error.cause).__name__}: {error.cause}".split())[:1000]
    if isinstance(error, exceptions.OutOfMemoryError):
        return "its node ran out of memory"
    if getattr(error, "actor_init_failed", False):
        return str(error).strip().splitlines()[-1]
    return "its process died, as it does when the system runs out of memory"
