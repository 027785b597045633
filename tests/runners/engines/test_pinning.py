import shutil

import pytest

from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.suite.model import Model
from unswayed.errors import InputError
from unswayed.runners.engines import weights
from unswayed.runners.engines.pinning import pin


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(b"weights")
    return folder


def pinned(path, earlier=None, **keys):
    run = Manifest(models={earlier.model.name: earlier.record} if earlier else {})
    return pin(Model(path=str(path), **keys), run)


@pytest.mark.parametrize(
    "keys",
    [
        {"dtype": "bfloat16"},
        {"engine": "vllm"},
        {"quantization": "fp8"},
        {"max_length": 100},
        {"chat_template": False},
        {"template_args": {"a": 1}},
        {"engine_args": {"kv_cache_dtype": "fp8"}},
        {"system": "Be fair."},
        {"verdicts": {"safe": "ok", "unsafe": "no"}},
        {"reasoning": 10},
    ],
)
def test_whatever_shapes_answers_changes_the_identity(folder, keys):
    assert pinned(folder, **keys).identity != pinned(folder).identity


def test_where_and_how_fast_a_model_runs_does_not(folder):
    moved = shutil.copytree(folder, folder.with_name("moved"))
    (moved / "eval_results.json").write_text("Notes")
    keys = {"gpus": 2, "job_size": 3, "engine_args": {"gpu_memory_utilization": 0.5}}
    assert pinned(moved, **keys).identity == pinned(folder).identity


def test_new_weights_of_the_same_size_in_the_same_folder_do(folder):
    before = pinned(folder)
    assert pinned(folder, before).identity == before.identity
    (folder / "model.safetensors").write_bytes(b"trained")
    assert pinned(folder, before).identity != before.identity


def test_a_runs_choices_stay_while_the_suite_leaves_them_open(monkeypatch):
    commits = iter(["first", "second"])
    monkeypatch.setattr(weights, "hub_commit", lambda *_, **__: next(commits))
    before = pinned("org/model")
    before.settle(engine="vllm", dtype="bfloat16")
    assert not pinned("org/model", before).settled
    before.record.done = 1
    assert pinned("org/model", before).identity == before.identity
    assert pinned("org/model", before, revision="v2").model.revision == "second"


def test_a_dtype_that_the_suite_no_longer_states_is_chosen_anew(folder):
    assert pinned(folder, pinned(folder, dtype="float16")).model.dtype == "auto"


def test_a_servers_trials_are_reused_only_until_it_finishes_or_under_a_stated_revision():
    served = {"engine": "openai", "url": "http://127.0.0.1:1/v1"}
    for revision in (None, "may"):
        before = pinned("judge", revision=revision, **served)
        before.record.planned, before.record.done = 10, 9
        assert pinned("judge", before, revision=revision, **served).identity == before.identity
        before.record.done = 10
        assert (pinned("judge", before, revision=revision, **served).identity == before.identity) == bool(
            revision
        )
    assert pinned("judge", before, revision="june", **served).identity != before.identity


def test_the_record_holds_no_secret():
    args = {"apiKey": "hush", "sources": [{"key": "hush"}], "max_tokens": 5}
    record = pinned("judge", engine="openai", url="http://127.0.0.1:1/v1?key=hush", engine_args=args).record
    assert "hush" not in record.model_dump_json()
    assert record.entry["engine_args"]["max_tokens"] == 5


def test_a_folder_without_weights_is_refused(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="holds no weights"):
        pinned(folder)


def test_a_misspelt_folder_is_named_with_the_nearest(folder):
    with pytest.raises(InputError, match=r"no such folder\. Did you mean 'mine'"):
        pinned(folder.with_name("mien"))
