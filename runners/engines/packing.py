"""Packs the tokens that are not yet cached into forward passes, with no padding and none twice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .chat import Tokens
from .prefix_cache import PrefixCache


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

    def __init__(self, cache_tokens: int, batch_tokens: int) -> None:
        self.cache = PrefixCache(cache_tokens)
        self.batch_tokens = batch_tokens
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
        room = self.batch_tokens
        for time, prompt in schedule:
            path = cache.find(prompt)
            # Logits are not cached, so a prompt's last token is computed even if it is held.
            done = min(len(path), len(prompt) - 1)
            while done < len(prompt):
                if not branches:
                    cache.make_room(self.batch_tokens, keep=path)
                end = min(len(prompt), done + room)
                cache.extend(path, prompt[len(path) : end])
                cache.need(path, time)
                branches.append(Branch(prompt[done:end], path[:end], prompt if end == len(prompt) else None))
                room -= end - done
                done = end
                if not room:
                    yield branches
                    branches, room = [], self.batch_tokens
        if branches:
            yield branches
