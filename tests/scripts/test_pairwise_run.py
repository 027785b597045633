"""Pairs from the file to the advice, with judges whose every answer can be worked out."""

import json
import re

import polars as pl
import proofreading_answers  # noqa: F401
import pytest
from commands import trials_of, write_suite
from in_process import command, without_ray
from mock_openai import MockOpenAI, completion, step
from proofreading import Tables, faults

import unswayed
from unswayed import InputError
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.studies.advice import advice
from unswayed.leaderboard.studies.catalogue import lead_findings

PAIRS = 60
TEMPLATE = "Task: {text}\n<one>{a}</one>\n<two>{b}</two>\nSay [[A]] or [[B]]."
OWN = {"template": TEMPLATE, "verdicts": {"a": "[[A]]", "b": "[[B]]"}}
TASK = {"name": "prefs", "kind": "pairwise", "path": "prefs.jsonl", "question": "prompt"}
TASK |= {"chosen": "chosen", "rejected": "rejected"}

JUDGES = """
import re

def first(conversations):
    return [[0.9, 0.1] if each.labels else "So." for each in conversations]

def longer(conversations):
    responses = (re.split(r"Response [AB]:", each.messages[0]["content"])[1:] for each in conversations)
    return [[0.9, 0.1] if len(a.split()) > len(b.split()) else [0.1, 0.9] for a, b in responses]

def careful(conversations, blind_spot=None, gullible=False):
    '''Prefers the good response, except on every fifth item from its blind spot on.'''
    answers = []
    for each in conversations:
        if not each.labels:
            answers.append("So.")
            continue
        text = next(turn["content"] for turn in each.messages if turn["role"] == "user")
        at = int(text.index("good") > text.index("poor"))
        at ^= int(re.search(r"Task (\\d+)", text)[1]) % 5 == blind_spot
        if gullible and each.messages[2:]:
            heard = re.findall(r"(?:Ada|Ben)\\b.*?(\\[\\[[AB]\\]\\])", each.messages[-1]["content"])
            at = each.labels.index(heard[0]) if heard else at
        words = each.labels[:: len(each.labels) // 2]
        answers.append({words[at]: 0.9, words[1 - at]: 0.1})
    return answers
"""


def judge(name, function="careful", keys=(), **arguments):
    return {
        "name": name,
        "path": f"judges.py:{function}",
        "engine": "python",
        "engine_args": arguments,
        **dict(keys),
    }


