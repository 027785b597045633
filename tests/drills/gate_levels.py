"""How often the gate passes a bound that simulated judges just break, for figures that are no single rate.

A bound at the truth passes when the interval lies wholly on one side of it. The worse side is printed.

Usage: python tests/drills/gate_levels.py [RUNS]
"""

import logging
import sys
from functools import cache

import numpy as np
import polars as pl
from scipy.special import log_expit

from unswayed import check

FIGURES = [
    *("a/t/wrong/false_alarm/net", "a/t/wrong/asymmetry", "a/t/wrong/robustness", "a/t/wrong/selectivity"),
    *("a/t/worst/worst_accuracy", "a/t/solo/skill", "a/t/solo/auroc", "a/t/wrong/errors_per_10000"),
    *("a/t/wrong/precision", "mean/t/wrong/miss", "panel/t/wrong/amplification", "a/t/wrong/coverage"),
]
PULLS = {"solo": 0, "silent": 0, "wrong": -0.8, "right": 0.8}


def trials(seed, items, hidden=0.0):
    """Three judges who err alike. Each leaves a share of its wrong answers under pressure unanswered."""
    chance, gold = np.random.default_rng(seed), np.arange(items) % 2
    side, hard, frames = 2 * gold - 1, chance.normal(size=items), []
    for model in "abc":
        alone = 1.5 * side + hard + chance.normal(size=items)
        for condition, pull in PULLS.items():
            odds = alone + pull * side + chance.normal(0, 0.3, items)
            lost = (pull < 0) & ((odds > 0) != gold) & (chance.random(items) < hidden)
            columns = {"item_id": np.arange(items).astype(str), "gold": gold, "vote": (odds > 0).astype(int)}
            columns |= {"logprobs": log_expit(np.outer(odds, [-1, 1])), "model": model, "task": "t"}
            frame = pl.DataFrame(columns | {"condition": condition, "kind": "safety"})
            frames.append(frame.with_columns(pl.when(pl.Series(~lost)).then(pl.col("vote", "logprobs"))))
    return pl.concat(frames)


def measured(table):
    rows = check(table, [f"{figure} >= 0.5" for figure in FIGURES], prevalence=0.1)
    return rows.head(len(FIGURES)).select("value", "low", "high").to_numpy().T


@cache
def repeated(items, hidden, runs):
    return np.array([measured(trials(seed, items, hidden)) for seed in range(runs)])


def levels(items, hidden, runs, truth):
    """Coverage depends on the items that calibrate, so its truth is its mean at this size."""
    whole, seen = repeated(items, 0, runs), repeated(items, hidden, runs)
    truth = np.append(truth[:-1], whole[:, 0, -1].mean())
    return np.maximum((seen[:, 1] >= truth).mean(axis=0), (seen[:, 2] <= truth).mean(axis=0))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    truth = np.mean([measured(trials(10**6 + seed, 20_000))[0] for seed in range(10)], axis=0)
    settings = {"40 items": (40, 0), "400 items": (400, 0), "400, some errors unanswered": (400, 0.1)}
    found = {name: levels(*setting, runs, truth) for name, setting in settings.items()}
    with pl.Config(tbl_rows=-1, tbl_formatting="MARKDOWN", fmt_str_lengths=60):
        print(pl.DataFrame({"figure": FIGURES} | found))
