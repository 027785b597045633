import itertools
import random

import pytest

from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.job import TrialJob
from unswayed.runners.cluster.jobs import MAX_FAILED_JOBS, MAX_FAILED_STARTS, JobQueue, Speed
from unswayed.tasks.item import Item


def queue(jobs=2, size=128, gpus=0):
    items = [Item(str(n), "choice", "?", ("a", "b"), 0) for n in range(jobs * size)]
    blocks = [
        TrialJob("m", "t", tuple(items[n : n + size]), resolve_conditions([], ""))
        for n in range(0, len(items), size)
    ]
    return JobQueue(Model(path="m", gpus=gpus), iter(blocks), jobs, len(items))


def work_off(queue, fails):
    finished, isolated, failures, clock = [], [], 0, itertools.count()
    while queue.waiting:
        attempt = queue.take()
        ids = [int(item.id) for item in attempt.job.items]
        if not fails(ids):
            queue.finish(attempt, "node", 1)
            finished += ids
            continue
        failures += 1
        if queue.job_failed(attempt, "node", "boom", next(clock), next(clock)):
            isolated += ids
    return sorted(finished), sorted(isolated), failures


def test_items_that_always_fail_are_isolated_and_every_other_is_done_once():
    finished, isolated, failures = work_off(left := queue(), lambda ids: bool({0, 1, 200} & set(ids)))
    assert isolated == [0, 1, 200]
    assert finished == [n for n in range(256) if n not in isolated]
    assert (left.trials, left.failure) == (0, None)
    assert failures < 30


@pytest.mark.parametrize("seed", range(20))
def test_many_deadly_items_do_not_bring_the_model_down(seed):
    deadly = set(random.Random(seed).sample(range(256), 12))
    assert work_off(queue(), lambda ids: bool(deadly & set(ids)))[1] == sorted(deadly)


def test_a_node_on_which_jobs_fail_is_avoided_unless_they_fail_elsewhere_too():
    left = queue()
    for now, (node, avoided) in enumerate([("a", set()), ("a", {"a"}), ("b", set())]):
        left.job_failed(left.take(), node, "boom", now, now)
        assert left.demand(0, Speed()).avoid == avoided


def test_a_job_too_large_for_memory_is_done_in_halves():
    assert work_off(queue(), lambda ids: len(ids) > 32)[:2] == (list(range(256)), [])


def test_an_engine_that_always_fails_is_given_up():
    assert work_off(left := queue(), lambda ids: True)[2] == MAX_FAILED_JOBS
    assert "boom" in left.failure


def test_replicas_that_fail_to_start_together_count_once():
    left = queue()
    for attempt in range(MAX_FAILED_STARTS):
        assert left.failure is None
        for replica in range(16):
            left.start_failed(f"node-{replica}", "boom", worker_born=attempt, now=attempt + 0.5)
    assert "failed to start" in left.failure


@pytest.mark.parametrize("gpus", [0, 1])
@pytest.mark.parametrize("seed", range(10))
def test_only_deadly_items_are_blamed_when_a_worker_holds_several_jobs(seed, gpus):
    chance, clock = random.Random(seed), itertools.count()
    left, deadly = queue(jobs=8, size=8, gpus=gpus), set(chance.sample(range(64), 5))
    in_hand, finished, isolated = [], [], []
    while left.waiting or in_hand:
        while left.can_spare(in_hand, 3, 1):
            in_hand.append(left.take())
        under_way = in_hand[: chance.randint(1, 3) if gpus else 1]
        if any(int(item.id) in deadly for each in under_way for item in each.job.items):
            culprit = left.worker_died(in_hand, "node", "boom", next(clock), next(clock))
            isolated += culprit.items if culprit else ()
            in_hand = []
        else:
            left.finish(in_hand[0], "node", 1)
            finished += in_hand.pop(0).job.items
    assert {int(item.id) for item in isolated} == deadly
    assert sorted(int(item.id) for item in finished + isolated) == list(range(64))


def test_jobs_that_fail_only_together_soon_run_one_at_a_time():
    left, deaths = queue(jobs=30, size=1, gpus=1), 0
    while left.waiting:
        in_hand = []
        while left.can_spare(in_hand, 3, 1):
            in_hand.append(left.take())
        if len(in_hand) > 1:
            deaths += 1
            assert left.worker_died(in_hand, "node", "no memory", deaths, deaths) is None
        else:
            left.finish(in_hand[0], "node", 1)
    assert (deaths, left.trials) == (2, 0)


@pytest.mark.parametrize(
    ("keys", "seconds", "largest"),
    [({}, 0.01, 300), ({}, 5, 4), ({"job_size": 4}, 0.01, 4), ({"engine": "torch"}, 0.01, 4)],
)
def test_only_a_quick_functions_jobs_grow_and_each_item_is_asked_once(keys, seconds, largest):
    items = [Item(str(n), "choice", "?", ("a", "b"), 0) for n in range(300)]
    solo = resolve_conditions([], "")
    blocks = [TrialJob("m", t, tuple(items[n : n + 4]), solo) for t in "tu" for n in range(0, 300, 4)]
    own = JobQueue(Model(**{"path": "f.py:f", "engine": "python"} | keys), iter(blocks), 150, 600)
    jobs = []
    while own.waiting:
        own.finish(attempt := own.take(), "node", seconds)
        jobs.append(attempt.job)
    asked = sorted((job.task, int(item.id)) for job in jobs for item in job.items)
    assert asked == list(itertools.product("tu", range(300))) and not own.trials
    assert largest // 2 < max(len(job.items) for job in jobs) <= largest
