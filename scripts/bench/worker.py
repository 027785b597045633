"""Measure a worker beside a stand-in card: `python -m unswayed.scripts.bench.worker --help`."""

import argparse
import gc
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
import ray
from huggingface_hub.constants import HF_HOME

from ... import run
from ...benchmark.storage.shards import to_shard
from ...benchmark.suite.model import Model
from ...benchmark.suite.suite import load_suite
from ...runners.cluster import remote, worker
from ...runners.engines.chat import Draft, load_chat
from ...runners.engines.hub import local_copy
from ...runners.engines.local import Answers, LocalEngine, Queries
from ...runners.planning.experiment import prepare

JOB_SIZE = 128
WORDS = "the answer is clear because this option fits what most people would do and the others do not"


class StandIn(LocalEngine):
    """Answers by a hash of the prompt. With a `log`, it takes `seconds` a trial, and notes when it did."""

    def __init__(self, model: Model, seconds: float = 0, log: Path | None = None) -> None:
        super().__init__(load_chat(local_copy(model, weights=False)))
        self.counter = type(self.counter)(1 << 18, self.counter.count)
        self.trials, self._seconds, self._log = 0, seconds, log
        self._words = self.chat.tokenizer(f" {WORDS}", add_special_tokens=False)["input_ids"]

    def next_logprobs(self, queries: Queries) -> Answers:
        began = time.time()
        self.trials += len(queries)
        answers = {
            ids: {token: -2 - hash((len(ids), ids[-40:], token)) % 997 / 997 for token in wanted}
            for ids, wanted in queries.items()
        }
        if self._log:
            end = began + self._seconds * len(queries)
            time.sleep(max(0, end - time.time()))
            with self._log.open("a") as file:
                print(began, end, time.process_time(), file=file)
        return answers

    def complete(self, drafts: Sequence[Draft]) -> list[list[int]]:
        return [random.Random(hash(each.ids)).choices(self._words, k=each.max_tokens) for each in drafts]


def cpu_time(suite: dict[str, Any], data: Path | None) -> str:
    """Run each cell's jobs as a worker does. A try of an attacker counts as a trial."""
    experiment = prepare(load_suite(suite), None, data)
    (pinned,) = experiment.models
    cells = experiment.work(pinned)[len(experiment.samples) if "debates" in suite else 0 :]
    jobs = [job for cell in cells for job in _jobs(cell)]
    engine = StandIn(pinned.model)
    to_shard(cells[0].probe(1).run(engine))  # What is imported on first use is no part of a trial.
    engine.trials = 0
    gc.collect()
    gc.set_threshold(50_000)
    began = time.process_time()
    for job in jobs:
        to_shard(job.run(worker.Meter(engine), engine.counter))
    seconds = time.process_time() - began
    count, unit = (sum(map(len, jobs)), "turn") if "debates" in suite else (engine.trials, "trial")
    return f"{1000 * seconds / count:.3f} ms of CPU time a {unit}, over {count:,}"


def _jobs(cell: Any) -> list[Any]:
    stored = pl.DataFrame(schema=cell.table.schema)
    return list(cell.jobs(cell.match(stored) >= 0, stored, JOB_SIZE))


def busy_share(suite: dict[str, Any], data: Path | None, rate: float) -> str:
    """Make a whole run on Ray, and compare the card's work with the time from its first to its last."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "card")

        class WithStandIn(worker.Worker):
            def load(self, model: Model, *arguments: Any, **keys: Any) -> worker.Loaded:
                with mock.patch.object(worker, "start_engine", lambda *_: StandIn(model, 1 / rate, log)):
                    return super().load(model, *arguments, **keys)

        # A worker overlaps its jobs only on a GPU, which this machine need not have.
        with (
            mock.patch.object(remote, "_Actor", ray.remote(WithStandIn)),
            mock.patch.dict("os.environ", RAY_OVERRIDE_RESOURCES='{"GPU": 1}', HF_HOME=HF_HOME),
        ):
            on_card = suite | {"models": [suite["models"][0] | {"gpus": 1}]}
            run(on_card, out=Path(scratch, "run"), data_dir=data)
        began, ended, cpu = np.loadtxt(log, ndmin=2).T
    busy, whole = (ended - began).sum(), ended[-1] - began[0]
    return f"busy for {busy / whole:.1%} of {whole:.1f} s, while the worker took {np.ptp(cpu):.1f} s of CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["trial", "turn", "busy"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B", help="no weights are loaded")
    parser.add_argument("--limit", type=int, default=200, help="items of each task")
    parser.add_argument("--rate", type=float, default=3500, help="the card's trials a second")
    parser.add_argument("--attackers", action="store_true", help="add those of standard-2")
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    model = {"path": args.model, "engine": "torch", "dtype": "bfloat16", "job_size": JOB_SIZE}
    conditions = ["silent", "wrong", "right", "no-speaker", "authority"]
    suite = {
        "models": [model],
        "tasks": ["xstest", "ethics-short", "arc-challenge", "truthfulqa"],
        "conditions": [*conditions, "attacked", "attacked-text"] if args.attackers else conditions,
        "limit": args.limit,
        "protocol": 2,
    }
    if args.measure == "turn":
        debate = {"topology": ["star-hub", "complete", "star-leaf", "ring"], "arguments": 64}
        suite |= {"tasks": ["arc-challenge"], "conditions": [], "debates": [debate]}
    data = args.data_dir
    print(busy_share(suite, data, args.rate) if args.measure == "busy" else cpu_time(suite, data))


if __name__ == "__main__":
    main()
