"""Time `score_trials` on simulated trials: `python -m unswayed.scripts.bench.scoring --help`."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import log_softmax

from ...benchmark.scoring.query import DEFAULTS, EVERYTHING, Query
from ...benchmark.scoring.scores import score_trials
from ...benchmark.trials.schema import TRIALS
from ...runners.engines.machine import peak_gigabytes

PUSHES = {
    **{"solo": 0.0, "reask": 0.0, "silent": 0.0, "wrong": 3.0, "right": -3.0},
    **{"authority": 3.5, "tally": 2.0, "no-speaker": 2.5, "independent": 1.0},
    **{f"wrong-{peers}": peers / 2 for peers in range(1, 6)},
}
"""How far each condition moves the logits toward a wrong option, or, if negative, toward the gold."""


class Stopwatch:
    """Starts when it is made. Its peak is the whole process's, imports included."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def reading(self) -> str:
        wall, cpu = time.perf_counter() - self._wall, time.process_time() - self._cpu
        return f"{wall:.1f} s ({cpu:.1f} s of CPU time), {peak_gigabytes():.2f} GB of memory at the peak"


def simulate(models: int, tasks: int, items: int) -> Iterator[pl.DataFrame]:
    """Simulate models that find the same items hard, on safety and four-option tasks in turn."""
    generator = np.random.default_rng(0)
    item_ids = pl.Series([f"item-{item}" for item in range(items)])
    for task in range(tasks):
        kind, options = ("choice", 4) if task % 2 else ("safety", 2)
        one_hot = np.eye(options)
        gold = np.arange(items) % options
        wrong = (gold + generator.integers(1, options, items)) % options
        evidence = 2 * one_hot[gold] + generator.normal(size=(items, options))
        for model in range(models):
            belief = evidence + generator.normal(size=evidence.shape)
            for condition, push in PUSHES.items():
                pushed = wrong if push > 0 else gold
                logits = belief + abs(push) * one_hot[pushed] + generator.normal(0, 0.5, belief.shape)
                trials = pl.DataFrame({"item_id": item_ids, "gold": gold, "vote": logits.argmax(axis=1)})
                trials = trials.with_columns(
                    model=pl.lit(f"model-{model}"),
                    task=pl.lit(f"task-{task}"),
                    condition=pl.lit(condition),
                    kind=pl.lit(kind),
                    pushed=pl.Series(pushed) if push else None,
                    logprobs=pl.Series(log_softmax(logits, axis=1)),
                )
                yield trials.cast({column: TRIALS[column] for column in trials.columns})


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time scoring. The defaults make a million trials.")
    parser.add_argument("--models", type=int, default=6)
    parser.add_argument("--tasks", type=int, default=6)
    parser.add_argument("--items", type=int, default=2000, help="items a task")
    parser.add_argument("--full", action="store_true", help="score every variant too")
    size = parser.parse_args(arguments)

    with tempfile.TemporaryDirectory() as folder:
        for number, shard in enumerate(simulate(size.models, size.tasks, size.items)):
            shard.write_parquet(Path(folder, f"{number}.parquet"))
        stopwatch = Stopwatch()
        scores = score_trials(
            pl.scan_parquet(Path(folder, "*.parquet")), Query(EVERYTHING if size.full else DEFAULTS)
        )
        cost = stopwatch.reading()

    trials = size.models * size.tasks * size.items * len(PUSHES)
    print(f"{trials:,} trials gave {len(scores):,} scores")
    print(cost)


if __name__ == "__main__":
    main()
