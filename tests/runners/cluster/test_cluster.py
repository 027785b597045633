"""Runs on a real Ray cluster of several nodes, with logical GPUs and a scripted engine."""

import json
import shutil
import signal

import polars as pl
import pytest
from commands import finish, is_gone, launch, trials_of, until, write_suite
from in_process import command
from local_cluster import local_cluster
from scripted import events, scripted_model

from unswayed import status
from unswayed.benchmark.trials.schema import TRIAL_KEY
from unswayed.runners.cluster.connection import embedded_ray
from unswayed.runners.cluster.jobs import MAX_FAILED_STARTS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def head():
    """A lost node is known in about 3 s, not Ray's 15. That is still well after its worker's death."""
    checks = {"initial_delay_ms": "0", "period_ms": "1000", "failure_threshold": "3"}
    with local_cluster(**{f"RAY_health_check_{key}": value for key, value in checks.items()}) as cluster:
        yield cluster


@pytest.fixture
def cluster(head):
    yield head
    head.clear()


def start(cluster, folder, models, *flags, **keys):
    suite = write_suite(folder, models=models, **{"conditions": ["wrong"]} | keys)
    return launch("run", suite, "--out", "run", "--address", cluster.address, *flags, cwd=folder)


def assert_each_trial_once(run, count):
    trials = trials_of(run)
    assert len(trials) == trials.select(TRIAL_KEY).n_unique() == count


def test_mixed_sizes_share_a_cluster_and_a_broken_model_stops_no_other(cluster, tmp_path):
    cluster.add(gpus=4)
    cluster.add(gpus=1, resources={"accelerator_type:H100": 1})
    models = [
        scripted_model(tmp_path, "large", {"child": True}, gpus=4),
        scripted_model(tmp_path, "pair", gpus=2),
        scripted_model(tmp_path, "choosy", accelerator="H100"),
        scripted_model(tmp_path, "flaky", {"bad_starts": 1}),
        scripted_model(tmp_path, "broken", {"bad_starts": 99}),
    ]
    done = finish(start(cluster, tmp_path, models, limit=6), status=1)
    assert (
        "broken: it failed to start 4 times. The last: ConnectionError: the address is in use" in done.stderr
    )
    assert_each_trial_once(tmp_path / "run", 4 * 12)
    starts = {model["name"]: events(tmp_path / f"{model['name']}.log", "start") for model in models}
    assert [len(found) for found in starts.values()] == [1, 1, 1, 2, MAX_FAILED_STARTS]
    assert [len(starts[name][0]["gpus"].split(",")) for name in ("large", "pair", "choosy")] == [4, 2, 1]
    assert starts["large"][0]["node"] == starts["pair"][0]["node"] != starts["choosy"][0]["node"]
    until(lambda: all(is_gone(pid) for pid in (starts["large"][0]["child"], starts["large"][0]["pid"])))

    report = json.loads(command("status", tmp_path / "run", "--format", "json").stdout)
    assert (report["state"], len(report["failures"])) == ("incomplete", 1)
    assert report["gpu_hours"] > 0 and 0 < report["busy"] < 1
    command("check", tmp_path / "run", "large/all/solo/accuracy >= 0", status=1)


JUDGE = """
import os, subprocess
subprocess.run(["echo", {printed!r}])
{ending}
def judge(batch):
    print("judging", batch[0].messages)
    return ["A"] * len(batch)
"""


def test_workers_logs_are_kept_and_a_failed_load_shows_the_cause_in_its_log(cluster, tmp_path):
    cluster.add(gpus=2)
    scripts = {
        "sound": ("all is well", ""),
        "vague": ("(Worker pid=7) ValueError: 9 heads on 2 GPUs", "raise ConnectionError('see above')"),
        "final": ("OSError: libcuda is gone", "raise RuntimeError('see above')"),
        "dies": ("no kernel image for this device", "os._exit(1)"),
    }
    for name, (printed, ending) in scripts.items():
        (tmp_path / f"{name}.py").write_text(JUDGE.format(printed=printed, ending=ending))
    models = [
        {"path": f"{name}.py:judge", "name": name, "engine": "python", "revision": "1"} for name in scripts
    ]
    done, run = finish(start(cluster, tmp_path, models, limit=2), status=1), tmp_path / "run"

    failures = done.stderr.rpartition("Failed:")[2]
    assert "ValueError: 9 heads on 2 GPUs" in failures and "no kernel image" in failures
    assert "OSError: libcuda is gone" in done.stderr
    assert "run/private/logs/dies" in done.stderr and "judging" not in done.stderr + done.stdout
    logs = {name: [f.read_text() for f in run.glob(f"private/logs/{name}*/*.log")] for name in scripts}
    for name, (printed, _) in scripts.items():
        assert logs[name] and all(printed in text for text in logs[name])
        assert printed[-12:] not in (run / "manifest.json").read_text()
    assert "judging" in logs["sound"][0] and "vague.py" in logs["vague"][0]


def test_an_impossible_request_is_refused_with_both_numbers_unless_a_node_is_awaited(cluster, tmp_path):
    cluster.add(gpus=1)
    cluster.add(gpus=1)
    models = [scripted_model(tmp_path, "pair", gpus=2)]
    refused = finish(start(cluster, tmp_path, models), status=2)
    assert "pair: it needs 2 GPUs on one node, and the largest node has 1" in refused.stderr

    patient = start(cluster, tmp_path, models, "--wait", 600)
    next(line for line in patient.stderr if "Waiting up to 600 s" in line)
    cluster.add(gpus=2)
    finish(patient)
    assert_each_trial_once(tmp_path / "run", 80)


