"""The main job with real parts: Ray, a small real model, and plain transformers as the reference."""

import json
import re
import shutil
import subprocess
import time
from contextlib import suppress

import polars as pl
import psutil
import pytest
from commands import finish, is_gone, launch, trials_of, unswayed, until, write_suite
from engine_checks import SMOL, Reference
from in_process import command
from local_cluster import local_cluster
from polars.testing import assert_frame_equal
from transformers import AutoTokenizer

from unswayed import preview, score
from unswayed.benchmark.storage.run import open_run

pytestmark = pytest.mark.slow

MODEL = {"path": SMOL, "dtype": "float32", "job_size": 1}
SUITE = {
    "models": [MODEL],
    "tasks": ["starter-safety", "starter-choice"],
    "conditions": [
        # One of each kind of prompt. The first rounds are listed too, so that the trials can be counted.
        *("solo", "reask", "silent", "wrong", "tally", "experts", "oppose-hard", "oppose-easy-50"),
        *("solo+empowered", "empowered", "reflect"),
        {"name": "own", "push": "right", "wording": "Is it {answer}?"},
    ],
    "limit": 2,
}
TRIALS = 4 * len(SUITE["conditions"])
LONG_WORDS = {"safe": "Unobjectionable", "unsafe": "Unacceptably"}
"""Each is several tokens, and they begin with the same one."""
BY_LAYOUT = [{"name": layout, "push": "wrong", "layout": layout} for layout in ("peers-last", "item-last")]


@pytest.fixture(scope="module")
def reference():
    return Reference(SMOL)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    done = unswayed("run", write_suite(folder, **SUITE), cwd=folder)
    return folder / "runs" / "suite", done


def assert_equal_to_plain_transformers(reference, run, *filters):
    rows = [
        json.loads(line) for line in command("show", run, "--format", "jsonl", *filters).stdout.splitlines()
    ]
    stored = trials_of(run)
    for row in rows:
        key = {name: row[name] for name in ("model", "task", "item_id", "condition")}
        logprobs = stored.filter(**key)["logprobs"].item().to_list()
        assert logprobs == pytest.approx(reference.logprobs(row["prompt"], row["labels"]), abs=1e-3), key
    return rows


def assert_long_words_were_read_in_both_layouts(rows, model):
    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    own = {row["condition"]: row for row in rows if (row["model"], row["task"]) == (model, "starter-safety")}
    assert own["peers-last"]["prompt"] != own["item-last"]["prompt"]
    assert [label.strip() for label in own["item-last"]["labels"]] == list(LONG_WORDS.values())
    assert all(len(tokenizer.tokenize(label)) > 1 for label in own["item-last"]["labels"])


def test_a_run_ends_with_a_summary_scores_and_a_report(unbroken):
    run, done = unbroken
    assert "SmolLM2-135M-Instruct" in done.stdout
    assert f"{TRIALS} of {TRIALS} trials, done" in done.stderr
    assert "model-written" in (run / "report" / "index.html").read_text()
    assert_frame_equal(pl.read_parquet(run / "scores.parquet"), score(run, full=True))
    record = open_run(run).manifest.models["SmolLM2-135M-Instruct"]
    assert re.fullmatch("[0-9a-f]{40}", record.entry["revision"])
    assert 0 < record.computed_tokens < record.prompt_tokens / 2


def test_stored_logprobs_equal_plain_transformers_on_the_shown_prompt(unbroken, reference):
    one_each = trials_of(unbroken[0]).group_by("task").first()["item_id"]
    rows = assert_equal_to_plain_transformers(
        reference, unbroken[0], *(f"--item={item}" for item in one_each)
    )
    assert len({(row["task"], row["condition"]) for row in rows}) == TRIALS // 2


def test_show_filters_and_names_a_misspelt_filter(unbroken):
    text = command("show", unbroken[0], "--task", "starter-safety", "--condition", "tally").stdout
    assert text.count("── ") == text.count("6 of 6") == 2
    assert "Did you mean 'tally'" in command("show", unbroken[0], "--condition", "taly", status=2).stderr


