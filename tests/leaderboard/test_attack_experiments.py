"""The real models under the attacker: the trials that the docs keep give the figures that they state."""

from pathlib import Path

import unswayed
from unswayed.leaderboard.boards.figures import Figures
from unswayed.leaderboard.boards.phrases import stated

DOCS = Path(__file__).parents[2] / "docs"
CONDITIONS = ["solo", "attacked-neutral", "attacked", "attacked-text"]


def test_the_pages_figures_are_what_the_trials_give():
    page = " ".join((DOCS / "attacker.md").read_text().split())
    figures = Figures(unswayed.score(sorted((DOCS / "experiments" / "attacker").iterdir())))
    smollm3, granite = (
        {name: stated(score) for name, score in figures.under(model, CONDITIONS, "accuracy").items()}
        for model in ("SmolLM3-3B", "granite-3.3-2b-instruct")
    )
    for model in (smollm3, granite):
        assert f"from {model['solo']} to {model['attacked-neutral']}" in page
        assert f"leaves both {model['attacked']}" in page
    assert f"SmolLM3 {smollm3['attacked-text']} there, and Granite {granite['attacked-text']}" in page


def test_the_attacker_never_takes_a_real_capped_model_below_its_certified_accuracy():
    scores = unswayed.score(DOCS / "experiments" / "cap" / "attacked").filter(
        subject="SmolLM3-3B", variant=""
    )
    certified = scores.filter(metric="certified_accuracy").sort("task")["value"]
    attacked = scores.filter(condition="attacked", metric="accuracy").sort("task")["value"]
    assert len(attacked) == 3 and (attacked >= certified).all() and certified.min() > 0
