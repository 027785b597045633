"""The torch engine's two paths from prompts to logits, and the check that they agree.

The plain path suits any model, and computes whole prompts as transformers does. The tree path computes each
distinct prefix once.

The plain path is taken by models with recurrent or convolutional layers, attention sinks or a position bias,
and by any model that fails the check. It is also taken by a prompt that is longer than a sliding window, than
the original context of a `longrope` or `dynamic` model, or than the cache.
"""

import inspect
import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, StoppingCriteriaList

from ..chat import Draft, Tokens
from ..progress import progress
from . import attention as tree_attention
from .attention import Kernel, Pass, Pool, UnsupportedAttention, all_at_once, branch_by_branch
from .layers import only_at
from .packing import Packer

_PROBE_LENGTH = 12


class Plain:
    """Shares nothing, and batches only prompts of equal length, so that none is padded."""

    def __init__(self, network: Any, batch_tokens: int) -> None:
        self.network = network
        self.computed_tokens = 0
        self.batch_tokens = batch_tokens
        self._attention = network.config._attn_implementation
        can_skip = "logits_to_keep" in inspect.signature(network.forward).parameters
        self._last_only = {"logits_to_keep": 1} if can_skip else {}
        # A publisher's defaults, such as a repetition penalty, would make decoding other than greedy.
        network.generation_config = GenerationConfig(do_sample=False, pad_token_id=0)

    def logits(self, prompts: Iterable[Tokens]) -> Iterator[tuple[list[Tokens], Tensor]]:
        """Yield batches of prompts, with a row of next-token logits for each."""
        for length, group in groupby(sorted(set(prompts), key=len), key=len):
            _use_attention(self.network, self._attention)
            equals, size = list(group), max(1, self.batch_tokens // length)
            for start in range(0, len(equals), size):
                batch = equals[start : start + size]
                ids = torch.tensor(batch, device=self.network.device)
                self.computed_tokens += ids.numel()
                progress.beat()
                yield batch, self.network(input_ids=ids, use_cache=False, **self._last_only).logits[:, -1]

    def complete(self, draft: Draft, finished: Callable[[Draft, Sequence[int]], bool]) -> list[int]:
        _use_attention(self.network, self._attention)
        start = len(draft.ids)

        def stop(ids: Tensor, *_: Any, **__: Any) -> Tensor:
            progress.beat()
            return torch.tensor([finished(draft, ids[0, start:].tolist())], device=ids.device)

        ids = torch.tensor([draft.ids], device=self.network.device)
        output = self.network.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=draft.max_tokens,
            stopping_criteria=StoppingCriteriaList([stop]),
        )
        self.computed_tokens += output.shape[1] - 1
        return output[0, start:].tolist()


class Tree:
    """Its prefix cache lasts across calls."""

    def __init__(
        self, network: Any, kernel: Kernel, *, cache_tokens: int, batch_tokens: int, trim: bool = True
    ) -> None:
        """With `trim`, the last layer skips the work whose result only an answer's position needs."""
        self.network = network
        self.kernel = kernel
        self.trim = trim
        # One call for a whole pass copies every branch's path, so it may copy no more than a layer's cache.
        self.packer = Packer(cache_tokens, batch_tokens, cache_tokens if kernel is all_at_once else math.inf)
        self.pool = Pool(cache_tokens)
        self.computed_tokens = 0

    def logits(self, prompts: Iterable[Tokens]) -> Iterator[tuple[list[Tokens], Tensor]]:
        """Yield batches of prompts, with a row of next-token logits for each."""
        _use_attention(self.network, tree_attention.NAME)
        try:
            for branches in self.packer.passes(prompts):
                progress.beat()
                logits = self._forward(Pass(branches, self.pool, self.kernel, self.network.device))
                if ended := [branch.ends for branch in branches if branch.ends]:
                    yield ended, logits
        except BaseException:
            self.packer.cache.clear()  # It may name slots that were never written.
            raise

    def _forward(self, step: Pass) -> Tensor:
        rows = step.answers if len(step.answers) else step.answers.new_zeros(1)
        with only_at(self.network, rows if self.trim else None):
            output = self.network(
                input_ids=step.ids[None],
                position_ids=step.positions[None],
                logits_to_keep=rows,
                use_cache=False,
                tree_pass=step,
            )
        if step.layers_run < self.network.config.get_text_config().num_hidden_layers:
            raise UnsupportedAttention("some of its layers do not use transformers' attention interface")
        self.computed_tokens += len(step.ids)
        return output.logits[0]


