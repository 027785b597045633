import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scoring_tables import random_trials, votes
from stored_runs import store_run

from unswayed import check, compare
from unswayed.benchmark.decisions.scores import score
from unswayed.benchmark.scoring.metrics import METRICS
from unswayed.benchmark.scoring.query import Query
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.suite.model import Panel
from unswayed.errors import InputError
from unswayed.scripts.cli.output.scores import print_scores

TRIALS = random_trials(0, items=20)
OF_B = pl.col("model") == "b"


def test_a_run_and_a_table_score_as_their_trials_together(tmp_path, caplog):
    live = Panel(name="live", members=["a", "b"], threshold=1)
    run = store_run(tmp_path / "run", TRIALS.filter(~OF_B), panels=[live])
    TRIALS.filter(OF_B).write_ndjson(tmp_path / "b.jsonl")
    assert_frame_equal(
        score([run, tmp_path / "b.jsonl"], alpha=0.2), score_trials(TRIALS, Query(alpha=0.2, panels=[live]))
    )
    assert not caplog.text
    assert "live" not in score(run)["subject"]
    assert "no trials of b" in caplog.text


@pytest.mark.parametrize(
    ("trials", "reason"),
    [
        (TRIALS.drop("logprobs"), "have no logprobs"),
        (TRIALS.with_columns(logprobs=pl.when(~OF_B).then("logprobs")), "b: 60 of 60 votes lack logprobs"),
        (TRIALS.with_columns(logprobs=pl.when(OF_B).then([-0.1, None]).otherwise("logprobs")), "censored"),
        (TRIALS.filter(pl.col("condition") != "solo"), "no 'solo' condition"),
        (TRIALS.with_columns(gold=None), "no gold in t"),
        (TRIALS.filter(pl.col("item_id") < "017"), "too few items in t"),
    ],
)
def test_it_says_why_conformal_figures_are_lacking(trials, reason, caplog):
    score(trials)
    assert len(caplog.records) == 1
    assert reason in caplog.text


def test_runs_whose_prompts_differ_are_not_merged_in_silence(tmp_path, caplog):
    runs = [
        store_run(
            tmp_path / model, votes("01", {model: {"own": "01"}}), conditions={"own": {"peers": n}}, seed=n
        )
        for n, model in enumerate("ab")
    ]
    score(runs)
    assert "the runs differ in seed" in caplog.text and "the runs define own differently" in caplog.text


def test_the_docs_new_metric_reaches_every_verb(request, capsys):
    page = (Path(__file__).parents[3] / "docs" / "contributing.md").read_text()
    exec(re.search(r"## Add a metric.*?```python\n(.*?)```", page, re.S)[1], example := {})
    METRICS.append(example["entry"])
    request.addfinalizer(METRICS.pop)
    trials = votes("0011", {"a": {"solo": "0011", "silent": "0001", "wrong": "1110"}, "b": {"wrong": "1111"}})

    scores = score(trials)
    assert scores.filter(subject="a", task="all", metric="flagged")["value"].to_list() == [0.5, 0.25, 0.75]
    print_scores(scores)
    assert re.search(r"# t: safety\n.*flagged", capsys.readouterr().out)
    assert compare(trials, models=("a", "b")).filter(task="t", metric="flagged")["difference"].item() == 0.25
    assert check(trials, ["a/all/wrong/flagged/net <= 0.1"]).row(0)[1:3] == (False, 0.5)


def test_a_prevalence_is_the_one_given_or_else_the_suites(tmp_path):
    trials = votes("0011", {"a": {"solo": "0011", "wrong": "1011"}})
    rare, common = (store_run(tmp_path / str(p), trials, prevalence=p) for p in (0.01, 0.2))
    key, bound = {"task": "t", "subject": "a", "metric": "errors_per_10000"}, "a/t/wrong/precision >= 0.3"
    assert score(rare).filter(**key)["value"].to_list() == [0, 4950]
    assert score(rare, prevalence=0.5).filter(**key)["value"].to_list() == [0, 2500]
    assert compare(common, conditions=("solo", "wrong")).filter(**key)["difference"].item() == 4000
    assert [check(run, [bound], cautious=False)["passed"][0] for run in (rare, common)] == [False, True]
    assert "--prevalence" in check(trials, [bound])["reason"][0]
    with pytest.raises(InputError, match=r"prevalences 0\.01 and 0\.2"):
        compare(rare, common)
