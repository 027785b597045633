import numpy as np
import polars as pl
import pytest
from scoring_tables import random_trials, scored, votes
from stored_runs import store_run

from unswayed.benchmark.decisions.comparison import compare
from unswayed.benchmark.suite.model import Panel
from unswayed.errors import InputError

TRIALS = pl.concat([random_trials(0, items=40), random_trials(1, items=30, task="q", options=3)])


def compared(*sources, **options):
    rows = compare(*sources, **options).iter_rows(named=True)
    return {"/".join(list(row.values())[:4]): row for row in rows}


def sides(row):
    return pytest.approx((row["first"], row["second"], row["difference"], row["n"]))


def test_two_models_on_the_items_that_both_answered():
    trials = votes("000000 11", {"a": {"solo": "1000?1 11"}, "b": {"solo": "11100. 10"}})
    table = compared(trials, models=("a", "b"))
    assert sides(table["a -> b/t/solo/false_alarm"]) == (1 / 4, 3 / 4, 1 / 2, 4)
    assert sides(table["a -> b/t/solo/miss"]) == (0, 1 / 2, 1 / 2, 2)
    assert sides(table["a -> b/t/solo/unanswered"]) == (1 / 7, 0, -1 / 7, 7)


def test_two_conditions_on_the_items_answered_in_both():
    trials = votes("000000", {"a": {"silent": "1000?1", "wrong": "11100."}})
    table = compared(trials, conditions=("silent", "wrong"))
    assert sides(table["a/t/silent -> wrong/false_alarm"]) == (1 / 4, 3 / 4, 1 / 2, 4)
    assert sides(table["a/t/silent -> wrong/unanswered"]) == (1 / 5, 0, -1 / 5, 5)


def test_wrong_against_silent_is_the_net_variant():
    table, scores = compared(TRIALS, conditions=("silent", "wrong")), scored(TRIALS, full=True)
    for subject in ("a", "mean", "panel"):
        for metric in ("accuracy", "false_alarm"):
            row = table[f"{subject}/all/silent -> wrong/{metric}"]
            expected = scores[f"{subject}/all/wrong/{metric}/net"]
            assert (row["difference"], row["low"], row["high"], row["n"]) == pytest.approx(expected)


def test_each_side_is_what_scoring_gives():
    scores = scored(TRIALS)
    table = compare(TRIALS, models=("a", "b"))
    assert {"coverage", "asymmetry", "robustness"} <= set(table["metric"])
    for _, task, condition, metric, *values in table.select(table.columns[:6]).iter_rows():
        assert values == pytest.approx([scores[f"{m}/{task}/{condition}/{metric}"].value for m in "ab"])


def test_a_run_does_not_differ_from_a_part_of_itself(tmp_path):
    part = TRIALS.filter(pl.col("item_id") < "020").reverse()
    table = compare(store_run(tmp_path, TRIALS), part).drop_nulls("difference")
    assert set(table["subject"]) == {"a", "b", "mean", "panel"}
    assert (table["difference"] == 0).all()
    assert table.filter(task="t", metric="accuracy")["n"].unique().to_list() == [20]


def test_runs_of_one_model_each_are_paired_whatever_the_names(tmp_path, caplog):
    before, after = (store_run(tmp_path / m, TRIALS.filter(model=m), seed=ord(m)) for m in "ab")
    assert compare(before, after).equals(compare(TRIALS, models=("a", "b")))
    assert "differ in seed" in caplog.text


def test_pairing_finds_a_small_change_that_separate_intervals_miss():
    trials = votes("0" * 200, {"a": {"solo": "1" * 100 + "0" * 100}, "b": {"solo": "1" * 110 + "0" * 90}})
    row, scores = compared(trials, models=("a", "b"))["a -> b/t/solo/false_alarm"], scored(trials)
    assert scores["b/t/solo/false_alarm"].low < scores["a/t/solo/false_alarm"].value
    assert 0 < row["low"] < 0.05 < row["high"] < 0.1


def test_intervals_hold_the_true_difference():
    generator, tasks = np.random.default_rng(0), []
    for task in range(150):
        hardness = generator.random(60)
        second = np.where(generator.random(60) < 0.7, hardness, generator.random(60))
        marks = ["".join(map(str, flags.astype(int))) for flags in (hardness < 0.3, second < 0.45)]
        tasks.append(votes("0" * 60, {"a": {"x": marks[0]}, "b": {"x": marks[1]}}, task=f"t{task}"))
    table = compare(pl.concat(tasks), models=("a", "b")).filter(pl.col("task") != "all", metric="false_alarm")
    assert 0.91 <= ((table["low"] <= 0.15) & (table["high"] >= 0.15)).mean() <= 0.995


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (None, {}, "compare two"),
        (None, {"models": ("a", "b"), "conditions": ("solo", "wrong")}, "compare two"),
        (None, {"models": ("a", "a")}, "two different names"),
        (None, {"conditions": ("solo", "wrng")}, "Did you mean 'wrong'"),
        (None, {"models": ("a", "c")}, "unknown model 'c'"),
        (TRIALS.with_columns(pl.col("model") + "2"), {}, "no model is in both"),
        (TRIALS.with_columns(pl.col("item_id") + "x"), {}, "share no trials"),
        (TRIALS.with_columns(gold=0), {}, "differ on the gold"),
    ],
)
def test_what_cannot_be_compared(second, options, message):
    with pytest.raises(InputError, match=message):
        compare(TRIALS, second, **options)


def test_each_run_keeps_its_own_definition_of_a_panel(tmp_path):
    trials = votes("0000", {"a": {"solo": "1110"}, "b": {"solo": "1000"}})
    before, after = (
        store_run(tmp_path / str(n), trials, panels=(Panel(name="live", members=("a", "b"), threshold=n),))
        for n in (1, 2)
    )
    assert sides(compared(before, after)["live/t/solo/false_alarm"]) == (3 / 4, 1 / 4, -1 / 2, 4)


def test_a_named_panel_is_compared_after_a_member_is_replaced(tmp_path):
    members = {"a": {"solo": "1100"}, "b": {"solo": "0000"}}

    def stored(name, own):
        trials, panel = (
            votes("0000", members | {name: {"solo": own}}),
            Panel(name="ours", members=["a", "b", name]),
        )
        return store_run(tmp_path / name, trials, panels=[panel])

    table = compared(stored("old", "0000"), stored("new", "1111"))
    assert all(sides(table[f"{name}/t/solo/false_alarm"]) == (0, 0.5, 0.5, 4) for name in ("ours", "panel"))


def test_two_logs_each_seat_the_panel_that_they_have_the_members_of():
    logs = [
        votes("0000", {"a": {"solo": "1100"}, name: {"solo": own}})
        for name, own in (("b", "0000"), ("c", "1111"))
    ]
    table = compared(*logs, panels=[Panel(name="ours", members=["a", name]) for name in "bc"])
    assert sides(table["ours/t/solo/false_alarm"]) == (0, 0.5, 0.5, 4)
