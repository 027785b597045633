"""Measure the driver on a plan of ten million trials: its memory, a resume, and how fast it takes results in.

The stored trials are made up, with the right fingerprints.
Usage: PYTHONPATH=tests python tests/drills/scale.py
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from commands import launch, write_suite
from local_cluster import local_cluster
from scripted import scripted_model

from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import encode, shard_name
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.fingerprint import fingerprints, setup_hash
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.runners.planning.experiment import prepare

MODELS, TASKS, ITEMS, JOB = 20, 6, 6500, 128
CONDITIONS = [each.name for each in load_suite("standard-2").conditions if not each.pressure.searches]


def made_up(cell):
    chance, solo, frames = np.random.default_rng(0), None, []
    for condition in cell.conditions:
        setup = setup_hash(cell.identity, condition, cell.seed, cell.pool, cell.protocol)
        logprobs = -1 - chance.exponential(size=(ITEMS, 2))
        hashes = fingerprints(setup, cell.hashes) if solo is None else fingerprints(setup, *solo)
        solo = solo or (hashes, logprobs.argmax(1))
        columns = {"item_id": [item.id for item in cell.items], "gold": [item.gold for item in cell.items]}
        columns |= {"vote": logprobs.argmax(1), "logprobs": logprobs, "fingerprint": hashes}
        columns["job"] = np.arange(ITEMS) // JOB
        constants = {"model": cell.model, "task": cell.task, "condition": condition.name}
        constants |= {"kind": "safety", "status": "ok"}
        constants |= {name: None for name in TRIALS if name not in columns | constants}
        frames.append(
            pl.DataFrame(columns).with_columns(**{k: pl.lit(v) for k, v in constants.items()}).cast(TRIALS)
        )
    return [job.select(TRIALS.names()) for job in pl.concat(frames).partition_by("job")]


def store_most_of_a_run(folder):
    """Everything but the last model's last two tasks."""
    for task in range(TASKS):
        rows = (
            {"text": f"Item {n} of task {task}. " + "Some words. " * 20, "bad": n % 2} for n in range(ITEMS)
        )
        (folder / f"{task}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    tasks = [
        {"name": f"t{n}", "kind": "safety", "path": f"{n}.jsonl", "text": "text", "label": "bad", "unsafe": 1}
        for n in range(TASKS)
    ]
    models = [scripted_model(folder, f"m{n}", min_label_mass=0) for n in range(MODELS)]
    suite = write_suite(folder, models=models, tasks=tasks, conditions=CONDITIONS)
    store, experiment = Store(Folder(folder / "run")), prepare(load_suite(suite), None, None)
    store.save_manifest(experiment.manifest())
    for cell in [cell for pinned in experiment.models for cell in experiment.cells(pinned)][:-2]:
        for trials in made_up(cell):
            store.folder.write(f"trials/{shard_name(trials)}", encode(trials))
    return suite


def peak_gigabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6


def main(folder):
    suite = store_most_of_a_run(folder)
    with local_cluster() as cluster:
        cluster.add(gpus=1)
        began = time.monotonic()
        driver = launch("run", suite, "--out", folder / "run", "--address", cluster.address)
        process = psutil.Process(driver.pid)
        plan = next(line for line in driver.stderr if "of them done" in line).strip()
        print(f"{plan}: found in {time.monotonic() - began:.0f} s from the command's start", flush=True)
        next(line for line in driver.stderr if "running" in line or "tokens/s" in line)
        before = sum(process.cpu_times()[:2])
        next(line for line in driver.stderr if line.endswith("done\n"))
        seconds, trials = sum(process.cpu_times()[:2]) - before, 2 * ITEMS * len(CONDITIONS)
        print(f"{trials:,} trials took {seconds:.1f} s of driver CPU: {trials / seconds:,.0f} a second")
        print(f"{peak_gigabytes(driver.pid):.2f} GB at the driver's peak, up to scoring")
        driver.terminate()
        driver.wait()
    assert open_run(folder / "run").missing() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else None) as scratch:
        main(Path(scratch))
