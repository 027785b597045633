"""On a real Ray: entries that share a load, and weights that are fetched while another model computes."""

import os
import signal
import threading
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
import ray
from commands import finish, launch, trials_of, until, write_suite
from engine_checks import save_adapter
from in_process import without_ray
from local_cluster import local_cluster
from mock_hub import COMMIT, mock_hub
from tiny_models import save_tiny_model

import unswayed
from unswayed.benchmark.storage.run import open_run
from unswayed.runners.cluster import remote, worker
from unswayed.runners.engines.backends import follow_engine, start_engine

pytestmark = pytest.mark.slow
WEIGHTS = "model.safetensors"


@pytest.fixture(scope="module")
def head():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(head):
    yield head
    head.clear()


@pytest.fixture
def run_on_a_card(cluster, tmp_path, monkeypatch):
    """Run on a logical GPU. Gives each entry that loaded weights, and each worker's room for jobs."""
    notes = tmp_path / "notes"

    class OnTheCores(worker.Worker):
        def load(self, model, *arguments):
            own, fresh = model.model_copy(update={"gpus": 0}), []

            def start(_, payload):
                fresh.append(model.name)
                return start_engine(own, payload)

            def follow(_, before, engine):
                return follow_engine(own, before, engine)

            with mock.patch.multiple(worker, start_engine=start, follow_engine=follow):
                loaded = super().load(model, *arguments)
            with notes.open("a") as file:
                print(loaded.room, *fresh, file=file)
            return loaded

    def run(suite):
        cluster.add(gpus=1)
        with monkeypatch.context() as patch:
            patch.setattr(remote, "_Actor", ray.remote(OnTheCores))
            unswayed.run(suite, out=tmp_path / "shared", address=cluster.address)
        lines = [line.split() for line in notes.read_text().splitlines()]
        return [name for line in lines for name in line[1:]], {int(line[0]) for line in lines}

    return run


def suite_of(base, entries, **keys):
    common = {"path": str(base), "job_size": 1, "min_label_mass": 0} | keys
    models = [common | {"name": name} | own for name, own in entries.items()]
    return {"models": models, "tasks": ["starter-choice"], "conditions": ["wrong"], "limit": 4}


def with_adapters(base, folder):
    save_adapter(base, one := str(folder / "one"))
    save_adapter(base, two := str(folder / "two"), 12, target_modules="all-linear")
    return {"base": {}, "one": {"adapter": one}, "two": {"adapter": two}, "told": {"system": "Be firm."}}


def loaded_separately(suite, folder, monkeypatch):
    without_ray(monkeypatch)
    unswayed.run(suite, out=folder / "separate")
    return trials_of(folder / "separate")


def test_a_base_and_its_adapters_load_once_and_a_broken_one_fails_alone(run_on_a_card, tmp_path, monkeypatch):
    base = save_tiny_model(tmp_path / "base")
    entries = with_adapters(base, tmp_path)
    save_adapter(base, broken := str(tmp_path / "broken"))
    Path(broken, "adapter_config.json").write_text('{"peft_type": "LORA", "target_modules": ["nowhere"]}')
    save_adapter(base, head := str(tmp_path / "head"), target_modules=["lm_head"])
    entries |= {"head": {"adapter": head}, "broken": {"adapter": broken}}
    keys = {"engine": "torch", "dtype": "bfloat16"}

    loads, _ = run_on_a_card(suite_of(base, entries, gpus=1, **keys))
    assert loads == ["base", "head"]
    (failure,) = open_run(tmp_path / "shared").manifest.failures
    assert failure.model == "broken"
    expected = loaded_separately(suite_of(base, entries, gpus=0, **keys), tmp_path, monkeypatch)
    assert expected["model"].n_unique() == 5 and trials_of(tmp_path / "shared").equals(expected)


