"""While one model computes on a node, the node downloads the weights of the next."""

import os
from contextlib import suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...benchmark.suite.model import Model
from ..engines.backends import backend
from .jobs import JobQueue

_MOST_NODES = 2
"""For one model. Which node will be free first is a guess, and each wrong one costs a download."""


class _Downloader:
    def __init__(self, home: str | None) -> None:
        os.environ.update({"HOME": home} if home else {})

    def fetch(self, model: Model) -> None:
        with suppress(Exception):  # The model's worker will try again, and say what went wrong.
            backend(model.engine).fetch(model)


_Actor: Any = ray.remote(_Downloader)


class Prefetcher:
    """A node downloads one model at a time, in a process of its own. Nothing waits for it."""

    def __init__(self, home: str | None) -> None:
        self._home = home
        self._actors: dict[str, Any] = {}

    def fetch(self, queue: JobQueue, node: str) -> None:
        if not queue.downloads or node in queue.fetched_on or len(queue.fetched_on) >= _MOST_NODES:
            return
        if node not in self._actors:
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            self._actors[node] = _Actor.options(num_cpus=0, scheduling_strategy=there).remote(self._home)
        self._actors[node].fetch.remote(queue.model)
        queue.fetched_on |= {node}

    def close(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor)
