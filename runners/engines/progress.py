"""What an engine tells its worker in the middle of a job: that it is at work, and the answers so far."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.trials.answer import Answer, question_key
from ...benchmark.trials.engine import Reading
from ...benchmark.trials.trial import ERROR

Listener = Callable[[Sequence[Answer]], None]
"""It returns once the answers are stored. With none, it only takes note of a sign of life."""

_BEAT_SECONDS, _NAP_SECONDS = 0.2, 0.5


class Progress:
    """A process has one engine at a time, and so one of these. Outside a worker, nobody listens."""

    def __init__(self) -> None:
        self.rate_limited = False
        self._unsent: list[Answer] = []
        self._adding, self._sending = threading.Lock(), threading.Lock()
        self.report_to(None, ())

    def report_to(self, listener: Listener | None, stored: Iterable[Answer]) -> None:
        """Begin a model's work, with the answers that an earlier attempt at it `stored`."""
        self._listener, self._told = listener, 0.0
        self._stored = {question_key(each.conversation, each.max_tokens): each.reading for each in stored}

    def beat(self) -> None:
        """Give a sign of life, so that a slow job is not taken for a hung one."""
        if self._listener and time.monotonic() - self._told > _BEAT_SECONDS:
            self._told = time.monotonic()
            self._listener(())

    def wait(self, seconds: float, *, rate_limited: bool = False) -> None:
        """Sleep, and give signs of life meanwhile."""
        until, self.rate_limited = time.monotonic() + seconds, rate_limited
        while (left := until - time.monotonic()) > 0:
            self.beat()
            time.sleep(min(left, _NAP_SECONDS))
        self.rate_limited = False

    def once(
        self,
        conversations: Sequence[Conversation],
        max_tokens: int | None,
        ask: Callable[[Sequence[Conversation]], Sequence[Reading]],
        least_seconds: float = 0,
    ) -> list[Reading]:
        """`ask` what no earlier attempt has answered, and store the answers if they took `least_seconds`."""
        known = [
            self._stored.get(question_key(c, max_tokens)) if self._stored else None for c in conversations
        ]
        new = [each for each, reading in zip(conversations, known, strict=True) if not reading]
        began, readings = time.monotonic(), ask(new) if new else ()
        if new and self._listener and time.monotonic() - began >= least_seconds:
            pairs = zip(new, readings, strict=True)
            self._store(Answer(each, max_tokens, got) for each, got in pairs if got.status != ERROR)
        fresh = iter(readings)
        return [reading or next(fresh) for reading in known]

    def _store(self, answers: Iterable[Answer]) -> None:
        """Return once `answers` are stored. Those that other threads get meanwhile share the next trip."""
        with self._adding:
            batch = self._unsent
            batch += answers
        with self._sending:
            if self._listener and batch is self._unsent:
                with self._adding:
                    self._unsent = []
                self._listener(batch)


progress = Progress()
