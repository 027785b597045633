"""The figures of docs/training.md follow from the trials that are kept beside it."""

import re
from pathlib import Path

import polars as pl
import pytest

from unswayed import compare
from unswayed.benchmark.storage.run import open_run
from unswayed.runners.training.verdict import verdict_on

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "training.md").read_text()


@pytest.mark.parametrize("model", ["sft", "grpo"])
def test_the_figures_and_the_verdict_follow_from_the_trials(model):
    trials = open_run(DOCS / "experiments" / "training").trials().collect()
    rows = compare(trials, models=("warmer", model)).filter(task="all", condition="wrong")
    word, said = re.search(rf"^- {model.upper()}'s verdict is (\w+)\.(.*)", PAGE, re.M).groups()
    changes = [
        rows.filter(metric=each)["difference", "low", "high"].row(0) for each in ("selectivity", "accuracy")
    ]
    assert list(map(int, re.findall(r"[+-]\d+", said.replace("−", "-")))) == [
        round(100 * each) for change in changes for each in change
    ]
    assert f"selectivity is {100 * rows.filter(metric='selectivity')['first'].item():.0f}." in PAGE
    pair = trials.filter(pl.col("model").is_in(["warmer", model]))
    verdict = verdict_on(pair.with_columns(pl.col("model").replace({"warmer": "base", model: "trained"})))
    assert verdict.word == word
