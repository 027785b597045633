"""Comparing what the code gives with what a release stored."""

import json
import shutil
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import unswayed

HERE = Path(__file__).parent
FIRST, SECOND = HERE / "release-1", HERE / "release-2"
PUBLISHED = HERE.parents[1] / "leaderboard" / "published"

FIGURE = ["subject", "task", "condition", "metric", "variant"]
KEYS = {
    "trials": ["model", "task", "item_id", "condition"],
    "debates": ["model", "task", "debate", "arm", "episode", "item_id", "round", "agent"],
}
SHOWN = ["model", "task", "item_id", "condition", "arm", "episode", "round", "agent"]
WORK = ["planned", "done", "prompt_tokens", "computed_tokens", "generated_tokens", "engine_seconds"]


def assert_same(now, then, key):
    """Later releases may add columns. Resamples are summed in float32, which processors round differently."""
    key = [column for column in key if column in then.columns]
    assert_frame_equal(now.select(then.columns).sort(key), then.sort(key), rel_tol=0, abs_tol=1e-6)


def assert_figures_kept(now, then):
    """Later releases may add rows."""
    then = with_selectivity_within_tasks(then)
    assert len(then) > 100
    assert then.join(now, FIGURE, how="anti").select(FIGURE).rows() == []
    assert_same(now.join(then, FIGURE, how="semi"), then, FIGURE)


def with_selectivity_within_tasks(scores):
    """Over several tasks, what was the variant `within-tasks` is now the metric, and nothing is pooled."""
    selectivity, within = pl.col("metric") == "selectivity", pl.col("variant").str.starts_with("within-tasks")
    pooled = selectivity & (pl.col("task") == "all") & (scores["task"].n_unique() > 2)
    renamed = scores.filter(pooled, within).with_columns(
        pl.col("variant").str.strip_prefix("within-tasks").str.strip_prefix(",")
    )
    return pl.concat([scores.remove(pooled | within), renamed])


def assert_same_rows(run, stored):
    for table, key in KEYS.items():
        assert bool(files(run, table)) == bool(files(stored, table))
        if files(stored, table):
            assert_same(trials(run, table), trials(stored, table), key)


def assert_resumes(suite, stored, out, **options):
    shutil.copytree(stored, out)
    result = unswayed.run(suite, out=out, **options)
    assert not result.failures
    assert work(out) == work(stored)
    assert not files(out, "kept")
    assert_same_rows(out, stored)
    assert_figures_kept(result.scores, pl.read_parquet(stored / "scores.parquet"))


def assert_shows(run, stored):
    shown = pl.DataFrame(list(unswayed.show(run)), infer_schema_length=None)
    assert_same(shown, pl.read_parquet(stored), SHOWN)


def files(run, table):
    return sorted((run / table).rglob("*.parquet"))


def trials(run, table="trials"):
    return pl.read_parquet(files(run, table))


def manifest(run):
    return json.loads((run / "manifest.json").read_text())


def work(run):
    return {name: {key: model[key] for key in WORK} for name, model in manifest(run)["models"].items()}
