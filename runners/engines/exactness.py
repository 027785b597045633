"""The check that a local engine's numbers are those of plain transformers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.suite.model import Model
from ...benchmark.trials.engine import LoadedEngine, Reading
from ...benchmark.trials.job import TrialJob
from .chat import load_chat
from .preflight import rehearse
from .torch.network import load_network


@dataclass(frozen=True)
class Measurement:
    """An engine's readings of some conversations, and how fast it then ran a job."""

    conversations: list[Conversation]
    readings: list[Reading]
    tokens_a_second: float


def measure(engine: LoadedEngine, checked: TrialJob, timed: TrialJob) -> Measurement:
    """Read the conversations of one job, in two calls so that the second meets a cache, and time another."""
    conversations = rehearse(checked)
    half = len(conversations) // 2
    readings = [*engine.read(conversations[:half]), *engine.read(conversations[half:])]
    began, before = time.perf_counter(), engine.computed_tokens
    timed.run(engine)
    rate = (engine.computed_tokens - before) / (time.perf_counter() - began)
    return Measurement(conversations, readings, rate)


@torch.inference_mode()
def largest_gaps(model: Model, measurements: Sequence[Measurement]) -> list[float]:
    """Say how far each one's log-probabilities are from one plain transformers pass on each text."""
    tokenizer, network = load_chat(model).tokenizer, load_network(model, {})
    passes: dict[tuple[int, ...], torch.Tensor] = {}

    def logprob(prompt: str, label: str) -> float:
        start, ids = tokenizer([prompt, prompt + label], add_special_tokens=False)["input_ids"]
        if (given := tuple(ids[:-1])) not in passes:
            logits = network(torch.tensor([given], device=network.device)).logits
            passes[given] = logits[0, len(start) - 1 :].float().log_softmax(-1)
        return sum(row[token].item() for row, token in zip(passes[given], ids[len(start) :], strict=True))

    def gap(asked: Conversation, reading: Reading) -> float:
        if reading.logprobs is None:
            return np.inf
        expected = [logprob(reading.prompt, label) for label in asked.labels]
        return float(np.abs(np.array(reading.logprobs, float) - expected).max())

    return [float(np.max(list(map(gap, each.conversations, each.readings)))) for each in measurements]
