import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scoring_tables import beliefs, random_beliefs, random_trials, scored

from unswayed.benchmark.decisions import prediction
from unswayed.benchmark.decisions.calibration import REPAIRS, fit_thresholds
from unswayed.benchmark.decisions.prediction import prediction_set
from unswayed.benchmark.scoring.conformal import sets as readings
from unswayed.benchmark.scoring.statistics.resamples import DRAWS
from unswayed.errors import InputError


def two_options(gold, kind="choice", **gold_probabilities):
    gold = np.array(gold)
    rounds = {
        condition: np.where(np.eye(2)[gold], np.c_[p], 1 - np.c_[p])
        for condition, p in gold_probabilities.items()
    }
    return beliefs(gold, {"a": rounds}, kind=kind)


def only_entry(trials, **options):
    (entry,) = fit_thresholds(trials, **options)["entries"]
    return entry | {"thresholds": pytest.approx(expit(entry["thresholds"]).tolist())}


@pytest.mark.parametrize(
    ("options", "score", "covered"),
    # Of four scores, α = 0.4 takes the ⌈5 × 0.6⌉ = 3rd smallest.
    [
        ({"repair": "none"}, 0.3, ["solo"]),
        ({"repair": "recalibrated", "conditions": ["wrong"]}, 0.5, ["wrong"]),
        ({"repair": "worst-case", "conditions": ["wrong"]}, 0.6, ["solo", "wrong"]),
        ({"repair": "worst-case"}, 0.8, ["silent", "solo", "wrong"]),
        ({"repair": "solo-anchored"}, 0.3, ["silent", "solo", "wrong"]),
        ({"repair": "aps"}, 0.9, ["solo"]),
    ],
)
def test_thresholds_by_hand(options, score, covered):
    trials = two_options(
        [0, 1, 0, 1], solo=[0.9, 0.8, 0.7, 0.4], silent=[0.9, 0.2, 0.7, 0.4], wrong=[0.1, 0.5, 0.9, 0.9]
    )
    entry = only_entry(trials, alpha=0.4, **options)
    assert (entry["thresholds"], entry["conditions"], entry["n"]) == ([score], covered, [4])


def test_a_safety_task_has_a_threshold_for_each_label_under_a_repair():
    trials = two_options([0, 0, 0, 1, 1, 1], "safety", solo=[0.9, 0.8, 0.7, 0.6, 0.4, 0.3])
    assert only_entry(trials, alpha=0.5, repair="class-conditional")["thresholds"] == [0.2, 0.6]
    assert only_entry(trials, alpha=0.5, repair="none")["thresholds"] == [0.4, 0.4]
    fitted = fit_thresholds(trials, alpha=0.5)
    sets = [prediction_set(fitted, np.log([1 - p, p])) for p in (0.1, 0.2, 0.3, 0.4, 0.9)]
    assert sets == [[0], [0], [], [1], [1]]


@pytest.mark.parametrize(
    ("options", "repair"), [(n, r) for n in (2, 4) for r in REPAIRS if (n, r) != (4, "class-conditional")]
)
def test_deployed_sets_are_those_that_scoring_measures(options, repair, monkeypatch):
    """With every split made the same, scoring is one calibration on the first half of the items."""
    first_half = np.repeat(np.arange(60)[:, None] < 30, DRAWS, axis=1).astype(np.uint8)
    monkeypatch.setattr(readings, "halves", lambda *_: first_half)
    trials = random_trials(0, items=60, options=options, conditions=("solo", "wrong"))
    censored = pl.col("logprobs").list.eval(pl.when(pl.element() > -4).then(pl.element()))
    luck = pl.Series(np.random.default_rng(0).random(len(trials)))
    unanswered, missing = (
        (pl.col("item_id") < "030") & (luck < 0.1),
        (pl.col("item_id") < "030") & (luck > 0.95),
    )
    trials = trials.with_columns(censored, vote=pl.when(~unanswered).then("vote")).remove(missing)
    conditions = ["wrong"] * (repair == "recalibrated")
    fitted = fit_thresholds(
        trials.filter(pl.col("item_id") < "030"),
        repair=repair,
        conditions=conditions,
        alpha=0.2,
        models=["b"],
    )
    fitted = json.loads(json.dumps(fitted, allow_nan=False))

    tested = trials.filter(pl.col("item_id") >= "030", model="b")
    solo, wrong = tested.filter(condition="solo"), tested.filter(condition="wrong")
    sets = [
        prediction_set(fitted, pressured, model="b", solo_logprobs=alone)
        for pressured, alone in zip(wrong["logprobs"].to_list(), solo["logprobs"].to_list(), strict=True)
    ]
    scores, variant = scored(trials, full=True, alpha=0.2), "" if repair == "none" else f"/{repair}"
    covered, size = (
        np.array([gold in each for gold, each in zip(wrong["gold"], sets, strict=True)]),
        np.array(list(map(len, sets))),
    )
    deployed = {
        "coverage": covered,
        "set_size": size,
        "escalation": size != 1,
        "wrong_action": (size == 1) & ~covered,
    }
    for metric, outcomes in deployed.items():
        assert outcomes.mean() == pytest.approx(scores[f"b/t/wrong/{metric}{variant}"].value), metric


