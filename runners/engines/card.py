"""Several jobs share one engine, so that each is prepared while the card computes for another."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from .chat import Draft
from .local import Answers, LocalEngine, Queries

T = TypeVar("T")

_CACHE_A_JOB = 1 << 16
"""With fewer tokens each, jobs that ran together would evict each other's prefixes."""
_SWITCH_SECONDS = 1e-4
"""How long the card's thread may wait for the interpreter after each call into torch. Python's is 5 ms."""


class Card:
    """An engine, and the one thread on which it loads and computes, a call after another."""

    def __init__(self, start: Callable[[], Any], most_jobs: int) -> None:
        self._thread = ThreadPoolExecutor(1, "card")
        self._failure: BaseException | None = None
        self.preparing = threading.Lock()
        """Held by the one job that is being prepared. Several would only take the interpreter in turns."""
        self._most_jobs = most_jobs
        self.load(start)
        sys.setswitchinterval(_SWITCH_SECONDS)

    def load(self, start: Callable[[], Any]) -> None:
        """Start an engine in place of any other, whose jobs must be over."""
        self.engine: LocalEngine = self.call(start)
        self.jobs = min(self._most_jobs, max(1, self.engine.counter.cache // _CACHE_A_JOB))
        """How many it has room for."""

    @contextmanager
    def share(self) -> Iterator["Share"]:
        with self.preparing:
            yield Share(self)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """A failure may leave the engine in any state, so every later call raises it too."""

        def guarded() -> T:
            if self._failure:
                raise self._failure
            try:
                return function(*arguments)
            except BaseException as error:
                self._failure = error
                raise

        return self._thread.submit(guarded).result()


class Share(LocalEngine):
    """The engine as one job sees it. Texts and tokens are made on that job's thread."""

    def __init__(self, card: Card) -> None:
        super().__init__(card.engine.chat)
        self._engine, self._card = card.engine, card
        self.counter = replace(card.engine.counter, cache=card.engine.counter.cache // card.jobs)

    def next_logprobs(self, queries: Queries) -> Answers:
        return self._await(self._engine.next_logprobs, queries)

    def complete(self, drafts: Sequence[Draft]) -> list[list[int]]:
        return self._await(self._engine.complete, drafts)

    def _await(self, compute: Callable[[Any], T], asked: Any) -> T:
        self._card.preparing.release()
        try:
            return self._card.call(self._counted, compute, asked)
        finally:
            self._card.preparing.acquire()

    def _counted(self, compute: Callable[[Any], T], asked: Any) -> T:
        began, before = time.perf_counter(), self._engine.computed_tokens
        answers = compute(asked)
        self.card_seconds += time.perf_counter() - began
        self.computed_tokens += self._engine.computed_tokens - before
        return answers
