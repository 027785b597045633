"""The engine for GPUs: vLLM, given token ids and asked for the labels' log-probabilities by id."""

import importlib
import io
import itertools
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm
from transformers import AutoConfig

from ...benchmark.suite.model import Model
from ...benchmark.trials.engine import ModelError
from .adapters import room_for
from .chat import Chat, Draft, Tokens, explained, load_chat, source_args
from .local import Answers, LocalEngine, Queries
from .machine import cores, missing_compiler
from .progress import progress

_adapter_ids = itertools.count(1)
"""vLLM takes an adapter with an id that it has seen to be loaded already."""

_OWN_KEYS = {
    "model": "path",
    "tokenizer": "path",
    "revision": "revision",
    "dtype": "dtype",
    "quantization": "quantization",
    "tensor_parallel_size": "gpus",
    "max_model_len": "max_length",
    "trust_remote_code": "trust_remote_code",
}
"""Arguments of vLLM that the driver must know too, and so come from the model's own keys."""

_CHORUS = "The heron, the lamp, the violin and the turnip. " * 6
"""Each word is unlikely at first and then certain, so a prompt that sees the wrong keys gives itself away."""
_BATCH_TOLERANCE = 0.3
"""The most that log-probabilities may differ on average. It is far above what half precision explains."""


class _Unseen(tqdm):
    """vLLM tells of a finished request only by moving a progress bar."""

    def __init__(self, *args: Any, **keys: Any) -> None:
        super().__init__(*args, **keys | {"file": io.StringIO(), "mininterval": math.inf, "disable": False})

    def update(self, n: float | None = 1) -> None:
        progress.beat()


