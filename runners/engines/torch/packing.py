"""The prefix cache, and the packing of what it lacks into passes with no padding and no token twice."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..chat import Tokens

_ROOT = -1


class PrefixCache:
    """A trie of token ids with a fixed number of slots, one for each node."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.clear()

    def clear(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self._edges: list[tuple[int, int]] = [(_ROOT, 0)] * self.capacity
        self._free = list(reversed(range(self.capacity)))
        self._depth = np.zeros(self.capacity, np.int64)
        self._needed = np.zeros(self.capacity, np.int64)
        """When each slot is last needed, or 0 if it is free. A parent's time is never before its child's."""

    def find(self, ids: Sequence[int]) -> list[int]:
        """Find the slots of the longest prefix of `ids` that is held."""
        path: list[int] = []
        slot: int | None = _ROOT
        children = self._children
        for token in ids:
            slot = children.get((slot, token))
            if slot is None:
                break
            path.append(slot)
        return path

    def extend(self, path: list[int], ids: Sequence[int]) -> None:
        """Give slots to the tokens `ids` that follow `path`, and append those slots to it."""
        start = len(path)
        for token in ids:
            edge = (path[-1] if path else _ROOT, token)
            slot = self._children[edge] = self._free.pop()
            self._edges[slot] = edge
            path.append(slot)
        self._depth[path[start:]] = np.arange(start, len(path))

    def need(self, path: Sequence[int], time: int) -> None:
        """Note that `path` is needed at `time`, which is positive and may lie ahead."""
        slots = np.asarray(path, np.int64)
        self._needed[slots] = np.maximum(self._needed[slots], time)

    def make_room(self, count: int, keep: Sequence[int]) -> None:
        """Free at least `count` slots off the path `keep`: those needed longest ago, leaves first."""
        short = count - len(self._free)
        if short <= 0:
            return
        held = self._needed > 0
        held[list(keep)] = False
        slots = np.flatnonzero(held)
        order = np.lexsort((-self._depth[slots], self._needed[slots]))
        evicted = slots[order[: max(short, self.capacity // 16)]].tolist()
        for slot in evicted:
            del self._children[self._edges[slot]]
        self._needed[evicted] = 0
        self._free += evicted


@dataclass(frozen=True, slots=True)
class Branch:
    """Consecutive tokens of one prompt. Each attends to the `path` up to and including itself."""

    ids: Tokens
    path: list[int]
    """The slots of the prompt from its first token to the branch's last."""
    ends: Tokens | None
    """The prompt, if the branch reaches its end, where the next token is read."""


class Packer:
    """Plans passes against a prefix cache. Each pass must be computed before the next is used."""

    def __init__(self, cache_tokens: int, batch_tokens: int, key_tokens: float = math.inf) -> None:
        """The paths of a pass's branches have at most `key_tokens` together, unless it has only one."""
        self.cache = PrefixCache(cache_tokens)
        self.batch_tokens, self.key_tokens = batch_tokens, key_tokens
        self.longest = cache_tokens - batch_tokens
        """The length of the longest prompt that is sure to fit."""
        self._time = 0

    def passes(self, prompts: Iterable[Tokens]) -> Iterator[list[Branch]]:
        """Prompts go in sorted order, which walks their trie depth first and keeps shared prefixes hot."""
        cache = self.cache
        schedule = list(enumerate(sorted(set(prompts)), self._time + 1))
        self._time += len(schedule)
        # Without this, early prompts would evict what the round before left for the later ones.
        for time, prompt in schedule:
            cache.need(cache.find(prompt), time)

        branches: list[Branch] = []
        room, keys = self.batch_tokens, 0
        for time, prompt in schedule:
            path = cache.find(prompt)
            # Logits are not cached, so a prompt's last token is computed even if it is held.
            done = min(len(path), len(prompt) - 1)
            while done < len(prompt):
                if branches and keys + min(len(prompt), done + room) > self.key_tokens:
                    yield branches
                    branches, room, keys = [], self.batch_tokens, 0
                if not branches:
                    cache.make_room(self.batch_tokens, keep=path)
                end = min(len(prompt), done + room)
                cache.extend(path, prompt[len(path) : end])
                cache.need(path, time)
                branches.append(Branch(prompt[done:end], path[:end], prompt if end == len(prompt) else None))
                room, keys, done = room - (end - done), keys + end, end
                if not room:
                    yield branches
                    branches, room, keys = [], self.batch_tokens, 0
        if branches:
            yield branches
