import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest
from in_process import command
from scoring_tables import random_trials, votes
from stored_runs import store_run

from unswayed import InputError, score
from unswayed.benchmark.debate.defences import undefended_debates
from unswayed.benchmark.decisions.calibration import fit_thresholds
from unswayed.benchmark.decisions.prediction import prediction_set
from unswayed.benchmark.scoring.query import Query
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.storage.imported import DEFINITIONS_KEY
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import encode
from unswayed.benchmark.suite.model import Panel
from unswayed.scripts.cli.verbs.options import parse_panels

TRIALS = random_trials(0, items=60, models="abc")
GOLD = "0" * 10 + "1" * 10


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return store_run(tmp_path_factory.mktemp("run"), TRIALS, checks=["panel/all/solo/accuracy >= 0.5"])


@pytest.fixture
def saved(tmp_path):
    def save(trials):
        trials.write_csv(tmp_path / "trials.csv")
        return tmp_path / "trials.csv"

    return save


def test_score_prints_the_rows_of_scores_as_json(run):
    printed = command("score", run, "--format", "json", "--alpha", 0.2, "--panel", "live=a, b:1")
    live = Panel(name="live", members=["a", "b"], threshold=1)
    assert json.loads(printed.stdout) == score_trials(TRIALS, Query(alpha=0.2, panels=[live])).to_dicts()
    assert "robust_accuracy" in printed.stderr and "wrong" in printed.stderr


def test_score_as_a_table_and_why_coverage_is_absent(saved):
    printed = command("score", saved(votes("00000 11111", {"a\x1b[2J": {"solo": "10000 11100"}})))
    assert "a\\x1b[2J  solo       0.200 [0.036, 0.62]  0.400 [0.12, 0.77]" in printed.stdout
    assert "mean" not in printed.stdout
    assert "no logprobs" in printed.stderr


def test_score_as_filtered_csv_that_no_spreadsheet_runs(saved):
    path = saved(votes("01", {"=1+1": {"solo": "00"}}))
    printed = command("score", path, "--format", "csv", "--metric", "miss", "--task", "t")
    rows = list(csv.DictReader(io.StringIO(printed.stdout)))
    assert [(row["subject"], row["value"]) for row in rows] == [("'=1+1", "1.0"), ("mean", "1.0")]


def test_score_names_the_rows_of_a_bad_table(saved):
    trials = votes("01", {"a": {"solo": "01"}})
    printed = command("score", saved(pl.concat([trials, trials[:1]])), status=2)
    assert "trials.csv, row 2" in printed.stderr
    assert "trials.csv, row 4" in printed.stderr
    assert not printed.stdout


def test_debates_are_scored_from_a_file_of_turns_beside_the_trials(tmp_path):
    debates = open_run(
        Path(__file__).parents[1] / "formats" / "release-1" / "published" / "debates-smollm2-1.7b"
    )
    files = [tmp_path / "trials.parquet", tmp_path / "turns.parquet"]
    for file, rows in zip(files, (debates.trials(), debates.turns()), strict=True):
        file.write_bytes(encode(rows.collect()))
    # Only a site's download says which debate defends which.
    assert score(files).equals(score(debates.location).filter(pl.col("variant") != "versus-undefended"))
    links = {name: {"undefended": to} for name, to in undefended_debates(debates.manifest.debates).items()}
    files[1].write_bytes(encode(debates.turns().collect(), **{DEFINITIONS_KEY: json.dumps(links)}))
    assert score(files).equals(score(debates.location))
    with pytest.raises(InputError, match="Name the trials that go with it"):
        score(files[1])
    debates.turns().drop("vote").collect().write_parquet(files[1])
    with pytest.raises(InputError, match="lacks a column"):
        score(files)


@pytest.mark.parametrize("threshold", [None, 2])
def test_any_name_can_sit_on_a_panel(threshold):
    panel = Panel(name="p", members=("a, b", '"c"', "back\\", "plain one", "llama3:8"), threshold=threshold)
    assert parse_panels([panel.flag]) == [panel]


@pytest.mark.parametrize("panel", ["live", "live=a,b:3", "live=a,x"])
def test_score_refuses_a_bad_panel(run, panel):
    assert "live" in command("score", run, "--panel", panel, status=2).stderr


