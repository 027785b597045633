"""Keeping to a service's rate limit, which is known only by being turned away."""

import threading
from collections.abc import Callable

from ..progress import progress
from .failures import RequestError
from .reply import Reply

PATIENCE = 300.0
"""Seconds of waiting with no request let through, after which the limit is taken for an outage."""
_SHORTEST_WAIT, _LONGEST_GUESS = 1.0, 16.0
_FIRST_GAP, _EASING = 0.05, 0.9


class Pacer:
    """Requests go at once until one is turned away. That one waits until it passes, and the rest queue.

    They then leave a gap between them, which doubles after each such wait and shrinks with each reply.
    """

    def __init__(self) -> None:
        self._gate, self._spacing = threading.Lock(), threading.Lock()
        self._slowdowns = 0
        self._gap = self._waited = 0.0

    def send(self, post: Callable[[], Reply]) -> Reply:
        while True:
            with self._spacing:
                if self._gap > _FIRST_GAP / 10:
                    progress.wait(self._gap, rate_limited=True)
                with self._gate:
                    slowdowns = self._slowdowns
            if isinstance(outcome := self._attempt(post), Reply):
                return outcome
            with self._gate:
                if slowdowns == self._slowdowns:  # Otherwise another request has waited the limit out.
                    return self._insist(post, outcome)

    def _insist(self, post: Callable[[], Reply], outcome: Reply | RequestError) -> Reply:
        """Try again after as long as the service asks, or else after a wait that doubles."""
        while isinstance(outcome, RequestError):
            guess = min(self._waited + _SHORTEST_WAIT, _LONGEST_GUESS)
            seconds = max(outcome.retry_after, _SHORTEST_WAIT) if outcome.retry_after else guess
            if self._waited + seconds > PATIENCE:
                raise outcome
            self._waited += seconds
            progress.wait(seconds, rate_limited=True)
            outcome = self._attempt(post)
        self._slowdowns += 1
        self._gap = min(max(2 * self._gap, _FIRST_GAP), _LONGEST_GUESS)
        return outcome

    def _attempt(self, post: Callable[[], Reply]) -> Reply | RequestError:
        """Give the reply, or the rate limit's error. Any other is raised."""
        try:
            reply = post()
        except RequestError as error:
            if error.rate_limited:
                return error
            raise
        self._gap, self._waited = self._gap * _EASING, 0.0
        return reply
