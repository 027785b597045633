"""A function of the user's own as a model: its contract, its identity, and what is never imported."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from commands import trials_of, unswayed, write_suite
from hypothesis import given
from hypothesis import strategies as st

from unswayed import InputError, audit, build_leaderboard, fetch, pack, preview, show, status, validate
from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.backends import start_engine
from unswayed.runners.engines.python.engine import MAX_FAILURES, FunctionEngine
from unswayed.runners.planning.experiment import set_up


def ask(text="Which?", labels=(" C", " A", " B"), **keys):
    return Conversation(({"role": "user", "content": text},), "Answer:", labels, **keys)


def engine_of(function, **args):
    return FunctionEngine(Model(path="judges.py:judge", engine="python", engine_args=args), function)


def reading_of(answer, conversation=None):
    return engine_of(lambda batch: [answer]).read([conversation or ask()])[0]


def pinned(folder, path="judges.py:judge", **keys):
    suite = write_suite(folder, models=[{"path": path, "engine": "python", "revision": 1} | keys])
    return set_up(suite, folder / "run", (), (), 1, None)[0].models[0]


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_conversation_hides_the_tasks_order_and_cannot_be_spoilt():
    seen = []

    def judge(batch, *, letter):
        seen.extend(
            (c.labels, c.prefill, c.reasoning, c.max_tokens, c.messages[0].pop("content")) for c in batch
        )
        return [letter] * len(batch)

    engine, asked = engine_of(judge, letter="A"), [ask(reasoning=9), ask(labels=("ok", "bad"))]
    assert [(r.vote, r.status) for r in engine.read(asked)] == [(1, "ok"), (None, "unreadable")]
    assert engine.generate(asked[:1], 7) == ["A"]
    assert seen == [
        (("A", "B", "C"), "Answer:", 9, None, "Which?"),
        (("ok", "bad"), "Answer:", 0, None, "Which?"),
        ((), "Answer:", 9, 7, "Which?"),
    ]


@given(st.permutations("ABCD"), st.lists(st.floats(0.01, 0.25), min_size=4, max_size=4))
def test_every_form_of_probabilities_reaches_its_own_option(letters, shares):
    by_letter = dict(zip("ABCD", shares, strict=True))
    lower = {letter.lower(): np.float64(share) for letter, share in by_letter.items()}
    for answer in (by_letter, lower, shares, np.array(shares)):
        reading = reading_of(answer, ask(labels=tuple(f" {letter}" for letter in letters)))
        assert np.exp(reading.logprobs) == pytest.approx([by_letter[letter] for letter in letters])


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("I think so.\nAnswer: B", ("ok", 2, None)),
        ("A or B", ("unreadable", None, None)),
        ({"A": 1}, ("ok", None, (-math.inf, 0, -math.inf))),
        ([0, 0, 0], ("unreadable", None, None)),
        (None, ("refused", None, None)),
    ],
)
def test_texts_certainty_and_silence(answer, found):
    reading = reading_of(answer)
    assert (reading.status, reading.vote, reading.logprobs) == found


def test_a_json_judge_may_give_its_object_or_just_the_word():
    asked = ask(labels=("allow", "block"), json_field="verdict")
    assert [reading_of(text, asked).vote for text in ('{"verdict": "block"}', "Block")] == [1, 1]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (0.7, "returned 0.7: expected a text, the probabilities of the labels ('A', 'B', 'C'), or None"),
        ([0.5, 0.5], "a probability for each of the labels"),
        ({"safe": 1}, "`verdicts` sets"),
        ({"A": 0.5, "a": 0.5}, "at most once"),
        ([math.nan, 0, 0], "nan is not a probability"),
        ([-1.2, -0.4, -3], "-1.2 is not a probability"),
        (["0.5", 0, 0], "'0.5' is not a probability"),
        ([0.9, 0.9, 0], "add up to more than 1"),
    ],
)
def test_a_wrong_answer_is_an_error_that_names_the_cause(answer, cause):
    reading = reading_of(answer)
    assert reading.status == "error" and cause in reading.generated


@pytest.mark.parametrize(("answers", "found"), [(["A"], "1 answers"), ("AB", "'AB'"), (None, "None")])
def test_a_wrong_list_stops_the_model(answers, found):
    with pytest.raises(ModelError, match=f"given a list of 2, and returned {found}"):
        engine_of(lambda batch: answers).read([ask(), ask()])


def test_an_exception_costs_its_own_conversation_until_nothing_works():
    async def judge(batch):
        return [{"good": "A"}[each.messages[0]["content"]] for each in batch]

    engine = engine_of(judge)
    good, bad, _ = engine.read([ask("good"), ask("bad"), ask("good")])
    assert (good.vote, bad.status) == (1, "error")
    assert bad.generated.startswith("the function raised KeyError: 'bad' (test_python.py, line ")
    assert len(engine.read([ask("bad")] * (MAX_FAILURES - 1))) == MAX_FAILURES - 1
    with pytest.raises(ModelError, match=r"in a row failed\. The last: the function raised KeyError"):
        engine.read([ask("bad")])


def test_probabilities_never_pass_for_an_argument():
    assert engine_of(lambda batch: iter([None, "Because."])).generate([ask()] * 2, 5) == ["", "Because."]
    with pytest.raises(ConnectionError, match="expected a text or None"):
        engine_of(lambda batch: [{}]).generate([ask()], 5)


@pytest.mark.parametrize("path", ["judges.py:judge", "judges:judge"])
def test_an_edit_to_anything_that_it_imports_changes_the_identity_and_a_move_does_not(tmp_path, path):
    (home := tmp_path / "here").mkdir()
    (home / "lib").mkdir()
    files = {"judges.py": "def judge(batch):\n from lib import words", "lib/words.py": "from .deep import x"}
    files |= {"lib/deep.py": "x = 1"}
    for name, source in files.items():
        (home / name).write_text(source)
    identities = [pinned(home, path).identity]
    (home / "unused.py").touch()
    home = home.rename(tmp_path / "there")
    assert pinned(home, path, gpus=2).identity == identities[0]
    for keys in (
        {"revision": 2},
        *({"engine_args": {key: n}} for key in ("key", "block_size") for n in (1, 2)),
    ):
        identities.append(pinned(home, path, **keys).identity)
    for name, source in files.items():
        before = pinned(home, path)
        (home / name).write_text(f"{source}  # edited")
        identities.append(pinned(home, path).identity)
        with pytest.raises(InputError, match="changed as the run began"):
            before.backend.payload(before.model, before.record)
    assert len(set(identities)) == len(identities)


def test_a_package_is_run_where_it_lies_and_otherwise_from_what_was_sent(tmp_path):
    (package := tmp_path / "house").mkdir()
    (package / "__init__.py").touch()
    (package / "rules.py").write_text("def judge(batch): return [__file__]")
    sys.path.append(str(tmp_path))
    (tmp_path / "suites").mkdir()
    model = pinned(tmp_path / "suites", "house.rules:judge")
    payload, places = model.backend.payload(model.model, model.record), []
    for _ in range(2):
        places += start_engine(model.model, payload).generate([ask()], 5)
        (package / "rules.py").write_text("raise SystemExit")
        del sys.modules["house"], sys.modules["house.rules"]
    assert places[0] == str(package / "rules.py") != places[1]


@pytest.mark.parametrize(
    ("source", "path", "message"),
    [
        ("", "judgs.py:judge", "no such file. Did you mean 'judges.py'"),
        ("", "nowhere.judges:judge", "neither beside the suite nor installed"),
        ("def judge(batch): ...", "judges.py:jugde", "unknown function 'jugde'. Did you mean 'judge'"),
        ("\ndef judge(", "judges.py:judge", "judges.py is not valid Python: .*line 2"),
        ("import nowhere\njudge = 1", "judges.py:judge", r"No module named 'nowhere' \(judges.py, line 1\)"),
        ("judge = 1", "judges.py:judge", "1 is not a callable"),
        ("def judge(batch, words): ...", "judges.py:judge", "missing a required argument: 'words'"),
    ],
)
def test_a_function_that_cannot_be_called_is_named(tmp_path, source, path, message):
    (tmp_path / "judges.py").write_text(source)
    with pytest.raises((InputError, ModelError), match=message):
        start_engine(pinned(tmp_path, path, revision=None).model)


def test_a_revision_stands_for_a_module_that_only_workers_have_but_not_for_a_file(tmp_path):
    assert len({pinned(tmp_path, "nowhere:judge", revision=n).identity for n in (1, 2)}) == 2
    with pytest.raises(InputError, match="no such file"):
        pinned(tmp_path, revision=1)


def test_the_driver_needs_no_torch_for_any_back_end():
    code = "import sys, unswayed.runners.engines.backends as b\n[*map(b.backend, b.BACKENDS)]\n"
    subprocess.run([sys.executable, "-c", f"{code}assert 'torch' not in sys.modules"], check=True)


JUDGES = """
import os, pathlib
with pathlib.Path(__file__).with_name("trace").open("a") as trace:
    print(os.getpid(), file=trace)

