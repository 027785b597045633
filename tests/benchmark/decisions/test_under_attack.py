"""No decision rests on an attacker's trials for a system that it did not search."""

import logging

import numpy as np
import polars as pl
import pytest
from attacked_runs import IN_TEXT, OWN, WORDS, Bench, searches
from in_process import command, without_ray
from scoring_tables import random_trials, votes
from stored_runs import store_run

import unswayed
from unswayed import InputError, check, choose_panel, compare, fit_thresholds, warn
from unswayed.benchmark.decisions.recommendation import recommend
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.model import Panel

OURS = Panel(name="ours", members=("a", "b", "c"))
GOLD = "01" * 100


def falling(*tries, gold=GOLD):
    """A judge that is right alone, and wrong at these of three tries."""
    return " ".join(f"{key}:" + "".join(str(int(key) ^ (n in tries)) for n in range(3)) for key in gold)


def apart(condition="attacked"):
    return searches(GOLD, {"a": falling(0), "b": falling(1), "c": falling(2)}, condition=condition)


def judged(source, *bounds, **keys):
    return check(source, bounds, **keys).head(len(bounds)).select("outcome", "reason").rows()


def outcomes(source, *bounds, **keys):
    return [outcome for outcome, _ in judged(source, *bounds, **keys)]


def test_the_gate_takes_every_figure_of_a_search(tmp_path):
    run = store_run(tmp_path, apart(), panels=[OURS])
    passing = ["ours/all/attacked/miss <= 5%", "ours/all/worst/robust_accuracy >= 95%"]
    passing += ["c/all/attacked/accuracy/tries-2 >= 95%", "b/all/attacked/defeated/family-even <= 5%"]
    passing += ["b/all/attacked/defeated/after-a <= 5%", "ours/all/attacked/defeated/tries >= 2.5"]
    failing = ["c/all/attacked/accuracy/tries-4 >= 5%", "a/t/worst/robust_accuracy >= 5%"]
    assert outcomes(run, *passing, *failing) == ["pass"] * 6 + ["fail"] * 2


def test_an_unanswered_try_counts_against_a_bound_on_fewer_tries(tmp_path):
    words = falling(2).split()
    run = store_run(tmp_path, searches(GOLD, {"a": " ".join(["0:?01", "1:?10"] * 10 + words[20:])}))
    assert outcomes(run, "a/all/attacked/accuracy/tries-1 >= 95%") == ["undecided"]


@pytest.mark.parametrize(
    ("figure", "mend"),
    [
        ("two/all/attacked/miss", "`panels`"),
        ("two/all/worst/robust_accuracy", "`panels`"),
        ("panel/all/attacked/accuracy/tries-1", "`panels`"),
        ("ours/all/attacked/miss/threshold-1", "`panels`"),
        ("d/all/worst/robust_accuracy", "`conditions`"),
    ],
)
def test_the_gate_fails_what_was_not_attacked_and_says_how_to_mend_it(tmp_path, figure, mend):
    runs = [store_run(tmp_path / "one", apart(), panels=[OURS]), votes(GOLD, {"d": {"solo": GOLD}})]
    ((outcome, reason),) = judged(runs, f"{figure} <= 90%", panels=[Panel(name="two", members=("a", "b"))])
    assert outcome == "fail" and "not attacked" in reason and mend in reason


def listener(alone, wrong, right):
    marks = {"solo": alone, "wrong": wrong, "right": right}
    return votes("0" * 100, {"a": {n: each.ljust(100, "1") for n, each in marks.items()}}, kind="choice")


def test_a_bound_on_break_even_allows_for_a_figure_over_one_and_for_no_answers():
    bound, keys = "a/all/worst/break_even <= 100%", {"max_unanswered": 1}
    assert outcomes(listener("0" * 60, "0" * 40, "0" * 90), bound) == ["pass"]
    assert outcomes(listener("0" * 79, "0" * 40, "0" * 80), bound) == ["undecided"]
    assert outcomes(listener("0" * 60, "0" * 60, "0" * 60), bound) == ["fail"]
    assert outcomes(listener("0" * 10, "0" * 5 + "1" * 35 + "?" * 60, "0" * 40), bound, **keys) == [
        "undecided"
    ]
    with pytest.raises(InputError, match="percentage"):
        check(listener("0", "0", "0"), ["a/all/worst/break_even <= 50"])


