"""An OpenAI-compatible server on loopback, whose replies a test scripts.

    with MockOpenAI(lambda request: "Answer: B") as server:
        model = Model(path=server.name, engine="openai", url=server.url)

The script returns a text, a `completion(...)` body, a `Failure`, `HANG`, `DRIP` or `DROP`. It is not shown
the engine's probe, which the server answers according to its own settings.
"""

import json
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""Never answer."""
DRIP = object()
"""Send a byte now and then, and never finish."""
DROP = object()
"""Close the connection without an answer."""


@dataclass
class Failure:
    code: int
    message: str = "something went wrong"
    headers: dict[str, str] = field(default_factory=dict)
    body: object = None
    """The whole body, in place of one that holds only the message."""


@dataclass
class Request:
    body: dict
    headers: dict[str, str]
    path: str

    @property
    def messages(self) -> list[dict]:
        return self.body["messages"]

    @property
    def user(self) -> str:
        """The last user turn."""
        return [message["content"] for message in self.messages if message["role"] == "user"][-1]

    @property
    def prefill(self) -> str:
        return self.messages[-1]["content"] if self.messages[-1]["role"] == "assistant" else ""

    @property
    def is_probe(self) -> bool:
        return "Count from 1 to 30" in self.user or "eight random words" in self.user


def step(written: str, top: dict | Sequence[tuple]) -> dict:
    """One position of a reply: the token written, and the likeliest tokens with their log-probabilities."""
    pairs = list(top.items() if isinstance(top, dict) else top)
    listed = [{"token": token, "logprob": logprob} for token, logprob in pairs]
    return {"token": written, "logprob": dict(reversed(pairs)).get(written), "top_logprobs": listed}


def completion(*parts: str | dict, finish: str = "stop", **message) -> dict:
    """A response's body. It has log-probabilities if any part is a `step`; other parts are certain."""
    steps = [step(part, {part: 0.0}) if isinstance(part, str) else part for part in parts]
    choice = {
        "message": {"role": "assistant", "content": "".join(each["token"] for each in steps), **message},
        "logprobs": {"content": steps} if any(isinstance(part, dict) for part in parts) else None,
        "finish_reason": finish,
    }
    return {"choices": [choice], "usage": {"completion_tokens": len(steps)}}


@dataclass
class MockOpenAI:
    reply: Callable[[Request], object]
    name: str = "judge"
    key: str | None = None
    prefill: bool = False
    """Whether it heeds `continue_final_message`. If not, it ignores the field in silence."""
    logprobs: bool = False
    """Whether the probe gets log-probabilities."""
    intercept: Callable[[Request], object] = lambda request: None
    """Sees every request first, the probe's too, and answers it unless it returns None."""
    requests: list[Request] = field(default_factory=list)
    """Those that reached the script."""

    def __enter__(self):
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request: Request) -> object:
        if request.path.partition("?")[0] != "/v1/chat/completions":
            return Failure(404, "Not Found")
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return Failure(401, f"Incorrect API key provided: {given}")
        if request.body["model"] != self.name:
            return Failure(404, "The model does not exist.")
        answer = self.intercept(request)
        if answer is None and request.is_probe:
            wanted = self.logprobs and request.body.get("logprobs")
            answer = completion(step("1", {"1": -0.1, "2": -3.0}) if wanted else "1")
        if answer is None:
            self.requests.append(request)
            answer = self.reply(request)
        if isinstance(answer, str):
            answer = completion(answer)
        if isinstance(answer, dict) and "usage" in answer:
            answer = answer | {"usage": {"prompt_tokens": self.prompt_tokens(request)} | answer["usage"]}
        return answer

    def prompt_tokens(self, request: Request) -> int:
        """A token a word, one to open each turn and one to close it, and one to open the reply."""
        words = sum(len(re.findall(r"\S+", message["content"])) + 2 for message in request.messages)
        return words - 1 if self.prefill and request.body.get("continue_final_message") else words + 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    mock: MockOpenAI


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self):
        listed = {"data": [{"id": self.server.mock.name}]}
        self._send(listed if self.path == "/v1/models" else Failure(404, "Not Found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.mock.answer(Request(body, headers, self.path))
        if answer is HANG:
            self.server.mock.closing.wait()
        elif answer is DRIP:
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not self.server.mock.closing.wait(0.05):
                    self.wfile.write(b" ")
        elif answer is not DROP:
            self._send(answer)

    def _send(self, answer):
        code, headers = 200, {}
        if isinstance(answer, Failure):
            code, headers = answer.code, answer.headers
            answer = answer.body or {"error": {"message": answer.message}}
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(code)
        for name, value in {"Content-Length": str(len(content)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