class VllmEngine(LocalEngine):
    """Requests go in sorted order, so that each finds cached what it shares with the one before."""

    def __init__(self, chat: Chat, llm: Any, adapter: Any = None) -> None:
        super().__init__(chat)
        self.llm = llm
        self._adapter = adapter
        self._params = importlib.import_module("vllm").SamplingParams

    def next_logprobs(self, queries: Queries) -> Answers:
        params = [
            self._params(max_tokens=1, temperature=0, logprob_token_ids=list(wanted), detokenize=False)
            for wanted in queries.values()
        ]
        answers: Answers = {}
        for (ids, wanted), completion in zip(queries.items(), self._run(list(queries), params), strict=True):
            found = completion.logprobs[0] if completion.logprobs else {}
            answers[ids] = {token: found[token].logprob if token in found else math.nan for token in wanted}
        return answers

    def complete(self, drafts: Sequence[Draft]) -> list[list[int]]:
        params = [
            self._params(
                max_tokens=draft.max_tokens,
                temperature=0,
                stop=list(draft.stops),
                stop_token_ids=sorted(self.chat.ends),
                detokenize=bool(draft.stops),
                skip_special_tokens=False,
                spaces_between_special_tokens=False,
            )
            for draft in drafts
        ]
        return [list(completion.token_ids) for completion in self._run([d.ids for d in drafts], params)]

    def batching_gap(self) -> float:
        """Say how far a few prompts' log-probabilities are, on average, from those of each prompt alone."""
        text = tuple(self.chat.tokenizer(_CHORUS)["input_ids"])[: self.chat.max_length - 1]
        ends = (len(text) * share // 6 for share in range(1, 6))
        queries = {text[:end]: [text[end]] for end in ends if end}
        together, gaps = self.next_logprobs(queries), []
        for ids, (token,) in queries.items():
            self.llm.reset_prefix_cache()
            gaps.append(abs(self.next_logprobs({ids: [token]})[ids][token] - together[ids][token]))
        return fmean(gaps)

    def _run(self, prompts: Sequence[Tokens], params: Sequence[Any]) -> list[Any]:
        if not prompts:
            return []
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        outputs = self.llm.generate(
            [{"prompt_token_ids": list(prompts[i])} for i in order],
            [params[i] for i in order],
            lora_request=self._adapter,
            use_tqdm=_Unseen,
        )
        completions: list[Any] = [None] * len(prompts)
        for i, output in zip(order, outputs, strict=True):
            completions[i] = completion = output.outputs[0]
            fed = len(prompts[i]) + len(completion.token_ids) - 1
            self.computed_tokens += fed - (output.num_cached_tokens or 0)
        return completions


def start_vllm(model: Model, defaults: Mapping[str, Any] | None = None) -> VllmEngine:
    """Load a model into vLLM, inside this process. Its own arguments override the `defaults`."""
    args = dict(defaults or {}) | llm_args(model)
    if model.gpus and (why := missing_compiler()):
        raise ModelError(f"{model.name}: {why}. Or set `engine: torch`")
    prepare_environment()
    try:
        vllm = importlib.import_module("vllm")
    except ImportError as error:
        raise ModelError(
            f"{model.name}: vLLM cannot be imported ({error}). Install it with `pip install vllm`, "
            "or set `engine: torch`"
        ) from error
    if not model.gpus and not importlib.import_module("vllm.platforms").current_platform.is_cpu():
        raise ModelError(f"{model.name}: this build of vLLM needs a GPU. Set `gpus`, or `engine: torch`")
    if not model.gpus:
        torch.set_num_threads(cores())

    chat = load_chat(model)
    with explained(model, "the weights"):
        config = AutoConfig.from_pretrained(model.path, **source_args(model))
        overrides = head_overrides(getattr(config, "quantization_config", None) or {})
        args["hf_overrides"] = overrides | args.get("hf_overrides", {})
        llm = vllm.LLM(**(_room_for(model.adapter) if model.adapter else {}) | args)
    return engine_on(llm, chat, model.adapter)


def engine_on(llm: Any, chat: Chat, adapter: str | None) -> VllmEngine:
    """Make an entry's engine from a vLLM, which may have served other entries."""
    llm.reset_prefix_cache()
    chat.max_length = min(chat.max_length, llm.llm_engine.model_config.max_model_len)
    engine = VllmEngine(chat, llm, _request(adapter) if adapter else None)
    if cache := getattr(llm.llm_engine.vllm_config.cache_config, "kv_cache_size_tokens", None):
        engine.counter = replace(engine.counter, cache=cache)
    check_batching(engine, chat.name)
    return engine


def check_batching(engine: VllmEngine, name: str) -> None:
    """Refuse an engine whose answers depend on what else is in the batch, or in the cache."""
    if not (gap := engine.batching_gap()) <= _BATCH_TOLERANCE:
        raise ModelError(
            f"{name}: vLLM's log-probabilities differ by {gap:.2g} between a batch and the same prompts "
            "alone, so its numbers cannot be trusted here. Set `engine: torch`, and run `unswayed doctor`"
        )
    engine.computed_tokens = 0


def llm_args(model: Model) -> dict[str, Any]:
    """Gather the arguments of `vllm.LLM`. Those in `engine_args` win, unless they would spoil a run."""
    for name, key in _OWN_KEYS.items():
        if name in model.engine_args:
            raise ModelError(f"{model.name}: in place of `engine_args.{name}`, set the model's `{key}`")
    gpus = model.gpus or 0
    args = {
        "model": model.path,
        "revision": model.revision,
        "tokenizer_revision": model.revision,
        "trust_remote_code": model.trust_remote_code,
        "dtype": model.dtype,
        "quantization": model.quantization,
        "max_model_len": model.max_length or -1,  # As much of the model's context as fits in memory.
        "tensor_parallel_size": max(gpus, 1),
        "distributed_executor_backend": "mp" if gpus > 1 else "uni",
        "enable_prefix_caching": True,
        "logprobs_mode": "raw_logprobs",
        "generation_config": "vllm",
    }
    if not gpus:
        # Prompts share whole blocks only, and this is the smallest that the CPU backend takes.
        args |= {"enforce_eager": True, "block_size": 32, "kv_cache_memory_bytes": 2 << 30}
    args |= model.engine_args
    if args["distributed_executor_backend"] not in ("uni", "mp"):
        raise ModelError(
            f"{model.name}: `distributed_executor_backend` must be mp. Any other would wait for the GPUs "
            "that this worker already holds"
        )
    if args["logprobs_mode"] != "raw_logprobs":
        raise ModelError(f"{model.name}: `logprobs_mode` must be raw_logprobs, over the whole vocabulary")
    return args


def head_overrides(quantization: Mapping[str, Any]) -> dict[str, str]:
    """Have the output head compute in float32, as the torch engine's does, unless it may be quantised.

    In half precision, close labels round to a tie. vLLM refuses to load a quantised head in float32.
    A model's `engine_args: {hf_overrides: {head_dtype: model}}` keeps the head in the model's own dtype.
    """
    lists = ("ignore", "exclude", "exclude_modules", "modules_to_not_convert")
    spared = any("lm_head" in str(quantization.get(key)) for key in lists)
    by_default = quantization.get("quant_method") in (None, "awq", "gptq", "fp8", "mxfp4")
    plain = not quantization.get("lm_head") and (by_default or spared)
    return {"head_dtype": "float32"} if plain else {}


def prepare_any_vllm() -> None:
    """Set the variables that vLLM needs wherever it runs, a trainer's included."""
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    os.environ.setdefault("VLLM_USE_FLASHINFER_SAMPLER", "0")  # It compiles on first use, and needs nvcc.


def prepare_environment() -> None:
    """Set the variables that a worker's vLLM reads when it is imported."""
    prepare_any_vllm()
    for name in [name for name in os.environ if name.startswith("VLLM_DP_")]:
        del os.environ[name]  # They would make this engine wait for the other ranks of somebody else's.
    os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"  # A fork after CUDA has started fails or hangs.
    defaults = {
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # A child process could outlive a killed worker, GPU and all.
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",  # Workers on one node would all bind to the same cores.
        "VLLM_LOGGING_LEVEL": "WARNING",
        "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def _room_for(adapter: str) -> dict[str, Any]:
    from peft import LoraConfig

    return room_for([LoraConfig.from_pretrained(adapter).to_dict()])


def _request(adapter: str) -> Any:
    number = next(_adapter_ids)
    return importlib.import_module("vllm.lora.request").LoRARequest(f"adapter-{number}", number, adapter)
