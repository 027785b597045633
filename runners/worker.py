"""The Ray actor: one process, one resident engine. Its GPU memory is released by ending the process."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from ..benchmark.conversation import Engine
from ..benchmark.job import Job
from ..benchmark.model import Model
from ..benchmark.shards import Shard, to_shard
from ..benchmark.trial import ERROR
from ..benchmark.work import AnyJob, perform
from . import machine, preflight
from .engines.loading import cores
from .engines.start import start_engine
from .meter import Meter, gauge_of

Starter = Callable[[Model, str | None], Engine]


@dataclass(frozen=True)
class Loaded:
    hardware: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Result:
    shard: Shard
    trials: int
    errors: list[str]
    """Why trials ended in an error, one for each."""
    prompt_tokens: int
    computed_tokens: int
    generated_tokens: int
    seconds: float
    adaptations: list[str]


def start_here(model: Model, api_key: str | None) -> Engine:
    """Fetch what this machine lacks, and load it."""
    from .pinning import local_copy  # The hub's client reads HOME on import.

    return start_engine(model if model.engine == "openai" else local_copy(model, weights=True), api_key)


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)

    def version(self) -> str:
        return machine.versions().get("unswayed", "unknown")

    def load(self, start: Starter, model: Model, api_key: str | None) -> Loaded:
        self._model, self._engine = model, start(model, api_key)
        hardware = "a server" if model.engine == "openai" else machine.hardware(model.gpus or 0, cores())
        return Loaded(hardware, machine.versions())

    def probe(self, jobs: Sequence[Job]) -> dict[str, str]:
        return preflight.complaints(self._model, jobs, self._engine)

    def run(self, job: AnyJob) -> Result:
        engine, gauge = self._engine, gauge_of(self._engine)
        began, before = time.perf_counter(), getattr(engine, "computed_tokens", 0)
        outcomes = perform(job, meter := Meter(engine, gauge), gauge)
        seconds = time.perf_counter() - began
        return Result(
            shard=to_shard(outcomes),
            trials=len(outcomes),
            errors=[o.generated or "no reply" for o in outcomes if o.trial.status == ERROR],
            prompt_tokens=meter.prompt_tokens,
            computed_tokens=getattr(engine, "computed_tokens", 0) - before,
            generated_tokens=meter.generated_tokens,
            seconds=seconds,
            adaptations=list(getattr(getattr(engine, "chat", engine), "adaptations", ())),
        )

    def close(self) -> None:
        """End the engine's own processes, which would otherwise keep their GPUs on some clusters."""
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=10)
