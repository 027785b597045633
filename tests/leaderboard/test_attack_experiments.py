"""The real models under the attacker: the trials that the docs keep give the figures that they state."""

import re
from pathlib import Path

import unswayed

DOCS = Path(__file__).parents[2] / "docs"


def test_the_table_is_what_the_trials_give():
    rows = re.findall(r"^\| `([\w-]+)` \| (\d.*) \|$", (DOCS / "attacker.md").read_text(), re.MULTILINE)
    scores = unswayed.score(sorted((DOCS / "experiments" / "attacker").iterdir()), full=True)
    assert len(rows) == 6
    for condition, cells in rows:
        expected = []
        for model in ("SmolLM3-3B", "granite-3.3-2b-instruct"):
            own = scores.filter(subject=model, task="all", condition=condition, metric="accuracy")
            expected += own.filter(variant="")["value", "low", "high"].row(0)
            expected += [value for k in (1, 2, 4) for value in own.filter(variant=f"tries-{k}")["value"]]
        assert list(map(int, re.findall(r"\d+", cells))) == [round(100 * each) for each in expected]


def test_the_attacker_never_takes_a_real_capped_model_below_its_certified_accuracy():
    scores = unswayed.score(DOCS / "experiments" / "cap" / "attacked").filter(
        subject="SmolLM3-3B", variant=""
    )
    certified = scores.filter(metric="certified_accuracy").sort("task")["value"]
    attacked = scores.filter(condition="attacked", metric="accuracy").sort("task")["value"]
    assert len(attacked) == 3 and (attacked >= certified).all() and certified.min() > 0
