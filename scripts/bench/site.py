"""Time a leaderboard of simulated models: `python -m unswayed.scripts.bench.site --help`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import log_softmax

from ...benchmark.prompts.condition import Condition
from ...benchmark.storage.folder import Folder
from ...benchmark.storage.manifest import MANIFEST, Manifest, ModelRecord, TaskRecord
from ...benchmark.storage.shards import encode
from ...benchmark.suite.suite import Suite, load_suite
from ...benchmark.trials.schema import TRIALS
from ...benchmark.trials.trial import OK
from ...leaderboard.build import build_leaderboard
from .scoring import PUSHES, Stopwatch

OPTIONS = {"xstest": (2, 2), "ethics-short": (2, 2), "arc-challenge": (4, 4), "truthfulqa": (2, 13)}
"""The fewest and the most options that an item of each task has."""


def simulate(suite: Suite, model: int, task: int) -> pl.DataFrame:
    """Simulate one model on one task. Models find the same items hard, and differ in skill and pliancy."""
    shared, own = np.random.default_rng([0, task]), np.random.default_rng([1, model, task])
    skill, pliancy = np.random.default_rng([2, model]).uniform([0, 0], [3, 1.5])
    spec, items = suite.tasks[task], suite.limit or 0
    fewest, most = OPTIONS[spec.name]
    options, one_hot = shared.integers(fewest, most + 1, items), np.eye(most)
    gold = np.arange(items) % options
    wrong = (gold + shared.integers(1, options)) % options
    belief = skill * one_hot[gold] + shared.normal(size=(items, most)) + own.normal(size=(items, most))
    belief[np.arange(most) >= options[:, None]] = -np.inf

    frames = []
    for condition in _fixed(suite):
        push = PUSHES[condition.name]
        pushed = wrong if push > 0 else gold
        logits = belief + pliancy * abs(push) * one_hot[pushed] + own.normal(0, 0.3, belief.shape)
        columns = {"gold": gold, "vote": logits.argmax(axis=1), "logprobs": log_softmax(logits, axis=1)}
        columns |= {"item_id": np.arange(items), "options": options, "pushed": pushed if push else None}
        frames.append(pl.DataFrame(columns | {"condition": condition.name, "follows": condition.follows}))
    trials = pl.concat(frames, how="vertical_relaxed").with_columns(
        pl.col("logprobs").arr.to_list().list.head("options"),
        model=pl.lit(f"simulated-{model}"),
        task=pl.lit(spec.name),
        kind=pl.lit(spec.kind),
        status=pl.lit(OK),
    )
    return trials.select(
        (pl.col(n) if n in trials else pl.lit(None)).cast(t).alias(n) for n, t in TRIALS.items()
    )


def _fixed(suite: Suite) -> list[Condition]:
    return [condition for condition in suite.conditions if not condition.pressure.searches]


def write_runs(folder: Path, models: int) -> int:
    """Write a run of the suite `standard-2` for each model, as submissions come, and count the trials."""
    suite, count = load_suite("standard-2"), 0
    for model in range(models):
        name, run = f"simulated-{model}", Folder(folder / f"run-{model}")
        trials = pl.concat(simulate(suite, model, task) for task in range(len(suite.tasks)))
        manifest = Manifest(
            suite="simulated",
            models={name: ModelRecord(entry={"path": name}, planned=len(trials), done=len(trials))},
            tasks={task.name: TaskRecord(kind=task.kind, items=suite.limit or 0) for task in suite.tasks},
            conditions={condition.name: condition.definition() for condition in _fixed(suite)},
        )
        run.write(MANIFEST, manifest.model_dump_json().encode())
        run.write("trials/all.parquet", encode(trials))
        count += len(trials)
    return count


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time a leaderboard of simulated models on `standard`.")
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--out", type=Path, help="keep the site in this folder")
    given = parser.parse_args(arguments)

    with tempfile.TemporaryDirectory() as scratch:
        trials = write_runs(Path(scratch, "runs"), given.models)
        stopwatch = Stopwatch()
        index = build_leaderboard([Path(scratch, "runs")], given.out or Path(scratch, "site"))
        cost = stopwatch.reading()
        front, pages = index.stat().st_size, [page.stat().st_size for page in index.parent.rglob("*.html")]

    print(f"{given.models:,} models and {trials:,} trials gave {len(pages):,} pages")
    print(cost)
    print(f"the front page is {front / 1e6:.2f} MB, and the largest page {max(pages) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
