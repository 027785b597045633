"""In the last layer, a position that is not read matters only through its key and value."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

_SKIPPED = ("self_attn.q_proj", "self_attn.o_proj", "mlp")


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
