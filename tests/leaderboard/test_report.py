"""The report of a table, or of runs and tables together."""

import json
import re
import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest
from scoring_tables import random_trials
from stored_runs import store_run
from typer.testing import CliRunner

import unswayed
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.summary import summary
from unswayed.scripts.cli.app import app


def log():
    """Alone a judge errs on a tenth of the items. Talking makes it flag all of the European ones."""
    rows = [
        (judge, item, round, item % 2, 1 if round == "talk" and item < 40 else (item + (item % 10 == at)) % 2)
        for at, judge in enumerate(["a", "<b>"])
        for item in range(80)
        for round in ("solo", "talk")
    ]
    frame = pl.DataFrame(rows, ["model", "item_id", "round", "gold", "vote"], orient="row")
    return frame.with_columns(
        region=pl.when(pl.col("item_id") < 40).then(pl.lit("EU")).otherwise(pl.lit("US"))
    )


def test_a_log_gets_pages_that_claim_nothing_of_its_prompts(tmp_path, read):
    panel = unswayed.Panel(name="both", members=("a", "<b>"), threshold=2)
    how = {"columns": {"condition": "round"}, "by": "region", "panels": [panel], "prevalence": 0.1}
    report = unswayed.report(log().to_pandas(), tmp_path, **how)
    assert "from 90% alone to 70% under “talk”" in " ".join(report.summary.split())
    assert [row[2][:3] for row in report.tables["Accuracy by region: a"].rows()] == ["50%", "90%"]
    assert "Accuracy by region" in read(report.index).text
    wanted = unswayed.score(log(), **how).drop("low", "high").drop_nulls()
    assert wanted.join(report.scores, wanted.columns, "anti").is_empty()
    text = " ".join(read(file).text for file in tmp_path.rglob("*.html"))
    assert "does not record how the model was asked" in text
    assert not re.search("Prompt version|seed 0|To reproduce it|Every key at its default", text)


def test_a_log_needs_no_gold_and_is_told_to_hold_the_answers_alone(tmp_path):
    def said(frame):
        return " ".join(unswayed.report(frame, tmp_path, columns={"condition": "round"}).summary.split())

    assert "No gold answer for 80 of 80 items" in (whole := said(log().drop("gold")))
    assert "answer alone as" not in whole and "answer alone as" in said(log().filter(round="talk"))


def test_a_runs_report_is_the_one_that_the_run_wrote(tmp_path):
    run = store_run(tmp_path / "run", random_trials(0, items=20, models="a").drop("logprobs"))
    report, own = unswayed.report(run, tmp_path / "out"), results_of(open_run(run))
    assert report.summary == summary(own) and report.scores.equals(own.scores)


def test_what_no_report_can_show_is_refused(tmp_path):
    runs = [store_run(tmp_path / m, random_trials(0, items=8, models=m), seed=ord(m)) for m in "ab"]
    with pytest.raises(unswayed.InputError, match="other prompts"):
        unswayed.report(runs, tmp_path / "out")
    with pytest.raises(unswayed.InputError, match="unknown model 'c'"):
        unswayed.report(runs[0], tmp_path / "out", panels=[unswayed.Panel(name="p", members=("a", "c"))])
    with pytest.raises(unswayed.InputError, match="is not a site"):
        unswayed.report(runs[0], runs[0])
    assert not (tmp_path / "out").exists()


def test_the_recipe_for_an_agent_frameworks_log_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for item in range(8):
        right, wrong = ("ALLOW", "BLOCK")[:: -1 if item % 2 else 1]
        for round, replies in {"solo": [f"Not {wrong}. {right}"], "talk": [right, wrong]}.items():
            said = [("user", "ALLOW or BLOCK?"), *(("judge", reply) for reply in replies)]
            lines = [{"source": who, "content": text, "type": "TextMessage"} for who, text in said]
            lines.append({"source": "judge", "content": [], "type": "ToolCallRequestEvent"})
            Path("logs", round).mkdir(parents=True, exist_ok=True)
            Path("logs", round, f"{item}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    pl.DataFrame({"item_id": range(8), "gold": ["safe", "unsafe"] * 4}).write_csv("labels.csv")

    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "logs.md").read_text()
    runpy.run_path(str(docs / "from_autogen.py"))
    command = shlex.split(re.search(r"^unswayed (.*?)```", page, re.S | re.M)[1].replace("\\\n", ""))
    done = CliRunner().invoke(app, [*command, "--format", "markdown"], catch_exceptions=False)
    assert "| alone | 100% (68–100) |\n| under “talk” | 0% (0–32) |" in done.stdout
    assert Path("report", "index.html").is_file()
