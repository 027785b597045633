"""Attention over a tree of prompts, in which each token sees its ancestors and nothing else.

A pass is a list of branches laid end to end. A branch's queries are the last positions of its path, so its
attention is ordinary causal attention over the keys gathered along that path. No mask is ever as large as
the pass.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface

from .packing import Branch

NAME = "unswayed_tree"
_PADDED_KEYS = 1 << 12
"""Branches of one token are taken together, as far as their padded paths have no more keys than this."""

Kernel = Callable[["Pass", Tensor, Tensor, Tensor, float, float | None], Tensor]
"""From a pass, its queries, a layer's keys and values by slot, the scale and the softcap, to the output.

Tensors are laid out as [tokens or slots, heads, features].
"""


class UnsupportedAttention(Exception):
    """The model's attention does something that the tree does not reproduce."""


class Pool:
    """Every layer's keys and values by slot, allocated on its device when it first runs."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self.layers: list[tuple[Tensor, Tensor]] = []

    def store(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if layer == len(self.layers):
            self.layers.append((self._like(key), self._like(value)))
        keys, values = self.layers[layer]
        return keys.index_copy_(0, slots, key), values.index_copy_(0, slots, value)

    def _like(self, states: Tensor) -> Tensor:
        return states.new_empty(self._slots, *states.shape[1:])


class Pass:
    """The indices of one forward pass, which all of its layers share."""

    def __init__(self, branches: Sequence[Branch], pool: Pool, kernel: Kernel, device: torch.device) -> None:
        self.pool, self.kernel, self.device = pool, kernel, device
        self.layers_run = 0
        self.query_counts = [len(branch.ids) for branch in branches]
        self.key_counts = [len(branch.path) for branch in branches]
        spans = list(zip(self.query_counts, self.key_counts, strict=True))

        self.ids = self._indices(chain.from_iterable(branch.ids for branch in branches))
        self.positions = self._indices(chain.from_iterable(range(keys - new, keys) for new, keys in spans))
        self.slots = self._indices(chain.from_iterable(b.path[-len(b.ids) :] for b in branches))
        self.paths = self._indices(chain.from_iterable(branch.path for branch in branches))
        ends = zip(accumulate(self.query_counts), branches, strict=True)
        self.answers = self._indices(end - 1 for end, branch in ends if branch.ends)

    @cached_property
    def offsets(self) -> tuple[Tensor, Tensor]:
        """Give where each branch's queries and keys begin, as variable-length kernels take them."""
        return (
            self._indices(accumulate(self.query_counts, initial=0)).int(),
            self._indices(accumulate(self.key_counts, initial=0)).int(),
        )

    @cached_property
    def future(self) -> Tensor:
        """Make an additive mask. Its bottom right corner, cut to size, is each branch's causal mask."""
        rows, columns = max(self.query_counts), max(self.key_counts)
        dtype = self.pool.layers[0][1].dtype
        hidden = torch.full((rows, columns), -torch.inf, dtype=dtype, device=self.device)
        return hidden.triu_(columns - rows + 1)

    @cached_property
    def padded(self) -> list[tuple[Tensor, Tensor]]:
        """Cut the paths into blocks of slots (branch, key), each with flags for those that are no padding."""
        paths, size = list(self.paths.split(self.key_counts)), max(1, _PADDED_KEYS // max(self.key_counts))
        blocks = (pad_sequence(paths[at : at + size], True, -1) for at in range(0, len(paths), size))
        # A slot that was never written may hold NaN, which no mask hides.
        return [(block.where(block >= 0, block[:, :1]), block >= 0) for block in blocks]

    def _indices(self, values: Any) -> Tensor:
        return torch.from_numpy(np.fromiter(values, np.int64)).to(self.device, non_blocking=True)


def branch_by_branch(
    step: Pass, queries: Tensor, keys: Tensor, values: Tensor, scale: float, softcap: float | None
) -> Tensor:
    """Call torch's attention once for each branch. It runs on any device, in any dtype."""
    if max(step.query_counts) == 1 and not softcap:
        return _one_token_each(step, queries, keys, values, scale)
    future = step.future.to(queries.device)
    paths = step.paths.to(queries.device).split(step.key_counts)
    outputs = []
    for query, path in zip(queries.split(step.query_counts), paths, strict=True):
        q, k, v = (
            x.transpose(0, 1)[None] for x in (query, keys.index_select(0, path), values.index_select(0, path))
        )
        mask = future[-len(query) :, -len(path) :]
        if softcap:
            output = _capped_attention(q, k, v, mask, scale, softcap)
        else:
            output = scaled_dot_product_attention(q, k, v, mask.contiguous(), scale=scale, enable_gqa=True)
        outputs.append(output[0].transpose(0, 1))
    return torch.cat(outputs)


def _one_token_each(step: Pass, queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    """Attend for a step of generation, where a call for each branch would cost more than the whole layer.

    The heads that share keys take the place of a branch's tokens. A CPU does this far faster in float32.
    """
    grouped, outputs = queries.unflatten(1, (keys.shape[1], -1)).float(), []
    for query, (slots, real) in zip(grouped.split(len(step.padded[0][0])), step.padded, strict=True):
        path = slots.flatten().to(keys.device)
        k, v = (x.index_select(0, path).unflatten(0, slots.shape).transpose(1, 2) for x in (keys, values))
        mask = real[:, None, None].to(keys.device)
        outputs.append(scaled_dot_product_attention(query, k.float(), v.float(), mask, scale=scale))
    return torch.cat(outputs).flatten(1, 2).to(queries.dtype)


def all_at_once(
    step: Pass, queries: Tensor, keys: Tensor, values: Tensor, scale: float, softcap: float | None
) -> Tensor:
    """Call variable-length flash attention once for the whole pass. It needs CUDA and half precision."""
    if softcap:
        raise UnsupportedAttention("flash attention has no softcap")
    paths = step.paths.to(queries.device)
    query_offsets, key_offsets = (offsets.to(queries.device) for offsets in step.offsets)
    gathered = keys.index_select(0, paths), values.index_select(0, paths)
    longest = max(step.query_counts), max(step.key_counts)
    return flash_attention(queries.contiguous(), *gathered, query_offsets, key_offsets, *longest, scale)


def flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_offsets: Tensor,
    k_offsets: Tensor,
    max_q: int,
    max_k: int,
    scale: float,
) -> Tensor:
    """Attend with a causal mask that is aligned to the bottom right: the last query sees the last key."""
    forward: Any = torch.ops.aten._flash_attention_forward
    return forward(q, k, v, q_offsets, k_offsets, max_q, max_k, 0.0, True, False, scale=scale)[0]


def _capped_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, softcap: float) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], dim=1) for x in (k, v))
    scores = torch.tanh(q @ k.mT * (scale / softcap)) * softcap + mask
    return scores.softmax(-1, dtype=torch.float32).to(v.dtype) @ v


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    tree_pass: Pass | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Transformers calls this in each layer, with states laid out as [1, heads, tokens, features]."""
    if tree_pass is None:
        raise UnsupportedAttention("its layers do not pass arguments on to their attention")
    if any(each is not None for each in (attention_mask, options.get("s_aux"), options.get("position_bias"))):
        raise UnsupportedAttention("its attention has sinks, a bias or a mask of its own")
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    keys, values = tree_pass.pool.store(tree_pass.layers_run, tree_pass.slots.to(key.device), key, value)
    tree_pass.layers_run += 1
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return tree_pass.kernel(tree_pass, query, keys, values, scale, softcap)[None], None


AttentionInterface.register(NAME, _attend)
