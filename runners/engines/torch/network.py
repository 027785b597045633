"""Loads a model's weights with transformers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from ....benchmark.trials.engine import ModelError
from ..chat import explained, source_args

if TYPE_CHECKING:
    from ....benchmark.suite.model import Model


def load_network(model: Model, args: Mapping[str, Any]) -> Any:
    """Load the weights. `args` go to `from_pretrained`, and override what the model's other keys imply."""
    transformers.logging.disable_progress_bar()
    with explained(model, "the weights"):
        config = AutoConfig.from_pretrained(model.path, **source_args(model))
        options = {"dtype": getattr(torch, model.dtype), **_placement(model), **_quantization(model, config)}
        if getattr(config.get_text_config(), "attn_logit_softcapping", None):
            options["attn_implementation"] = "eager"  # The default ignores the cap, or refuses it.
        loader = _loader(config) if model.listens else transformers.AutoModelForSequenceClassification
        network, report = loader.from_pretrained(
            model.path, **options | dict(args) | source_args(model), output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{model.name}: {model.path} lacks weights that would be left random: {missing[:3]}")
    if model.adapter:
        with explained(model, f"the adapter {model.adapter} onto the weights"):
            network = with_adapter(network, model.adapter, merge=model.dtype == "float32")
    return network.eval().requires_grad_(False)


def _loader(config: Any) -> Any:
    """Some chat models exist only with a vision tower, which text prompts leave idle."""
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if sees and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForImageTextToText
    return AutoModelForCausalLM


def _placement(model: Model) -> dict[str, Any]:
    if not model.gpus:
        return {}
    if model.gpus > torch.cuda.device_count():
        raise ModelError(f"{model.name}: `gpus` is {model.gpus}, but torch sees {torch.cuda.device_count()}")
    if model.gpus == 1:
        return {"device_map": 0}
    free = {gpu: int(0.9 * torch.cuda.mem_get_info(gpu)[0]) for gpu in range(model.gpus)}
    return {"device_map": "balanced", "max_memory": free}


def _quantization(model: Model, config: Any) -> dict[str, Any]:
    """The names mean what they mean to vLLM: a checkpoint's own method, or one applied while loading."""
    stored = (getattr(config, "quantization_config", None) or {}).get("quant_method")
    if model.quantization in (None, stored):
        return {}
    if stored:
        raise ModelError(f"{model.name}: it is quantised with {stored}, not {model.quantization}")
    if model.quantization == "bitsandbytes":
        four_bits = transformers.BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=model.dtype
        )
        return {"quantization_config": four_bits}
    if model.quantization == "fp8" and model.gpus:
        return {"quantization_config": transformers.FineGrainedFP8Config()}
    raise ModelError(
        f"{model.name}: the torch engine quantises with bitsandbytes, or with fp8 on a GPU. "
        f"For {model.quantization}, give the path of a checkpoint that is already quantised"
    )


def with_adapter(network: Any, adapter: str, *, merge: bool) -> Any:
    """Merging is faster, but in half precision it would round away most of a small update.

    Unless the weights are quantised, the adapter computes in their dtype, as on vLLM. PEFT's default of
    float32 slows a CPU's products by a third.
    """
    from peft import PeftModel

    quantized = getattr(network, "is_quantized", False)
    adapted: Any = PeftModel.from_pretrained(network, adapter, autocast_adapter_dtype=quantized)
    if adapted.active_peft_config.is_prompt_learning:
        raise ValueError("adapters that add virtual tokens are not supported")
    if getattr(adapted.active_peft_config, "alora_invocation_tokens", None):
        raise ValueError("adapters that begin at an invocation (aLoRA) are not supported")
    return adapted.merge_and_unload() if merge and not quantized else adapted.get_base_model()
