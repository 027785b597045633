"""Faster or more exact stand-ins for a network's layers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

_onednn: Any = torch.ops.mkldnn

_SKIPPED = ("self_attn.q_proj", "self_attn.o_proj", "mlp")


class PackedLinear(nn.Module):
    """Its weights are laid out by oneDNN once, rather than in every product."""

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
    """In bfloat16, a logit near 20 would be rounded to a multiple of 1/8."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        # New parameters, since the old ones may be tied to the embeddings.
        for name, parameter in list(head.named_parameters()):
            setattr(head, name, nn.Parameter(parameter.float(), requires_grad=False))
        self.linear = head

    @property
    def weight(self) -> Tensor:
        return self.linear.weight

    def forward(self, states: Tensor) -> Tensor:
        return self.linear(states.float())


class FusedNorm(nn.Module):
    """An RMS norm as one GPU kernel. Written out, it is a layer's costliest element-wise step."""

    def __init__(self, weight: Tensor, epsilon: float) -> None:
        super().__init__()
        self.weight, self._epsilon = weight, epsilon

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(self.weight.device)
        return nn.functional.rms_norm(states, self.weight.shape, self.weight, self._epsilon)


def upcast_head(network: Any) -> None:
    head = network.get_output_embeddings()
    if type(head) is nn.Linear and head.weight.dtype != torch.float32 and not head.weight.is_meta:
        network.set_output_embeddings(Float32Head(head))


def pack_linears(network: Any, rows: int) -> None:
    """Replace linear layers with packed ones, where this CPU and this build of torch can."""
    if network.device.type != "cpu":
        return
    dtypes = [dtype for dtype in {network.dtype, torch.float32} if _can_pack(dtype)]
    # Names alone are kept, so that each layer's unpacked weights are freed before the next is packed.
    for name in [name for name, module in network.named_modules() if type(module) is nn.Linear]:
        linear = network.get_submodule(name)
        if "lora_" not in name and type(linear.weight) is nn.Parameter and linear.weight.dtype in dtypes:
            network.set_submodule(name, PackedLinear(linear.weight, linear.bias, rows))


def fuse_norms(network: Any) -> None:
    """Replace each RMS norm that agrees with the fused one. Some families define theirs differently."""
    for name, norm in list(network.named_modules()):
        weight, epsilon = norm._parameters.get("weight"), getattr(norm, "variance_epsilon", None)
        if not type(norm).__name__.endswith("RMSNorm") or weight is None or weight.is_meta or not epsilon:
            continue
        fused = FusedNorm(weight, epsilon)
        states = torch.linspace(-1, 2, 2 * weight.numel()).reshape(2, *weight.shape).to(weight)
        if torch.allclose(fused(states), norm(states), rtol=4 * torch.finfo(weight.dtype).eps, atol=1e-6):
            network.set_submodule(name, fused)


def _can_pack(dtype: torch.dtype) -> bool:
    """The operators are private to torch, so they are trusted only after they have given a right answer."""
    weight, states = torch.arange(12, dtype=dtype).reshape(3, 4), torch.ones(1, 2, 4, dtype=dtype)
    try:
        packed = PackedLinear(weight, None, 2)
        return torch.equal(packed(states), states @ weight.T) and torch.equal(packed.weight, weight)
    except (AttributeError, RuntimeError):
        return False


@contextmanager
def only_at(network: Any, rows: Tensor | None) -> Iterator[None]:
    """Have the last layer's queries, attention output and MLP computed at `rows`, and zero elsewhere."""
    layers = getattr(network.get_decoder(), "layers", None)
    with ExitStack() as hooks:
        if rows is not None and layers:
            for name, module in layers[-1].named_modules():
                if name in _SKIPPED:
                    _narrow(module, rows, hooks)
        yield


def _narrow(module: nn.Module, rows: Tensor, hooks: ExitStack) -> None:
    length = 0

    def select(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
        nonlocal length
        (states,) = inputs
        length = states.shape[1]
        return (states[:, rows.to(states.device)],)

    def spread(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        return output.new_zeros(1, length, output.shape[2]).index_copy_(1, rows.to(output.device), output)

    hooks.enter_context(module.register_forward_pre_hook(select))
    hooks.enter_context(module.register_forward_hook(spread))
