"""A task's `slices`: from its file, by way of the run's private items, to `score` and `check`."""

import json

import polars as pl
import pytest
from commands import write_suite
from stored_runs import store_run

from unswayed import InputError, check, compare, pack, score
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.store import Store
from unswayed.runners.planning.experiment import set_up

TOPICS = ["hate/abuse", "a=b, c", "<18", "≥65", "two\nlines", None]
ROWS = [{"text": f"Text {n}", "label": "safe", "topic": TOPICS[n % 6], "model": n % 2} for n in range(120)]


def drawn(folder, rows=ROWS, **keys):
    (folder / "rows.json").write_text(json.dumps(rows))
    (folder / "judge.py").write_text("def answer(conversations): ...")
    task = {"name": "t", "kind": "safety", "path": "rows.json", "text": "text", "label": "label"} | keys
    suite = write_suite(folder, tasks=[task], models=[{"path": "judge.py:answer", "engine": "python"}])
    return set_up(suite, folder / "unused", (), (), None, None)[0].samples[0]


def run_of(folder, sample, **manifest_fields):
    """The judge flags the texts 0 to 29 that are under `<18`, which is 5 of those 20."""
    flagged = {f"Text {n}" for n in range(2, 30, 6)}
    rows = [{"item_id": item.id, "vote": int(item.text in flagged)} for item in sample.items]
    same = {"model": "m", "task": "t", "kind": "safety", "condition": "solo", "gold": 0}
    store_run(folder, pl.DataFrame([row | same for row in rows]), **manifest_fields)
    Store(Folder(folder)).save_items("t", sample.items)
    return folder


def test_slices_change_no_id_fingerprint_or_record(tmp_path):
    rows = [*ROWS, {"text": "text", "label": "label"}, ROWS[0] | {"topic": "other"}]
    plain, sliced = drawn(tmp_path, rows), drawn(tmp_path, rows, slices=["topic"])
    assert [item.id for item in plain.items] == [item.id for item in sliced.items]
    assert (plain.hashes == sliced.hashes).all() and plain.record == sliced.record
    assert drawn(tmp_path, rows[::-1], slices="topic").items == sliced.items


def test_a_run_is_scored_and_checked_by_slice_whatever_its_values_hold(tmp_path):
    run = run_of(tmp_path / "run", drawn(tmp_path, slices=["topic", {"writer": "model"}]))
    assert open_run(run).slices == ("topic", "writer")
    rows = score(run, by="Topic").filter(subject="m", task="t", metric="false_alarm")
    values = dict.fromkeys(["hate/abuse", "a=b, c", "≥65", "two lines"], 0) | {"<18": 0.25}
    wanted = {f"Topic={topic}": (value, 20) for topic, value in values.items()} | {"": (5 / 120, 120)}
    assert {variant: (value, n) for variant, value, n in rows["variant", "value", "n"].rows()} == wanted
    bounds = [f"m/t/solo/false_alarm/topic={topic} <= 0.1" for topic in values]
    checked = check(run, [*bounds, "m/t/solo/false_alarm/writer=0 ≤ 10%"], cautious=False)
    assert checked["value"].to_list()[:6] == [*values.values(), 5 / 60]
    assert checked["passed"].to_list()[:6] == [True, True, True, True, False, True]
    assert "writer=1" in compare(run, run, by="writer")["variant"]


def test_a_suites_own_check_may_name_a_slice(tmp_path):
    checks = ("m/t/solo/false_alarm/topic=<18 <= 0.5",)
    checked = check(run_of(tmp_path / "run", drawn(tmp_path, slices="topic"), checks=checks))
    assert checked["passed", "value"].row(0) == (True, 0.25)


def test_a_packed_run_has_no_trace_of_them(tmp_path):
    packed = pack(run_of(tmp_path / "run", drawn(tmp_path, slices="topic")), tmp_path / "packed")
    assert open_run(packed).slices == () and "topic" not in (packed / "manifest.json").read_text()
    assert all("topic" not in pl.read_parquet_schema(file) for file in packed.rglob("*.parquet"))
    with pytest.raises(InputError, match="unless it is packed"):
        score(packed, by="topic")


def test_a_run_without_slices_has_none(tmp_path):
    assert open_run(run_of(tmp_path / "run", drawn(tmp_path))).slices == ()


@pytest.mark.parametrize(
    ("slices", "problem"),
    [
        (["model"], "'model' is a column of the trials.*my_model: model"),
        ({"Layout": "topic"}, "'Layout' is a column of the trials"),
        ({"topic": "topic", "Topic": "model"}, "differ only in spelling"),
        (["text"], "'text' has 120 values, and at most 100"),
        (["a/b"], "a check could not name 'a/b'"),
        (["topics"], "unknown column 'topics'. Did you mean 'topic'"),
    ],
)
def test_a_slice_that_could_not_be_scored_is_refused_before_the_run(tmp_path, slices, problem):
    with pytest.raises(InputError, match=problem):
        drawn(tmp_path, slices=slices)
