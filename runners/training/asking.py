"""Trials asked on the torch engine in the training's own processes, each of which takes a share."""

import gc
import logging
import time
from collections.abc import Iterator, Sequence

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from ...benchmark.suite.model import Model
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.trial import Trial
from ...errors import InputError
from ..engines.hub import local_copy
from ..engines.machine import abilities, missing_compiler, unusable_gpu
from ..engines.torch.engine import start_torch
from .curves import LOG_SECONDS

log = logging.getLogger(__name__)

BLOCK = 64
"""The most items in a job."""


def launch() -> PartialState:
    """Join the other processes of an `accelerate launch`, if there are any."""
    if why := unusable_gpu():
        raise InputError(f"{why}. To train on the CPU, set CUDA_VISIBLE_DEVICES to nothing")
    if torch.cuda.is_available() and (why := missing_compiler()):
        raise InputError(why)
    return PartialState(cpu=not torch.cuda.is_available())


def with_dtype(model: Model) -> Model:
    """Choose bfloat16 where it is fast, unless the model's entry has chosen."""
    if model.dtype != "auto":
        return model
    on_gpu = torch.cuda.is_available()
    fast = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else abilities().cpu_bfloat16
    return model.model_copy(update={"dtype": "bfloat16" if fast else "float32"})


def on_this_machine(model: Model) -> Model:
    """Download a pinned model, once for each machine."""
    with launch().local_main_process_first():
        return local_copy(model, weights=True)


def ask(model: Model, jobs: Sequence[TrialJob], what: str) -> Iterator[list[Trial]]:
    """Run a job in each process at a time, and yield the trials of them all. The log calls those `what`."""
    state, on_gpu = launch(), torch.cuda.is_available()
    placement = {"gpus": int(on_gpu), "engine_args": {"device_map": state.device} if on_gpu else {}}
    _free_memory()
    engine = start_torch(model.model_copy(update=placement))
    done, total, logged = 0, sum(map(len, jobs)), -float("inf")
    for at in range(0, len(jobs), state.num_processes):
        if state.is_main_process and time.monotonic() - logged > LOG_SECONDS:
            log.info("%s: %s of %s %s", model.name, f"{done:,}", f"{total:,}", what)
            logged = time.monotonic()
        own = jobs[at + state.process_index :][:1]
        trials = gather_object([outcome.trial for job in own for outcome in job.run(engine)])
        done += len(trials)
        yield trials
    del engine
    _free_memory()


def _free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
