"""Which of PEFT's adapters are a plain LoRA, the only kind that vLLM applies, and the room that it needs."""

from collections.abc import Iterable, Mapping
from typing import Any

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_VARIANTS = ("use_dora", "use_qalora", "use_bdlora", "lora_bias", "modules_to_save", "layer_replication")
_VARIANTS += ("alora_invocation_tokens", "trainable_token_indices", "arrow_config", "kasa_config")
"""vLLM refuses most of these, and does not read the last three."""

_PLAIN = {
    "peft_type": ("lora",),
    "bias": ("none",),
    # Other starts, such as PiSSA's, change the base's own weights as the adapter is loaded.
    "init_lora_weights": ("true", "false", "gaussian", "eva", "orthogonal", "mica", "lora_ga"),
}


def beyond_plain_lora(config: Mapping[str, Any]) -> list[str]:
    """List the settings in an `adapter_config.json` that make it anything else, each as `key: value`."""
    keys = [key for key, plain in _PLAIN.items() if key in config and str(config[key]).lower() not in plain]
    keys += [key for key in _VARIANTS if config.get(key)]
    return [f"`{key}: {config[key]!s:.40}`" for key in keys]


def room_for(configs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Make the arguments with which one vLLM can apply any of some adapters. Loading reports a bad rank."""
    ranks = [rank for each in configs for rank in (each.get("r"), *_pattern(each)) if isinstance(rank, int)]
    if not ranks:
        return {}
    room = min((size for size in _RANKS if size >= max(ranks)), default=max(ranks))
    return {"enable_lora": True, "max_lora_rank": room}


def _pattern(config: Mapping[str, Any]) -> Iterable[Any]:
    pattern = config.get("rank_pattern")
    return pattern.values() if isinstance(pattern, dict) else ()
