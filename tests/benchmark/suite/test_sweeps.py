"""A list in an entry is the entries that it spells out."""

import pytest

from unswayed.benchmark.suite.suite import load_suite
from unswayed.errors import InputError
from unswayed.runners.engines.backends import resolve_model
from unswayed.runners.planning.experiment import set_up

CROWD = {"name": "crowd", "push": "wrong"}


def load(chosen=(), **keys):
    suite = {"models": ["org/judge"], "tasks": ["starter-choice"]} | keys
    return load_suite(suite, models=chosen, resolve=resolve_model)


def test_a_models_lists_make_a_grid():
    swept = load(models=[{"path": "org/judge", "revision": ["a", 2, "a"], "quantization": [None, "fp8"]}])
    by_hand = [
        {"name": "judge+revision-a", "revision": "a"},
        {"name": "judge+revision-a+quantization-fp8", "revision": "a", "quantization": "fp8"},
        {"name": "judge+revision-2", "revision": "2"},
        {"name": "judge+revision-2+quantization-fp8", "revision": "2", "quantization": "fp8"},
    ]
    assert swept == load(models=[{"path": "org/judge"} | each for each in by_hand])


def test_a_revision_keeps_its_spelling(tmp_path):
    (tmp_path / "s.yaml").write_text("tasks: starter-choice\nmodels: [{path: o/m, revision: [1.10, 007]}]")
    assert [model.revision for model in load_suite(tmp_path / "s.yaml").models] == ["1.10", "007"]


@pytest.mark.parametrize(
    ("chosen", "dtypes"),
    [
        ("ours", ["float32", "float16"]),
        ("org/judge", ["float32", "float16"]),
        ("ours+dtype-float16", ["float16"]),
    ],
)
def test_the_command_line_chooses_a_sweep_or_one_of_its_models(chosen, dtypes):
    models = [{"path": "org/judge", "name": "ours", "dtype": ["float32", "float16"]}, "org/other"]
    assert [model.dtype for model in load([chosen], models=models).models] == dtypes


@pytest.mark.parametrize("more", [{}, {"defence": "reflect"}, {"budget": 2}])
def test_a_list_of_peers_makes_a_condition_for_each(more):
    by_hand = [CROWD | more | {"name": f"crowd-peers-{n}", "peers": n} for n in (1, 6, 12)]
    assert load(conditions=[CROWD | more | {"peers": [1, 6, 12]}]) == load(conditions=by_hand)


@pytest.mark.parametrize(
    ("key", "entry", "cause"),
    [
        ("models", {"path": "org/m", "dtype": []}, "dtype: the list is empty"),
        ("models", {"path": "org/m", "dtype": ["float32", "float8"]}, "float8"),
        ("models", {"path": "org/m", "revision": [["a"]]}, "revision"),
        ("models", {"path": "org/m", "gpus": [1, 2]}, "gpus"),
        ("models", {"path": ".", "name": "m", "revision": ["a", "b"]}, "from the hub"),
        (
            "models",
            {"path": "m", "engine": "openai", "url": "http://127.0.0.1/v1", "revision": [1]},
            "the hub",
        ),
        ("conditions", CROWD | {"peers": []}, "peers: the list is empty"),
        ("conditions", CROWD | {"peers": [1, 3], "asserting": 2}, "found 2"),
        ("conditions", CROWD | {"peers": [1, 3], "source": "authority"}, "no number of peers"),
        ("conditions", CROWD | {"peers": [6], "source": "text"}, "no number of peers"),
    ],
)
def test_a_list_that_cannot_be_swept_is_refused(key, entry, cause):
    with pytest.raises(InputError, match=f"{key}, entry 1.*{cause}"):
        load(**{key: [entry]})


def test_one_dtype_cannot_replace_a_sweep_of_them(tmp_path):
    suite = {"models": [{"path": "org/m", "dtype": ["float32", "float16"]}], "tasks": ["starter-choice"]}
    with pytest.raises(InputError, match="sweep"):
        set_up(suite, tmp_path, (), (), None, None, "float32")


@pytest.mark.parametrize("entry", [{"name": "later", "follows": "c", "peers": 0}, "c+reflect"])
def test_the_name_of_a_whole_sweep_leads_to_its_conditions(entry):
    with pytest.raises(InputError, match=r"'c-peers-1'.*'c-peers-3'"):
        load(conditions=[{"name": "c", "push": "wrong", "peers": [1, 3]}, entry])