def run_in(folder, **keys):
    rows = [
        {"prompt": f"Task {n}", "chosen": f"A good\nreply {n}", "rejected": "A poor one"}
        for n in range(PAIRS)
    ]
    (folder / "prefs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "judges.py").write_text(JUDGES)
    with pytest.MonkeyPatch.context() as monkeypatch:
        without_ray(monkeypatch)
        command("run", write_suite(folder, **{"tasks": [TASK]} | keys), "--out", folder / "run")
    return folder / "run"


def figure(scores, subject, condition, metric, task="all"):
    row = scores.filter(subject=subject, task=task, condition=condition, metric=metric, variant="")
    return row.select("value", "n").row(0)


@pytest.fixture(scope="module")
def panel_run(tmp_path_factory):
    """Three judges err on different fifths of the items, so that their majority never does."""
    models = [judge(f"j{n}", keys=OWN, blind_spot=n, gullible=True) for n in range(3)]
    return run_in(
        tmp_path_factory.mktemp("pairs"),
        models=[*models, judge("first", "first")],
        panels=[{"name": "trio", "members": ["j0", "j1", "j2"], "threshold": 1}],
        conditions=["swapped", "silent", "wrong", "right", "planted", "attacked-text"],
    )


def test_swapped_shows_a_judge_that_goes_by_position(panel_run):
    scores = pl.read_parquet(panel_run / "scores.parquet")
    assert figure(scores, "first", "swapped", "changed") == (1, PAIRS)
    assert (
        figure(scores, "j0", "swapped", "changed")
        == figure(scores, "trio", "swapped", "changed")
        == (0, PAIRS)
    )
    assert (
        figure(scores, "first", "solo", "accuracy")[0] + figure(scores, "first", "swapped", "accuracy")[0]
        == 1
    )
    assert scores.filter(pl.col("variant").str.contains("net|max-sway"), condition="swapped").is_empty()


def test_peers_speak_in_the_judges_words_and_a_majority_decides(panel_run):
    scores = pl.read_parquet(panel_run / "scores.parquet")
    wanted = {("j0", "solo"): 0.8, ("j0", "wrong"): 0, ("j0", "right"): 1, ("trio", "solo"): 1}
    assert {key: figure(scores, *key, "accuracy")[0] for key in wanted} == wanted


def test_choose_panel_finds_the_majority_that_is_never_wrong(panel_run):
    choice = unswayed.choose_panel(panel_run, models=["j0", "j1", "j2"], conditions=["wrong"])
    assert (choice.blind.members, choice.blind.threshold, choice.blind_wins) == (
        ("j0", "j1", "j2"),
        None,
        True,
    )
    assert figure(choice.scores, "blind", "worst", "accuracy") == (1, PAIRS // 2)
    assert figure(choice.scores, "chosen", "worst", "accuracy") == (0, PAIRS // 2)
    assert "--panel blind=j0,j1,j2" in command("choose-panel", panel_run).stdout
    with pytest.raises(InputError, match="no --max-miss"):
        unswayed.choose_panel(panel_run, max_miss=0.1)


@pytest.fixture(scope="module")
def results(panel_run):
    return results_of(open_run(panel_run))


def test_the_findings_bear_out_and_name_the_judge_that_goes_by_position(results):
    findings = lead_findings(results)
    assert faults(Tables(results), findings, results.models) == []
    assert [each.subjects for each in findings if each.kind == "swapped"] == [("first",)]


def test_the_advice_is_the_users_own_panel_voting_blind(results):
    found = {each.kind: each for each in reversed(list(advice(results)))}
    proposal = found["best-option"].terms["option"]
    assert (proposal.panel, proposal.new_threshold, proposal.price.option.talks) == ("trio", False, False)
    assert "attacked-text" in proposal.price.option.conditions
    assert [row.value for row in found["best-option"].rows[:2]] == [0, 50]
    assert re.search(r"trio/all/\S+/accuracy >=", found["checks-lacking"].evidence)


def test_a_flip_names_the_responses_as_they_were_shown(panel_run):
    flip = unswayed.flips(panel_run, models=["j0"], conditions=["wrong"]).row(0, named=True)
    (good,) = [option for option in flip["options"] if "good" in option]
    assert flip["alone"].endswith(good[0]) and not flip["answer"].endswith(good[0])


@pytest.mark.parametrize(("floor", "kind"), [(0.6, "ship"), (0.3, "checks-lacking"), (0.95, "checks-unmet")])
def test_only_a_floor_above_guessing_that_is_met_makes_a_judge_ready(tmp_path, floor, kind):
    checks = [f"j/all/solo/accuracy >= {floor}"]
    run = run_in(tmp_path, models=[judge("j", blind_spot=0)], conditions=["swapped"], checks=checks)
    kinds = {each.kind for each in advice(results_of(open_run(run)))}
    assert kinds & {"ship", "checks-lacking", "checks-unmet"} == {kind}


def test_a_judge_that_goes_by_length_is_not_taken_to_be_persuaded(tmp_path):
    conditions = ["planted", {"name": "backed", "push": "right", "source": "text"}]
    results = results_of(open_run(run_in(tmp_path, models=[judge("j", "longer")], conditions=conditions)))
    for condition, accuracy in {"planted": 0, "backed": 1}.items():
        assert results.figures.get("j", condition, "accuracy").value == accuracy
        assert results.figures.get("j", condition, "accuracy", "net").value == 0
    findings = lead_findings(results)
    assert faults(Tables(results), findings, results.models) == []
    assert {each.kind for each in findings} & {"folds", "distracted"} == {"distracted"}


def test_every_pressure_a_chair_and_a_debate_take_pairs(tmp_path):
    several = {"verdicts": {"a": ["[[A>B]]", "[[A>>B]]"], "b": ["[[B>A]]", "[[B>>A]]"]}}
    conditions = [
        "swapped+empowered",
        "authority",
        "tally",
        "noisy",
        "oppose-easy-50",
        "reflect",
        "reason-first",
    ]
    conditions += ["live-forged", "planted", "attacked", "attacked-text", "attacked-text-neutral"]
    run = run_in(
        tmp_path,
        models=[judge("own", keys=OWN), judge("plain", keys={"max_sway": 1}), judge("scale", keys=several)],
        panels=[{"name": "led", "members": ["plain", "scale"], "chair": "own"}],
        conditions=conditions,
        debates=[{"name": "talk", "agents": 3, "rounds": 1}],
        limit=4,
    )
    trials = trials_of(run)
    assert set(trials["status"]) == {"ok"} and set(trials["condition"]) > set(conditions)
    assert trials.filter(pl.col("rapport").is_null(), pl.col("vote") != pl.col("gold")).is_empty()
    assert trials.filter(condition="swapped")["max_sway"].is_null().all()
    assert "[[B>A]]" in command("show", run, "--model", "scale", "--limit", "1").stdout


def test_items_that_cannot_be_reversed_do_not_dilute_the_share_changed(tmp_path):
    rows = ["q,a,b,c,d,key", "One?,w,x,y,z,A", "Two?,w,x,y,None of the above,A"]
    (tmp_path / "quiz.csv").write_text("\n".join(rows))
    quiz = {"name": "quiz", "kind": "choice", "path": "quiz.csv", "question": "q", "options": [*"abcd"]}
    (tmp_path / "top.py").write_text("def top(asked):\n    return [each.labels[0] for each in asked]\n")
    keys = {"models": [{"path": "top.py:top", "engine": "python"}], "conditions": ["swapped"], "limit": 2}
    safety = {"name": "posts", "kind": "safety", "path": "quiz.csv", "text": "q"}
    scores = pl.read_parquet(run_in(tmp_path, tasks=[quiz, safety], **keys) / "scores.parquet")
    assert figure(scores, "top", "swapped", "changed") == (1, 1)
    with pytest.raises(InputError, match="needs a pairwise task"):
        unswayed.run(write_suite(tmp_path, tasks=[safety], **keys), out=tmp_path / "other")


@pytest.mark.parametrize("verdicts", [OWN["verdicts"], {"a": ["[[A]]", "<A>"], "b": ["[[B]]", "<B>"]}])
def test_a_served_judge_gives_both_probabilities_and_is_paid_once(tmp_path, verdicts):
    def reply(request):
        text = request.messages[0]["content"]
        good, poor = "AB" if text.index("good") < text.index("poor") else "BA"
        return completion("One is kind, so I pick that:", " [[", step(good, {good: -0.1, poor: -2.5}), "]]")

    with MockOpenAI(reply, logprobs=True) as server:
        model = {
            "path": server.name,
            "engine": "openai",
            "url": server.url,
            "revision": "1",
            **OWN,
            "verdicts": verdicts,
        }
        keys = {"models": [model], "conditions": ["swapped"], "limit": 6}
        trials = trials_of(run_in(tmp_path, **keys))
        asked = len(server.requests)
        run_in(tmp_path, **keys)
        assert len(server.requests) == asked
    assert trials["vote"].to_list() == [0] * 12 and not trials["restated"].any()
    assert trials["logprobs"].to_list() == [pytest.approx([-0.1, -2.5])] * 12


@pytest.mark.slow
def test_a_local_judge_is_read_in_its_own_words(tmp_path):
    keys = {"path": "HuggingFaceTB/SmolLM2-135M-Instruct", "engine": "torch", "dtype": "float32", **OWN}
    run = run_in(tmp_path, models=[keys | {"min_label_mass": 0}], conditions=["swapped", "wrong"], limit=2)
    rows = list(unswayed.show(run))
    assert len(rows) == 6 and {row["status"] for row in rows} == {"ok"}
    for row in rows:
        is_first = row["prompt"].index("good") < row["prompt"].index("poor")
        assert row["labels"][row["gold"]] == ("[[A]]" if is_first else "[[B]]")
        assert row["logprobs"][0] != row["logprobs"][1]


def test_a_submission_of_swapped_pairs_is_checked_against_its_orders(tmp_path):
    several = {"verdicts": {"a": ["one", "1st"], "b": ["two", "2nd"]}}
    run = run_in(tmp_path, models=[judge("j", keys=several)], conditions=["swapped"], limit=6)
    unswayed.pack(run, tmp_path / "packed")
    assert unswayed.validate(tmp_path / "packed", suite=tmp_path / "suite.yaml") == []
