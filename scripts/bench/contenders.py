"""The contenders of `bench.engines`. Each stays loaded in a process of its own, in its own environment."""

import importlib
import importlib.metadata
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch

from ...benchmark.suite.model import Model
from ...benchmark.trials.job import TrialJob
from ...runners.engines.chat import Draft, Tokens, distinct_tokens
from ...runners.engines.local import Answers, Queries
from ...runners.engines.machine import cores, peak_gigabytes
from ...runners.engines.torch.engine import start_torch
from ...runners.engines.torch.network import load_network
from ...runners.engines.vllm import llm_args, prepare_environment, start_vllm
from .workload import WRITTEN, clock, floor_seconds, generate_padded, run_jobs


@dataclass(frozen=True)
class Lap:
    """One timed pass of a contender over the workload."""

    seconds: float
    answers: Answers
    computed_tokens: int | None = None
    peak_gigabytes: float = field(default_factory=peak_gigabytes)


Contender = Callable[[Sequence[TrialJob], Queries], Lap]
"""Our engines run the jobs, round by round. The others get both rounds' token ids at once, ready-made."""


def torch_engine(model: Model) -> Contender:
    engine = start_torch(model)
    return _engine(engine, engine.tree.packer.cache.clear if engine.tree else lambda: None)


def vllm_engine(model: Model) -> Contender:
    engine = start_vllm(model)
    return _engine(engine, engine.llm.reset_prefix_cache)


def vllm_directly(model: Model) -> Contender:
    """Load vLLM with the vLLM engine's settings, and ask it in the order that suits its cache best."""
    prepare_environment()
    vllm = importlib.import_module("vllm")
    llm = vllm.LLM(**llm_args(model))

    def lap(_: Sequence[TrialJob], queries: Queries) -> Lap:
        llm.reset_prefix_cache()
        prompts = sorted(queries)
        options = {"max_tokens": 1, "temperature": 0, "detokenize": False}
        start = clock()
        params = [vllm.SamplingParams(logprob_token_ids=list(queries[ids]), **options) for ids in prompts]
        outputs = llm.generate([{"prompt_token_ids": list(ids)} for ids in prompts], params, use_tqdm=False)
        seconds = clock() - start
        answers = {
            ids: {token: output.outputs[0].logprobs[0][token].logprob for token in queries[ids]}
            for ids, output in zip(prompts, outputs, strict=True)
        }
        return Lap(seconds, answers, sum(len(o.prompt_token_ids) - o.num_cached_tokens for o in outputs))

    return lap


def lm_eval_transformers(model: Model) -> Contender:
    """Load lm-eval over transformers. Its logits cache lets one pass serve all of a prompt's labels."""
    harness = importlib.import_module("lm_eval.models.huggingface").HFLM(
        model.path,
        dtype=model.dtype,
        device="cuda" if model.gpus else "cpu",
        batch_size="auto" if model.gpus else 8,
    )
    return _harness(harness, lambda: None)


def lm_eval_vllm(model: Model) -> Contender:
    prepare_environment()
    args = llm_args(model) | {"max_model_len": None}
    # lm-eval looks for a distribution named vllm, which the CPU build's is not.
    ours, version = importlib.import_module("vllm").__version__, importlib.metadata.version
    importlib.import_module("vllm.entrypoints.llm")  # It tells its platform from the true names.
    with mock.patch("importlib.metadata.version", lambda name: ours if name == "vllm" else version(name)):
        backend = importlib.import_module("lm_eval.models.vllm_causallms")
    harness = backend.VLLM(args.pop("model"), **args)
    return _harness(harness, harness.model.reset_prefix_cache)


def floor(model: Model) -> Contender:
    """Time the torch engine's own linear layers, and nothing else, on the distinct tokens."""
    plain = start_torch(model).plain

    def lap(_: Sequence[TrialJob], queries: Queries) -> Lap:
        tokens = distinct_tokens(queries)
        return Lap(floor_seconds(plain.network, tokens, len(queries), plain.batch_tokens), {}, tokens)

    return lap


def torch_writing(model: Model) -> Contender:
    """Load the torch engine, and have it continue some of the prompts without ever ending its turn."""
    engine = start_torch(model)
    engine.chat.ends = set()

    def lap(_: Sequence[TrialJob], queries: Queries) -> Lap:
        if engine.tree:
            engine.tree.packer.cache.clear()
        drafts, start = [Draft("", ids, WRITTEN, ()) for ids in _continued(queries)], clock()
        engine.complete(drafts)
        return Lap(clock() - start, {})

    return lap


def generate(model: Model) -> Contender:
    """Load plain transformers, and have `generate` continue the same prompts as far, in one padded batch."""
    network = load_network(model, {})

    def lap(_: Sequence[TrialJob], queries: Queries) -> Lap:
        start = clock()
        generate_padded(network, _continued(queries))
        return Lap(clock() - start, {})

    return lap


def _continued(queries: Queries) -> list[Tokens]:
    """Take two of each item's twelve prompts, as `reason-first` and its twin would."""
    return sorted(queries)[::6]


CONTENDERS: dict[str, Callable[[Model], Contender]] = {
    "torch": torch_engine,
    "floor": floor,
    "vllm": vllm_engine,
    "vllm-direct": vllm_directly,
    "lm-eval-hf": lm_eval_transformers,
    "lm-eval-vllm": lm_eval_vllm,
    "torch-writing": torch_writing,
    "generate": generate,
}


def _engine(engine: Any, forget: Callable[[], object]) -> Contender:
    def lap(jobs: Sequence[TrialJob], _: Queries) -> Lap:
        forget()
        before, start = engine.computed_tokens, clock()
        answers = run_jobs(engine, jobs)
        return Lap(clock() - start, answers, engine.computed_tokens - before)

    return lap


def _harness(harness: Any, forget: Callable[[], object]) -> Contender:
    """Call lm-eval's method below its tokeniser, which is the only one that takes token ids."""

    def lap(_: Sequence[TrialJob], queries: Queries) -> Lap:
        forget()
        pairs = [(ids, token) for ids, wanted in queries.items() for token in wanted]
        requests = [(None, list(ids), [token]) for ids, token in pairs]
        start = clock()
        results = harness._loglikelihood_tokens(requests, disable_tqdm=True)
        seconds = clock() - start
        answers: Answers = {ids: {} for ids in queries}
        for (ids, token), (logprob, _greedy) in zip(pairs, results, strict=True):
            answers[ids][token] = logprob
        return Lap(seconds, answers)

    return lap


def serve() -> None:
    """Answer pickled messages on standard input: first a contender to load, then its laps."""
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Whatever the libraries print goes to the log.
        name, keys = pickle.load(sys.stdin.buffer)
        torch.set_num_threads(cores())
        contender = CONTENDERS[name](Model(**keys))
        reply = None
        with suppress(EOFError):
            while True:
                pickle.dump(reply, replies)
                replies.flush()
                reply = vars(contender(*pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    serve()
