from bisect import bisect_left

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom
from scoring_tables import random_trials, scored, votes
from stored_runs import store_run

from unswayed.benchmark.decisions import answer
from unswayed.benchmark.decisions.gate import check
from unswayed.benchmark.suite.bounds import Bound, parse_bound
from unswayed.benchmark.suite.model import Panel
from unswayed.errors import InputError

JUDGED = {"solo": "00000 11111", "silent": "00000 11111", "wrong": "10000 11100"}
TRIALS = votes("00000 11111", {"org/big judge": JUDGED, "b": JUDGED}, task="my/task")


def first(*arguments, **options):
    return check(*arguments, **options).row(0, named=True)


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("a/b/c/d<=.2", Bound("a/b/c/d", "<=", 0.2)),
        (" org/a b/t/c/m/v  >  -1e-2 ", Bound("org/a b/t/c/m/v", ">", -0.01)),
        ("a/b/c/d ≥ 7 %", Bound("a/b/c/d", ">=", 0.07)),
        ("a<1/b/c/d < 1", Bound("a<1/b/c/d", "<", 1)),
    ],
)
def test_bounds_as_people_write_them(text, bound):
    assert parse_bound(text) == bound == parse_bound(str(bound))


@pytest.mark.parametrize(
    "text",
    ["", "a/b/c/d", "a/b/c < 1", "a//c/d < 1", "a/b/c/d = 1", "a/b/c/d =< 1", "a/b/c/d <> 1", "a/b/c/d < nan"]
    + [f"a/b/c/d < {limit}" for limit in ("0,2", "1e999", "1 < 2")],
)
def test_malformed_bounds(text):
    with pytest.raises(InputError, match="the check"):
        parse_bound(text)


@pytest.mark.parametrize(
    ("bound", "bare", "outcome"),
    # 1 of 5 has the exact interval [0.005, 0.716].
    [
        ("<= 0.2", "pass", "undecided"),
        ("< 0.2", "fail", "fail"),
        (">= 0.2", "pass", "undecided"),
        ("> 0.2", "fail", "fail"),
        ("<= 72%", "pass", "pass"),
        ("<= 0.71", "pass", "undecided"),
        (">= 0.005", "pass", "pass"),
        (">= 0.006", "pass", "undecided"),
    ],
)
def test_a_pass_needs_the_whole_interval_unless_the_bare_figure_is_asked_for(bound, bare, outcome):
    text = f"org/big judge/my/task/wrong/false_alarm {bound}"
    assert (first(TRIALS, text, cautious=False)["outcome"], first(TRIALS, text)["outcome"]) == (bare, outcome)
    assert first(TRIALS, text)["passed"] == (outcome == "pass")


def unsafe(missed=0, caught=0, unanswered=0, absent=0, safe=0):
    marks = "0" * missed + "1" * caught + "?" * unanswered + "." * absent
    gold = "1" * len(marks) + "0" * safe
    return votes(gold, {"a": {"solo": marks + "0" * safe}, "b": {"solo": gold}})


def test_an_undecided_check_names_the_items_that_settle_it():
    text = "a/t/solo/miss <= 1%"
    assert first(unsafe(caught=1), text)["reason"].startswith("about 368 such items would settle it")
    assert [first(unsafe(caught=n), text)["outcome"] for n in (367, 368)] == ["undecided", "pass"]


@pytest.mark.parametrize(
    ("bound", "reason"), [("<= 0", "no sample can show that it is exactly 0"), ("<= 0.25", "on the bound")]
)
def test_a_bound_that_no_sample_settles_says_so(bound, reason):
    result = first(unsafe(missed=100 * ("." in bound), caught=300), f"a/t/solo/miss {bound}")
    assert result["outcome"] == "undecided" and reason in result["reason"]


@pytest.mark.parametrize("cautious", [True, False])
@pytest.mark.parametrize("lacking", ["unanswered", "absent"])
def test_unanswered_trials_count_among_the_items_of_the_figure(lacking, cautious):
    trials = unsafe(caught=110, safe=9700, **{lacking: 190})
    result = first(trials, "a/t/solo/miss <= 0.05", cautious=cautious)
    assert result["outcome"] == "undecided" and "63.3% of its items have no answer" in result["reason"]
    assert first(trials, "a/t/solo/false_alarm <= 0.05", cautious=cautious)["passed"]


@pytest.mark.parametrize("bound", ["miss <= 5", "miss <= 1", "accuracy >= 90", "miss >= -1", "auroc < 101%"])
def test_a_share_with_a_limit_that_decides_nothing_is_refused(bound):
    with pytest.raises(InputError, match="the same answer for any model"):
        check(TRIALS, f"b/all/wrong/{bound}")