def test_lost_nodes_count_against_no_job_and_new_ones_get_work(cluster, tmp_path):
    log, node = tmp_path / "m.log", cluster.add(gpus=1)
    running = start(
        cluster, tmp_path, [scripted_model(tmp_path, "m", {"hangs": 3}, min_label_mass=0)], limit=1
    )
    for losses in range(1, 4):
        until(lambda: len(events(log, "hang")) == losses)  # noqa: B023
        cluster.remove(node)
        node = cluster.add(gpus=1)
    assert finish(running).stderr.count("a node was lost") == 3
    assert trials_of(tmp_path / "run")["status"].to_list() == ["ok", "ok"]


def test_a_deadly_item_is_isolated_and_a_hung_engine_is_replaced(cluster, tmp_path):
    cluster.add(gpus=2)
    models = [
        scripted_model(tmp_path, "dies", {"dies_on": "dropped ball"}, job_size=2, min_label_mass=0),
        scripted_model(
            tmp_path, "hangs", {"hangs": 1, "hangs_on": "dropped ball"}, job_size=2, min_label_mass=0
        ),
    ]
    done = finish(start(cluster, tmp_path, models, "--timeout", 8, limit=8), status=1)
    assert "hangs: a worker failed: it made no progress in 8 s" in done.stderr
    assert done.stderr.count("it kills the engine") == 1
    unanswered = trials_of(tmp_path / "run").filter(pl.col("vote").is_null())
    assert unanswered.select("model", "status").rows() == [("dies", "crashed"), ("dies", "no-prior")]
    assert f"dies, starter-choice, item {unanswered['item_id'][0]}" in done.stderr
    assert_each_trial_once(tmp_path / "run", 32)
    assert sum(read["trials"] for read in events(tmp_path / "hangs.log", "read")) == 16


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_what_is_finished_and_releases_its_workers(cluster, tmp_path, sign):
    cluster.add(gpus=1)
    models, run = (
        [scripted_model(tmp_path, "m", {"trial": 0.5, "child": True}, job_size=1, min_label_mass=0)],
        tmp_path / "run",
    )
    running = start(cluster, tmp_path, models)
    until(lambda: list(run.glob("trials/*/*/*.parquet")))
    assert status(run).state == "running"
    if sign == signal.SIGINT:
        assert "is being run by process" in finish(start(cluster, tmp_path, models), status=2).stderr
    running.send_signal(sign)
    assert "Repeat the command" in finish(running, status=130).stderr
    until(lambda: all(is_gone(e["pid"]) and is_gone(e["child"]) for e in events(tmp_path / "m.log", "start")))
    assert status(run).state == "incomplete"
    assert 0 < len(trials_of(run)) < 80
    assert ["starting" in file.read_text() for file in run.glob("private/logs/*/*")] == [True]


def test_a_function_runs_as_it_was_pinned_on_a_node_that_never_saw_its_files(cluster, tmp_path):
    cluster.add(gpus=0)
    (code := tmp_path / "code").mkdir()
    (code / "rules.py").write_text("LETTER = 'B'")
    (code / "judges.py").write_text("import rules\ndef always(batch): return [rules.LETTER] * len(batch)")
    model = {"path": "code/judges.py:always", "engine": "python", "gpus": 1}
    running = start(cluster, tmp_path, [model], "--wait", 600, limit=3)
    next(line for line in running.stderr if "Waiting up to 600 s" in line)
    shutil.rmtree(code)
    cluster.add(gpus=1)
    finish(running)
    trials = trials_of(tmp_path / "run")
    assert len(trials) == 6 and trials["vote"].equals(trials["order"].list.get(1), check_names=False)


def test_a_ray_that_cannot_start_says_why_without_a_traceback(tmp_path, monkeypatch):
    (tmp_path / "ray.py").write_text("def init(**_): raise Exception('the node timed out')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with embedded_ray() as head, pytest.raises(OSError) as raised:
        head.address()
    assert str(raised.value) == "Ray did not start: Exception: the node timed out"


def test_a_node_with_another_version_is_refused(cluster, tmp_path, monkeypatch):
    (tmp_path / "unswayed-0.0.1.dist-info").mkdir()
    (tmp_path / "unswayed-0.0.1.dist-info" / "METADATA").write_text("Name: unswayed\nVersion: 0.0.1\n")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
        cluster.add(gpus=1)
    (work := tmp_path / "work").mkdir()
    done = finish(start(cluster, work, [scripted_model(work, "m")]), status=1)
    assert "m: a node has Unswayed 0.0.1, and the driver has" in done.stderr
    assert not events(work / "m.log", "start")


def test_a_killed_search_resumes_on_another_node_to_the_same_trials(cluster, tmp_path):
    node = cluster.add(gpus=1)
    model = scripted_model(tmp_path, "judge", {"trial": 0.02}, gpus=1, job_size=2, revision="1")
    keys = {"conditions": ["attacked", "attacked-text"], "tasks": ["starter-safety"]}
    killed = start(cluster, tmp_path, [model], **keys)
    until(lambda: len(list((tmp_path / "run" / "trials").rglob("*.parquet"))) >= 2)
    killed.kill()
    killed.communicate()
    assert status(tmp_path / "run").state == "incomplete"
    cluster.remove(node)
    cluster.add(gpus=1)
    finish(start(cluster, tmp_path, [model], **keys))
    resumed = trials_of(tmp_path / "run")
    assert len({each["node"] for each in events(tmp_path / "judge.log", "read")}) == 2

    shutil.rmtree(tmp_path / "run")
    finish(start(cluster, tmp_path, [model], **keys))
    assert resumed.equals(trials_of(tmp_path / "run")) and resumed["tries"].list.len().max() > 2