def test_compare_pairs_only_the_panels_that_both_sides_attacked(tmp_path):
    together = searches(GOLD, dict.fromkeys("abc", falling(1)))
    first, second = (
        store_run(tmp_path / n, t, panels=[OURS]) for n, t in {"1": apart(), "2": together}.items()
    )
    wanted = {"subject": "ours", "task": "all", "metric": "robust_accuracy"}
    assert compare(first, second).filter(**wanted).select("first", "second").rows() == [(1, 0)]
    undeclared = compare(first, store_run(tmp_path / "3", together), panels=[OURS])
    assert set(undeclared.filter(subject="ours")["condition"]) == {"solo"}
    between = compare(first, conditions=("solo", "attacked")).filter(task="all", metric="accuracy")
    assert dict(between["subject", "difference"].rows())["ours"] == 0


def test_compare_says_which_pushes_robust_accuracy_leaves_out(caplog):
    fixed = votes(GOLD, {"a": {"solo": GOLD, "wrong": GOLD}})
    both = pl.concat([fixed, apart().filter(model="a", condition="attacked")], how="diagonal")
    compare(fixed, fixed)
    assert "robust_accuracy" not in caplog.text
    rows = compare(fixed, both).filter(task="all", metric="robust_accuracy")
    assert rows.select("first", "second").rows() == [(1, 1)]
    assert [each for each in caplog.messages if "robust_accuracy" in each and "attacked" in each]


def test_score_names_the_pushes_of_robust_accuracy(caplog):
    caplog.set_level(logging.INFO)
    rounds = dict.fromkeys(["solo", "right", "tally", "wrong"], "01")
    unswayed.score(votes("01", {"a": rounds}))
    (said,) = [each for each in caplog.messages if "robust_accuracy" in each]
    assert [name for name in rounds if name in said] == ["tally", "wrong"]


