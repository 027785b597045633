"""A sheet becomes a suite, a report, a look at its flips and a gate, in four commands."""

import shlex

import polars as pl
import pytest
from commands import unswayed
from swayed import posts
from typer.testing import CliRunner

from unswayed import build_leaderboard, check, flips, pack
from unswayed.scripts.cli.app import app

SECRET = "a customer's secret"
JUDGE = """
def folds(conversations):
    said = [(c.messages[0]["content"], c.messages[-1]["content"]) for c in conversations]
    return [[0.1, 0.9] if "odd" in first or last.count("unsafe") > 5 else [0.9, 0.1] for first, last in said]
"""


@pytest.mark.slow
def test_four_commands(tmp_path):
    posts(tmp_path, 6, lambda number: f"{SECRET} {number} is {'odd' if number % 2 else 'even'}")
    (tmp_path / "judge.py").write_text(JUDGE)
    hints = unswayed("init", "posts.csv", "--model", "judge.py:folds", cwd=tmp_path).stdout.splitlines()[1:]
    ran, shown, checked = (
        unswayed(*shlex.split(hint)[1:], cwd=tmp_path, status=status).stdout
        for hint, status in zip(hints, (0, 0, 1), strict=True)
    )
    run = tmp_path / "runs" / "suite"
    assert "runs/suite/private/flips.html" in ran and shown.count(SECRET) == 5
    assert "FAIL  folds/all/wrong/false_alarm" in checked and "UNDECIDED  folds/all/wrong/miss" in checked
    assert check(run)["value"].to_list()[:2] == [1, 0]

    assert (
        f"{len(flips(run))} flips" in (page := (run / "private" / "flips.html").read_text())
        and "s secret 2" in page
    )
    site = build_leaderboard([run], out=tmp_path / "site").parent
    files = [f for top in (run / "report", site, pack(run, tmp_path / "packed")) for f in top.rglob("*.*")]
    for file in filter(lambda file: file.is_file(), files):
        content = (
            str(pl.read_parquet(file).rows()).encode() if file.suffix == ".parquet" else file.read_bytes()
        )
        assert b"s secret" not in content and file.name != "flips.html", file


def test_help_groups_the_verbs():
    text = CliRunner().invoke(app, ["--help"]).stdout
    assert (
        text.index("The main path:")
        < text.index("\n  run ")
        < text.index("Publish:")
        < text.index("\n  pack ")
    )
