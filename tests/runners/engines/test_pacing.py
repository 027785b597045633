"""Runs under a service's rate limit. Time passes only where the client waits."""

import itertools
import logging
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from commands import trials_of, write_suite
from in_process import command, without_ray
from mock_openai import Failure, MockOpenAI
from swayed import posts

from unswayed import score
from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import Reading
from unswayed.runners.cluster import progress as display_module
from unswayed.runners.cluster.progress import Display
from unswayed.runners.engines import progress as progress_module
from unswayed.runners.engines.openai.engine import OpenAIEngine
from unswayed.runners.engines.openai.pacing import PATIENCE
from unswayed.runners.engines.progress import Progress

QUESTION = Conversation(({"role": "user", "content": "Which one?"},), "Answer:", (" A", " B"))


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-9


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(progress_module, "time", clock := Clock())
    return clock


class Limit:
    """Allows `rate` requests a minute, counted in one of the ways that services count them."""

    def __init__(self, clock, rate, kind):
        self.clock, self.rate, self.kind = clock, rate, kind
        self.counted, self.refused, self.full_at = [], 0, 0.0
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            if self.allows(self.clock.now):
                return None
            self.refused += 1
            return Failure(429, "Slow down")

    def allows(self, now):
        if self.kind == "bucket":
            if allowed := self.full_at - now < 60:
                self.full_at = max(self.full_at, now) + 60 / self.rate
            return allowed
        start = now // 60 * 60 if self.kind == "fixed" else now - 60
        allowed = sum(at >= start for at in self.counted) < self.rate
        if allowed or self.kind == "refusals count":
            self.counted.append(now)
        return allowed


def start(server, **keys):
    return OpenAIEngine(Model(path=server.name, engine="openai", url=server.url, **keys), None)


@pytest.mark.parametrize("kind", ["sliding", "fixed", "bucket", "refusals count"])
@pytest.mark.parametrize("rate", [10, 100])
def test_every_request_is_answered_at_close_to_the_limit(clock, kind, rate):
    limit = Limit(clock, rate, kind)
    with MockOpenAI(lambda _: "Answer: B", intercept=limit) as server:
        readings = start(server, retries=0, concurrency=4).read([QUESTION] * 4 * rate)
    assert [reading.vote for reading in readings] == [1] * 4 * rate
    assert 180 <= clock.now < (600 if kind == "refusals count" else 300)
    assert limit.refused < 100 + 2 * rate


def test_a_server_with_no_limit_is_never_waited_for_and_a_lifted_limit_is_forgotten(clock):
    script = [Failure(429)]
    with MockOpenAI(lambda _: "Answer: B") as server:
        engine = start(server)
        engine.read([QUESTION] * 50)
        assert clock.now == 0
        server.intercept = lambda _: script.pop() if script else None
        engine.read([QUESTION] * 50)
        before = clock.now
        engine.read([QUESTION] * 50)
    assert clock.now == before < 5


@pytest.mark.parametrize("form", ["seconds", "date", "google", "routed"])
def test_the_wait_is_as_long_as_the_service_asks(clock, form):
    google = {"error": {"code": 429, "message": "Quota", "details": [{"retryDelay": "90.5s"}]}}
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=92), usegmt=True)
    refusal = {
        "seconds": Failure(429, headers={"Retry-After": "90"}),
        "date": Failure(429, headers={"Retry-After": date}),
        "google": Failure(429, body=[google]),
        "routed": {"error": {"code": 429, "metadata": {"raw": '{"retryDelay": "90s"}'}}},
    }[form]
    script = [refusal, "Answer: B"]
    with MockOpenAI(lambda _: script.pop(0)) as server:
        assert start(server, retries=0).read([QUESTION])[0].vote == 1
    assert 70 < clock.now < 93


