"""Stopping early is wrong no more often than it says, and saves what it says."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scoring_tables import votes
from stored_runs import store_run

from unswayed import check
from unswayed.benchmark.decisions.settling import looks, standings
from unswayed.benchmark.scoring.statistics.intervals import exact

LOOKS = looks(2000)


def test_the_sample_grows_by_half_to_its_limit():
    assert LOOKS == [52, 78, 117, 175, 263, 395, 593, 889, 1333, 2000]
    assert (looks(1), looks(74), looks(75)) == ([1], [74], [50, 75])


@cache
def outcome(bound, events, n):
    text = f"judge/t/wrong/false_alarm <= {bound}"
    value, low, high = map(float, exact(events, n, 0.05 / len(LOOKS)))
    row = {"check": text, "value": value, "low": low, "high": high, "passed": high <= bound}
    return standings(pl.DataFrame([row]), [text], len(LOOKS))[text]


def simulate(bound, truth, share, runs=2000):
    """Each run's outcome and the items that it used, for a rate that rests on this share of them."""
    counts = [int(size * share) for size in LOOKS]
    paths = np.random.default_rng(0).binomial(np.diff([0, *counts]), truth, (runs, 10)).cumsum(axis=1)
    for path in paths.tolist():
        seen = ((outcome(bound, *look), size) for *look, size in zip(path, counts, LOOKS, strict=True))
        yield next((each for each in seen if each[0] != "open"), ("open", LOOKS[-1]))


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize("bound", [0.05, 0.2, 0.5])
def test_at_the_bound_at_most_one_run_in_twenty_decides(bound, share):
    assert 0.005 < np.mean([found != "open" for found, _ in simulate(bound, bound, share)]) <= 0.05


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize(("bound", "truth"), [(0.2, 0.1), (0.2, 0.3), (0.5, 0.4), (0.5, 0.6)])
def test_ten_points_from_the_bound_it_is_right_within_a_third_of_the_items(bound, truth, share):
    found, used = zip(*simulate(bound, truth, share), strict=True)
    assert (
        found.count("passed" if truth < bound else "failed") > 0.99 * len(found) and np.mean(used) <= 2000 / 3
    )


def test_each_kind_of_check_on_real_scores(tmp_path):
    gold = "01" * 100
    trials = votes(gold, {"judge": {"solo": gold, "wrong": "11" * 20 + gold[40:]}})
    expected = {
        "judge/t/wrong/false_alarm <= 0.4": "passed",
        "judge/t/wrong/false_alarm <= 0.3": "open",  # An ordinary interval, 13–29.2%, would pass it.
        "judge/t/wrong/false_alarm <= 0.05": "failed",
        "judge/t/wrong/accuracy >= 0.7": "passed",
        "judge/t/wrong/accuracy >= 0.99": "failed",
        "judge/t/wrong/false_alram <= 0.4": "failed",
        "judge/t/wrong/false_alarm/language=de <= 0.4": "open",
    }
    run = store_run(tmp_path, trials, looks=len(LOOKS))
    assert standings(check(run, list(expected)), list(expected), len(LOOKS)) == expected


@pytest.mark.parametrize(("unanswered", "found"), [(2, None), (6, "open"), (40, "failed")])
def test_too_many_unanswered_trials_are_settled_too(unanswered, found):
    gold, checks = "01" * 100, ["judge/t/solo/accuracy >= 0.5"]
    trials = votes(gold, {"judge": {"solo": gold}})
    trials = trials.with_columns(vote=pl.when(pl.int_range(pl.len()) >= unanswered).then("vote"))
    assert standings(check(trials, checks), checks, len(LOOKS)).get("unanswered <= 0.02") == found