def moderate(batch, rule):  # Confidential
    if pathlib.Path(__file__).with_name("outage").exists() and len(batch[0].messages) > 1:
        raise OSError("no service")
    return ["Answer: A" if len(c.messages[0]["content"]) % 2 else {"B": 1} for c in batch]
"""


@pytest.mark.slow
def test_a_function_runs_resumes_and_is_published_without_being_imported_or_given_away(tmp_path):
    (tmp_path / "judges.py").write_text(JUDGES)
    model = {"path": "judges.py:moderate", "engine": "python", "engine_args": {"rule": "Confidential"}}
    suite = write_suite(tmp_path, models=[model], conditions=["wrong", "right"], limit=8)
    run, trace = tmp_path / "run", tmp_path / "trace"
    assert "[assistant]\nAnswer:" in preview(suite)
    assert fetch(suite)["name"][0] == "moderate" and not trace.exists()

    (tmp_path / "outage").touch()
    failed = unswayed("run", suite, "--out", run, status=1).stderr
    assert (
        "16 trials ended in an error, such as: the function raised OSError: no service (judges.py" in failed
    )
    (tmp_path / "outage").unlink()
    assert "24 trials, 8 of them done" in unswayed("run", suite, "--out", run).stderr
    assert set(trials_of(run)["status"]) == {"ok"} and status(run).state == "complete"
    assert '"role": "user"' in next(show(run))["prompt"]
    assert str(os.getpid()) not in trace.read_text().split()

    trace.unlink()
    packed = pack(run, tmp_path / "published" / "mine")
    honest = (packed / "manifest.json").read_text()
    (packed / "manifest.json").write_text((run / "manifest.json").read_text())  # It names the real file.
    assert validate(packed, suite=suite) == []
    with pytest.raises(InputError, match="give --weights"):
        audit(packed, suite=suite)
    build_leaderboard([packed], out=tmp_path / "site")
    assert not trace.exists()
    files = [file for top in (tmp_path / "site", run / "report") for file in top.rglob("*") if file.is_file()]
    public = b"".join([honest.encode(), *(file.read_bytes() for file in files)])
    assert not [word for word in (str(tmp_path), "judges.py", "Confidential") if word.encode() in public]