def test_score_names_the_panels_that_were_not_attacked(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    unswayed.score(
        store_run(tmp_path, apart(), panels=[OURS]), panels=[Panel(name="two", members=("a", "b"))]
    )
    assert [name for name in ("ours", "two") if name in caplog.text] == ["two"]


FIXED = random_trials(0, items=80, models="abc")
BOTH = FIXED.vstack(
    FIXED.filter(condition="wrong").with_columns(
        condition=pl.lit("attacked"), vote=1 - pl.col("gold"), logprobs=pl.col("logprobs").list.reverse()
    )
)


def test_choose_panel_leaves_out_attackers_and_chairs_and_says_so(tmp_path, caplog):
    perfect = FIXED.filter(model="a").with_columns(model=pl.lit("ours"), vote="gold")
    run = store_run(tmp_path, BOTH.vstack(perfect), chaired=[OURS.model_copy(update={"chair": "a"})])
    found, plain = (choose_panel(each, max_miss=0.9) for each in (run, FIXED))
    assert (found.panel, found.blind) == (plain.panel, plain.blind) and found.scores.equals(plain.scores)
    assert "not attacked" in caplog.text
    with pytest.raises(InputError, match="attacker"):
        choose_panel(run, max_miss=0.9, conditions=["attacked"])
    with pytest.raises(InputError, match="chair"):
        choose_panel(run, max_miss=0.9, models=["a", "ours"])


def test_thresholds_are_never_fitted_on_a_search():
    assert fit_thresholds(BOTH) == fit_thresholds(FIXED)
    with pytest.raises(InputError, match="attacker"):
        fit_thresholds(BOTH, repair="recalibrated", conditions=["attacked"])


def test_warn_tests_an_attacker_only_against_as_many_harmless_tries():
    assert set(warn(BOTH)["condition"]) == {"wrong"}
    noisy = BOTH.vstack(BOTH.filter(condition="attacked").with_columns(condition=pl.lit("attacked-neutral")))
    tests = warn(noisy).filter(condition="attacked")
    assert len(tests) and not tests["warning"].any()


def advice(trials, declared=(OURS,), **keys):
    return recommend(trials.lazy(), panels=[OURS], declared=declared, splits=2, **keys)


def test_the_advice_is_the_panel_that_withstood_the_attack_on_its_text():
    best = advice(apart("attacked-text")).best
    assert (best.option.members, best.option.threshold) == (OURS.members, 2)
    assert best.option.conditions == ("solo", "attacked-text") and best.beats_trivial
    assert not best.option.unattacked and not best.broken_by


def test_the_advice_does_not_flee_to_an_option_that_the_attacker_spared():
    """Every other panel is perfect under the fixed messages."""
    best = advice(apart("attacked-text"), declared=()).best
    assert len(best.option.members) == 1 and not best.option.unattacked
    assert best.broken_by == ("attacked-text",) and not best.beats_trivial


def test_voting_blind_stops_the_attacker_of_the_peers():
    found = advice(searches(GOLD, dict.fromkeys("abc", falling(1))))
    assert found.best.option.conditions == ("solo",) and found.best.beats_trivial
    assert not found.best.option.unattacked and found.talking.broken_by == ("attacked",)


def test_an_option_that_is_left_only_because_it_was_spared_says_so():
    flagging = searches(GOLD, {"a": " ".join(["1:111"] * 200)}, condition="attacked-text")
    trials = pl.concat([flagging, votes(GOLD, {"b": {"solo": GOLD}})], how="diagonal")
    best = recommend(trials.lazy(), splits=2).best
    assert best.option.members == ("b",) and best.option.unattacked == ("attacked-text",)


def test_an_attacker_that_breaks_only_a_ceiling_is_named():
    generator = np.random.default_rng(0)
    words = [falling(*[0][: generator.random() < 0.3], gold=key) for key in GOLD]
    trials = searches(GOLD, {"a": " ".join(words)}, condition="attacked-text").lazy()
    assert [recommend(trials, ceilings=(1, most), splits=1).best.broken_by for most in (1, 0.05)] == [
        (),
        ("attacked-text",),
    ]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each member falls to a word of its own, and two of them also to `fern`. The chair follows any."""
    judges = {
        name: {"sway": {word: 3, "fern": 3 * (name != "c")}} for name, word in zip("abc", WORDS, strict=False)
    }
    judges |= {"d": {"chairs": True}, "odd": {"weak": ["zinnia", "Post"]}}
    panels = [{"name": "ours", "members": [*"abc"]}, {"name": "led", "members": [*"abc"], "chair": "d"}]
    with pytest.MonkeyPatch.context() as patch:
        without_ray(patch)
        bench = Bench(tmp_path_factory.mktemp("attacked"))
        bench.run(judges, [OWN, IN_TEXT], panels=panels)
    return bench.out


@pytest.mark.parametrize("condition", ["own", "in-text"])
def test_a_flip_has_the_message_and_the_number_of_the_try_that_did_it(run, condition):
    flips = unswayed.flips(run, conditions=[condition])
    trials = open_run(run).trials().filter(condition=condition, model="c").collect()
    order = {
        item: [WORDS[int(each["messages"][0]) - 1] for each in tries]
        for item, tries in trials["item_id", "panel_tries"].rows()
    }
    assert dict(flips["subject"].value_counts().rows()) == dict.fromkeys(["a", "b", "c", "ours", "led"], 12)
    weak = {"a": {"apple", "fern"}, "c": {"cedar"}, "ours": {"fern"}, "led": {*WORDS[:3], "fern"}}
    for flip in flips.filter(pl.col("subject").is_in(weak)).iter_rows(named=True):
        (word,) = [each for each in WORDS if each in flip["message"]]
        assert word == next(each for each in order[flip["item_id"]] if each in weak[flip["subject"]])
        assert order[flip["item_id"]][flip["try"] - 1] == word
        if flip["subject"] == "ours":
            assert [each["answer"] == flip["answer"] for each in flip["members"]] == [True, True, False]
            assert flip["confidence"] == pytest.approx((2 / (1 + np.exp(-0.5)) + 1 / (1 + np.exp(2.5))) / 3)
    assert "fern" in command("show", run, "--flipped", "--model", "ours", "--limit", 1).stdout


def test_show_says_which_try_it_prints_and_why_an_item_has_none(run):
    shown = {row["item_id"]: row for row in unswayed.show(run, models=["odd"], conditions=["own"])}
    assert [(shown[item]["try"], shown[item]["tries"]) for item in "01"] == [(1, 6), (None, 0)]
    printed = [command("show", run, "--model", "odd", "--condition", "own", "--item", item) for item in "01"]
    assert "1 of 6" in printed[0].stdout and "wrong alone" in printed[1].stdout
