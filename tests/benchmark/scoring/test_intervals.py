"""Intervals in closed form, against scipy and worked examples."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest
from scoring_tables import scored, votes

from unswayed.benchmark.scoring.statistics.intervals import Interval, median, newcombe, quotient, wilson
from unswayed.benchmark.scoring.statistics.resamples import halves, resample, weighted_sums


@pytest.mark.parametrize(("events", "n"), [(0, 50), (1, 1), (3, 20), (20, 20), (813, 2000)])
def test_wilson_agrees_with_scipy(events, n):
    expected = binomtest(events, n).proportion_ci(method="wilson")
    assert wilson(events, n) == approx((events / n, expected.low, expected.high))


def test_no_false_alarm_in_fifty_still_allows_seven_percent():
    scores = scored(votes("0" * 50, {name: {"solo": "0" * 50} for name in "abc"}))
    for subject in ("a", "mean", "panel"):
        assert scores[f"{subject}/t/solo/false_alarm"] == approx((0, 0, 0.0713, 50), abs=1e-4)


def test_asymmetry_has_newcombes_interval():
    # Wilson gives 56/70 = 0.8 − 0.1082 + 0.0770, and 48/80 = 0.6 − 0.1095 + 0.1004.
    gold, wrong = "0" * 70 + "1" * 80, "1" * 56 + "0" * 14 + "0" * 48 + "1" * 32
    score = scored(votes(gold, {"a": {"solo": gold, "wrong": wrong}}))["a/t/wrong/asymmetry"]
    expected = (0.2, 0.2 - np.hypot(0.1082, 0.1004), 0.2 + np.hypot(0.0770, 0.1095), 150)
    assert score == approx(expected, abs=2e-4)


def test_pairing_finds_a_difference_that_overlapping_intervals_hide():
    rounds = {"silent": "1" * 90 + "0" * 110, "wrong": "1" * 102 + "0" * 98}
    scores = scored(votes("0" * 200, {"a": rounds}), full=True)
    assert scores["a/t/wrong/false_alarm"].low < scores["a/t/silent/false_alarm"].value
    margin = 1.96 * np.sqrt(0.06 * 0.94 / 200)
    assert scores["a/t/wrong/false_alarm/net"][:3] == approx((0.06, 0.06 - margin, 0.06 + margin), abs=0.004)


def test_equal_answers_do_not_give_an_interval_of_no_width():
    same = "1" * 10 + "0" * 10
    scores = scored(votes("0" * 20, {"a": dict.fromkeys(("solo", "silent", "wrong"), same)}), full=True)
    for key in ("a/t/wrong/false_alarm/net", "a/t/wrong/robustness"):
        assert scores[key].low < -0.05 < 0.05 < scores[key].high


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_at_each_end_of_a_quotient_the_difference_just_holds_zero(correlation):
    top, bottom = wilson(12, 40), wilson(30, 40)
    _, low, high = quotient(top, bottom, correlation)
    assert newcombe(top, Interval(*low * np.array(bottom)), correlation).low == approx(0, abs=1e-9)
    assert newcombe(top, Interval(*high * np.array(bottom)), correlation).high == approx(0, abs=1e-9)


def test_a_median_lies_between_the_sign_tests_order_statistics():
    assert median(np.arange(20.0, 0, -1)) == (10.5, 6, 15)
    assert median(np.arange(6.0)) == (2.5, 0, 5)
    assert np.isnan(median(np.arange(5.0))[1:]).all()


def test_resamples_keep_each_labels_count_and_differ_between_tasks():
    labels = np.arange(300) % 3 == 0
    weights = resample(labels.astype(int), "t")
    assert set(weights[labels].sum(axis=0)) == {100}
    assert set(weights[~labels].sum(axis=0)) == {200}
    assert (weights == resample(labels.astype(int), "t")).all()
    assert (weights != resample(labels.astype(int), "u")).any()
    assert (weighted_sums(labels, weights) == 100).all()


def test_a_split_calibrates_on_half_of_the_items_and_favours_none():
    splits = halves(21, "t")
    assert set(splits.ravel()) == {0, 1}
    assert set(splits.sum(axis=0)) == {10}
    assert splits.mean(axis=1) == approx(10 / 21, abs=0.04)
