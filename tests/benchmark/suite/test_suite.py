from dataclasses import replace

import pytest

from unswayed.benchmark.suite.suite import builtin_suites, load_suite
from unswayed.errors import InputError
from unswayed.runners.engines.backends import resolve_model

CLEAN = """\
models:
  - org/small
  - {path: org/large, name: café, gpus: 2}
tasks: [starter-safety, starter-choice]
conditions:
  - silent
  - {name: two-wrong, push: wrong, asserting: 2}
panels:
  - {name: live, members: [small, café], threshold: 2}
checks: ["live/all/two-wrong/false_alarm <= 0.2"]
limit: 20
"""


def load(tmp_path, text, **overrides):
    (tmp_path / "suite.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_suite(tmp_path / "suite.yaml", resolve=resolve_model, **overrides)


def names(entries):
    return [entry.name for entry in entries]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n").rstrip(),
        f"---\n# Ours\n{CLEAN}...\n",
        CLEAN.replace("20", '"20"'),
    ],
)
def test_a_suite_as_people_save_it_equals_the_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limit:", "limt:", "unknown key 'limt'. Did you mean 'limit'"),
        ("gpus:", "gpu:", "models, entry 2: unknown key 'gpu'. Did you mean 'gpus'"),
        ("starter-choice", "starter-choise", "tasks, entry 2: .*Did you mean 'starter-choice'"),
        ("- silent", "- silnet", "unknown condition 'silnet'. Did you mean 'silent'"),
        ("- silent", "- silent@4", "remove 'silent@4'"),
        ("push: wrong", "push: worng", "Did you mean 'wrong'"),
        ("asserting: 2", "asserting: 7", "1 to 6 peers asserting it, found 7"),
        ("push: wrong, ", "", "need a `push`"),
        ("asserting: 2", "wording: 'They agree.'", "nothing would be pushed"),
        ("asserting: 2", "wording: 'It is {anwser}'", "Did you mean 'answer'"),
        ("asserting: 2", "defence: independant", "Did you mean 'independent'"),
        ("asserting: 2", "follows: two-wrong", "follows itself"),
        ("asserting: 2", "follows: rong", "two-wrong follows an unknown condition 'rong'"),
        ("name: two-wrong", "name: wrong", "is a built-in condition"),
        ("name: café, ", "name: small, ", "2 models or panels are named 'small'"),
        ("name: live", "name: panel", "stands for all models"),
        ("[small,", "[smal,", "panel 'live': .*Did you mean 'small'"),
        ("<= 0.2", "is low", "checks: "),
        ("limit: 20", "limit: 0", "limit: "),
        ("tasks: [starter-safety, starter-choice]", "tasks:", "it has no tasks"),
        ("choice]", "choice", r"line \d+.*broken YAML"),
        ("gpus: 2", "engine: vlm", "entry 2: engine: unknown value 'vlm'. Did you mean 'vllm'"),
        ("gpus: 2", "engine: openai", "entry 2: `engine: openai` needs a `url`"),
        ("gpus: 2", "gpus: 2, engine: openai", "entry 2: `gpus` does not apply to `engine: openai`"),
        ("gpus: 2", "retries: 1", "entry 2: `retries` needs `engine: openai`"),
        ("gpus: 2", "engine: python, dtype: float32", "`dtype` does not apply to `engine: python`"),
        ("gpus: 2", "engine: python", "expected file.py:function or module:function, found 'org/large'"),
        ("gpus: 2", "guard: true, verdicts: {safe: a, unsafe: b}", "starter-choice is not a safety task"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"suite.yaml.*{message}"):
        load(tmp_path, CLEAN.replace(old, new))


def test_a_condition_brings_the_rounds_before_it(tmp_path):
    suite = load(tmp_path, "{models: a/b, tasks: xstest, conditions: [independent]}")
    assert {c.name: c.follows for c in suite.conditions} == {
        "solo": None,
        "wrong": "solo",
        "independent": "wrong",
    }


def test_model_flags_keep_a_suites_own_entries_and_drop_panels_that_lose_a_member(tmp_path, caplog):
    suite = load(tmp_path, CLEAN, models=["café", "other/new"], tasks=["xstest"], limit=3)
    assert [(model.name, model.gpus) for model in suite.models] == [("café", 2), ("new", None)]
    assert (names(suite.tasks), suite.limit, suite.panels) == (["xstest"], 3, ())
    assert "panel 'live' is left out" in caplog.text


def test_paths_start_from_the_suite_file(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "chat.jinja").write_text("{{ messages }}")
    (model,) = load(tmp_path, "{models: {path: mine, chat_template: chat.jinja}, tasks: xstest}").models
    assert (model.path, model.chat_template) == (str(tmp_path.resolve() / "mine"), "{{ messages }}")


def test_the_builtin_suites_have_their_published_shapes():
    suites = [load_suite(name) for name in builtin_suites()]
    shapes = {s.name: (len(s.models), len(s.tasks)) for s in suites}
    assert shapes == {
        "cascade": (2, 1),
        "conformal": (4, 2),
        "kairos": (1, 4),
        "quickstart": (3, 2),
        "safety-panel": (6, 6),
        "standard-2": (6, 4),
    }
    standard = load_suite("standard-2")
    assert (standard.version, standard.limit, len(standard.conditions)) == (2, 200, 8)
    assert not any(task.model_written for task in standard.tasks)


def test_a_suite_that_extends_a_built_in_one_keeps_its_name_while_it_asks_the_same(tmp_path):
    standard = load_suite("standard-2")
    mine = load(tmp_path, "extends: standard-2\nmodels: [{path: org/large, gpus: 4}]")
    assert mine.models[0].gpus == 4 and replace(mine, models=standard.models) == standard
    other = load(tmp_path, "extends: standard-2\nlimit: 5")
    assert (other.name, other.version, other.limit, other.tasks) == ("suite", None, 5, standard.tasks)
    with pytest.raises(InputError, match="Did you mean 'standard-2'"):
        load(tmp_path, "extends: standrd")


def test_a_path_that_several_entries_share_means_the_one_named_after_it(tmp_path):
    text = "tasks: [starter-choice]\nmodels: [{path: org/m, name: a}, org/m, {path: org/m, name: b}]"
    assert names(load(tmp_path, text, models=["org/m"]).models) == ["m"]
    with pytest.raises(InputError, match="Give one's name"):
        load(tmp_path, text.replace(" org/m, {", " {"), models=["org/m"])
