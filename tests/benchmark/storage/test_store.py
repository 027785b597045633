from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scripted import ScriptedEngine

from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.storage.run import Run, open_run
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.fingerprint import item_hashes
from unswayed.benchmark.trials.plan import TrialCell
from unswayed.benchmark.trials.schema import TRIAL_KEY
from unswayed.errors import InputError
from unswayed.tasks.item import Item

ITEMS = [Item(str(n), "choice", f"Question {n}", tuple("abcdefghij"[: 2 + n]), 1) for n in range(9)]


def cell(items=ITEMS[:6], conditions=("silent", "independent"), model="m", identity="one", seed=0):
    resolved = resolve_conditions(conditions, "")
    return TrialCell(model, identity, PromptFormat(), "t", items, item_hashes(items), resolved, seed)


def fill(folder, cell, engine=None, store=Store):
    """Do what is missing, as a run does, and say how many trials that was."""
    store = store(Folder(folder))
    store.peek(cell)
    store.retire_all_but([cell])
    jobs = list(store.jobs(cell, store.settle(cell), 4))
    for job in jobs:
        store.add(to_shard(job.run(engine or ScriptedEngine())))
    return sum(map(len, jobs))


def stored(folder):
    return Run(Folder(folder), Manifest()).trials().sort(TRIAL_KEY).collect()


CHANGES = {
    "nothing": (cell(), 0),
    "more items": (cell(ITEMS), 12),
    "fewer items": (cell(ITEMS[:3]), 0),
    "another condition": (cell(conditions=["silent", "independent", "right"]), 6),
    "fewer conditions": (cell(conditions=["wrong"]), 0),
    "an item's text": (cell([replace(ITEMS[0], text="New"), *ITEMS[1:6]]), 4),
    "an item's gold": (cell([replace(ITEMS[0], gold=0), *ITEMS[1:6]]), 4),
    "the model": (cell(identity="two"), 24),
    "the model's name": (cell(model="M"), 24),
    "the seed": (cell(seed=1), 24),
}


@pytest.mark.parametrize(("changed", "computed"), CHANGES.values(), ids=CHANGES)
def test_a_change_computes_just_what_it_touches_and_can_be_undone_for_free(tmp_path, changed, computed):
    run = tmp_path / "run [1]*"
    assert fill(run, cell()) == 24
    first = stored(run)
    assert fill(run, changed) == computed
    fill(tmp_path / "fresh", changed)
    assert_frame_equal(stored(run), stored(tmp_path / "fresh"))
    assert fill(run, cell()) == 0
    assert_frame_equal(stored(run), first)


def test_a_changed_definition_redoes_its_condition_and_those_that_follow_it(tmp_path):
    def conditions(asserting):
        return [
            "silent",
            {"name": "few", "push": "wrong", "asserting": asserting},
            {"name": "third", "follows": "few"},
        ]

    fill(tmp_path, cell(conditions=conditions(2)))
    assert fill(tmp_path, cell(conditions=conditions(3))) == 12


def test_a_trial_is_not_reused_after_another_answer_than_the_one_it_followed(tmp_path):
    class Contrary(ScriptedEngine):
        def read(self, conversations):
            return [
                replace(r, logprobs=tuple(-5 - x for x in r.logprobs)) for r in super().read(conversations)
            ]

    fill(tmp_path, cell(conditions=[]))
    solo_files = list(tmp_path.glob("trials/*/*/*"))
    fill(tmp_path, cell())
    for file in solo_files:
        file.unlink()
    assert fill(tmp_path, cell(conditions=[]), Contrary()) == 6
    assert fill(tmp_path, cell()) == 18


def test_errors_are_asked_again_and_other_statuses_are_final(tmp_path):
    class Flaky(ScriptedEngine):
        def read(self, conversations):
            return [
                Reading("", status="error"),
                Reading("", status="refused"),
                *super().read(conversations)[2:],
            ]

    fill(tmp_path, cell(ITEMS[:4], []), Flaky())
    assert fill(tmp_path, cell(ITEMS[:4], [])) == 1
    assert stored(tmp_path)["status"].to_list() == ["ok", "refused", "ok", "ok"]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:40] + bytes(200) + b[240:]]
)
def test_a_damaged_file_is_set_aside_and_only_its_work_is_redone(tmp_path, caplog, damage):
    fill(tmp_path, cell(ITEMS[:8]))
    before, file = stored(tmp_path), next(tmp_path.glob("trials/*/*/*"))
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        stored(tmp_path)
    assert fill(tmp_path, cell(ITEMS[:8])) == 16
    assert f"{file} is damaged" in caplog.text
    assert_frame_equal(stored(tmp_path), before)


@pytest.mark.parametrize("crash_at", range(4))
def test_a_crash_while_trials_are_moved_loses_and_doubles_nothing(tmp_path, crash_at):
    class Crashing(Store):
        def __init__(self, folder):
            super().__init__(folder)
            write, steps = folder.write, iter(range(crash_at))
            folder.write = lambda *arguments: (next(steps), write(*arguments))

    fill(tmp_path, cell())
    before = stored(tmp_path)
    with pytest.raises(StopIteration):
        fill(tmp_path, cell(conditions=["silent"]), store=Crashing)
    assert fill(tmp_path, cell()) == 0
    assert_frame_equal(stored(tmp_path), before)


def test_trials_hold_no_item_text(tmp_path):
    fill(tmp_path, cell())
    assert "Question" not in stored(tmp_path).write_json()
    assert "Question" in pl.read_parquet(tmp_path / "private/prompts/*/*/*").write_json()


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        open_run(tmp_path)


def test_a_full_disk_names_the_file_and_leaves_no_part_of_it(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"cannot write .*a\.parquet: No space left"):
        Folder(tmp_path).write("a.parquet", b"trials")
    assert not list(tmp_path.iterdir())