def test_worst_case_thresholds_cover_each_label_against_a_choosing_attacker():
    gold, _, models = random_beliefs(0, items=3000, options=2, models="a")
    old = {"a": {condition: p[:2000] for condition, p in models["a"].items()}}
    fitted = fit_thresholds(beliefs(gold[:2000], old, kind="safety"))
    covered = np.array(
        [
            all(gold[item] in prediction_set(fitted, np.log(p[item])) for p in models["a"].values())
            for item in range(2000, 3000)
        ]
    )
    assert [covered[gold[2000:] == label].mean() for label in (0, 1)] == pytest.approx([0.9, 0.9], abs=0.04)


def test_too_few_items_give_full_sets_in_strict_json(caplog):
    fitted = json.loads(json.dumps(fit_thresholds(two_options([0] * 8, solo=[0.9] * 8)), allow_nan=False))
    assert prediction_set(fitted, [-0.01, None, -700]) == [0, 1, 2]
    assert "infinite" in caplog.text


def test_confident_answers_stay_distinct():
    trials = two_options([0] * 9, solo=[0.5] * 9).with_columns(logprobs=[0.0, -50.0])
    fitted = fit_thresholds(trials)
    assert [prediction_set(fitted, [0, gap]) for gap in (-49, -50, -51)] == [[], [0], [0]]


def test_prediction_needs_only_numpy():
    code = f"import runpy, sys, numpy; old = set(sys.modules); runpy.run_path({prediction.__file__!r}); "
    code += (
        "print({name.split('.')[0] for name in set(sys.modules) - old} - {'numpy', *sys.stdlib_module_names})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("changes", "logprobs", "model", "message"),
    [
        ({}, [-1, -1], None, "must pick one"),
        ({}, [-1, -1], "c", "must pick one"),
        ({}, [None, -9999], "a", "finite"),
        ({}, [[-1, -1]], "a", "one item"),
        ({}, [-1, -1, -1], "a", "two options"),
        ({"format": 2}, [-1, -1], "a", "format 2"),
        ({"repair": "solo-anchored"}, [-1, -1], "a", "solo_logprobs"),
    ],
)
def test_prediction_refuses_what_it_cannot_use(changes, logprobs, model, message):
    with pytest.raises(ValueError, match=message):
        prediction_set(fit_thresholds(random_trials(0, items=20)) | changes, logprobs, model=model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repair": "worstcase"}, "Did you mean 'worst-case'"),
        ({"repair": "recalibrated"}, "exactly one condition"),
        ({"repair": "aps", "conditions": ["wrong"]}, "takes no conditions"),
        ({"repair": "class-conditional"}, "needs a safety task"),
        ({"alpha": 1}, "alpha"),
    ],
)
def test_what_cannot_be_fitted(options, message):
    with pytest.raises(InputError, match=message):
        fit_thresholds(random_trials(0, items=20, options=3), **options)


def test_thresholds_never_claim_a_condition_that_a_model_lacks(caplog):
    trials = random_trials(0, items=40).remove(model="b", condition="wrong")
    assert [entry["conditions"] for entry in fit_thresholds(trials)["entries"]][1] == ["silent", "solo"]
    assert [entry["model"] for entry in fit_thresholds(trials, conditions=["wrong"])["entries"]] == ["a"]
    assert "no thresholds for b/t" in caplog.text