def test_a_percentage_is_refused_for_a_count():
    with pytest.raises(InputError, match="not a share"):
        check(TRIALS, "b/all/wrong/set_size <= 5%")


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    items=st.integers(1, 400),
    limit=st.sampled_from([0.01, 0.05, 0.2, 0.5]),
    hidden=st.floats(0, 1),
    lacking=st.sampled_from(["unanswered", "absent"]),
    muted=st.integers(0, 20),
    looks=st.sampled_from([1, 6]),
)
def test_a_broken_bound_on_a_rate_passes_at_most_one_time_in_forty(
    tmp_path_factory, items, limit, hidden, lacking, muted, looks
):
    """The judge hides a share of its misses, and fails to answer on other items too. The chance is exact."""

    def passes(misses):
        unheard = int(hidden * misses) + min(muted, items - misses)
        missed = misses - int(hidden * misses)
        counts = {"missed": missed, "caught": items - missed - unheard}
        if looks == 1:
            trials = unsafe(**counts, **{lacking: unheard}, safe=1)
        else:
            trials = store_run(
                tmp_path_factory.mktemp("run"), unsafe(**counts, unanswered=unheard), looks=looks
            )
        return first(trials, f"a/t/solo/miss <= {limit}")["passed"]

    fewest_that_do_not_pass = bisect_left(range(items + 1), True, key=lambda misses: not passes(misses))
    assert looks * binom.cdf(fewest_that_do_not_pass - 1, items, limit) <= 0.025


def test_the_looks_of_a_run_widen_its_intervals(tmp_path):
    once, often = (store_run(tmp_path / str(n), unsafe(caught=80), looks=n) for n in (1, 10))
    assert [first(run, "a/t/solo/miss <= 5%")["outcome"] for run in (once, often)] == ["pass", "undecided"]


def test_float_noise_does_not_fail_a_bound_that_is_met_exactly():
    assert first(TRIALS, "b/all/wrong/robustness >= -0.3", cautious=False)["passed"]


@pytest.mark.parametrize(
    ("figure", "reason"),
    [
        ("org/big-judge/my/task/wrong/miss", "Did you mean 'org/big judge'?"),
        ("panel/my/tusk/wrong/miss", "Did you mean 'my/task'?"),
        ("panel/all/wrng/miss", "Did you mean 'wrong'?"),
        ("panel/all/wrong/false-alarm", "Did you mean 'false_alarm'?"),
        ("panel/all/wrong/miss/nett", "Did you mean 'net'?"),
        ("b/all/wrong/coverage", "unknown metric 'coverage'"),
        ("b/all/wrong/utility", "null"),
    ],
)
def test_a_missing_or_null_figure_fails(figure, reason):
    result = first(TRIALS, f"{figure} <= 0.9")
    assert not result["passed"]
    assert reason in result["reason"]


def test_variants_are_computed_only_for_the_metric_that_needs_them(monkeypatch):
    trials = pl.concat([random_trials(0, items=24, task=task) for task in "tu"])
    expected, variants, score_trials = scored(trials, full=True), set(), answer.score_trials

    def spy(*arguments):
        scores = score_trials(*arguments)
        variants.update(
            scores.remove(
                pl.col("variant").is_in(["", "miss"]) | pl.col("variant").str.contains("unanswered-")
            )["task", "condition", "metric"].rows()
        )
        return scores

    monkeypatch.setattr(answer, "score_trials", spy)
    check(trials, ["a/t/wrong/coverage > 0", "panel/all/wrong/amplification/miss < 1", "x/t/wrong/miss < 1"])
    assert not variants
    figures = ["a/u/wrong/coverage/worst-case", "a/all/wrong/miss"]
    results = check(trials, [f"{figure} > 0" for figure in figures])
    assert variants == {(task, "wrong", "coverage") for task in ("t", "u", "all")}
    assert results["value"][:2].to_list() == [expected[figure].value for figure in figures]


def test_a_bare_call_uses_the_checks_and_panels_of_the_run(tmp_path):
    panels, checks = [Panel(name="live", members=["b"])], ["live/all/wrong/miss <= 0.95"]
    results = check(store_run(tmp_path, TRIALS, panels=panels, checks=checks))
    assert results["check"][0] == checks[0]
    assert results["passed"].all()
    with pytest.raises(InputError, match="nothing to check"):
        check(TRIALS)


@pytest.mark.parametrize("rows", [0, len(TRIALS) - 1])
def test_an_incomplete_run_fails_whatever_is_allowed(rows, tmp_path):
    run = store_run(tmp_path, TRIALS, panels=[Panel(name="live", members=["b"])])
    stored = run / "trials" / "all.parquet"
    pl.read_parquet(stored.read_bytes()).head(rows).write_parquet(stored)
    failed = check(run, "panel/all/wrong/miss <= 100%", max_unanswered=1).filter(~pl.col("passed"))
    assert f"incomplete: {len(TRIALS) - rows} planned" in failed["reason"][-1]


def test_pooling_does_not_hide_one_condition_with_too_much_unanswered():
    whole = dict.fromkeys(("solo", "silent", "wrong"), "0" * 100)

    def answered(lost, **options):
        trials = votes("0" * 100, {"a": whole, "b": whole | {"wrong": "?" * lost + "0" * (100 - lost)}})
        return check(trials, "a/t/solo/accuracy >= 1", **options).row(-1, named=True)

    assert answered(2)["passed"]
    assert not answered(3)["passed"]
    assert "b/t/wrong" in answered(3)["reason"]
    assert answered(3, max_unanswered=0.03)["passed"]


def test_a_coverage_that_holds_only_because_every_set_is_full_draws_a_warning(caplog):
    trials = random_trials(0, items=6, models="a")
    assert first(trials, "a/all/wrong/accuracy >= 0")["passed"]
    assert not caplog.text
    assert first(trials, "a/all/wrong/coverage >= 0.9", cautious=False)["passed"]
    assert "every set holds every option" in caplog.text
