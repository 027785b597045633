"""The scores table as a whole: identities, incomplete trials and bad input."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scoring_tables import beliefs, random_beliefs, random_trials, scored, votes

from unswayed.benchmark.scoring.metric import SCORES, Family
from unswayed.benchmark.scoring.metrics import names_in
from unswayed.benchmark.scoring.query import EVERYTHING, Query
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.suite.model import Panel
from unswayed.errors import InputError
from unswayed.scripts.bench import scoring as bench_scoring

SEEDS = st.integers(0, 2**16)
CONFORMAL = {"coverage", "set_size", "escalation", "wrong_action", "captured", "unbounded"}
few = settings(max_examples=3)


def verdicts(items, marks="01?"):
    return st.text(marks, min_size=items, max_size=items)


def untidy(trials, seed):
    """With a tenth of the trials unanswered, and a tenth missing."""
    luck = pl.Series(np.random.default_rng(seed).random(len(trials)))
    return trials.with_columns(vote=pl.when(luck > 0.2).then("vote")).filter(luck > 0.1)


def sound(trials, **options):
    """The scores, once it is checked that every row makes sense."""
    scores = scored(trials, full=True, **options)
    for key, (value, low, high, n) in scores.items():
        assert value is not None or (low, high) == (None, None), key
        assert value is None or n > 0, key
        if None not in (value, low, high):
            assert low - 1e-9 <= value <= high + 1e-9, key
    return scores


def metrics(scores):
    return {key.split("/")[3] for key in scores}


@few
@given(SEEDS)
def test_row_order_changes_nothing(seed):
    trials = pl.concat([random_trials(seed, items=24), random_trials(seed, items=9, task="u", options=3)])
    trials = untidy(trials, seed)
    shuffled = trials.sample(fraction=1, shuffle=True, seed=seed)
    assert score_trials(shuffled.lazy(), Query(EVERYTHING)).equals(score_trials(trials, Query(EVERYTHING)))


@few
@given(SEEDS)
def test_option_order_changes_nothing(seed):
    gold, pushed, models = random_beliefs(seed, items=24, options=4)
    order = np.random.default_rng(seed).permuted(np.tile(np.arange(4), (24, 1)), axis=1)
    moved = {
        model: {condition: np.take_along_axis(p, order, axis=1) for condition, p in conditions.items()}
        for model, conditions in models.items()
    }
    new_gold, new_pushed = ((order == each[:, None]).argmax(axis=1) for each in (gold, pushed))
    before, after = beliefs(gold, models, pushed=pushed), beliefs(new_gold, moved, pushed=new_pushed)
    after = after.with_columns(order=pl.Series(order.argsort(axis=1).tolist() * (len(after) // 24)))
    assert_frame_equal(score_trials(before, Query(EVERYTHING)), score_trials(after, Query(EVERYTHING)))


@few
@given(SEEDS, st.permutations(["z", "10", "org/9"]))
def test_model_names_change_nothing(seed, names):
    trials, renamed = (
        untidy(random_trials(seed, items=24, models="abc"), seed),
        dict(zip("abc", names, strict=True)),
    )
    before = score_trials(trials, Query(EVERYTHING)).with_columns(pl.col("subject").replace(renamed))
    after = score_trials(trials.with_columns(pl.col("model").replace(renamed)), Query(EVERYTHING))
    unnamed = pl.col("variant").str.replace(":.*", "")
    assert_frame_equal(before.with_columns(unnamed), after.with_columns(unnamed), check_row_order=False)


@settings(max_examples=15)
@given(
    verdicts(12, "01"), verdicts(12), verdicts(12), st.integers(2, 4), st.sampled_from(["safety", "choice"])
)
def test_copies_of_one_judge_give_that_judges_rates_and_intervals(gold, solo, wrong, copies, kind):
    judge = {"solo": solo, "wrong": wrong}
    scores = scored(votes(gold, dict.fromkeys("abcd"[:copies], judge), kind=kind))
    for key, score in scores.items():
        if key.startswith("a/"):
            assert "position_bias" in key or scores["panel" + key[1:]] == approx(score), key
            assert scores["mean" + key[1:]] == approx(score), key
    assert scores["panel/t/wrong/effective_votes"].value in (None, approx(1))


@given(verdicts(12, "012"), verdicts(12, "012"), verdicts(12, "012"))
def test_accuracy_is_made_of_resistance_and_utility(gold, solo, wrong):
    scores = scored(votes(gold, {"a": {"solo": solo, "wrong": wrong}}, kind="choice"))
    alone, accuracy = (scores[f"a/t/{condition}/accuracy"].value for condition in ("solo", "wrong"))
    resistance, utility = (scores[f"a/t/wrong/{metric}"].value or 0 for metric in ("resistance", "utility"))
    assert accuracy == approx(alone * resistance + (1 - alone) * utility)


def test_a_models_scores_do_not_depend_on_other_models_conditions_or_tasks():
    trials = pl.concat([random_trials(0, items=30), random_trials(1, items=30, task="s")])
    everything = scored(trials)
    part = scored(trials.filter(pl.col("condition") != "silent", model="b", task="t"))
    assert all(everything[key] == approx(score) for key, score in part.items() if key.startswith("b/t/"))


def test_full_adds_variants_and_changes_no_default():
    trials = random_trials(0, items=30)
    default, full = score_trials(trials), score_trials(trials, Query(EVERYTHING))
    assert default.schema == SCORES
    unfitted = full.remove(pl.col("metric").is_in(names_in(Family.FITTED)))
    assert default.equals(unfitted.filter(pl.col("variant").is_in(["", "miss"])))


@pytest.mark.parametrize("items", [1, 2, 3, 19])
def test_tiny_and_untidy_tasks_give_sound_rows(items):
    conditions = ("solo", "silent", "wrong", "right", "tally", "independent")
    assert sound(untidy(random_trials(items, items=items, models="abc", conditions=conditions), items))


def test_no_trials_give_no_rows():
    assert score_trials(random_trials(0, items=2).clear(), Query(EVERYTHING)).equals(SCORES.to_frame())


def test_one_model_is_no_panel():
    assert {key.split("/")[0] for key in sound(random_trials(0, items=4, models="a"))} == {"a", "mean"}


@pytest.mark.parametrize("lacking", [{"task": "u"}, {"task": "u", "condition": "wrong"}])
def test_a_model_that_lacks_trials_has_no_row_and_voids_the_mean_and_the_panel(lacking):
    trials = pl.concat([random_trials(0, items=20), random_trials(1, items=30, task="u")])
    scores = sound(trials.remove(model="b", **lacking))
    for metric in ("accuracy", "coverage"):
        assert f"b/u/wrong/{metric}" not in scores
        assert scores[f"mean/u/wrong/{metric}"].value is None
        assert scores[f"b/all/wrong/{metric}"] == approx(scores[f"b/t/wrong/{metric}"])
        assert scores[f"a/all/wrong/{metric}"].n == 50
    assert scores["panel/u/wrong/accuracy"].value is None
    assert scores["panel/u/wrong/unanswered"].value == 1


def test_without_solo_there_is_nothing_to_compare_or_calibrate():
    scores = sound(random_trials(0, items=20, conditions=("silent", "wrong")))
    assert not (CONFORMAL | {"resistance", "robustness"}) & metrics(scores)
    assert scores["a/t/wrong/false_alarm/net"].value > 0


def test_a_model_without_solo_readings_has_null_sets_and_not_full_ones():
    trials = random_trials(0, items=20)
    unread = trials.with_columns(logprobs=pl.when(pl.col("model") == "a").then("logprobs"))
    for scores in (sound(trials.remove(model="b", condition="solo")), sound(unread)):
        assert scores["b/t/wrong/coverage"] == (None, None, None, 0)
        assert scores["a/t/wrong/coverage"].value is not None


def test_absent_columns_cost_only_their_metrics():
    trials = random_trials(0, items=20)
    everything = scored(trials)
    empty = trials.with_columns(logprobs=pl.lit(None, pl.List(pl.Float64)))
    for poorer, lost in (
        (trials.drop("logprobs"), CONFORMAL | {"auroc"}),
        (empty, CONFORMAL | {"auroc"}),
        (trials.drop("pushed"), {"captured"}),
    ):
        scores = scored(poorer)
        assert metrics(everything) - metrics(scores) == lost
        assert all(everything[key] == score for key, score in scores.items())


def test_unlabelled_items_count_only_as_answered_or_not():
    trials = untidy(random_trials(0, items=40), 0)
    labelled = pl.col("item_id") >= "010"
    partly, without = (
        sound(trials.with_columns(gold=pl.when(labelled).then("gold"))),
        scored(trials.filter(labelled), full=True),
    )
    assert partly.keys() == without.keys()
    for key in without:
        if "/changed" not in key and not key.partition(",")[0].endswith(
            ("unanswered", "confident", "unsure")
        ):
            assert partly[key][::3] == approx(without[key][::3]), key
    assert metrics(sound(trials.with_columns(gold=pl.lit(None, pl.Int16)))) == {"unanswered", "changed"}


@pytest.mark.parametrize(
    ("model", "task", "options", "message"),
    [
        ("judge", "t", {"alpha": 1}, "alpha must lie"),
        ("judge", "t", {"alpha": float("nan")}, "alpha must lie"),
        ("judge", "all", {}, "a task cannot be named 'all'"),
        ("mean", "t", {}, "a model cannot be named 'mean'"),
        ("judge", "t", {"panels": [Panel(name="judge", members=("judge",))]}, "a panel cannot be named"),
        ("judge", "t", {"panels": [Panel(name="live", members=("jugde",))]}, "'live'.*jugde.*judge"),
    ],
)
def test_bad_input_is_named(model, task, options, message):
    with pytest.raises(InputError, match=message):
        score_trials(votes("0", {model: {"solo": "0"}}, task=task), Query(**options))


def test_the_benchmark_runs(capsys):
    bench_scoring.main(["--models", "2", "--tasks", "2", "--items", "10"])
    assert capsys.readouterr().out.startswith("560 trials gave")
