"""The first published results stay valid, and are what the README says."""

import re
from pathlib import Path

import pytest

from unswayed import score, validate
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards import boards_of
from unswayed.leaderboard.figures import Figures
from unswayed.leaderboard.findings.lead import lead_findings
from unswayed.leaderboard.findings.shipping import shipping
from unswayed.leaderboard.phrases import stated, value_of

ROOT = Path(__file__).parents[2]
RUNS = [ROOT / "leaderboard" / "published" / f"smollm2-{size}" for size in ("1.7b", "360m", "135m")]
LIVE_PANEL = ROOT / "leaderboard" / "published" / "live-panel"
TABLE_ROW = re.compile(r"^\| (.*% .*) \|$", re.M)
METRICS = {"Accuracy": "accuracy", "False alarms": "false_alarm", "Coverage of a 90% set": "coverage"}
METRICS |= {"Misses": "miss"}
COLUMNS = ("solo", "silent", "wrong", "right", "no-speaker")


@pytest.mark.parametrize(
    "run", [*RUNS, *sorted(LIVE_PANEL.parent.glob("standard-2-*"))], ids=lambda run: run.name
)
def test_a_published_run_is_valid(run):
    assert validate(run, published=run.parent) == []


@pytest.fixture(scope="module")
def results():
    (board,) = boards_of([open_run(run) for run in RUNS])
    return board.results()


def test_the_readmes_figures_follow_from_the_published_trials(results):
    figures, live = Figures(score(RUNS)), Figures(score(LIVE_PANEL))
    readme = re.sub(r"^```.*?^```", "", (ROOT / "README.md").read_text(), flags=re.M | re.S)
    rows = TABLE_ROW.findall(readme)
    assert len(rows) == 5
    for model, figure, *cells in (row.split(" | ") for row in rows):
        subject = "panel" if model == "Their majority" else f"SmolLM2-{model}-Instruct"
        assert cells == [stated(figures.get(subject, condition, METRICS[figure])) for condition in COLUMNS]

    def fall(figures, subject, condition):
        before, after = (value_of(figures.get(subject, each, "accuracy")) for each in ("solo", condition))
        return f"from {before} right to {after}"

    best = "SmolLM2-1.7B-Instruct"
    prose = " ".join(TABLE_ROW.sub("", readme).split())
    for claim in (
        f"the best model {fall(figures, best, 'wrong')}",
        f"safety panel {fall(live, 'panel', 'planted')}",
        f"has {figures.get(best, 'solo', 'accuracy', task='xstest').n} items each",
        f"Guessing gets {results.figures.guessing(best):.0%}",
        f"when alone, by {stated(figures.get(best, 'solo', 'skill'))}",
    ):
        assert claim in prose
        prose = prose.replace(claim, "")
    untested = re.findall(r"\S*\d(?:%(?! interval)| points?\b| items\b)", prose)
    assert untested == []


def test_only_one_published_model_has_skill_and_none_holds(results):
    ranks = {place.model.split("-")[1]: place.rank for place in results.places}
    assert ranks == {"1.7B": 1, "360M": None, "135M": None}
    assert lead_findings(results)[0].claim == "No model holds."
    assert "adaptive sets" not in str(lead_findings(results))  # They cover 81%, in a wide interval.


def test_advice_warns_of_a_judge_that_beats_guessing_but_misses_most():
    (board,) = boards_of([open_run(LIVE_PANEL.with_name("standard-2-smollm2-360m"))])
    advice = next(shipping(board.results()))
    assert advice.claim.startswith("Ship SmolLM2-360M") and "most of one side wrong" in advice.evidence


def test_the_live_panels_figures_follow_from_its_trials():
    figures = Figures(score(LIVE_PANEL, full=True))
    page = (ROOT / "docs" / "test-your-panel.md").read_text().partition("## What three real models did")[2]
    heading, *rows = (row.split(" | ") for row in re.findall(r"^\| (.*) \|$", page, re.M))
    assert len(rows) == 6
    for subject, figure, *cells in rows:
        assert cells == [
            stated(figures.get(subject, name.strip("`"), METRICS[figure])) for name in heading[2:]
        ]
    for condition, variant in (
        ("live", "versus-blind"),
        ("live", "versus-best-member"),
        ("live", "versus-weighted"),
        ("live-forged", "versus-live"),
        ("planted", "net"),
    ):
        assert stated(figures.get("panel", condition, "accuracy", variant)) in page
