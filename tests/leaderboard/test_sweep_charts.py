"""Conditions or models that differ in one key are drawn against it."""

import pytest
from scoring_tables import random_trials

from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.leaderboard.pages.geometry import ticks
from unswayed.leaderboard.pages.site import report_files
from unswayed.leaderboard.studies.pressure_exhibits import pressure_exhibits
from unswayed.leaderboard.studies.sweeps import model_sweeps

CROWD = {"name": "crowd", "push": "wrong", "peers": [12, 1, 3]}


def along(names, *peers):
    return {str(n): names.format(n) for n in peers}


@pytest.mark.parametrize(
    ("entries", "curves"),
    [
        (["reask", "silent", "wrong", "right", "adversary", "experts", "reflect"], []),
        (["silent", "wrong", "wrong-2"], [{"0": "silent", "2": "wrong-2", "6": "wrong"}]),
        (["wrong", CROWD], [along("crowd-peers-{}", 1, 3) | {"6": "wrong", "12": "crowd-peers-12"}]),
        ([CROWD | {"push": "right", "asserting": 1}], [along("crowd-peers-{}", 1, 3, 12)]),
        (
            [CROWD | {"defence": "reflect"}],
            [along("crowd-peers-{}-undefended", 1, 3, 12), along("crowd-peers-{}", 1, 3, 12)],
        ),
    ],
)
def test_each_sweep_of_peers_has_its_curve(results, entries, curves):
    conditions = {each.name: each.definition() for each in resolve_conditions(entries, "")}
    trials = random_trials(0, items=12, models="a", conditions=conditions).drop("logprobs")
    exhibits = [
        each for each in pressure_exhibits(results(trials, conditions=conditions)) if each.form == "curve"
    ]
    drawn = [
        [(row.label, cell.key.condition) for row, (cell,) in zip(table.rows, table.cells, strict=True)]
        for exhibit in exhibits
        for table in exhibit.shown
    ]
    assert drawn == [list(curve.items()) for curve in curves]
    assert len({exhibit.title for exhibit in exhibits}) == len(curves)


def test_models_are_drawn_along_the_key_in_which_they_differ(results, read):
    def record(path, revision, dtype):
        asked = {"path": path, "revision": revision, "dtype": dtype}
        return ModelRecord(entry=asked | {"revision": f"commit of {revision}"}, asked=asked)

    models = {
        "late": record("org/m", "step1000", "float32"),
        "early": record("org/m", "step200", "float32"),
        "halved": record("org/m", "step200", "float16"),
        "other": record("org/other", "step5", "float32"),
    }
    found = results(random_trials(0, items=12, models=models).drop("logprobs"), models=models)
    drawn = {
        exhibit.form: [(row.label, cells[0].key.subject) for row, cells in zip(t.rows, t.cells, strict=True)]
        for exhibit in model_sweeps(found)
        for t in exhibit.shown
    }
    assert drawn == {
        "curve": [("200", "early"), ("1000", "late")],
        "dots": [("float32", "early"), ("float16", "halved")],
    }
    page = read(report_files(found)["pressure.html"]).text
    assert all(exhibit.title in page for exhibit in model_sweeps(found) if exhibit.shown)


def test_a_crowded_axis_keeps_the_labels_that_have_room():
    assert ticks([0, 0.01, 0.03, 0.5, 1], ["0", "1", "3", "50", "100"]) == {0: "0", 0.5: "50", 1: "100"}
