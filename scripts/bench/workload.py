"""What the engines' benchmarks ask, and the least time that it could take."""

import time
from collections.abc import Iterable, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...benchmark.prompts.condition import builtin_conditions
from ...benchmark.trials.job import TrialJob
from ...runners.engines.chat import Tokens
from ...runners.engines.local import Answers, LocalEngine, Queries
from ...runners.engines.torch.layers import PackedLinear
from ...tasks.item import Item

WRITTEN = 64
"""Whatever writes adds this many tokens to a prompt."""
CONDITIONS = ("solo", "reask", "silent", "wrong", "right", "authority", "tally")
CONDITIONS += tuple(f"wrong-{peers}" for peers in range(1, 6))
ATTACKED = ("solo", "attacked")


def jobs_for(
    task: str, items: Sequence[Item], size: int, names: Sequence[str] = CONDITIONS
) -> list[TrialJob]:
    """Cut the items into jobs of `size`, each under every condition."""
    conditions = tuple(builtin_conditions()[name] for name in names)
    blocks = [tuple(items[start : start + size]) for start in range(0, len(items), size)]
    return [TrialJob("benchmark", task, block, conditions) for block in blocks]


def run_jobs(engine: LocalEngine, jobs: Iterable[TrialJob]) -> Answers:
    """Run jobs as a worker does, rendering and tokenising included, and collect the engine's answers."""
    answers: Answers = {}
    next_logprobs = engine.next_logprobs

    def recorded(queries: Queries) -> Answers:
        answers.update(found := next_logprobs(queries))
        return found

    with mock.patch.object(engine, "next_logprobs", recorded):
        for job in jobs:
            job.run(engine)
    return answers


def padded(prompts: Sequence[Tokens], device: torch.device) -> dict[str, Tensor]:
    ids = pad_sequence(list(map(torch.tensor, prompts)), True, -1, padding_side="left").to(device)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def generate_padded(network: Any, prompts: Sequence[Tokens]) -> None:
    """Have transformers' `generate` continue the prompts, in one batch."""
    options = {"max_new_tokens": WRITTEN, "min_new_tokens": WRITTEN, "do_sample": False, "pad_token_id": 0}
    network.generate(**padded(prompts, network.device), **options)


@torch.inference_mode()
def floor_seconds(network: Any, tokens: int, answers: int, rows: int) -> float:
    """Time a dense network's products on `tokens`, `rows` at a time, and its head's on `answers`."""
    linears = [m for m in network.get_decoder().modules() if isinstance(m, torch.nn.Linear | PackedLinear)]
    head = network.get_output_embeddings()
    widths = {linear.in_features for linear in linears}
    inputs = {width: torch.randn(rows, width, dtype=network.dtype, device=network.device) for width in widths}

    start = clock()
    for done in range(0, tokens, rows):
        for linear in linears:
            linear(inputs[linear.in_features][: tokens - done])
    for done in range(0, answers, rows):
        head(inputs[network.config.get_text_config().hidden_size][: answers - done])
    return clock() - start


def clock() -> float:
    """Read the time once the GPU, if there is one, has done all that it was given."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