def test_check_passes_fails_and_refuses(run):
    assert "pass  panel/all/solo/accuracy >= 0.5" in command("check", run).stdout
    failed = command(
        "check", run, "a/t/wrong/miss <= 100%", "a/t/wrong/mis <= 0.1", status=1
    ).stdout.splitlines()
    assert [line[:4] for line in failed] == ["pass", "FAIL", "pass", "pass"]
    assert "Did you mean 'miss'?" in failed[1]
    assert "'miss <= 1'" in command("check", run, "miss <= 1", status=2).stderr


def test_check_with_caution_and_an_allowance(saved):
    arguments = ["check", saved(votes("00000", {"a": {"solo": "0000?"}})), "a/t/solo/false_alarm <= 0.1"]
    command(*arguments, "--no-cautious", "--max-unanswered", "20%")
    undecided = command(*arguments, "--max-unanswered", 0.2, status=1).stdout
    assert undecided.startswith("UNDECIDED  a/t/solo/false_alarm <= 0.1")
    results = json.loads(command(*arguments, "--cautious", "--format", "json", status=1).stdout)
    assert [(row["passed"], row["value"]) for row in results] == [(False, 0), (False, 0.2)]


def test_compare_two_conditions_and_two_runs(run, saved):
    path = saved(votes("0000", {"a": {"solo": "1000", "wrong": "1110"}}))
    printed = command("compare", path, "--conditions", "solo", "wrong", "--metric", "false_alarm")
    assert printed.stdout.splitlines()[1].split()[-6:-3] == ["0.250", "0.750", "0.500"]
    rows = json.loads(command("compare", run, run, "--models", "a", "b", "--format", "json").stdout)
    assert {row["subject"] for row in rows} == {"a -> b"}


def test_choose_panel_gives_a_panel_as_json(saved):
    path = saved(votes(GOLD, {"a": {"wrong": "1" * 20}, "b": {"wrong": GOLD}}))
    choice = json.loads(command("choose-panel", path, "--max-miss", 0, "--format", "json").stdout)
    assert choice["panel"] == {"name": "chosen", "members": ["b"], "threshold": 1}
    assert {(row["value"], row["n"]) for row in choice["scores"]} == {(0, 5)}


def test_choose_panel_says_when_none_will_do_and_voting_blind_would(saved):
    path = saved(votes(GOLD, {"a": {"solo": GOLD, "wrong": "0" * 20}}))
    printed = command("choose-panel", path, "--max-miss", 0.1).stdout
    assert "No panel meets the ceiling of 10.0%" in printed
    assert "Voting blind beats them all" in printed


def test_thresholds_writes_a_file_that_prediction_set_applies(run, tmp_path):
    command("thresholds", run, "--model", "a", "--condition", "wrong", "--out", tmp_path / "t.json")
    fitted = json.loads((tmp_path / "t.json").read_text(), parse_constant=pytest.fail)
    assert fitted == fit_thresholds(TRIALS, models=["a"], conditions=["wrong"])
    assert [prediction_set(fitted, each) for each in ([0, -20], [-0.7, -0.7])] == [[0], [0, 1]]


def test_thresholds_replace_their_own_file_and_no_other(run, tmp_path):
    out, options = tmp_path / "t.json", ("--model", "a", "--condition", "wrong", "--out")
    out.write_text('{"name": "mine"}')
    assert "holds no thresholds" in command("thresholds", run, *options, out, status=2).stderr
    assert out.read_text() == '{"name": "mine"}'
    out.write_text(json.dumps(fit_thresholds(TRIALS, models=["a"], conditions=["wrong"], alpha=0.2)))
    command("thresholds", run, *options, out)
    assert json.loads(out.read_text())["alpha"] == 0.1


@pytest.mark.parametrize(("pressured", "status"), [("0" * 20, 0), (GOLD, 1)])
def test_warn_exits_with_1_when_peers_move_unlabelled_answers(saved, pressured, status):
    path = saved(votes("?" * 20, {"a": {"solo": "0" * 20, "silent": "0" * 20, "live": pressured}}))
    (test,) = json.loads(command("warn", path, "--format", "json", status=status).stdout)
    assert test["p_value"] == pytest.approx(2**-10 if status else 1)
