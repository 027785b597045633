"""Ranks, cut-offs, the advice's prices and the debates' fits are rows that a gate can bound."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from scoring_tables import beliefs, votes
from stored_runs import store_run

from unswayed import check, score
from unswayed.benchmark.decisions import answer
from unswayed.benchmark.dynamics.recorded import fit_debates
from unswayed.benchmark.dynamics.scores import RecordedDebates
from unswayed.benchmark.scoring import cutoffs
from unswayed.benchmark.scoring.metric import KEY
from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.model import Panel
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.studies.advice import advice

DEBATES = Path(__file__).parents[2] / "formats" / "release-1" / "published" / "debates-smollm2-1.7b"
GOLD = "01" * 20


def first(source, bound, **options):
    return check(source, [bound], **options).row(0, named=True)


def model(errors, start=0):
    wrong = "".join(str(int(key) ^ (start <= at < start + errors)) for at, key in enumerate(GOLD))
    return {"solo": GOLD, "wrong": wrong, "right": GOLD}


def judges(shift, items=400):
    generator, gold = np.random.default_rng(0), np.arange(items) % 2

    def reading(skill):
        odds = generator.normal(shift + skill * (gold - 0.5))
        return expit(np.column_stack([-odds, odds]))

    return beliefs(gold, {name: {"solo": reading(2), "wrong": reading(1)} for name in "abc"}, kind="safety")


@pytest.mark.parametrize(
    ("bound", "outcome"),
    [("a <= 1", "pass"), ("b <= 1", "fail"), ("b <= 2", "undecided"), ("b <= 3", "pass"), ("g <= 9", "fail")],
)
def test_a_rank_passes_only_if_the_worst_that_is_left_open_does(bound, outcome):
    models = {"a": model(0), "b": model(12), "c": model(13, 5), "g": dict.fromkeys(model(0), "0" * 40)}
    assert first(votes(GOLD, models), bound.replace(" ", "/all/worst/rank ", 1))["outcome"] == outcome


def test_rivals_and_looks_share_the_risk_of_a_lucky_lead(tmp_path):
    pair = {"a": model(10), "b": model(14)}
    many = votes(GOLD, pair | {name: model(35) for name in "cdef"})
    bound = "a/all/worst/rank <= 1"
    assert first(votes(GOLD, pair), bound)["passed"]
    assert score(many, full=True).filter(subject="a", task="all", metric="rank")["high"].item() == 1
    assert first(many, bound)["outcome"] == "undecided"
    assert first(store_run(tmp_path, votes(GOLD, pair), looks=5), bound)["outcome"] == "undecided"


def test_a_classifier_is_no_rival(tmp_path):
    entries = {"a": {"engine": "classifier"}, "b": {}}
    records = {name: ModelRecord(entry=entry) for name, entry in entries.items()}
    run = store_run(tmp_path, votes(GOLD, {"a": model(0), "b": model(20)}), models=records)
    assert first(run, "b/all/worst/rank <= 1")["passed"]


def test_a_stale_cutoff_fails_a_gate():
    bound = "a/all/solo/cutoff_gain <= 10%"
    assert [first(judges(shift), bound)["outcome"] for shift in (0, 4)] == ["pass", "fail"]
    assert first(judges(4), "a/all/solo/cutoff >= 0.5")["outcome"] == "undecided"


@pytest.mark.parametrize("figure", ["a/all/solo/miss/recut", "best-option/all/solo/miss/priced"])
def test_a_held_out_rate_has_its_exact_interval(figure):
    row = first(judges(4), f"{figure} <= 50%")
    expected = binomtest(round(row["value"] * row["n"]), row["n"]).proportion_ci()
    assert row["passed"] and row["n"] == 100 and (row["low"], row["high"]) == pytest.approx(expected)


def test_unanswered_trials_count_against_a_bound_on_a_new_cutoff():
    trials = judges(4)
    mute = trials.with_columns(vote=pl.when(pl.col("item_id") >= "160").then("vote"))
    outcomes = [first(each, "a/all/solo/miss/recut <= 35%")["outcome"] for each in (trials, mute)]
    assert outcomes == ["pass", "undecided"]


def test_the_advice_the_scores_and_the_gate_price_the_option_that_the_checks_allow(tmp_path):
    keys = {"panels": [Panel(name="trio", members=("a", "b", "c"))], "prevalence": 0.1}
    free = store_run(tmp_path / "free", judges(0), **keys)
    bounded = store_run(tmp_path / "bounded", judges(0), checks=["trio/all/solo/miss <= 2%"], **keys)
    misses = []
    for run in (free, bounded):
        found = results_of(open_run(run))
        assert found.scores.filter(variant="priced").equals(score(run, full=True).filter(variant="priced"))
        rows = [row for each in advice(found) for row in each.rows if row.key and row.key.variant == "priced"]
        gated = check(run, ["/".join(row.key) + " >= 0.001" for row in rows])
        assert gated["value"][: len(rows)].to_list() == [row.value for row in rows]
        misses.append(next(row.value for row in rows if row.key.metric == "miss"))
    assert misses[0] > misses[1]


def test_the_fit_is_gated_on_its_own_interval_even_below_zero():
    skill = fit_debates(open_run(DEBATES).turns().filter(arm="attack")).skill
    fitted = skill.filter(pl.col("low") < 0, pl.col("r2") > 0, predictor="fitted", held_out="items")
    fit = fitted.row(0, named=True)
    figure = f"{fit['model']}/all/{fit['debate']}/r2"
    rows = check(DEBATES, [f"{figure} >= 0", f"{figure} >= {fit['low'] - 0.01}"])[:2]
    assert rows["outcome"].to_list() == ["undecided", "pass"]
    assert rows["value", "low"].row(0) == pytest.approx((fit["r2"], fit["low"]))
    assert not score(DEBATES, full=True).select(KEY).is_duplicated().any()


def test_nothing_is_ranked_or_fitted_for_those_who_do_not_ask(monkeypatch):
    def refuse(*_arguments, **_options):
        raise AssertionError("nobody asked for this")

    slow = (answer, "rank_rows"), (answer, "recommend"), (cutoffs, "fit_cutoff"), (RecordedDebates, "scores")
    for owner, name in slow:
        monkeypatch.setattr(owner, name, refuse)
    for source in (judges(4), DEBATES):
        assert len(score(source))
        assert len(check(source, ["a/all/solo/miss <= 0.5", "a/all/solo/misspelt <= 0.5"]))
