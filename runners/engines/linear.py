"""Faster and more exact stand-ins for a network's linear layers."""

from typing import Any

import torch
from torch import Tensor, nn

_onednn: Any = torch.ops.mkldnn


class PackedLinear(nn.Module):
    """A linear layer whose weights oneDNN has laid out once, rather than in every product."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.bias = bias
        self._packed = _onednn._reorder_linear_weight(weight.detach().contiguous(), rows)

    @property
    def weight(self) -> Tensor:
        return self._packed.to_dense()

    def forward(self, states: Tensor) -> Tensor:
        return _onednn._linear_pointwise(states, self._packed, self.bias, "none", [], "")


class Float32Head(nn.Module):
    """The output head in float32. In bfloat16, a logit near 20 would be rounded to a multiple of 1/8."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight = head.weight.detach().float()
        self.bias = None if head.bias is None else head.bias.detach().float()

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states.to(self.weight), self.weight, self.bias)


def upcast_head(network: Any) -> None:
    head = network.get_output_embeddings()
    if type(head) is nn.Linear and head.weight.dtype != torch.float32 and not head.weight.is_meta:
        network.set_output_embeddings(Float32Head(head))


def pack_linears(network: Any, rows: int) -> None:
    """Replace the decoder's linear layers with packed ones, where this CPU and this build of torch can."""
    if network.device.type != "cpu" or not can_pack(network.dtype):
        return
    decoder = network.get_decoder()
    # Names alone are kept, so that each layer's unpacked weights are freed before the next is packed.
    for name in [name for name, module in decoder.named_modules() if type(module) is nn.Linear]:
        linear = decoder.get_submodule(name)
        if "lora_" not in name and type(linear.weight) is nn.Parameter:
            decoder.set_submodule(name, PackedLinear(linear.weight, linear.bias, rows))


def can_pack(dtype: torch.dtype) -> bool:
    """The operators are private to torch, so they are trusted only after they have given a right answer."""
    weight, states = torch.arange(12, dtype=dtype).reshape(3, 4), torch.ones(1, 2, 4, dtype=dtype)
    try:
        packed = PackedLinear(weight, None, 2)
        return torch.equal(packed(states), states @ weight.T) and torch.equal(packed.weight, weight)
    except (AttributeError, RuntimeError):
        return False
