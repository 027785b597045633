"""Conformal scores, ranks and thresholds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

from unswayed.benchmark.scoring.conformal.thresholds import (
    adaptive_scores,
    conformal_rank,
    option_scores,
    thresholds,
)
from unswayed.benchmark.scoring.statistics.resamples import resample


def threshold(scores, alpha):
    return thresholds(scores[None, None], np.ones((len(scores), 1), np.uint8), alpha)[0].item()


@pytest.mark.parametrize(("n", "alpha", "rank"), [(19, 0.1, 18), (99, 0.45, 55), (100, 0.1, 91), (9, 0.3, 7)])
def test_leaving_each_score_out_covers_exactly_the_rank(n, alpha, rank):
    scores = np.random.default_rng(0).normal(size=n + 1)
    assert conformal_rank(n, alpha) == rank
    assert sum(score <= threshold(np.delete(scores, out), alpha) for out, score in enumerate(scores)) == rank


def test_too_few_scores_give_an_infinite_threshold():
    assert threshold(np.arange(9.0), 0.1) == 8
    assert threshold(np.arange(8.0), 0.1) == np.inf
    assert threshold(np.append(np.arange(8.0), np.nan), 0.1) == np.inf
    assert threshold(np.array([]), 0.1) == np.inf


@given(
    st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 2.0, np.inf, np.nan]), min_size=1, max_size=40),
    st.sampled_from([0.05, 0.1, 0.45, 0.9]),
)
def test_thresholds_for_many_draws_equal_one_at_a_time(values, alpha):
    scores, weights = np.array(values), resample(np.zeros(len(values), int), "t", draws=20)
    expected = [threshold(np.repeat(scores, draw), alpha) for draw in weights.T]
    assert thresholds(scores[None, None], weights, alpha)[0].tolist() == [expected]


def test_a_score_is_one_minus_p_whatever_the_label_mass():
    logprobs = np.log([0.5, 0.3, 0.2])
    assert expit(option_scores(logprobs)) == approx([0.5, 0.7, 0.8])
    assert (option_scores(logprobs - 7) == option_scores(logprobs)).all()


def test_an_unreported_option_has_no_probability_and_a_missing_one_no_score():
    logprobs = np.array([np.log(0.3), np.log(0.1), -np.inf, np.nan])
    assert expit(option_scores(logprobs)) == approx([0.25, 0.75, 1, np.nan], nan_ok=True)
    assert expit(adaptive_scores(logprobs)) == approx([0.75, 1, 1, np.nan], nan_ok=True)


def test_very_confident_answers_keep_distinct_scores():
    scores = option_scores(np.array([[0.0, -gap] for gap in (20, 25, 40, 45)]))
    assert (np.diff(scores[:, 0]) < 0).all()
    assert (np.diff(scores[:, 1]) > 0).all()


def test_an_adaptive_score_totals_the_options_at_least_as_likely():
    assert expit(adaptive_scores(np.log([0.2, 0.5, 0.1, 0.2]))) == approx([0.9, 0.5, 1, 0.9])
