"""The tree path for each prompt on which it is exact, and the plain path for the rest."""

from __future__ import annotations

import ctypes
import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ....benchmark.trials.engine import SLOW_PATH, ModelError
from ..chat import Chat, Draft, Tokens, load_chat
from ..local import Answers, LocalEngine, Queries
from ..machine import cores
from .attention import Pool, UnsupportedAttention, branch_by_branch
from .layers import fuse_norms, pack_linears, upcast_head
from .network import load_network
from .paths import Plain, Tree, checked_tree, tree_limit

if TYPE_CHECKING:
    from ....benchmark.suite.model import Model


class TorchEngine(LocalEngine):
    def __init__(
        self, chat: Chat, network: Any, *, cache_tokens: int | None = None, batch_tokens: int | None = None
    ) -> None:
        super().__init__(chat)
        batch_tokens = batch_tokens or _batch_tokens(network.device)
        if network.device.type == "cuda":
            torch.backends.cuda.enable_cudnn_sdp(False)  # It builds a plan for each shape, and few recur.
        upcast_head(network)
        self.plain = Plain(network, batch_tokens)
        self.tree: Tree | None = None
        self.why_plain: str | None = None
        """Why the model cannot take the tree path at all."""
        self._tree_limit = 0
        try:
            with torch.inference_mode():
                probe = checked_tree(network)
        except UnsupportedAttention as reason:
            self.why_plain = str(reason)
            self._note_slow(f"each prompt is computed whole ({' '.join(self.why_plain.split())[:200]})")
        else:
            if network.device.type == "cuda" and probe.kernel is branch_by_branch:
                self._note_slow("flash attention does not suit it, so attention takes a call for each prompt")
            pack_linears(network, batch_tokens)
            fuse_norms(network)
            cache_tokens = max(cache_tokens or _cache_tokens(probe.pool), 2 * batch_tokens)
            self.tree = Tree(
                network, probe.kernel, cache_tokens=cache_tokens, batch_tokens=batch_tokens, trim=probe.trim
            )
            self.counter = replace(self.counter, cache=self.tree.packer.longest)
            self._tree_limit = min(tree_limit(network), self.counter.cache)

    @torch.inference_mode()
    def next_logprobs(self, queries: Queries) -> Answers:
        # Values stay on the device until the end, so that a GPU computes while the next pass is planned.
        found: list[tuple[list[Tokens], Tensor]] = []
        width = max(map(len, queries.values()), default=0)
        for prompts, logits in self._logits(queries):
            wanted = torch.tensor([[*queries[ids], *[0] * (width - len(queries[ids]))] for ids in prompts])
            wanted = wanted.to(logits.device, non_blocking=True)
            found.append((prompts, logits.float().log_softmax(-1).gather(1, wanted)))
        self._count()
        return {
            ids: dict(zip(queries[ids], row, strict=False))
            for prompts, values in found
            for ids, row in zip(prompts, values.tolist(), strict=True)
        }

    @torch.inference_mode()
    def complete(self, drafts: Sequence[Draft]) -> list[list[int]]:
        written: dict[Draft, list[int]] = {}
        together: list[Draft] = []
        room = capacity = self.counter.cache
        for draft in sorted(drafts, key=lambda draft: draft.ids):
            length = len(draft.ids) + draft.max_tokens
            if length > self._tree_limit:
                written[draft] = self.plain.complete(draft, self.chat.finished)
                continue
            if length > room:
                written |= self._complete_together(together)
                together, room = [], capacity
            together.append(draft)
            room -= length
        written |= self._complete_together(together)
        self._count()
        return [written[draft] for draft in drafts]

    def _complete_together(self, drafts: list[Draft]) -> dict[Draft, list[int]]:
        """The drafts fit in the cache together, so each step computes one token of each."""
        written: dict[Draft, list[int]] = {draft: [] for draft in drafts}
        while drafts:
            texts = [(*draft.ids, *written[draft]) for draft in drafts]
            likeliest: dict[Tokens, int] = {}
            for prompts, logits in self._logits(texts):
                likeliest.update(zip(prompts, logits.argmax(-1).tolist(), strict=True))
            for draft, text in zip(drafts, texts, strict=True):
                written[draft].append(likeliest[text])
            drafts = [draft for draft in drafts if not self.chat.finished(draft, written[draft])]
        return written

    def _logits(self, prompts: Iterable[Tokens]) -> Iterator[tuple[list[Tokens], Tensor]]:
        if self.tree:
            yield from self.tree.logits(ids for ids in prompts if len(ids) <= self._tree_limit)
        yield from self.plain.logits(ids for ids in prompts if len(ids) > self._tree_limit)

    def _note_slow(self, how: str) -> None:
        if SLOW_PATH + how not in self.chat.adaptations:
            self.chat.adaptations.append(SLOW_PATH + how)

    def _count(self) -> None:
        if self.tree and self.plain.computed_tokens:
            self._note_slow("prompts that are longer than its window or the cache are computed whole")
        self.computed_tokens = self.plain.computed_tokens + (self.tree.computed_tokens if self.tree else 0)


def start_torch(model: Model, network: Any = None) -> TorchEngine:
    """Load a model for the torch engine, unless given its `network`, on the cores that this worker has."""
    torch.set_num_threads(cores())
    args = dict(model.engine_args)
    sizes = {key: args.pop(key) for key in ("cache_tokens", "batch_tokens") if key in args}
    for key, size in sizes.items():
        if type(size) is not int or size < 1:
            raise ModelError(f"{model.name}: `engine_args.{key}` must be a positive whole number")
    engine = TorchEngine(load_chat(model), network or load_network(model, args), **sizes)
    if not model.gpus:
        _keep_freed_memory()
    return engine


def _keep_freed_memory() -> None:
    """By default glibc hands activations back to the kernel, and every layer pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 512 << 20)
        mallopt(mmap_threshold, 32 << 20)


def _batch_tokens(device: torch.device) -> int:
    """Choose enough rows for products to run at full rate, and on a CPU few enough to stay in its caches."""
    if device.type != "cuda":
        return 512
    return 8192 if torch.cuda.mem_get_info(device)[0] > 16 << 30 else 2048


def _cache_tokens(sample: Pool) -> int:
    """Take as many as fit in half of each GPU's free memory, or an eighth of the machine's, up to a cap."""
    per_token: dict[torch.device, int] = {}
    for keys, values in sample.layers:
        per_token[keys.device] = per_token.get(keys.device, 0) + keys[0].nbytes + values[0].nbytes
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(
        min(1 << 18, torch.cuda.mem_get_info(device)[0] // 2 // size)
        if device.type == "cuda"
        else min(1 << 14, memory // 8 // size)
        for device, size in per_token.items()
    )