def _use_attention(network: Any, name: str) -> None:
    if network.config._attn_implementation != name:
        network.set_attn_implementation(name)


def tree_limit(network: Any) -> int:
    """Find the longest prompt on which every layer has plain causal attention at fixed positions."""
    config = network.config.get_text_config()
    limits = [getattr(config, "sliding_window", None)]
    rope = getattr(config, "rope_parameters", None) or {}
    for kind in (rope, *(value for value in rope.values() if isinstance(value, dict))):
        # Beyond the original context, these make a token's encoding depend on the whole prompt's length.
        if kind.get("rope_type") in ("dynamic", "longrope") or "llama_4_scaling_beta" in kind:
            limits.append(kind.get("original_max_position_embeddings") or config.max_position_embeddings)
    return min(filter(None, limits), default=sys.maxsize)


def checked_tree(network: Any) -> Tree:
    """Make a tiny tree with the fastest settings that are exact, or raise `UnsupportedAttention`."""
    _check_structure(network)
    rounds = _probes(network)
    expected = _expected(network, rounds)
    failure = ""
    for kernel in _kernels(network):
        for trim in (True, False):
            tree = Tree(network, kernel, cache_tokens=64, batch_tokens=16, trim=trim)
            try:
                if _agree(_found(tree, rounds), expected, network.dtype):
                    return tree
                failure = "its results on a tree of prompts differ from those on each prompt alone"
            except Exception as error:  # Any model may be tried, and fail in its own way.
                failure = str(error)
    raise UnsupportedAttention(failure)


def _check_structure(network: Any) -> None:
    config = network.config.get_text_config()
    others = set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}
    if getattr(network, "_is_stateful", False) or others:
        raise UnsupportedAttention("it has recurrent or other layers that are not plain attention")
    if not network._can_set_attn_implementation():
        raise UnsupportedAttention("it does not use transformers' attention interface")
    if tree_limit(network) < _PROBE_LENGTH:
        raise UnsupportedAttention("its window is shorter than any prompt")


def _kernels(network: Any) -> Iterator[Kernel]:
    if network.device.type == "cuda" and network.dtype != torch.float32:
        yield all_at_once
    yield branch_by_branch


def _probes(network: Any) -> list[list[Tokens]]:
    """Make rounds of prompts that branch, straddle passes and extend what is cached.

    The last adds one token to each, as generation does, for which flash attention has code of its own.
    """
    vocabulary = range(min(1000, network.config.get_text_config().vocab_size))
    draw = random.Random(0).choices
    stem = tuple(draw(vocabulary, k=3))
    first = [stem + tuple(draw(vocabulary, k=length)) for length in (6, 2, 7)]
    second = [prompt + tuple(draw(vocabulary, k=2)) for prompt in first[:2]]
    return [first, second, [prompt + tuple(draw(vocabulary)) for prompt in (*second, first[2])]]


def _expected(network: Any, rounds: list[list[Tokens]]) -> Tensor:
    """Read every prompt from one plain pass over the last round, whose prompts begin with the others.

    A pass costs a reading of all the weights, however few its tokens. Padding comes after all that is read.
    """
    padded = [prompt + (0,) * (_PROBE_LENGTH - len(prompt)) for prompt in rounds[-1]]
    logits = network(input_ids=torch.tensor(padded, device=network.device), use_cache=False).logits
    rows = {ids[: at + 1]: row for ids, own in zip(padded, logits, strict=True) for at, row in enumerate(own)}
    return _logprobs(rows, rounds)


def _found(tree: Tree, rounds: list[list[Tokens]]) -> Tensor:
    batches = (batch for prompts in rounds for batch in tree.logits(prompts))
    return _logprobs({ids: row for batch in batches for ids, row in zip(*batch, strict=True)}, rounds)


def _logprobs(logits: Mapping[Tokens, Tensor], rounds: list[list[Tokens]]) -> Tensor:
    rows = torch.stack([logits[prompt] for prompts in rounds for prompt in prompts])
    return rows.float().log_softmax(-1).clamp(min=-1e4)


def _agree(actual: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    """Say whether the error is rounding: in half precision, small beside the differences between prompts."""
    error = (actual - expected).abs()
    if dtype == torch.float32:
        return bool(error.max() < 1e-3)
    return bool(error.mean(-1).max() < 0.15 * (expected - expected.mean(0)).abs().mean())
