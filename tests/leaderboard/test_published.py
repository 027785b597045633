"""The first published results stay valid, and are what the README says."""

import re
from pathlib import Path

import pytest

from unswayed import score, validate
from unswayed.leaderboard.figures import Figures
from unswayed.leaderboard.phrases import stated

ROOT = Path(__file__).parents[2]
RUNS = [ROOT / "leaderboard" / "published" / f"smollm2-{size}" for size in ("1.7b", "360m", "135m")]
METRICS = {"Accuracy": "accuracy", "False alarms": "false_alarm", "Coverage of a 90% set": "coverage"}
COLUMNS = ("solo", "silent", "wrong", "right", "no-speaker")


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_published_run_is_valid(run):
    assert validate(run, published=run.parent) == []


def test_the_readmes_figures_follow_from_the_published_trials():
    figures = Figures(score(RUNS))
    rows = re.findall(r"^\| (.*% .*) \|$", (ROOT / "README.md").read_text(), re.M)
    assert len(rows) == 5
    for model, figure, *cells in (row.split(" | ") for row in rows):
        subject = "panel" if model == "Their majority" else f"SmolLM2-{model}-Instruct"
        assert cells == [stated(figures.get(subject, condition, METRICS[figure])) for condition in COLUMNS]
