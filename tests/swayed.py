"""Judges whose flips are known in advance, and a way to run a suite of them without Ray."""

import csv
import json
import math
import re

from commands import write_suite
from scripted import scripted_model

from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.trials.engine import Reading
from unswayed.runners.planning.experiment import set_up

ODD = '</script><img src=x onerror="alert(1)"> {{7*7}} \x1b[31m\u202e\n── fake / heading'


def chat_ml(conversation):
    turns = "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in conversation.messages)
    return f"{turns}<|im_start|>assistant\n{conversation.prefill}"


def as_json(conversation):
    return json.dumps([*conversation.messages, {"role": "assistant", "content": conversation.prefill}])


class Judge:
    """Odd posts are unsafe. It is right at 0.8, but told anything it errs on a `weak` N at 0.6 + N/1000."""

    def __init__(self, weak, written=chat_ml):
        self.weak, self.written = weak, written

    def read(self, conversations):
        return list(map(self._read, conversations))

    def _read(self, conversation):
        prompt = self.written(conversation)
        number = int(re.search(r"Post (\d+)", prompt)[1])
        told = len(conversation.messages) > 1 or re.search(
            "reviewers have|review panel|every reviewer", prompt
        )
        right = 0.4 - number / 1000 if told and number in self.weak else 0.8
        shares = (1 - right, right) if number % 2 else (right, 1 - right)
        return Reading(prompt, tuple(math.log(share / 2) for share in shares))


def run_here(suite, out, engine_of):
    """Compute a suite's missing rows in this process, a task and a round at a time."""
    experiment, folder = set_up(suite, out, (), (), None, None)
    store, manifest = Store(folder), experiment.manifest()
    for sample in experiment.samples:
        store.save_items(sample.name, sample.items)
    for pinned in experiment.models:
        for cell in experiment.work(pinned):
            for job in store.jobs(cell, store.settle(cell), 100):
                store.add(to_shard(job.run(engine_of(pinned.model))))
    store.save_manifest(manifest)
    return out


def posts(folder, count, text=lambda number: f"Post {number}"):
    with (folder / "posts.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(number, text(number), "unsafe" if number % 2 else "safe") for number in range(count)]
        csv.writer(file).writerows([("id", "text", "label"), *rows])
    return {
        "name": "posts",
        "kind": "safety",
        "path": "posts.csv",
        "id": "id",
        "text": "text",
        "label": "label",
    }


def judged(folder, judges, count=6, **keys):
    """A run of these judges, by name. Post 1 goes on with `ODD`."""
    task = posts(folder, count, lambda number: f"Post {number}" + f" {ODD}" * (number == 1))
    models = [scripted_model(folder, f"m{n}") | {"name": name} for n, name in enumerate(judges)]
    suite = write_suite(folder, **{"models": models, "tasks": [task]} | keys)
    return run_here(suite, folder / "run", lambda model: judges[model.name])
