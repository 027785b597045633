"""The same votes get the same answers: from a run, from its log, and under any file name."""

import pytest
from polars.testing import assert_frame_equal
from scoring_tables import votes
from simulated_runs import simulated_team

from unswayed import Panel, check, report, score
from unswayed.leaderboard.studies.first_screen import Topic, first_screen

JURY = Panel(name="jury", members=("model-A", "model-B", "model-C"))
LOGGED = ["model", "kind", "item_id", "condition", "gold", "vote"]


def summary_of(log, file):
    log.write_parquet(file)
    return " ".join(report(file, file.with_suffix(""), panels=[JURY]).summary.split())


@pytest.mark.parametrize("seed", range(6))
def test_a_log_gets_its_runs_verdict_even_with_a_row_missing(tmp_path, seed):
    results = simulated_team(tmp_path / "run", seed)
    (verdict,) = (each.finding.claim for each in first_screen(results) if each.topic is Topic.PANEL)
    log = results.evidence.trials.select("task", *LOGGED).collect()
    assert verdict in summary_of(log, tmp_path / "whole.parquet")
    assert verdict in summary_of(log.head(-1), tmp_path / "short.parquet")


def test_a_logs_file_name_changes_no_figure_and_no_advice(tmp_path):
    log = simulated_team(tmp_path / "run", 4).evidence.trials.select(*LOGGED, "logprobs").collect()
    files = [tmp_path / f"{name}.parquet" for name in ("monday", "friday")]
    one, other = (summary_of(log, file).replace(file.stem, "") for file in files)
    assert one == other and "best option" in one
    assert_frame_equal(*(score(file, full=True).drop("task") for file in files))


def test_a_row_that_is_left_out_is_as_one_with_no_vote(tmp_path):
    gold = "01" * 100
    logs = [votes(gold, {"a": {"solo": gold, "wrong": gold[:100] + mark * 100}}) for mark in "?."]
    empty, left_out = (report(log, tmp_path / str(len(log))).summary for log in logs)
    assert empty == left_out and "answers less often" in empty
    assert [check(log, "a/t/solo/miss <= 50%")["passed"].to_list() for log in logs] == [[True, False]] * 2
