"""What the first release stored still opens. These tests use only the public interface."""

import json
import shutil

import polars as pl
import pytest
from formats.releases import FIRST, HERE, assert_figures_kept, assert_shows, manifest

import unswayed

# On a safety task the release scored these repairs with one threshold, and exported one for each label.
# Its figures are not those of the sets that a user deploys, so they are not held to. Nor are they under
# `all`, where that pools a safety task.
MISSCORED = ["pooled", "aps", "recalibrated", "worst-case", "solo-anchored"]


def rightly_scored(scores, run):
    safety = [name for name, task in manifest(run)["tasks"].items() if task["kind"] == "safety"]
    tasks = [*safety, "all"] if safety else []
    return scores.remove(pl.col("variant").is_in(MISSCORED) & pl.col("task").is_in(tasks))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("name", "run", "full"),
    [
        pytest.param(name, run, full, id=name)
        for name, run, full in [
            ("smollm2-1.7b", FIRST / "published" / "smollm2-1.7b", False),
            ("debates-smollm2-1.7b", FIRST / "published" / "debates-smollm2-1.7b", False),
            ("format-1", HERE / "1" / "run", False),
            ("smollm2-1.7b-full", FIRST / "published" / "smollm2-1.7b", True),
        ]
    ],
)
def test_a_stored_run_gives_the_releases_figures(name, run, full):
    then = pl.read_parquet(FIRST / "scores" / f"{name}.parquet")
    assert_figures_kept(unswayed.score(run, full=full), rightly_scored(then, run))


@pytest.mark.parametrize("name", ["conditions", "judges"])
def test_a_run_of_protocol_1_shows_its_prompts_and_gives_its_report(name, tmp_path):
    run = FIRST / "runs" / name
    assert_shows(run, FIRST / "shown" / f"{name}.parquet")
    report = unswayed.report(run, tmp_path / "report")
    assert_figures_kept(report.scores, rightly_scored(pl.read_parquet(run / "scores.parquet"), run))
    assert any("@2" in condition for condition in report.scores["condition"])
    assert "protocol 1" in report.index.read_text()


@pytest.mark.parametrize("lost", [[], ["manifest.json"]])
@pytest.mark.parametrize("verb", ["run", "preview"])
def test_a_run_of_protocol_1_is_refused_and_left_as_it_is(tmp_path, verb, lost):
    run = shutil.copytree(FIRST / "runs" / "quickstart", tmp_path / "run", ignore=lambda *_: lost)
    before = contents(run)
    with pytest.raises(unswayed.InputError, match=r"protocol 1.*another --out"):
        getattr(unswayed, verb)("quickstart", out=run, limit=2)
    assert contents(run) == before


@pytest.mark.parametrize(
    "repair", ["pooled", "class-conditional", "aps", "recalibrated", "worst-case", "solo-anchored"]
)
def test_the_releases_thresholds_give_its_sets(repair):
    thresholds = json.loads((FIRST / "thresholds" / f"{repair}.json").read_text())
    cases = [json.loads(line) for line in (FIRST / "thresholds" / "sets.jsonl").read_text().splitlines()]
    for task in (entry["task"] for entry in thresholds["entries"]):
        own = [case for case in cases if case["repair"] == repair and case["given"]["task"] == task]
        assert len({tuple(case["set"]) for case in own}) > 1, "the sets must depend on the input"
        for case in own:
            assert list(unswayed.prediction_set(thresholds, **case["given"])) == case["set"], case


def test_a_published_submission_is_still_valid_and_audited_and_makes_a_board(tmp_path):
    submission = FIRST / "published" / "smollm2-1.7b"
    assert unswayed.validate(submission, published=submission.parent) == []
    front = unswayed.build_leaderboard([submission.parent], tmp_path).read_text()
    assert '<span class="tag audited">' in front and "Protocol 1 overstates" in front
