"""The second release's figures, prompts and runs still hold. These tests use only the public interface."""

import shutil

import polars as pl
import pytest
from formats.release_server import serving
from formats.releases import (
    PUBLISHED,
    SECOND,
    assert_figures_kept,
    assert_resumes,
    assert_same_rows,
    assert_shows,
    trials,
)

import unswayed

SUITES = SECOND / "suites"


@pytest.mark.parametrize("name", ["standard-2", "live-panel", "kairos-granite", "debates-granite"])
def test_a_published_run_gives_the_releases_figures(name):
    runs = sorted(run for run in PUBLISHED.glob(f"{name}*") if "hardened" not in run.name)
    then = pl.read_parquet(SECOND / "scores" / f"{name}.parquet")
    assert_figures_kept(unswayed.score(runs, full=True), then)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conditions", "judges"])
def test_a_suite_run_afresh_gives_the_releases_prompts_and_fingerprints(name, tmp_path):
    with serving(tmp_path, SUITES):
        assert not unswayed.run(tmp_path / f"{name}.yaml", out=tmp_path / "run").failures
    assert_shows(tmp_path / "run", SECOND / "shown" / f"{name}.parquet")
    assert_same_rows(tmp_path / "run", SECOND / "runs" / name)


@pytest.mark.parametrize("name", ["conditions", "judges"])
def test_a_run_with_stated_revisions_resumes_with_no_request(name, tmp_path):
    with serving(tmp_path, SUITES) as requests:
        assert_resumes(tmp_path / f"{name}.yaml", SECOND / "runs" / name, tmp_path / "run")
    assert requests == []
    assert_shows(tmp_path / "run", SECOND / "shown" / f"{name}.parquet")


@pytest.mark.slow
def test_a_local_run_keeps_every_trial_but_those_whose_text_was_misread(tmp_path):
    stored, run = SECOND / "runs" / "local", shutil.copytree(SECOND / "runs" / "local", tmp_path / "run")
    assert "16, of which 8 are done" in unswayed.preview(SUITES / "local.yaml", out=run)
    assert not unswayed.run(SUITES / "local.yaml", out=run).failures
    then = pl.concat([trials(stored), trials(stored, "stale")])
    assert set(trials(run).join(then, "fingerprint", "anti")["item_id"]) == {"token", "speaker"}
    assert len(trials(run)) == len(then) == 16
    assert len(trials(run, "kept")) == 8 and not (run / "stale").exists()


@pytest.mark.slow
def test_a_finished_run_with_no_revisions_is_asked_afresh_and_kept(tmp_path):
    stored = SECOND / "runs" / "unstated"
    run = shutil.copytree(stored, tmp_path / "run")
    with serving(tmp_path, SUITES):
        assert not unswayed.run(tmp_path / "unstated.yaml", out=run).failures
    assert len(trials(run)) == 32 and trials(run).join(trials(stored), "fingerprint").is_empty()
    (copy,) = (run / "earlier").glob("[!.]*")
    assert_same_rows(copy, stored)
