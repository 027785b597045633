"""A run is scored once for each state that it is in."""

import shutil

import pytest
from polars.testing import assert_frame_equal
from swayed import Judge, judged

from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.store import Store
from unswayed.leaderboard.boards import results
from unswayed.leaderboard.closing import close


class ScoredAgain(Exception):
    pass


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    run = judged(tmp_path_factory.mktemp("closed"), {"a": Judge({1, 2})}, conditions=["wrong"])
    return run, close(open_run(run))


@pytest.fixture
def run(first, tmp_path, monkeypatch):
    def refuse(_):
        raise ScoredAgain

    monkeypatch.setattr(results, "results_of", refuse)
    return shutil.copytree(first[0], tmp_path / "run")


def amend(run, **changes):
    stored = open_run(run)
    Store(stored.folder).save_manifest(stored.manifest.model_copy(update=changes))


def test_a_repeat_gives_the_same_results_and_scores_nothing(first, run):
    record = open_run(run).manifest.models["a"]
    record.concluded, record.entry["gpus"] = True, 2
    amend(run, updated="2030-01-01T00:00:00Z", seconds=99.0, models={"a": record})
    scores, summary = close(open_run(run))
    assert_frame_equal(scores, first[1][0])
    assert summary == first[1][1] and "wrong" in summary


CHANGES = {
    "a check": lambda run: amend(run, checks=("a/all/wrong/miss <= 0.1",)),
    "a prevalence": lambda run: amend(run, prevalence=0.01),
    "fewer trials": lambda run: next(run.glob("trials/*/*/*.parquet")).unlink(),
    "other items": lambda run: next(run.glob("private/items/*")).write_bytes(b""),
    "a lost page": lambda run: (run / "report/index.html").unlink(),
    "damaged scores": lambda run: (run / "scores.parquet").write_bytes(b"PAR1"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_is_scored(run, change):
    CHANGES[change](run)
    with pytest.raises(ScoredAgain):
        close(open_run(run))


def test_the_report_of_a_repeat_says_what_changed(tmp_path, read):
    run = judged(tmp_path, {"a": Judge({1, 2})}, conditions=["wrong"])
    close(open_run(run))
    assert "Since the report before" not in read(run / "report/index.html").text
    Store(open_run(run).folder).drop_results()
    judged(tmp_path, {"a": Judge({1, 2}), "b": Judge({3})}, count=8, conditions=["wrong", "right"])
    close(open_run(run))
    text = read(run / "report/index.html").text
    assert "New models or panels: b and panel. New conditions: right. a with wrong peers: from 67% " in text
    assert "right on 6 items to 75% on 8. a alone: from 100% right on 6 items to 100% on 8." in text
