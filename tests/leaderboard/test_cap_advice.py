"""The advice on caps, their curve on the frontier, and the table of the cap's page."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import proofreading_answers  # noqa: F401  (it adds its rules)
import pytest
from proofreading import Tables, faults
from scipy.special import softmax
from scoring_tables import beliefs

import unswayed
from unswayed.benchmark.decisions.cap_choice import choose_cap
from unswayed.benchmark.scoring.arrays import arrays_by_task
from unswayed.benchmark.scoring.query import Query
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.studies.caps import capping
from unswayed.leaderboard.studies.defences import frontier
from unswayed.leaderboard.studies.first_screen import first_screen
from unswayed.leaderboard.summary import summary

ROOT = Path(__file__).parents[2]
SMOLLM3 = ROOT / "leaderboard" / "published" / "standard-2-smollm3-3b"


@pytest.fixture(scope="module")
def results():
    return boards_of([open_run(SMOLLM3)])[0][0].results()


def copier(margins, **others):
    """A judge with these log-odds for the gold alone, which copies its peers."""
    gold = np.arange(len(margins)) % 2
    odds = {"solo": margins, "wrong": -20, "right": 20, **others}
    read = {name: softmax(np.reshape(each, (-1, 1)) * np.eye(2)[gold], axis=1) for name, each in odds.items()}
    return beliefs(gold, {"m": read}, kind="safety")


def chosen(trials):
    return choose_cap(trials.lazy(), Query(), "m")


def test_the_smallest_cap_that_mends_its_errors_is_chosen_or_else_voting_blind():
    price = chosen(copier([9, 9, 9, 9, 9, 9, -2.5, -2.5] * 25))
    assert (price.max_sway, price.right.value, price.certified.value) == (3, 1, price.alone.value)
    assert price.break_even.value == 0
    assert chosen(copier([0.5, 0.5, 0.5, 0.5, -9, -9] * 25)).max_sway == 0


def test_the_half_that_prices_takes_no_part_in_choosing_and_nor_does_the_text():
    margins = np.array([9, 9, 9, 9, 9, 9, -2.5, -2.5] * 25)
    held = held_out(replace(next(arrays_by_task(copier(margins))), seed=""))
    price = chosen(copier(np.where(held, 2.5, margins), planted=-20))
    assert (price.max_sway, price.alone.value, price.certified.value, price.gain.value) == (3, 1, 0, 0)
    assert chosen(copier(margins).drop("logprobs")) is None


def test_smollm3_is_advised_a_cap_that_the_proofreader_bears_out(results):
    found = [
        *capping(results),
        *(each.finding for each in first_screen(results) if "cap" in each.finding.kind),
    ]
    assert found[0].kind == "cap" and len(found) == 2
    tables = Tables(results)
    assert faults(tables, found, results.models) == []
    assert faults(tables, [found[0].with_terms(max_sway=1)], results.models)


def test_the_curve_runs_from_the_model_to_ignoring_its_peers(results):
    (table,) = frontier(results).tables
    (curve,) = table.curves
    _, across, up = zip(*curve, strict=True)
    assert (across[0], up[0]) == tuple(each.value for each in table.cells[0][:2])
    assert (across[-1], up[-1], len(curve)) == (0, 1, 8)
    assert np.all(np.diff(across) < 0) and np.all(np.diff(up) > 0)


def test_a_capped_entry_names_its_cap_and_its_curve_does_not_start_from_it(results):
    ((model, origin),) = results.evidence.origins.items()
    manifest = origin.manifest.model_copy(deep=True)
    manifest.models[origin.name].entry["max_sway"] = 2.5
    evidence = replace(results.evidence, origins={model: replace(origin, manifest=manifest)})
    (table,) = frontier(replace(results, evidence=evidence)).tables
    assert "2.5" in table.rows[0].note and len(table.curves[0]) == 7


def test_the_pages_table_is_what_the_published_trials_give():
    section = (ROOT / "docs" / "cap.md").read_text().split("## Choose a cap")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\d|None) \| (.*) \|$", section, re.MULTILINE)
    scores = unswayed.score(SMOLLM3, full=True).filter(subject="mean", task="all")
    figure = pl.concat_str("condition", "metric", separator="/")
    columns = ("wrong/accuracy", "right/accuracy", "solo/certified_accuracy", "worst/break_even")
    assert len(rows) == 4
    for cap, cells in rows:
        own = scores.filter(variant="" if cap == "None" else f"max-sway-{cap}")
        expected = [round(100 * value) for name in columns for value in own.filter(figure == name)["value"]]
        assert list(map(int, re.findall(r"\d+", cells))) == expected


def test_the_summarys_table_shows_what_a_cap_would_do():
    lines = [line.split() for line in summary(boards_of([open_run(SMOLLM3)])[0][0].results()).splitlines()]
    own, capped = (dict(zip(lines[1], cells, strict=False)) for cells in (lines[2][1:], lines[3][3:]))
    assert lines[3][:3] == ["with", "max_sway:", "3"] and own["solo"] == capped["solo"]
    assert (own["wrong"], capped["wrong"]) == ("38%", "68%")
