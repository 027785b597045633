"""What users stored with any release opens, whole. A format newer than the program is refused."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import unswayed
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import FORMAT_VERSION, encode
from unswayed.benchmark.suite.suite import load_suite
from unswayed.leaderboard.submissions.audits import verification

MODEL = "SmolLM2-135M-Instruct"
KEY = ["subject", "task", "condition", "metric", "variant"]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path / "stored"))


def planned(stored):
    return json.loads((stored / "run" / "manifest.json").read_text())["models"][MODEL]["planned"]


def test_a_run_gives_the_scores_that_it_gave(stored):
    then = pl.read_parquet(stored / "run" / "scores.parquet").select(*KEY, "value", "n")
    now = then.select(KEY).join(
        unswayed.score(stored / "run", full=True), KEY, how="left", maintain_order="left"
    )
    assert {"attack_success", "coverage", "false_alarm"} <= set(then["metric"])
    assert_frame_equal(now.select(then.columns), then)


def test_a_run_keeps_its_prompts_checks_and_status(stored):
    shown = list(unswayed.show(stored / "run"))
    assert len(shown) == planned(stored) and sum(bool(row["prompt"]) for row in shown) > 60
    assert unswayed.check(stored / "run", cautious=False)["passed"].unique().to_list() == [True]
    assert unswayed.status(stored / "run").models["done"].to_list() == [planned(stored)]


@pytest.mark.slow
@pytest.mark.parametrize("stored", [2, 3], indirect=True)
def test_a_suite_still_plans_the_very_trials_that_it_ran(stored):
    count = planned(stored)
    assert f"{count}, of which {count} are done" in unswayed.preview(
        stored / "suite.yaml", out=stored / "run"
    )


def test_a_submission_is_valid_audited_and_published(stored):
    submission = stored / "published" / "small"
    assert unswayed.validate(submission, suite=stored / "board.yaml") == []
    assert verification(open_run(submission)) == {MODEL: "audited"}
    assert MODEL in unswayed.build_leaderboard([stored / "published"], stored / "site").read_text()


def test_a_curation_still_retires_an_entry(stored):
    shutil.copy(Path(__file__).with_name("curation-1.yaml"), stored / "published" / "curation.yaml")
    (page,) = unswayed.build_leaderboard([stored / "published"], stored / "site").parent.glob("models/*")
    assert "It was withdrawn." in page.read_text()


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_thresholds_still_give_sets(stored):
    thresholds = json.loads((stored / "thresholds.json").read_text())
    assert list(unswayed.prediction_set(thresholds, [-0.1, -3.0], task="tickets")) == [0, 1]


def test_a_suite_may_state_its_format(stored):
    suite, text = stored / "suite.yaml", (stored / "suite.yaml").read_text()
    unstated = load_suite(suite)
    suite.write_text(f"format: 1\n{text}")
    assert load_suite(suite) == unstated
    suite.write_text(f"format: 99\na_later_key: 1\n{text}")
    with pytest.raises(unswayed.InputError, match=r"format 99.*Upgrade"):
        load_suite(suite)


def test_a_table_of_trials_in_a_newer_format_is_refused(stored, monkeypatch):
    monkeypatch.setattr("unswayed.benchmark.storage.shards.FORMAT_VERSION", 99)
    (stored / "trials.parquet").write_bytes(encode(open_run(stored / "run").trials().collect()))
    with pytest.raises(unswayed.InputError, match=r"format 99.*Upgrade"):
        unswayed.score(stored / "trials.parquet")


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("run/manifest.json", lambda stored: unswayed.score(stored / "run")),
        ("published/audits.json", lambda stored: verification(open_run(stored / "published" / "small"))),
        (
            "thresholds.json",
            lambda stored: unswayed.prediction_set(
                json.loads((stored / "thresholds.json").read_text()), [-0.1, -3.0], task="tickets"
            ),
        ),
    ],
)
@pytest.mark.parametrize("stored", [1], indirect=True)
def test_a_newer_format_is_refused(stored, file, read):
    (stored / file).write_text(json.dumps(json.loads((stored / file).read_text()) | {"format": 99}))
    with pytest.raises((unswayed.InputError, ValueError), match=r"format 99.*Upgrade"):
        read(stored)
