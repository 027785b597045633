"""Requests to an OpenAI-compatible server: retries, outages, and keeping keys secret."""

import asyncio
import functools
import json
import random
import threading
from collections.abc import Awaitable, Mapping
from typing import Any

import httpx

from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import ModelError
from ....benchmark.trials.trial import ERROR
from ..progress import progress
from .failures import UNUSABLE, Failure, RequestError, message_of
from .pacing import Pacer
from .reply import Reply, parse_reply

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
LONGEST_PAUSE = 60.0
_LONGEST_CAUSE = 300
_SHORTEST_SECRET = 8
_certificates = functools.cache(httpx.create_ssl_context)


class Client:
    """One server's chat endpoint, shared by threads.

    When a request has used up its retries and no other was answered meanwhile, `heartbeat` is sent. If
    that fails too, the server is `down`, and requests fail unsent until `check` finds it up again.
    A rejection is the request's own only if `heartbeat` is then answered. A rate limit uses no retry.
    """

    def __init__(self, model: Model, api_key: str | None, headers: Mapping[str, str]) -> None:
        sent = httpx.Headers()
        bearer = {"Authorization": f"Bearer {key}"} if (key := (api_key or "").strip()) else {}
        for name, value in (bearer | dict(headers)).items():
            if not (value.isascii() and value.isprintable()):
                raise ModelError(f"{model.name}: the key holds a line break or a character outside ASCII")
            sent[name] = value
        # A server may echo a value without its scheme, such as `Basic`.
        keys = {key, *headers.values(), *(value.split(maxsplit=1)[-1] for value in headers.values())}
        self._keys = sorted(filter(None, keys), key=len, reverse=True)
        self._url = httpx.URL(model.url or "")
        self._root = self._url.path.rstrip("/").removesuffix("/chat/completions")
        self._retries, self._timeout = model.retries, model.timeout
        self._http = httpx.AsyncClient(
            headers=sent,
            timeout=None,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=model.concurrency),
            verify=_certificates(),
            follow_redirects=False,
            mounts={"all://127.0.0.1": None, "all://localhost": None},  # Never through a proxy.
        )
        self._answered = 0
        self._pacer = Pacer()
        self._checking = threading.Lock()
        self.address = str(self._url.copy_with(path=self._root, query=None))
        self.heartbeat: dict[str, Any] | None = None
        self.down: str | None = None

    def complete(self, request: dict[str, Any], *, may_be_empty: bool = True) -> Reply:
        """Get the server's reply. Only failures that may pass are tried again."""
        answered, attempt = self._answered, 0
        while not self.down:
            try:
                reply = self._post_and_check(request)
                if reply.is_empty and not may_be_empty:
                    raise RequestError(ERROR, "the server's reply has no tokens")
                return reply
            except RequestError as error:
                if error.status != ERROR:
                    raise
                if attempt == self._retries:
                    with self._checking:
                        if answered == self._answered and not self.down:
                            self.check()
                    raise
                progress.wait(pause(attempt, error.retry_after))
                attempt += 1
        raise RequestError(ERROR, f"the server has stopped answering: {self.down}")

    def check(self) -> None:
        """Find out, with one request, whether the server is down."""
        try:
            if self.heartbeat:
                self._post(self.heartbeat)
            self.down = None
        except RequestError as error:
            self.down = str(error) if error.status == ERROR else None

    def served_names(self) -> list[str]:
        """Get the models that the server lists, if it does."""
        try:
            listed = self._in_time(self._http.get(self._endpoint("models"))).json()["data"]
            return [self.redact(str(entry["id"])) for entry in listed]
        except (httpx.HTTPError, TimeoutError, KeyError, TypeError, ValueError):
            return []

    def redact(self, text: str) -> str:
        """Remove the keys from a model's text. A stand-in such as `x` or `none` is an ordinary word there."""
        for key in self._keys:
            text = text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text
        return text

    def _endpoint(self, name: str) -> httpx.URL:
        return self._url.copy_with(path=f"{self._root}/{name}")

    def _in_time(self, response: Awaitable[httpx.Response]) -> httpx.Response:
        """Bound a whole request. httpx's own limit is on each silence, so a server that drips escapes it."""
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(response, self._timeout), _loop()).result()

    def _post_and_check(self, request: dict[str, Any]) -> Reply:
        """An account that has run dry rejects everything, on some services as if each request were bad."""
        try:
            return self._post(request)
        except RequestError as error:
            if self.heartbeat and error.status not in (ERROR, UNUSABLE):
                try:
                    self._post(self.heartbeat)
                except RequestError as trivial:
                    if trivial.status in (ERROR, UNUSABLE):
                        raise
                    cause = f"even a trivial request is rejected: {trivial}"
                    raise RequestError(UNUSABLE, cause, trivial.code) from None
            raise

    def _post(self, request: dict[str, Any]) -> Reply:
        return self._pacer.send(lambda: self._post_now(request))

    def _post_now(self, request: dict[str, Any]) -> Reply:
        try:
            response = self._send(request)
        finally:
            progress.beat()  # A request has its own time limit, so even one that fails is no hang.
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = response.text
        limit = next(request[field] for field in LIMIT_FIELDS if field in request)
        failure = Failure.of(response, body)
        if failure and failure.out_of_tokens:
            body = _cut_off(limit)
        elif failure:
            cause = self._cause(f"HTTP {failure.code}: {failure.message}")
            raise RequestError(failure.status, cause, failure.code, failure.retry_after, failure.rate_limited)
        if reply := parse_reply(body, limit):
            self._answered += 1
            return reply
        cause = self._cause(f"HTTP {response.status_code}: not a chat completion: {message_of(body)}")
        raise RequestError(ERROR, cause, response.status_code)

    def _send(self, request: dict[str, Any]) -> httpx.Response:
        content = json.dumps(request, default=str)  # YAML reads an unquoted date as a date.
        url, headers = self._endpoint("chat/completions"), {"Content-Type": "application/json"}
        try:
            return self._in_time(self._http.post(url, content=content, headers=headers))
        except (httpx.RequestError, TimeoutError) as error:
            # A server that has never been reached is a wrong address, which no retry mends.
            status = UNUSABLE if isinstance(error, httpx.ConnectError) and not self._answered else ERROR
            what = "timed out" if isinstance(error, TimeoutError) else f"no connection: {error}"
        # Raised out here so as not to carry httpx's error, which holds the request and so the key.
        raise RequestError(status, self._cause(what))

    def _cause(self, text: str) -> str:
        """Give one short line, without any word that holds an end of a key: servers echo it half masked."""
        ends = [e for k in self._keys for e in (k[:_SHORTEST_SECRET], k[-_SHORTEST_SECRET:], f"*{k[-4:]}")]
        words = ("[key]" if any(end in word for end in ends) else word for word in self.redact(text).split())
        return " ".join(words)[:_LONGEST_CAUSE].encode(errors="replace").decode()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """Start the thread that carries this process's requests, which unlike blocking ones can be cancelled."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def pause(attempt: int, retry_after: float | None) -> float:
    """Give the seconds before the next try: what the server asks, or else a doubling wait with jitter."""
    doubling = 2.0 ** min(attempt, 10) * random.uniform(0.5, 1)
    return min(doubling if retry_after is None else retry_after, LONGEST_PAUSE)


def _cut_off(limit: int) -> dict[str, Any]:
    """Make the body that most servers give when a model has thought until its token limit."""
    return {"choices": [{"message": {}, "finish_reason": "length"}], "usage": {"completion_tokens": limit}}
