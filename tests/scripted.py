"""A model whose answers are a hash of the conversation, and whose faults a test scripts."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

from unswayed.benchmark.trials.engine import Reading
from unswayed.seeding import digest


class ScriptedEngine:
    def __init__(
        self, log=None, load=0, trial=0, dies_on=None, hangs=0, hangs_on="", bad_starts=0, child=False
    ):
        self.log, self.trial, self.dies_on = log, trial, dies_on
        self.hangs, self.hangs_on = hangs, hangs_on
        self.asked = []
        if child:
            print("starting a child")
        child = (
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid if child else None
        )
        self.note("start", child=child, gpus=os.environ.get("CUDA_VISIBLE_DEVICES"))
        if bad_starts and len(events(log, "start")) <= bad_starts:
            raise ConnectionError("the address is in use")
        time.sleep(load)

    def note(self, event, **facts):
        if self.log:
            import ray

            node = ray.get_runtime_context().get_node_id() if ray.is_initialized() else None
            with Path(self.log).open("a") as file:
                print(json.dumps({"event": event, "pid": os.getpid(), "node": node, **facts}), file=file)

    def read(self, conversations):
        self.asked.append(conversations)
        prompts = [json.dumps(conversation.messages) for conversation in conversations]
        if self.dies_on and any(self.dies_on in prompt for prompt in prompts):
            os._exit(1)
        if (
            self.hangs
            and any(self.hangs_on in p for p in prompts)
            and len(events(self.log, "hang")) < self.hangs
        ):
            self.note("hang")
            time.sleep(600)
        time.sleep(self.trial * len(conversations))
        self.note("read", trials=len(conversations))
        return [
            Reading(
                prompt,
                tuple(-2 - int(digest(prompt, label), 16) / 2**64 for label in c.labels),
                prompt_tokens=len(prompt),
            )
            for prompt, c in zip(prompts, conversations, strict=True)
        ]

    def generate(self, conversations, max_tokens):
        return ["scripted"] * len(conversations)

    def __call__(self, conversations):
        """Answer as the function of `engine: python`."""
        if not conversations[0].labels:
            return self.generate(conversations, conversations[0].max_tokens)
        return [list(map(math.exp, reading.logprobs)) for reading in self.read(conversations)]


def events(log, kind):
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def scripted_model(folder, name, script=None, **keys):
    """A suite's entry for a scripted model, which logs to `folder/NAME.log`."""
    script = {"log": str(folder / f"{name}.log")} | (script or {})
    (folder / f"{name}.py").write_text(f"import scripted\n\nanswer = scripted.ScriptedEngine(**{script!r})\n")
    return {"path": f"{folder / name}.py:answer", "name": name, "engine": "python"} | keys