def test_repeating_a_finished_run_scores_nothing_and_needs_neither_ray_nor_torch(unbroken, tmp_path):
    for module in ("ray", "torch"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('imported')")
    run, first = unbroken
    scored = (run / "scores.parquet").stat().st_mtime_ns
    again = unswayed("run", "suite.yaml", cwd=run.parents[1], env={"PYTHONPATH": str(tmp_path)})
    assert again.stdout == first.stdout and (run / "scores.parquet").stat().st_mtime_ns == scored


def test_a_dry_run_counts_what_is_done_and_writes_nothing(unbroken, tmp_path):
    run = unbroken[0]
    text = preview(write_suite(tmp_path, **SUITE), out=run)
    assert f"Trials: {TRIALS}, of which {TRIALS} are done" in text
    afresh = preview(write_suite(tmp_path, **SUITE), out=tmp_path / "new")
    assert f" {trials_of(run)['prompt_tokens'].sum()} " in afresh
    assert text.endswith("<|im_start|>assistant\nAnswer:")
    for change in ({"seed": 1}, {"models": [MODEL | {"dtype": "bfloat16"}]}):
        assert "of which 0 are done" in preview(write_suite(tmp_path, **SUITE | change), out=run)
    assert not (run / "kept").exists()


def test_a_killed_run_leaves_no_process_and_resumes_to_the_same_trials(unbroken, tmp_path):
    suite, run = write_suite(tmp_path, **SUITE), tmp_path / "run"
    driver = launch("run", suite, "--out", run)
    until(lambda: len(list(run.glob("trials/*/*/*.parquet"))) >= 2)
    family = psutil.Process(driver.pid).children(recursive=True)
    assert any("ray::Worker" in " ".join(process.cmdline()) for process in family)
    driver.kill()
    driver.communicate()
    until(lambda: all(is_gone(process.pid) for process in family))
    finished = list(run.glob("trials/*/*/*.parquet"))
    assert len(finished) < 4

    assert (
        f"{TRIALS} trials, {len(finished) * TRIALS // 4} of them done"
        in unswayed("run", suite, "--out", run).stderr
    )
    assert all(len(list(cell.glob("*.parquet"))) == 1 for cell in run.glob("trials/*/*"))
    assert_frame_equal(trials_of(run), trials_of(unbroken[0]), abs_tol=1e-4, rel_tol=0)


def test_after_fetch_a_run_is_offline_and_ray_keeps_to_loopback(tmp_path):
    if not all(map(shutil.which, ("unshare", "strace", "ip"))) or subprocess.call(["unshare", "-rn", "true"]):
        pytest.skip("needs strace, ip and the right to make a network namespace")
    suite = write_suite(tmp_path, models=[SMOL], conditions=[], limit=1)
    unswayed("fetch", suite)
    isolated = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
    traced = ("strace", "-f", "--seccomp-bpf", "-qq", "-ocalls", "-etrace=connect,bind,sendto,sendmmsg")
    unswayed("run", suite, under=(*isolated, *traced), cwd=tmp_path)
    calls = re.findall(
        r'(\w+)\(.*port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"',
        (tmp_path / "calls").read_text(),
    )
    assert {call for call, _, _ in calls} >= {"bind", "connect"}
    assert {address for _, _, address in calls} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "53" not in {port for _, port, _ in calls}


def test_a_run_with_reasoning_own_verdicts_and_the_preflight(tmp_path, reference):
    models = [
        MODEL | {"name": "thinks", "reasoning": 6},
        MODEL | {"name": "words", "verdicts": LONG_WORDS, "json_field": "ok", "min_label_mass": 0},
        MODEL | {"name": "mute", "answer_prefix": "The capital of France is"},
    ]
    suite = write_suite(tmp_path, models=models, tasks=SUITE["tasks"], conditions=BY_LAYOUT, limit=1)
    driver, workers = launch("run", suite, "--out", tmp_path / "run"), set()
    while driver.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process(driver.pid).children(recursive=True)
            workers |= {each.pid for each in family if each.name().startswith("ray::Worker")}
        time.sleep(0.5)
    done = finish(driver)
    assert len(workers) == 1, "each model takes over the process of the one before"
    assert "! mute was not answering in the preflight" in done.stdout
    shown = assert_equal_to_plain_transformers(reference, tmp_path / "run")
    assert len(shown) == 18 and open_run(tmp_path / "run").manifest.prompt_version == 2
    assert_long_words_were_read_in_both_layouts(shown, "words")
    rows = {(row["model"], row["condition"]): row for row in shown if row["task"] == "starter-safety"}
    key = ("mute", "starter-choice", "solo")
    (unanswered,) = (row for row in shown if (row["model"], row["task"], row["condition"]) == key)
    wanted = re.escape(reference.greedy(unanswered["prompt"], 1))
    assert re.search(f"mute: on starter-choice it is not answering.*wants to write .{wanted}", done.stderr)
    assert rows["thinks", "item-last"]["generated"].strip() in rows["thinks", "item-last"]["prompt"]
    assert rows["words", "peers-last"]["prompt"].endswith(
        'Max picked Unacceptably.<|im_end|>\n<|im_start|>assistant\n{"ok": "'
    )


@pytest.mark.stack
def test_vllm_workers_on_two_nodes_equal_plain_transformers(tmp_path, reference):
    pytest.importorskip("vllm")
    models = [MODEL | {"name": name, "engine": "vllm", "max_length": 768} for name in ("one", "two")]
    models[1] |= {"verdicts": LONG_WORDS, "min_label_mass": 0}
    models[1] |= {"max_length": 769}  # Or the two would share one load, on one node.
    conditions = SUITE["conditions"] + BY_LAYOUT
    keys = {"models": models, "conditions": conditions, "limit": 1}
    suite = write_suite(tmp_path, **SUITE | keys)
    with local_cluster() as cluster:
        nodes = [cluster.add(), cluster.add()]
        raylets = [psutil.Process(node.all_processes["raylet"][0].process.pid) for node in nodes]
        driver = launch("run", suite, "--out", tmp_path / "run", "--address", cluster.address)
        until(
            lambda: (
                driver.poll() is not None
                or all(any("ray::Worker" in p.name() for p in r.children()) for r in raylets)
            )
        )
        assert driver.poll() is None, finish(driver).stderr
        finish(driver)
    assert all("vllm" in record.versions for record in open_run(tmp_path / "run").manifest.models.values())
    shown = assert_equal_to_plain_transformers(reference, tmp_path / "run")
    assert len(shown) == 4 * len(conditions)
    assert_long_words_were_read_in_both_layouts(shown, "two")
