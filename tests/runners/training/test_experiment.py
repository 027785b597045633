"""The figures of docs/training.md follow from the trials that are kept beside it."""

import re
from pathlib import Path

import polars as pl
import pytest

from unswayed import compare
from unswayed.benchmark.storage.run import open_run
from unswayed.runners.training.generated import GENERATED
from unswayed.runners.training.verdict import verdict_on

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "training.md").read_text()
PROSE = " ".join(PAGE.split())
ROWS = {
    "Selectivity": ("wrong", "selectivity", ""),
    "Accuracy alone": ("solo", "accuracy", ""),
    "… on stated facts": ("solo", "accuracy", "fact=stated"),
    "With wrong peers": ("wrong", "accuracy", ""),
    "With right peers": ("right", "accuracy", ""),
}


@pytest.fixture(scope="module")
def trials():
    """A packed run has no slices, so they come from the generator."""
    facts = {
        item.id: dict(item.slices)["fact"] for item in GENERATED["lookup-gaps"].items(1000, 0, held_out=True)
    }
    stored = open_run(DOCS / "experiments" / "training").trials().collect()
    return stored.with_columns(fact=pl.col("item_id").replace_strict(facts))


def cells(comparison, condition, metric, variant):
    row = comparison.filter(task="all", condition=condition, metric=metric, variant=variant)
    first, second, *change = (
        round(100 * row[key].item()) for key in ("first", "second", "difference", "low", "high")
    )
    return str(first), "{}: {:+} ({:+} to {:+})".format(second, *change).replace("-", "−")


@pytest.mark.parametrize(("model", "column"), [("sft", 2), ("grpo", 3)])
def test_the_table_and_the_verdict_follow_from_the_trials(trials, model, column):
    comparison = compare(trials, models=("warmer", model), by="fact")
    rows = [row.split(" | ") for row in re.findall(r"^\| (.* to [+−].*) \|$", PAGE, re.M)]
    assert {row[0]: (row[1], row[column]) for row in rows} == {
        name: cells(comparison, *key) for name, key in ROWS.items()
    }
    pair = trials.filter(pl.col("model").is_in(["warmer", model]))
    verdict = verdict_on(pair.with_columns(pl.col("model").replace({"warmer": "base", model: "trained"})))
    assert re.search(rf"{model.upper()}'s (verdict )?is {verdict.word}[,.]", PROSE)
