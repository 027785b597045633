"""An entry takes over the network of another with the same weights, and changes its adapter."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ....benchmark.suite.model import Model
from .engine import TorchEngine, start_torch
from .layers import Float32Head, PackedLinear
from .network import with_adapter


def follow_torch(model: Model, before: Model, engine: TorchEngine) -> TorchEngine:
    """Make a new engine, with a cache of its own, from the network of `before`'s."""
    network, engine.tree = engine.plain.network, None
    torch.cuda.empty_cache()  # The new cache is sized by the memory that is free.
    network.set_attn_implementation(engine.plain._attention)
    if before.adapter and before.adapter != model.adapter:
        _take_off(network, before.adapter)
    if model.adapter and model.adapter != before.adapter:
        _put_on(network, model.adapter)
    return start_torch(model, network)


def _take_off(network: Any, adapter: str) -> None:
    from peft.tuners.lora import LoraLayer

    _require_separable(network, adapter)
    _swap(network, lambda layer: layer.get_base_layer() if isinstance(layer, LoraLayer) else None)
    del network.peft_config


def _put_on(network: Any, adapter: str) -> None:
    """PEFT wraps only the layers that it knows, so it is shown linear ones that take no memory."""
    real: dict[nn.Module, nn.Module] = {}

    def stand_in(layer: nn.Module) -> nn.Module | None:
        if not isinstance(layer, PackedLinear | Float32Head):
            return None
        inner = layer.linear if isinstance(layer, Float32Head) else layer
        linear = nn.Linear(inner.in_features, inner.out_features, bias=False, device="meta")
        zero = torch.zeros((), dtype=network.dtype, device=network.device)
        linear.weight = nn.Parameter(zero.expand_as(linear.weight), requires_grad=False)
        real[linear] = layer
        return linear

    _swap(network, stand_in)
    with_adapter(network, adapter, merge=False)
    _require_separable(network, adapter)
    _swap(network, real.get)
    network.eval().requires_grad_(False)


def _require_separable(network: Any, adapter: str) -> None:
    """An adapter may bring embeddings that overwrite the base's, and a head that it wraps is not upcast."""
    from peft import load_peft_weights
    from peft.tuners.lora import LoraLayer

    own = all(".lora_A." in name or ".lora_B." in name for name in load_peft_weights(adapter, device="cpu"))
    if not own or isinstance(network.get_output_embeddings(), LoraLayer):
        raise ValueError(f"the adapter {adapter} changes the embeddings or the head, so it cannot be swapped")


def _swap(parent: nn.Module, replacement: Callable[[nn.Module], nn.Module | None]) -> None:
    for name, child in parent.named_children():
        if (new := replacement(child)) is None:
            _swap(child, replacement)
        else:
            setattr(parent, name, new)
