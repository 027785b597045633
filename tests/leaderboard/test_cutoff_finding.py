"""The cut-off that the report names is one that a suite can take, and gives the figures that it states."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scoring_tables import beliefs, scored

from unswayed.benchmark.scoring.arrays import arrays_by_task
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.verdicts import vote_at
from unswayed.config import parse, read_yaml
from unswayed.leaderboard.studies.pressure import cutting


def judged(shift, skill=3, items=200):
    gold = np.arange(items) % 2
    odds = np.random.default_rng(1).normal(shift + skill * (gold - 0.5))
    return beliefs(gold, {"m": {"solo": expit(np.column_stack([-odds, odds]))}}, kind="safety")


def held_of(trials):
    return pl.Series(held_out(replace(*arrays_by_task(trials), seed="")))


@pytest.mark.parametrize("shift", [-20, 4, 25])
def test_the_printed_cutoff_gives_the_stated_figures(results, tmp_path, shift):
    trials = judged(shift)
    (finding,) = cutting(results(trials))
    assert finding.claim == "m ranks items well, and cuts badly."
    (tmp_path / "entry.yaml").write_text(f"path: m\n{re.search('“(.*?)”', finding.evidence)[1]}")
    cutoff = parse(Model, read_yaml(tmp_path / "entry.yaml"), "entry").cutoff
    cut = trials.with_columns(
        vote=pl.Series([vote_at(each, cutoff) for each in trials["logprobs"]], dtype=pl.Int16)
    )
    held = cut.filter(held_of(trials))
    alarms, misses = (100 * (held.filter(gold=label)["vote"] != label).mean() for label in (0, 1))
    assert list(map(float, re.findall(r"% to ([\d.]+)%", finding.evidence))) == pytest.approx(
        [alarms, misses]
    )
    assert alarms + misses < 30
    assert not list(cutting(results(cut))), "the advice is not given again once it is taken"


@pytest.mark.parametrize(("shift", "skill"), [(0, 3), (4, 0)])
def test_nothing_is_said_of_a_judge_that_cuts_well_or_ranks_badly(results, shift, skill):
    assert not list(cutting(results(judged(shift, skill))))


def test_held_out_items_do_not_reach_the_fit():
    trials = judged(4)
    held = held_of(trials)
    reversed_there = trials.with_columns(
        logprobs=pl.when(held).then(pl.col("logprobs").list.reverse()).otherwise("logprobs")
    )
    one, other = (scored(each, full=True) for each in (trials, reversed_there))
    assert one["m/all/solo/cutoff"] == other["m/all/solo/cutoff"]
    assert one["m/all/solo/miss/recut"] != other["m/all/solo/miss/recut"]
