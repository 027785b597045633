"""The Ray actor: one process, one resident engine. Its GPU memory is released by ending the process."""

import gc
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import psutil

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.storage.shards import Shard, to_shard
from ...benchmark.suite.model import Model
from ...benchmark.trials.answer import Answer
from ...benchmark.trials.engine import LoadedEngine, Reading
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.trial import ERROR, NO_PRIOR
from ...benchmark.trials.work import Job
from ..engines import machine, preflight
from ..engines.backends import backend, follow_engine, start_engine
from ..engines.progress import progress
from ..engines.recheck import Recheck
from .inbox import News
from .jobs import JOBS_AT_ONCE
from .logs import Log, begin_log

if TYPE_CHECKING:
    from ..engines.card import Card


@dataclass(frozen=True)
class Loaded:
    hardware: str
    versions: dict[str, str]
    adaptations: Sequence[str] = ()
    room: int | None = None
    """Where jobs overlap, how many it can run together."""


@dataclass(frozen=True)
class Result:
    """A finished job's rows, and what they cost."""

    shard: Shard
    trials: int
    errors: list[str]
    """Why trials ended in an error, one for each."""
    prompt_tokens: int
    computed_tokens: int
    generated_tokens: int
    seconds: float
    adaptations: list[str]
    served_as: Sequence[str] = ()
    stopped: str | None = None
    """Why the model can answer no more, if it cannot."""
    blocked: int = 0
    """Trials that were not asked because of an error in their item's earlier round."""


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        gc.set_threshold(50_000)  # Frequent collections would slow the engine's imports.
        self._card: Card | None = None

    def version(self) -> str:
        return machine.versions().get("unswayed", "unknown")

    def log(self) -> Log:
        self._log = begin_log()
        return self._log

    def printed(self) -> str:
        return self._log.read()

    def load(
        self,
        model: Model,
        payload: object,
        id: int,
        inbox: Any,
        stored: Sequence[Answer],
        follows: bool = False,
    ) -> Loaded:
        """Load a model, or if it `follows` the last one, take over its weights.

        News of its work goes to `inbox`, and what is `stored` is not asked again.
        """
        start = partial(start_engine, model, payload)
        if follows:
            start = partial(follow_engine, model, self._model, self._engine)
        self._model, self._ticket = model, ""
        progress.report_to(partial(self._tell, id, inbox), stored)
        if self._card:
            self._card.load(start)
        elif backend(model.engine).overlaps(model):
            from ..engines.card import Card  # It needs transformers.

            self._card = Card(start, JOBS_AT_ONCE)
        self._engine = self._card.engine if self._card else start()
        room = self._card.jobs if self._card else None
        hardware = backend(model.engine).hardware(model)
        return Loaded(hardware, machine.versions(), list(self._engine.adaptations), room)

    def _lent(self) -> AbstractContextManager[LoadedEngine]:
        return self._card.share() if self._card else nullcontext(self._engine)

    def probe(self, jobs: Sequence[TrialJob]) -> dict[str, str]:
        with self._lent() as engine:
            return preflight.complaints(self._model, jobs, engine)

    def recheck(self, sample: Recheck) -> bool:
        with self._lent() as engine:
            return sample.passes(engine)

    def _tell(self, id: int, inbox: Any, answers: Sequence[Answer]) -> None:
        """Only a job's answers are stored, and not those of a preflight or a recheck."""
        lines = [answer.as_json() for answer in answers] if self._ticket else []
        names = list(self._engine.served_as) if lines else []
        posted = inbox.post.remote(
            News(id, self._model.name, self._ticket, lines, names, progress.rate_limited)
        )
        if lines:
            posted.future().result()

    def run(self, job: Job, ticket: str) -> Result:
        """With a card, several threads may be in here, and a job's `seconds` are those that it held it."""
        self._ticket = ticket
        with self._lent() as engine:
            return self._result(job, engine)

    def _result(self, job: Job, engine: LoadedEngine) -> Result:
        began, before = time.perf_counter(), engine.computed_tokens
        outcomes = job.run(meter := Meter(engine), engine.counter)
        seconds = engine.card_seconds or time.perf_counter() - began
        failed = {o.trial.item_id for o in outcomes if o.trial.status == ERROR}
        return Result(
            shard=to_shard(outcomes),
            trials=len(outcomes),
            errors=[o.generated or "no reply" for o in outcomes if o.trial.status == ERROR],
            prompt_tokens=meter.prompt_tokens,
            computed_tokens=engine.computed_tokens - before,
            generated_tokens=meter.generated_tokens,
            seconds=seconds,
            adaptations=list(engine.adaptations),
            served_as=list(engine.served_as),
            stopped=engine.stopped,
            blocked=sum(o.trial.status == NO_PRIOR and o.trial.item_id in failed for o in outcomes),
        )

    def close(self) -> str:
        """Drop the engine and end its processes, which would keep their GPUs. Return what they printed."""
        if backend(self._model.engine).shares_process(self._model):
            del self._engine
            gc.collect()
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=10)
        return self.printed()


class Meter:
    """Counts tokens as they are asked. Debates may share an answer, which their rows would repeat."""

    def __init__(self, engine: LoadedEngine) -> None:
        self._engine, self._counter = engine, engine.counter
        self.prompt_tokens = self.generated_tokens = 0

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        readings = self._engine.read(conversations)
        self.prompt_tokens += sum((each.prompt_tokens or 0) + each.restating_tokens for each in readings)
        self.generated_tokens += sum(reading.generated_tokens for reading in readings)
        return readings

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        texts = self._engine.generate(conversations, max_tokens)
        self.prompt_tokens += sum(
            self._counter.count(m["content"]) for c in conversations for m in c.messages
        )
        self.generated_tokens += sum(map(self._counter.count, texts))
        return texts
