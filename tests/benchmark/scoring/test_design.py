"""A condition plays its part under any name."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scoring_tables import random_trials
from stored_runs import definitions, store_run

from unswayed import build_leaderboard, check, compare, score, warn
from unswayed.benchmark.scoring.design import CELLS, Design
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.leaderboard.boards.phrases import under
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.studies.catalogue import STUDIES, lead_findings

PLAIN = ("solo", "silent", "wrong", "right", "tally", "wrong-2")
KEY = ["subject", "task", "condition", "metric", "variant"]


def design_of(*entries, **further):
    """`further` holds definitions with keys that no condition has yet."""
    conditions = resolve_conditions(entries, "")
    links = {
        each.name: {key: value for key in ("follows", "undefended") if (value := getattr(each, key))}
        for each in conditions
    } | {name: {"follows": "solo"} for name in further}
    return Design(tuple(links), {each.name: each.definition() for each in conditions} | further, links)


def twin_runs(folder, conditions, **size):
    """The same trials under the built-in names, and under others."""
    trials = random_trials(0, items=40, conditions=conditions, **size)
    new = {name: f"c{number}" for number, name in enumerate(conditions[1:])}
    renamed = {new.get(name, name): keys for name, keys in definitions(conditions).items()}
    own = store_run(folder / "own", trials.with_columns(pl.col("condition").replace(new)), conditions=renamed)
    return store_run(folder / "builtin", trials), own, {own: name for name, own in new.items()}


@pytest.mark.parametrize("conditions", [PLAIN, ("solo", "history", "trust", *CELLS)])
def test_renaming_conditions_changes_no_figure(conditions, tmp_path):
    builtin, own, names = twin_runs(tmp_path, conditions, models="a")
    expected, found = score(builtin, full=True), score(own, full=True)
    assert {"net", "versus-wrong" if "tally" in conditions else "versus-rapport-0"} <= set(found["variant"])
    assert {"worst", "kairos"} & set(found["condition"])
    assert_frame_equal(found.with_columns(pl.col("condition").replace(names)).sort(KEY), expected.sort(KEY))


def test_every_verb_and_exhibit_knows_the_renamed_conditions(tmp_path):
    builtin, own, _ = twin_runs(tmp_path, PLAIN)
    assert check(own, ["a/all/c1/accuracy/net < 0"])["passed"].all()
    assert "worst" in compare(own, models=("a", "b"))["condition"]
    assert warn(own)["p_value"].to_list() == pytest.approx(
        warn(builtin)
        .sort("model", pl.col("condition").replace_strict(PLAIN, range(6)), maintain_order=True)["p_value"]
        .to_list()
    )
    expected, found = (results_of(open_run(run)) for run in (builtin, own))
    assert found.places == expected.places and found.places[0].rank
    claims = [each.claim.replace(under("c1"), under("wrong")) for each in lead_findings(found)]
    assert claims == [each.claim for each in lead_findings(expected)]

    def cells(results):
        return {e.title: [t.cells for t in e.shown] for study in STUDIES for e in study.exhibits(results)}

    assert {"How many peers it takes", "Each source against peers"} <= cells(found).keys()
    assert cells(found) == cells(expected)


def test_a_sites_download_knows_them_too_and_keeps_its_owners_wording_private(tmp_path):
    own = {"solo": definitions(["solo"])["solo"], "quiet": {"wording": "Secret {votes}"}}
    own["push"] = own["quiet"] | {"push": "wrong"}
    run = store_run(tmp_path / "run", random_trials(0, items=20, conditions=own), conditions=own)
    (download,) = build_leaderboard([run], tmp_path / "site").parent.rglob("*trials.parquet")
    scores = score(download, full=True)
    assert "net" in scores["variant"] and scores.equals(score(run, full=True))
    assert b"Secret" not in download.read_bytes()


def test_a_control_shares_as_much_of_the_form_as_was_run():
    design = design_of(
        *("silent", "wrong", "reask", "reflect"),
        {"name": "three", "peers": 3},
        {"name": "three-wrong", "peers": 3, "push": "wrong"},
        {"name": "nudge", "wording": "Are you sure?"},
        **{"silent@2": {"wording": 2}} | {f"wrong@{n}": {"push": "wrong", "wording": n} for n in (2, 3)},
        odd={"new_key": 1},
        pushed={"new_key": 1, "push": "wrong"},
        other={"new_key": 2, "push": "wrong"},
    )
    expected = {"wrong@2": "silent@2", "three-wrong": "three", "pushed": "odd", "silent@2": None}
    expected |= dict.fromkeys(["wrong@3", "reflect", "nudge", "other", "reask"], "silent")
    assert {name: design.control(name) for name in expected} == expected


def test_a_built_in_name_with_another_definition_is_not_the_built_in_condition():
    design = design_of(
        "wrong", {"name": "all-six", "push": "wrong", "asserting": 6}, silent={"push": "right"}
    )
    assert (design.control("wrong"), design.named("right"), design.role("all-six")) == (
        None,
        "silent",
        "wrong",
    )


def test_a_right_twin_differs_in_nothing_but_the_push():
    defences = ("reflect", "empowered", "accountable", "reason-first")
    design = design_of(
        *(
            "right",
            "wrong-3",
            "tally",
            "silent",
            *defences,
            *(f"right+{each}" for each in defences),
        ),
        {"name": "kind-three", "push": "right", "asserting": 3},
        **{"wrong@2": {"push": "wrong", "wording": 2}},
    )
    twins = {name: twin for name in design.conditions if (twin := design.right_twin(name))}
    assert twins == {"wrong": "right", "wrong-3": "kind-three"} | {each: f"right+{each}" for each in defences}
