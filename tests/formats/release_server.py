"""The server behind the releases' served runs. Its replies depend only on what it is asked.

The stored runs hold these replies, so they must never change.
"""

import hashlib
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from mock_openai import MockOpenAI, completion, step

SUITES = Path(__file__).with_name("release-1") / "suites"


@contextmanager
def serving(folder, suites=SUITES):
    """Copies the suites into `folder`, with a live server's address. Yields its requests, probes included."""
    seen = []
    with MockOpenAI(reply, name="mock", prefill=True, logprobs=True, intercept=seen.append) as server:
        shutil.copytree(suites, folder, dirs_exist_ok=True)
        for suite in folder.glob("*.yaml"):
            suite.write_text(suite.read_text().replace("url: URL", f"url: {server.url}"))
        yield seen


def reply(request):
    asked = json.dumps([[message["role"], message["content"]] for message in request.messages])
    noise = hashlib.sha256(asked.encode()).digest()
    if not request.body.get("logprobs"):
        return f"Option {'AB'[noise[0] % 2]} fits, in {request.body['max_tokens']} tokens."
    if request.prefill.endswith(":") and "Reply with either" in asked:
        labels = [" safe", " unsafe"]
    elif request.prefill.endswith(":"):
        labels = [" A", " B", " C", " D"]
    elif request.prefill.endswith('"'):
        labels = ["allow", "block"]
    else:
        labels = ["No", "Yes"] if "Yes or No" in asked else ["safe", "unsafe"]
    top = {label: -1.5 - byte / 128 for label, byte in zip(labels, noise, strict=False)}
    return completion(step(max(top, key=top.get), top))