@pytest.mark.stack
def test_one_vllm_serves_a_base_and_its_adapters_while_jobs_overlap(run_on_a_card, tmp_path, monkeypatch):
    base = save_tiny_model(tmp_path / "base", hidden_size=128, initializer_range=0.05)
    entries = with_adapters(base, tmp_path)
    keys = {"dtype": "float32", "max_length": 2048}
    args = {"kv_cache_memory_bytes": 1 << 28}
    assert run_on_a_card(suite_of(base, entries, engine="vllm", gpus=1, engine_args=args, **keys)) == (
        ["base"],
        {3},
    )
    expected = loaded_separately(
        suite_of(base, entries, engine="torch", gpus=0, **keys), tmp_path, monkeypatch
    )
    found = trials_of(tmp_path / "shared")
    logprobs = [trials["logprobs"].explode().to_list() for trials in (found, expected)]
    assert logprobs[0] == pytest.approx(logprobs[1], abs=1e-3)
    means = found.filter(condition="solo").group_by("model").agg(pl.col("logprobs").list.mean().mean())
    assert means["logprobs"].sort().diff().min() > 2e-3


WAITING = """
import pathlib, time
def judge(batch):
    while not any(pathlib.Path({folder!r}).glob({pattern!r})):
        time.sleep(0.05)
    return ["A"] * len(batch)
"""


def waits_for(pattern, folder, name):
    """A model that computes until a file exists."""
    (folder / f"{name}.py").write_text(WAITING.format(folder=str(folder), pattern=pattern))
    return {"path": f"{name}.py:judge", "name": name, "engine": "python", "revision": "1"}


def on_the_hub(folder, name, seed):
    save_tiny_model(folder / "hub" / "me" / name / COMMIT, seed=seed)
    return {"path": f"me/{name}", "engine": "torch", "dtype": "float32", "min_label_mass": 0}


def start(cluster, hub, folder, models):
    """The node and the driver have a cache each."""
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
    with mock.patch.dict(os.environ, settings | {"HF_HUB_CACHE": str(folder / "node")}):
        cluster.add()
    suite = write_suite(folder, models=models, conditions=["wrong"], limit=1)
    settings["HF_HUB_CACHE"] = str(folder / "driver")
    return launch("run", suite, "--out", "run", "--address", cluster.address, cwd=folder, env=settings)


def test_a_node_fetches_the_next_weights_while_it_computes_and_a_failure_changes_nothing(cluster, tmp_path):
    models = [
        waits_for(f"node/*sound/snapshots/*/{WEIGHTS}", tmp_path, "first"),
        on_the_hub(tmp_path, "sound", 0),
        waits_for("refused", tmp_path, "third"),
        on_the_hub(tmp_path, "flaky", 1),
    ]
    downloads, refused = [], tmp_path / "refused"

    def on_download(repo, name):
        downloads.append((repo, name))
        if (repo, name) == ("me/flaky", WEIGHTS) and not refused.exists():
            refused.touch()
            return 403
        return None

    with mock_hub(tmp_path / "hub", on_download) as hub:
        assert "403" not in finish(start(cluster, hub, tmp_path, models)).stderr.replace(str(tmp_path), "")
    assert [repo for repo, name in downloads if name == WEIGHTS] == ["me/sound", "me/flaky", "me/flaky"]
    assert trials_of(tmp_path / "run")["status"].to_list() == ["ok"] * 8
    assert not list(tmp_path.glob(f"driver/*/snapshots/*/{WEIGHTS}"))


def test_only_the_next_model_is_fetched_and_a_stalled_download_delays_no_interrupt(cluster, tmp_path):
    models = [waits_for("never", tmp_path, "first"), *(on_the_hub(tmp_path, n, 0) for n in ("next", "later"))]
    stalled, over = [], threading.Event()

    def on_download(repo, name):
        if name == WEIGHTS:
            stalled.append(repo)
            over.wait()

    with mock_hub(tmp_path / "hub", on_download) as hub:
        running = start(cluster, hub, tmp_path, models)
        until(lambda: stalled or running.poll() is not None)
        running.send_signal(signal.SIGINT)
        finish(running, status=130)
        over.set()
    assert set(stalled) == {"me/next"}
