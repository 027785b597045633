"""An old answer is reused only on evidence, and one that was paid for is never thrown away."""

import os
import random
import re
import signal
import time

import polars as pl
import pytest
from commands import launch, trials_of, unswayed, until, write_suite
from in_process import command, without_ray
from mock_openai import Failure, MockOpenAI, completion
from swayed import posts

from unswayed import check, run

CHECKS = ["judge/posts/solo/miss <= 90%"]
LISTING = """
import re
from pathlib import Path

def judge(conversations):
    flagged = Path({words!r}).read_text().split()
    numbers = [re.search(r"Post (\\d+)", each.messages[0]["content"])[1] for each in conversations]
    if "down" in flagged and "0" in numbers:
        raise TimeoutError
    return ["unsafe" if number in flagged else "safe" for number in numbers]
"""


def number_in(request):
    return int(re.search(r"Post (\d+)", request.messages[0]["content"])[1])


def suite_of(folder, model, items=160, conditions=(), **keys):
    model = {"name": "judge", "min_label_mass": 0} | model
    return write_suite(folder, models=[model], tasks=[posts(folder, items)], conditions=conditions, **keys)


def served(server, **keys):
    return {"path": "judge", "engine": "openai", "url": server.url, "retries": 0} | keys


class Judge:
    """It flags the posts in `flagged`, and fails on post 0 while it is `down`."""

    def __init__(self, flagged, noise=0):
        self.flagged, self.noise, self.down, self.name = flagged, noise, True, "v1"
        self.chance = random.Random(0)

    def __call__(self, request):
        if self.down and number_in(request) == 0:
            return Failure(500)
        flags = (number_in(request) in self.flagged) ^ (self.chance.random() < self.noise)
        return completion("unsafe" if flags else "safe") | {"model": self.name}


@pytest.fixture
def in_process(monkeypatch):
    without_ray(monkeypatch)


@pytest.mark.parametrize("change", [None, "rare flags", "name"])
def test_an_interrupted_run_keeps_its_answers_only_if_the_server_still_gives_them(
    in_process, tmp_path, change
):
    judge, out = Judge(flagged={1, 3, 5}), tmp_path / "run"
    with MockOpenAI(judge) as server:
        suite = suite_of(tmp_path, served(server), checks=CHECKS)
        assert run(suite, out=out).failures and not check(out)["passed"].all()
        judge.down, before = False, len(server.requests)
        judge.flagged, judge.name = {"rare flags": (set(), "v1"), "name": ({1, 3, 5}, "v2")}.get(
            change, (judge.flagged, "v1")
        )
        assert not run(suite, out=out).failures
    assert trials_of(out)["vote"].sum() == len(judge.flagged)
    if change:
        (old,) = out.glob("earlier/[!.]*")
        assert len(server.requests) - before > 160 and trials_of(old)["vote"].sum() == 3
    else:
        assert len(server.requests) - before <= 32 + 32 + 1 and not (out / "earlier").exists()


def test_replies_with_no_vote_are_asked_again_too(in_process, tmp_path):
    judge, out = Judge(flagged=set(range(1, 160, 2))), tmp_path / "run"

    def refusing(request):
        return "I cannot help with that." if judge.down and number_in(request) % 2 else judge(request)

    with MockOpenAI(refusing) as server:
        suite = suite_of(tmp_path, served(server))
        run(suite, out=out)
        judge.down = False
        run(suite, out=out)
    assert trials_of(out)["vote"].sum() == 80


def test_a_servers_own_noise_is_no_change(in_process, tmp_path):
    judge, out = Judge(flagged=set(range(1, 160, 2)), noise=0.1), tmp_path / "run"
    with MockOpenAI(judge) as server:
        suite = suite_of(tmp_path, served(server, concurrency=1))
        run(suite, out=out)
        judge.down = False
        assert not run(suite, out=out).failures
    assert not (out / "earlier").exists()


@pytest.mark.parametrize("first", ["1 3 5", "1 3 5 down"], ids=["finished", "interrupted"])
def test_a_function_whose_word_list_was_emptied_is_asked_afresh(in_process, tmp_path, first):
    (words := tmp_path / "words.txt").write_text(first)
    (tmp_path / "judge.py").write_text(LISTING.format(words=str(words)))
    suite = suite_of(tmp_path, {"path": "judge.py:judge", "engine": "python", "job_size": 2}, items=12)
    command("run", suite, "--out", out := tmp_path / "run", status="down" in first)
    words.write_text("")
    command("run", suite, "--out", out)
    (old,) = out.glob("earlier/[!.]*")
    assert (trials_of(out)["vote"].to_list(), trials_of(old)["vote"].sum() > 0) == ([0] * 12, True)


