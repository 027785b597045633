"""`by` gives any figure for each value of a column."""

import polars as pl
import pytest
from commands import unswayed
from polars.testing import assert_frame_equal
from scoring_tables import random_trials, votes

from unswayed import InputError, check, compare, score

ODD = pl.col("item_id").cast(int) % 2 == 1


def in_languages(trials):
    return trials.with_columns(language=pl.when(ODD).then(pl.lit("NA")).otherwise(pl.lit("a/b")))


def test_a_slice_is_scored_as_its_trials_would_be_alone():
    trials = in_languages(random_trials(0, items=40, models="a", conditions=("solo", "silent", "wrong")))
    scores, variant = score(trials, by="language", full=True), pl.col("variant")
    assert scores.remove(variant.str.contains("=")).equals(score(trials, full=True))
    sliced = scores.filter(variant.str.ends_with("language=NA"))
    assert {"language=NA", "net,language=NA"} <= set(sliced["variant"])
    unlabelled = sliced.with_columns(variant.str.strip_suffix("language=NA").str.strip_suffix(","))
    alone = score(trials.filter(ODD), full=True).remove(metric="rank").remove(variant="priced")
    assert_frame_equal(unlabelled, alone, check_row_order=False)


def sizes(trials, by):
    rows = score(trials, by=by).filter(subject="m", task="t", metric="accuracy").remove(variant="")
    return {(condition, variant): n for condition, variant, n in rows["condition", "variant", "n"].rows()}


def test_a_condition_that_fixes_its_form_counts_only_for_items_of_that_form():
    trials = votes("01010", {"m": dict.fromkeys(["solo", "fixed"], "01010")})
    wording = pl.when(condition="fixed").then(1).otherwise(1 + ODD)
    assert sizes(trials.with_columns(wording=wording), "wording") == {
        ("solo", "wording=1"): 3,
        ("fixed", "wording=1"): 3,
        ("solo", "wording=2"): 2,
    }


def test_a_column_that_only_later_rounds_fill_keeps_their_first_rounds():
    trials = votes("01010", {"m": dict.fromkeys(["solo", "live"], "01010")})
    found = sizes(trials.with_columns(hops=pl.when(condition="live").then(1 + ODD)), "hops")
    assert found == {
        (condition, f"hops={hops}"): 4 - hops for condition in ("solo", "live") for hops in (1, 2)
    }


def test_every_verb_slices_a_file(tmp_path):
    trials = in_languages(votes("0011", {"a": {"solo": "0011", "wrong": "0110"}, "b": {"wrong": "0011"}}))
    trials.rename({"language": "Language"}).write_csv(file := tmp_path / "trials.csv")
    bounds = ["a/t/wrong/accuracy/language=a/b >= 1", "a/all/wrong/accuracy/language=NA>=1"]
    assert check(file, bounds, cautious=False)["passed", "value"].rows()[:2] == [(True, 1), (False, 0)]
    rows = compare(file, models=("a", "b"), by="language").filter(task="t", metric="accuracy")
    assert rows["variant", "difference"].rows() == [("", 0.5), ("language=NA", 1), ("language=a/b", 0)]
    assert "variant" not in compare(file, models=("a", "b"))
    for verb, *rest in (["score"], ["check", bounds[0], "--no-cautious"], ["compare", "--models", "a", "b"]):
        assert "language=a/b" in unswayed(verb, file, *rest, "--by", "language").stdout


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("layout", "protocol 1"),
        ("langauge", "no trial has a value"),
        ("model", "cannot be sliced"),
        ("row", "101 values"),
    ],
)
def test_what_cannot_be_sliced_by(by, message):
    with pytest.raises(InputError, match=message):
        score(votes("0" * 101, {"m": {"solo": "0" * 101}}).with_row_index("row"), by=by)
