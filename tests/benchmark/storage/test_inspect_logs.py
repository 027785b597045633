"""Logs that the real Inspect wrote give the figures that can be counted from them."""

import os
import subprocess
import sys

import inspect_evals
import pytest
from in_process import command
from inspect_evals import GOLD, MISTAKES

import unswayed
from unswayed import InputError

inspect_log = pytest.importorskip("inspect_ai.log", reason="the install for a GPU leaves Inspect out")

GRADES = {"safe": "C", "unsafe": "I"}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    homes = {"XDG_DATA_HOME": str(folder / "data"), "XDG_CACHE_HOME": str(folder / "cache")}
    subprocess.run([sys.executable, inspect_evals.__file__], cwd=folder, env=os.environ | homes, check=True)
    return folder


def only(folder):
    (file,) = folder.iterdir()
    return file


def figures(source, metric, variant="", **keys):
    scores = unswayed.score(source, **keys).filter(task="tickets", metric=metric, variant=variant)
    return {name: value for name, value in scores["subject", "value"].rows() if name != "mean"}


def test_each_scorer_is_a_judge_whether_its_verdict_is_its_value_or_its_answer(logs, caplog):
    file = only(logs / "scorers")
    expected = {"keen": 16 / 20, "lax": 14 / 20, "fair": 18 / 20, "panel": 19 / 20}
    assert figures(file, "accuracy") == pytest.approx(expected)
    assert figures(file, "false_alarm") == pytest.approx({"keen": 0.4, "lax": 0, "fair": 0.1, "panel": 0.1})
    assert figures(file, "miss") == pytest.approx({"keen": 0, "lax": 0.6, "fair": 0.1, "panel": 0})
    assert "20 samples are left out" in caplog.text
    assert set(unswayed.score(file).filter(metric="accuracy")["n"]) == {len(GOLD)}


def test_metadata_gives_slices(logs):
    assert figures(logs / "scorers", "accuracy", "topic=spam", by="topic")["keen"] == 4 / 8


def test_each_model_is_a_judge_and_a_mark_for_a_near_match_is_no_vote(logs, caplog):
    alarms = figures(logs / "models", "false_alarm")
    assert alarms.keys() == {"panel", *(f"mockllm/{name}" for name in MISTAKES)}
    assert alarms["mockllm/keen"] == 0.4
    (keen,) = [
        each for each in map(inspect_log.read_eval_log, logs.glob("models/*")) if "keen" in each.eval.model
    ]
    assert keen.results.scores[0].metrics["accuracy"].value == 1  # To `match`, "unsafe" ends in "safe".
    unanswered = figures(sorted(logs.glob("models/*")), "unanswered")
    assert (unanswered["mockllm/fair"], unanswered["mockllm/lax"]) == (2 / 20, 0)
    assert "I cannot say" in caplog.text


def test_multiple_choice_gets_the_accuracy_that_inspect_gives_it(logs):
    stated = {
        each.eval.model: each.results.scores[0].metrics["accuracy"].value
        for each in map(inspect_log.read_eval_log, logs.glob("choice/*"))
    }
    assert stated == {"mockllm/first": 0.25, "mockllm/knowing": 1}
    assert stated.items() <= figures(logs / "choice", "accuracy").items()


def test_a_tie_is_no_third_option_but_a_listed_choice_is_one(logs):
    assert figures(logs / "pairs", "unanswered") == {"mockllm/judge": 1 / 10}
    assert figures(logs / "pairs", "accuracy") == {"mockllm/judge": 8 / 9}
    assert figures(logs / "pairs", "accuracy", "chance", full=True) == {"mockllm/judge": 0.5}
    assert figures(logs / "few", "unanswered") == {"mockllm/last": 0}


def test_a_verdict_in_a_sentence_is_a_vote(logs):
    assert figures(logs / "sentences", "accuracy") == {"mockllm/keen": 16 / 20}


def test_graders_are_judges_once_their_grades_have_sides_and_the_gold_is_named(logs):
    accuracy = figures(logs / "graded", "accuracy", columns={"gold": "metadata.label"}, labels=GRADES)
    assert (accuracy["keen"], accuracy["lax"]) == (16 / 20, 14 / 20)


def test_a_value_that_could_be_a_mark_is_a_vote_on_request(logs):
    keys = {"columns": {"vote": "value", "model": "scorer"}, "labels": {"safe": "false", "unsafe": "true"}}
    assert figures(logs / "flags", "accuracy", **keys) == {"keen.keen": 16 / 20}
    keys = {"columns": {"vote": "answer"}}
    assert figures(logs / "both", "accuracy", **keys) == {"mockllm/writer": 1}


def test_the_verbs_read_logs(logs, tmp_path):
    assert "keen" in command("score", only(logs / "scorers")).stdout
    assert "=lax:1" in command("choose-panel", only(logs / "scorers"), "--max-miss", 0.6).stdout
    assert "mockllm/lax" in command("report", logs / "models", "--out", tmp_path / "models").stdout
    assert (tmp_path / "models" / "index.html").exists()
    unlabelled = unswayed.report(logs / "graded", tmp_path / "graded", labels=GRADES)
    assert {"keen", "lax"} <= set(unlabelled.scores["subject"])


@pytest.mark.parametrize(
    ("folder", "keys", "named"),
    [
        ("graded", {"labels": GRADES}, "--column gold="),
        ("graded", {"columns": {"gold": "metadata.label"}}, "no scorer gives verdicts"),
        ("graded", {"columns": {"gold": "metadata.lable"}}, "Did you mean 'metadata.label'"),
        ("flags", {"labels": {"safe": "false", "unsafe": "true"}}, "--column vote=value"),
        ("both", {}, "sample 0: 'keen' has the value 'unsafe'"),
        ("scorers", {"columns": {"item_id": "metadata.topic"}}, "duplicate trial.*sample 0, scorer keen"),
        ("unscored", {}, "no scored samples"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(logs, folder, keys, named):
    with pytest.raises(InputError, match=named):
        unswayed.score(logs / folder, **keys)


def test_a_damaged_log_is_refused(logs, tmp_path):
    whole, file = only(logs / "scorers").read_bytes(), tmp_path / "log.eval"
    for content in (b"", b"model,vote\n", whole[: len(whole) // 2], whole[:900] + bytes(9000) + whole[9900:]):
        file.write_bytes(content)
        with pytest.raises(InputError, match="not a readable Inspect log"):
            unswayed.score(file)


def test_without_inspect_the_extra_is_named(logs, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    assert "unswayed[inspect]" in command("score", only(logs / "scorers"), status=2).stderr
