"""TRL's trainers, set up from a recipe."""

import copy
import dataclasses
import importlib.util
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from datasets import Dataset
from huggingface_hub import constants
from peft import LoraConfig, PeftModel, get_peft_model
from scipy.sparse.csgraph import connected_components
from transformers import AutoModel, AutoTokenizer, PrinterCallback, TrainingArguments, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from ...benchmark.suite.model import Model
from ...errors import InputError, unknown
from ..engines.chat import Chat
from ..engines.hub import hub_commit, local_copy
from ..engines.torch.network import load_network
from ..engines.vllm import prepare_any_vllm
from .consistency import ConsistencyTrainer
from .examples import ANSWER_TOKENS, Row
from .recipe import Recipe, Settings
from .rewards import answer_reward, debate_reward, format_reward
from .sparring import Lesson

_CLIP_LOW, _CLIP_HIGH = 0.2, 0.28
_WARM_UP, _SHORT_MEMORY = 5, 0.95
"""Adam's settings for a run of about a hundred steps, whose first gradients are far the largest."""
_SAMPLER_CACHE = 5 << 30
"""The bytes that vLLM gets beside its weights, for keys, values and activations."""

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
SAME_VOICE = 0.75
"""The least cosine between the embeddings of two names for one voice."""


def trainer_config(settings: Settings, model: Model, checkpoints: Path) -> TrainingArguments:
    """Turn a recipe's settings into its trainer's, and refuse bad ones before any weights are loaded."""
    state, grpo = PartialState(), settings.method == "grpo"
    sequences = settings.batch * (settings.generations if grpo else 1)
    share, left = divmod(sequences, state.num_processes)
    if left:
        raise InputError(f"batch: {state.num_processes} processes cannot share {sequences} sequences evenly")
    micro_batch = max(size for size in range(1, settings.micro_batch + 1) if share % size == 0)
    keys: dict[str, Any] = {
        "output_dir": str(checkpoints),
        "seed": settings.seed,
        "learning_rate": settings.learning_rate,
        "num_train_epochs": settings.epochs,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": share // micro_batch,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": model.dtype == "bfloat16",
        "fp16": model.dtype == "float16",
        "save_steps": settings.save_every,
        "save_total_limit": 2,
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": "none",
    }
    if settings.hardens:
        keys |= {"warmup_steps": _WARM_UP, "adam_beta2": _SHORT_MEMORY, "remove_unused_columns": False}
    elif grpo:
        keys |= {
            "num_generations": settings.generations,
            "max_completion_length": model.reasoning + ANSWER_TOKENS,
            "beta": settings.kl_weight,
            "epsilon": _CLIP_LOW,
            "epsilon_high": _CLIP_HIGH,
            "use_vllm": torch.cuda.is_available() and importlib.util.find_spec("vllm") is not None,
        }
    else:
        keys |= {"max_length": None, "dataset_kwargs": {"skip_prepare_dataset": True}}
    if not settings.hardens:
        keys["trust_remote_code"] = model.trust_remote_code
    kind = {"sft": SFTConfig, "grpo": GRPOConfig, "consistency": TrainingArguments}[settings.method]
    valid = [field.name for field in dataclasses.fields(kind) if field.init and field.name != "output_dir"]
    if invalid := [key for key in settings.trainer if key not in valid]:
        raise InputError(f"trainer: {unknown('key', invalid[0], valid)}")
    try:
        return kind(**keys | settings.trainer)
    except (TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from None


def make_trainer(settings: Settings, config: Any, model: Model, chat: Chat, rows: list[Row]) -> Any:
    """Load a model that is on this machine, and set up its trainer."""
    network, lora = _trainable(model, settings.lora)
    keys = {"train_dataset": Dataset.from_list(rows), "peft_config": lora}
    constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each run to its makers.
    # The engines end a turn at any of these, and so must a reply that is sampled.
    network.generation_config.eos_token_id = sorted(chat.ends)
    if settings.method == "sft":
        trainer = SFTTrainer(network, config, processing_class=chat.tokenizer, **keys)
    else:
        if len(rows) < settings.batch:
            raise InputError(f"batch: a step takes {settings.batch} examples, and there are {len(rows)}")
        if config.use_vllm:
            prepare_any_vllm()
            prompts = chat.tokenizer([row["prompt"] for row in rows], add_special_tokens=False)["input_ids"]
            memory = torch.cuda.mem_get_info()[1] if torch.cuda.is_available() else math.inf
            sized = sampler_sizes(network.num_parameters(), max(map(len, prompts)), config, memory)
            vars(config).update({key: size for key, size in sized.items() if key not in settings.trainer})
        tokenizer = _verbatim(chat.tokenizer)
        trainer = GRPOTrainer(network, _rewards(settings), config, processing_class=tokenizer, **keys)
    trainer.remove_callback(PrinterCallback)
    return trainer


def make_hardener(recipe: Recipe, config: Any, model: Model, chat: Chat, rows: Sequence[Lesson]) -> Any:
    """Adapt only the upper layers, so that no gradient has to be carried through the rest."""
    set_seed(recipe.settings.seed)
    network, lora = _trainable(model, recipe.settings.lora)
    if lora:
        layers = network.config.get_text_config().num_hidden_layers
        lower = "|".join(map(str, range(layers - max(1, round(layers * recipe.settings.layers)))))
        lora.exclude_modules = rf"\D*\.({lower})\..*" if lower else None
        network = get_peft_model(network, lora)
    trainer = ConsistencyTrainer(network.eval(), config, recipe, chat, rows)
    trainer.remove_callback(PrinterCallback)
    return trainer


def _verbatim(tokenizer: Any) -> Any:
    """Copy a tokenizer so that it adds no special token, since a rendered prompt has its own."""

    class Verbatim(type(tokenizer)):
        save_pretrained = tokenizer.save_pretrained

        def __call__(self, *texts: Any, **keys: Any) -> Any:
            return super().__call__(*texts, **keys | {"add_special_tokens": False})

    verbatim = copy.copy(tokenizer)
    verbatim.__class__ = Verbatim
    return verbatim


def sampler_sizes(parameters: int, prompt: int, config: GRPOConfig, memory: float) -> dict[str, float]:
    """Size the vLLM that shares the trainer's GPU: its weights, a cache, and no more context than is used.

    TRL's own choice, 0.3 of the memory and the model's whole context, does not hold a 7B model on most cards.
    """
    needed = 2 * parameters / config.vllm_tensor_parallel_size + _SAMPLER_CACHE
    return {
        "vllm_max_model_length": prompt + (config.max_completion_length or 0),
        "vllm_gpu_memory_utilization": min(max(needed / memory, config.vllm_gpu_memory_utilization), 0.9),
    }


def _trainable(model: Model, rank: int) -> tuple[Any, LoraConfig | None]:
    """Load the network, with a new adapter if it needs one. A base's own adapter is trained further.

    Whatever is trained is kept in float32: half precision would round most updates away.
    """
    if not rank:
        whole = model.model_copy(update={"dtype": "float32", "gpus": 0})
        return load_network(whole, {}).requires_grad_(True).train(), None
    network = load_network(model.model_copy(update={"adapter": None, "gpus": 0}), {}).train()
    if model.adapter:
        return PeftModel.from_pretrained(network, model.adapter, is_trainable=True, torch_device="cpu"), None
    lora = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    return network, lora


def _rewards(settings: Settings) -> list[Any]:
    """List the rewards, which TRL sums, and logs each under its name."""

    def format(completions: Sequence[str], options: Sequence[Sequence[str]], **_: Any) -> list[float]:
        return list(map(format_reward, completions, options))

    def answer(
        completions: Sequence[str], options: Sequence[Sequence[str]], gold: Sequence[int], **_: Any
    ) -> list[float]:
        return list(map(answer_reward, completions, options, gold))

    if settings.style == "answer":
        return [answer]
    if settings.reward == "outcome":
        return [format, answer]
    voices = VoiceMerger()

    def debate(completions: Sequence[str], **_: Any) -> list[float]:
        return [debate_reward(completion, voices) for completion in completions]

    return [format, answer, debate]


class VoiceMerger:
    """A `Merge` that compares names by their embeddings, on the CPU, to leave the GPU to the training."""

    def __init__(self) -> None:
        embedder = Model.model_validate({"path": EMBEDDER, "revision": hub_commit(EMBEDDER, None)})
        folder = local_copy(embedder, weights=True).path
        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self._network = AutoModel.from_pretrained(folder).eval()
        self._embedded = lru_cache(maxsize=4096)(self._embed)

    def __call__(self, names: Sequence[str]) -> list[int]:
        vectors = torch.stack([self._embedded(name) for name in names])
        return connected_components((vectors @ vectors.T >= SAME_VOICE).numpy(), directed=False)[1].tolist()

    @torch.no_grad()
    def _embed(self, name: str) -> torch.Tensor:
        states = self._network(**self._tokenizer(name, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0)