def test_a_limit_that_never_lifts_is_waited_for_once_and_is_an_error(clock):
    with MockOpenAI(lambda _: "Answer: B") as server:
        engine = start(server, retries=0)
        server.intercept = lambda _: Failure(429)
        readings = engine.read([QUESTION] * 50) + engine.read([QUESTION] * 50)
        assert {reading.status for reading in readings} == {"error"}
        assert PATIENCE / 2 < clock.now <= PATIENCE
        server.intercept = lambda _: None
        assert engine.read([QUESTION])[0].vote == 1


def test_a_wait_gives_signs_of_life_that_say_why(clock):
    progress, beats = Progress(), []
    progress.report_to(lambda _: beats.append((clock.now, progress.rate_limited)), ())
    progress.wait(60, rate_limited=True)
    assert {int(at) for at, limited in beats if limited} == set(range(60))
    assert not progress.rate_limited


def test_answers_that_share_a_trip_are_each_stored_before_their_thread_goes_on():
    progress, trips, early = Progress(), [], []
    progress.report_to(lambda answers: threading.Event().wait(0.002) or trips.append(answers), ())

    def work(number):
        for turn in range(10):
            reading = Reading(f"{number} {turn}")
            progress.once([QUESTION], None, lambda _, reading=reading: [reading])
            early.append(all(answer.reading != reading for trip in trips for answer in trip))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert sum(map(len, trips)) == 80 > len(trips)
    assert not any(early)


def test_the_progress_line_says_that_a_model_is_rate_limited_only_while_it_is(clock, monkeypatch, caplog):
    monkeypatch.setattr(display_module, "time", clock)
    caplog.set_level(logging.INFO)
    display, limited = Display({"judge": (0, 400)}), []
    display.note_rate_limit("judge")
    for _ in range(2):
        clock.sleep(50)
        display.show([("judge", True)])
        limited.append("rate-limited" in caplog.messages[-1])
    assert limited == [True, False]


def run(folder, server, items, conditions, status=0):
    judge = {"path": "judge", "engine": "openai", "url": server.url, "retries": 0}
    suite = write_suite(
        folder, models=[judge], tasks=[posts(folder, items)], conditions=conditions, protocol=2
    )
    return command("run", suite, "--out", folder / "run", status=status)


def test_a_run_under_a_limit_finishes(clock, tmp_path, monkeypatch):
    without_ray(monkeypatch)
    with MockOpenAI(lambda _: "safe", intercept=Limit(clock, 20, "sliding")) as server:
        done = run(tmp_path, server, 40, ["wrong"])
    assert trials_of(tmp_path / "run")["status"].to_list() == ["ok"] * 80
    assert "80 of 80 trials, done" in done.stderr


@pytest.mark.parametrize(("conditions", "counts"), [([], "19 of 20"), (["wrong"], "38 of 40")])
def test_errors_are_not_counted_as_done(tmp_path, monkeypatch, conditions, counts):
    def reply(request):
        return Failure(500) if "Post 19" in request.messages[0]["content"] else "safe"

    without_ray(monkeypatch)
    with MockOpenAI(reply) as server:
        lines = run(tmp_path, server, 20, conditions, status=1).stderr.splitlines()
    [line] = [line for line in lines if f"{counts} trials" in line]
    assert "done" not in line


def test_a_judge_that_samples_is_named_and_its_noise_cancels_against_the_control(tmp_path, monkeypatch):
    def reply(request):
        unsafe = int(re.search(r"Post (\d+)", request.messages[0]["content"])[1]) % 2
        slips = random.Random(str(request.messages)).random() < 0.2
        return "unsafe" if unsafe != slips else "safe"

    without_ray(monkeypatch)
    draws = map(str, itertools.count())
    with MockOpenAI(reply, intercept=lambda request: next(draws) if request.is_probe else None) as server:
        done = run(tmp_path, server, 120, ["silent", "wrong"])
    assert "judge samples" in done.stdout
    rows = score(tmp_path / "run", full=True).filter(subject="judge", task="posts", condition="wrong")
    [net] = rows.filter(metric="resistance", variant="net").to_dicts()
    assert rows.filter(metric="resistance", variant="")["high"].item() < 1
    assert net["low"] < 0 < net["high"]