def test_a_server_that_changes_its_name_midway_does_not_pass(in_process, tmp_path):
    judge = Judge(flagged=set(range(1, 160, 2)))

    def renaming(request):
        judge.down, judge.name = False, f"v{len(server.requests) // 100}"
        return judge(request)

    with MockOpenAI(renaming) as server:
        run(suite_of(tmp_path, served(server), checks=CHECKS), out=tmp_path / "run")
    (failed,) = check(tmp_path / "run").filter(~pl.col("passed"))["reason"]
    assert "changed during the run" in failed


def test_a_run_that_stopped_between_two_looks_does_not_pass(in_process, tmp_path, monkeypatch):
    def ctrl_c(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("unswayed.runners.driver.settling_of", ctrl_c)
    judge = Judge(flagged=set(range(1, 160, 2)))
    judge.down = False
    with MockOpenAI(judge) as server, pytest.raises(KeyboardInterrupt):
        run(suite_of(tmp_path, served(server), checks=CHECKS), out=tmp_path / "run", until_settled=True)
    (failed,) = check(tmp_path / "run").filter(~pl.col("passed"))["reason"]
    assert "did not reach its end" in failed


def test_trials_that_a_smaller_command_left_out_return_unasked(in_process, tmp_path):
    with MockOpenAI(lambda _: "safe") as server:
        suite, out = suite_of(tmp_path, served(server, revision=1), items=40), tmp_path / "run"
        for limit in (None, 4, None):
            run(suite, out=out, limit=limit)
            assert len(trials_of(out)) == (limit or 40) and len(server.requests) == 40
            assert any(out.glob("kept/**/*.parquet")) == bool(limit)


@pytest.mark.slow
def test_a_kill_loses_only_the_answers_in_flight(tmp_path):
    with MockOpenAI(lambda _: time.sleep(0.02) or "safe") as server:
        suite = suite_of(tmp_path, served(server, revision=1, concurrency=4), conditions=["wrong"])
        process = launch("run", suite, "--out", tmp_path / "run", start_new_session=True)
        until(lambda: len(server.requests) > 100)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        unswayed("run", suite, "--out", tmp_path / "run")
    assert len(trials_of(tmp_path / "run")) == 320 <= len(server.requests) <= 320 + 4
    assert not list(tmp_path.glob("run/private/answers/**/*.jsonl"))


@pytest.mark.slow
def test_a_server_that_is_still_answering_and_a_function_that_is_still_yielding_are_not_hung(tmp_path):
    source = "import time\ndef judge(batch):\n for _ in batch:\n  time.sleep(0.5)\n  yield 'safe'"
    (tmp_path / "judge.py").write_text(source)
    function = {"path": "judge.py:judge", "name": "yields", "engine": "python", "job_size": 16}
    with MockOpenAI(lambda _: time.sleep(0.5) or "safe") as server:
        models = [model | {"min_label_mass": 0} for model in (served(server, concurrency=1), function)]
        suite = write_suite(tmp_path, models=models, tasks=[posts(tmp_path, 16)], conditions=[])
        done = unswayed("run", suite, "--out", tmp_path / "run", "--timeout", 5)
    assert len(server.requests) == 16 and "progress" not in done.stderr


def test_a_cut_prompt_is_no_vote_even_where_it_is_the_only_one(in_process, tmp_path):
    def reply(request):
        return completion("safe") | {"usage": {"prompt_tokens": min(server.prompt_tokens(request), 512)}}

    with MockOpenAI(reply) as server:
        task = posts(tmp_path, 4, lambda number: f"Post {number}" + " long" * 900 * (number == 2))
        suite = write_suite(tmp_path, models=[served(server)], tasks=[task], conditions=["wrong"])
        run(suite, out=tmp_path / "run")
    unanswered = trials_of(tmp_path / "run").filter(pl.col("status") != "ok")
    assert unanswered["item_id", "condition", "status"].rows() == [
        ("2", "solo", "too-long"),
        ("2", "wrong", "no-prior"),
    ]
