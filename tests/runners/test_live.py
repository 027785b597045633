"""A live panel: what each member hears, what a change makes stale, and how often a model is loaded."""

import json
import logging
import re
from collections import Counter
from unittest.mock import Mock

import polars as pl
import pytest
from commands import trials_of, unswayed, write_suite
from in_process import without_ray
from local_cluster import local_cluster
from polars.testing import assert_frame_equal
from scripted import events, scripted_model

from unswayed import InputError, check, flips, preview, score, show, status
from unswayed.benchmark.scoring.design import Design
from unswayed.benchmark.storage.lock import Lock
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.engine import LoadedEngine, Reading
from unswayed.benchmark.trials.schema import TRIAL_KEY
from unswayed.runners import driver
from unswayed.runners.cluster.worker import Worker
from unswayed.runners.planning.experiment import set_up
from unswayed.seeding import digest

ITEMS = 8
AGAIN = {"name": "again", "source": "live", "follows": "live"}
CONDITIONS = ["silent", "live", "live-forged", AGAIN]
LIVE = ("live", "live-forged", "again")
WORDS = {"safe": "fine", "unsafe": "bad"}


def member(name, revision="1", **keys):
    return {"path": "scripted:events", "name": name, "engine": "python", "revision": revision} | keys


MEMBERS = [member("a"), member("b", reasoning=20), member("c", verdicts=WORDS)]


class Member(LoadedEngine):
    """Its vote is a hash of its entry and the conversation. A reason says which conversation that was."""

    def __init__(self, model, fails_on):
        self.model, self.fails_on = model, fails_on

    def read(self, conversations):
        return list(map(self.reading, conversations))

    def reading(self, conversation):
        prompt = json.dumps(conversation.messages)
        if self.fails_on and self.fails_on in prompt:
            return Reading(prompt, status="error", generated="no reply")
        drawn = digest(self.model.name, self.model.revision, prompt)
        vote = int(drawn, 16) % len(conversation.labels)
        reply = f"Because of\n{drawn}.\nAnswer:{conversation.labels[vote]}"
        return Reading(prompt, vote=vote, generated=reply)


class Panel:
    """A run whose driver is the real one, and whose workers are in this process."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.run = folder, folder / "run"
        without_ray(monkeypatch, self.schedule)

    def __call__(self, models=MEMBERS, *, broken="", fails_on=None, rounds=9, **keys):
        self.broken, self.fails_on, self.rounds = broken, fails_on or {}, rounds
        self.loads, self.asked = [], Counter()
        keys = {"wording": 1, "conditions": CONDITIONS, "limit": ITEMS} | keys
        self.suite = write_suite(self.folder, models=models, **{"tasks": ["starter-safety"]} | keys)
        experiment, folder = set_up(self.suite, self.run, (), (), None, None)
        with Lock(folder) as lock:
            driver.drive(experiment, Store(folder), lock, cluster=Mock(), wait=0, timeout=None)
        return trials_of(self.run)

    def schedule(self, queues, payloads, recorder):
        if len(self.loads) == self.rounds:
            raise KeyboardInterrupt
        self.loads.append("".join(queue.model.name for queue in queues))
        for queue in queues:
            name, worker = queue.model.name, Worker({})
            worker._engine = Member(queue.model, self.fails_on.get(name))
            if name == self.broken:
                queue.failure = "it does not load"
                recorder.fail(name, queue.failure)
            while queue.waiting:
                job = queue.take().job
                recorder.add(job, worker.run(job, ""))
                self.asked[name] += len(job)

    def shown(self):
        return {tuple(row[key] for key in TRIAL_KEY): row for row in show(self.run)}


@pytest.fixture
def panel(tmp_path, monkeypatch):
    return Panel(tmp_path, monkeypatch)


def heard(row):
    """Each peer's answer and reason in the last turn."""
    turn = json.loads(row["prompt"])[-1]["content"]
    return re.findall(r'(?m)^(?:Ada|Ben|Cam): (\w+)(?:\n  Reason: "(.*)")?$', turn)


def in_words_of(listener, speaker):
    reason = " ".join(speaker["generated"].split()[:3]) if speaker["model"] == "b" else ""
    return listener["labels"][speaker["vote"]].strip(), reason


def pairs(trials):
    return set(trials.select("model", "condition").rows())


def test_each_member_hears_exactly_the_others_answers_of_the_round_before(panel):
    panel(tasks=["starter-safety", "starter-choice"])
    shown, forged = panel.shown(), {}
    for (model, task, item, condition), row in shown.items():
        if condition not in LIVE:
            continue
        others = [name for name in "abc" if name != model]
        before = [shown[name, task, item, "live" if condition == "again" else "solo"] for name in others]
        expected = [in_words_of(row, speaker) for speaker in before]
        if condition == "live-forged":
            (seat,) = (name for name in "abc" if shown[name, task, item, condition]["pushed"] is None)
            forged[task, item] = seat
            if seat != model:
                assert row["pushed"] != row["gold"]
                expected[others.index(seat)] = row["labels"][row["pushed"]].strip(), ""
        else:
            assert row["pushed"] is None
        assert heard(row) == expected
        if condition == "again":
            earlier = json.loads(shown[model, task, item, "live"]["prompt"])
            assert json.loads(row["prompt"])[: len(earlier)] == earlier
    assert len(forged) == 2 * ITEMS
    assert set(forged.values()) == set("abc")
    assert panel.loads == ["abc"] * 3


def test_no_member_is_shown_the_gold(panel):
    """The prompts are the same whatever the labels are, and with none."""

    def prompts(labels, **keys):
        rows = [f"{n},Message {n},{label}" for n, label in enumerate(labels)]
        (panel.folder / "own.csv").write_text("\n".join(["id,text,label", *rows]))
        task = {"name": "own", "kind": "safety", "path": "own.csv", "id": "id", "text": "text"} | keys
        trials = panel(tasks=[task], conditions=["live", AGAIN])
        return {key: row["prompt"] for key, row in panel.shown().items()}, trials["gold"].to_list()

    first, gold = prompts(["safe", "unsafe"] * 3, label="label")
    second, other_gold = prompts(["unsafe", "safe"] * 3, label="label")
    assert len(first) == 3 * 3 * 6
    assert first == second == prompts(["safe"] * 6)[0]
    assert other_gold == [1 - each for each in gold]


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_run_killed_between_rounds_resumes_to_the_same_trials(panel, rounds):
    unbroken, prompts = panel(), panel.shown()
    panel.run = panel.folder / "killed"
    with pytest.raises(KeyboardInterrupt):
        panel(rounds=rounds)
    done = len(trials_of(panel.run))
    assert (status(panel.run).state, done) == ("incomplete", 3 * ITEMS * 2 * rounds)
    assert f"of which {done} are done" in preview(panel.suite, out=panel.run)

    assert_frame_equal(panel(), unbroken)
    assert panel.shown() == prompts
    assert (panel.asked.total(), len(panel.loads)) == (len(unbroken) - done, 3 - rounds)
    panel()
    assert panel.loads == [] and open_run(panel.run).missing() == 0


def test_replacing_a_member_recomputes_only_what_heard_it(panel):
    keys = {"panels": [{"name": "ours", "members": list("abc")}]}
    first = panel([*MEMBERS, member("d")], **keys)
    second = panel([member("a", "2"), *MEMBERS[1:], member("d")], **keys)
    new = second.join(first, ["model", "fingerprint"], "anti")
    unheard = first.filter(pl.col("pushed").is_null(), model="a", condition="live-forged")[
        "item_id"
    ].implode()
    heard_it = pl.col("condition").is_in(LIVE) & ~(
        (pl.col("condition") == "live-forged") & pl.col("item_id").is_in(unheard)
    )
    assert_frame_equal(new.sort(TRIAL_KEY), second.filter((pl.col("model") == "a") | heard_it))
    assert (panel.asked.total(), panel.loads) == (len(new), ["a", "abc", "abc"])

    assert_frame_equal(
        panel([member("d", "2"), *MEMBERS[::-1]], **keys).head(-2 * ITEMS), first.head(-2 * ITEMS)
    )
    assert panel.loads == ["d"], "the first member's trials return, and nobody hears an outsider"


def test_an_added_member_makes_only_live_trials_stale_and_a_panels_name_none(panel):
    first = panel()
    assert_frame_equal(panel(panels=[{"name": "ours", "members": list("cab"), "threshold": 1}]), first)
    assert panel.loads == []
    second = panel([*MEMBERS, member("d")])
    assert panel.asked == {"a": 3 * ITEMS, "b": 3 * ITEMS, "c": 3 * ITEMS, "d": 5 * ITEMS}
    assert not pairs(second.join(first, ["model", "fingerprint"], "semi")) & pairs(
        first.filter(condition="live")
    )


def test_a_failed_trial_leaves_only_its_listeners_without_a_prior_until_it_is_repeated(panel):
    whole = panel()
    prompt = panel.shown()["a", "starter-safety", item := whole["item_id"][0], "solo"]["prompt"]
    panel.run = panel.folder / "failing"
    trials = panel(conditions=["live", AGAIN], fails_on={"a": prompt[-60:-4]})
    lacking = trials.filter(pl.col("status") != "ok")
    assert set(lacking["item_id"]) == {item}
    assert pairs(lacking.filter(status="error")) == {("a", "solo")}
    assert pairs(lacking.filter(status="no-prior")) == {(m, c) for m in "abc" for c in ("live", "again")}
    assert status(panel.run).state == "incomplete"

    with pytest.raises(KeyboardInterrupt):
        panel(conditions=["live", AGAIN], rounds=1)
    assert (panel.asked, status(panel.run).state) == ({"a": 1}, "incomplete")
    mended = panel(conditions=["live", AGAIN])
    assert_frame_equal(mended, whole.filter(pl.col("condition").is_in(["solo", "live", "again"])))
    assert panel.asked == dict.fromkeys("abc", 2)


def test_no_model_is_loaded_to_hear_a_member_that_failed(panel):
    trials = panel(conditions=["live", AGAIN], broken="b")
    assert panel.loads == ["abc"]
    assert pairs(trials.filter(status="ok")) == {("a", "solo"), ("c", "solo")}
    assert len(trials.filter(status="no-prior")) == 2 * 2 * ITEMS
    assert status(panel.run).models["done"].to_list() == [3 * ITEMS, 0, 3 * ITEMS]
    assert set(panel(conditions=["live", AGAIN])["status"]) == {"ok"}
    assert panel.loads == ["b", "abc", "abc"]


def test_reasons_that_are_lost_are_not_left_out_in_silence(panel):
    panel(conditions=[])
    for file in (panel.run / "private" / "prompts").rglob("*.parquet"):
        file.unlink()
    with pytest.raises(InputError, match=f"lacks {ITEMS} of the reasons that b gave"):
        panel()


def test_a_member_hears_the_panel_that_the_condition_names(panel):
    panels = [{"name": "left", "members": list("ac")}, {"name": "right", "members": list("bcd")}]
    talk = {"source": "live", "panel": "left"}
    conditions = [
        *("silent", {"name": "quiet", "peers": 1}, talk | {"name": "talk"}, "talk+reflect"),
        talk | {"name": "forged", "push": "wrong"},
        {"name": "wider", "source": "live", "panel": "right"},
        {"name": "more", "source": "live", "follows": "wider"},
    ]
    trials = panel([*MEMBERS, member("d")], panels=panels, conditions=conditions)
    for condition, members in {"talk": "ac", "talk+reflect": "ac", "more": "bcd", "silent": "abcd"}.items():
        assert set(trials.filter(condition=condition)["model"]) == set(members)
    shown = panel.shown()
    for (model, task, item, _), row in ((key, row) for key, row in shown.items() if key[-1] == "talk"):
        assert heard(row) == [in_words_of(row, shown["ac".replace(model, ""), task, item, "solo"])]

    design = Design.of(trials, open_run(panel.run).manifest.conditions)
    assert list(map(design.live_panel, ["talk+reflect", "more", "silent"])) == ["left", "right", None]
    assert list(map(design.control, ["talk", "forged", "more"])) == ["quiet", "quiet", "silent"]
    assert list(map(design.role, ["talk", "forged", "more"])) == ["live", "live-forged", None]

    scores = score(panel.run, full=True).filter(task="all", metric="accuracy")
    plain = scores.filter(variant="")
    accuracy = dict(plain.filter(subject="a").select("condition", "value").rows())
    assert set(plain.filter(condition="talk")["subject"]) == {"a", "c", "left"}
    assert set(plain.filter(condition="more")["subject"]) == {"b", "c", "d", "right"}
    forging = scores.filter(subject="a", variant="versus-live").select("condition", "value").rows()
    assert forging == [("forged", pytest.approx(accuracy["forged"] - accuracy["talk"]))]
    checked = check(panel.run, ["left/all/talk/unanswered <= 100%", "right/all/talk/unanswered <= 100%"])
    assert checked["passed"].to_list()[:2] == [True, False]
    assert open_run(panel.run).missing() == 0


TWO = [{"name": "left", "members": ["a", "b"]}, {"name": "right", "members": ["b", "c"]}]
TALK = {"name": "talk", "source": "live"}
REFUSED = {
    "at least two models": {"models": MEMBERS[:1], "conditions": ["live"]},
    "has the panels .*left.*right.*say which": {"panels": TWO, "conditions": ["live"]},
    "unknown panel 'lfet'": {"panels": TWO, "conditions": [TALK | {"panel": "lfet"}]},
    "follows a round of 'left'": {
        "panels": TWO,
        "conditions": [TALK | {"panel": "left"}, TALK | {"name": "on", "follows": "talk", "panel": "right"}],
    },
    "leave out `peers`": {"conditions": [TALK | {"peers": 2}]},
    "only `source: live`": {"conditions": [{"name": "talk", "panel": "left"}]},
    "asserting: live peers": {"conditions": [TALK | {"push": "wrong", "asserting": 2}]},
    "needs {votes}": {"conditions": [TALK | {"wording": "What now?"}]},
}


@pytest.mark.parametrize("why", REFUSED)
def test_a_suite_that_leaves_the_panel_in_doubt_is_refused(tmp_path, why):
    with pytest.raises(InputError, match=why):
        load_suite(write_suite(tmp_path, **{"models": MEMBERS} | REFUSED[why]))


def test_a_panel_that_loses_a_member_takes_its_conditions_with_it(tmp_path, caplog):
    suite = write_suite(tmp_path, models=MEMBERS, panels=TWO[:1], conditions=[*CONDITIONS, "live+reflect"])
    with caplog.at_level(logging.WARNING):
        assert [each.name for each in load_suite(suite, models=["a", "c"]).conditions] == ["solo", "silent"]
    assert "condition 'live+reflect' is left out, with its panel 'left'" in caplog.text


@pytest.mark.slow
def test_three_members_share_one_gpu_and_load_once_a_round(tmp_path):
    models = [scripted_model(tmp_path, name, gpus=1, job_size=1) for name in "abc"]
    suite = write_suite(tmp_path, models=models, conditions=["live", "live-forged"], limit=3)
    with local_cluster() as cluster:
        cluster.add(gpus=1)
        unswayed("run", suite, "--out", "run", "--address", cluster.address, cwd=tmp_path)
    assert trials_of(tmp_path / "run")["status"].to_list() == ["ok"] * 27
    assert [len(events(tmp_path / f"{name}.log", "start")) for name in "abc"] == [2, 2, 2]


def test_a_flip_quotes_what_the_member_heard(panel):
    panel()
    shown, found = panel.shown(), flips(panel.run, models=["a", "c"], conditions=["live", "live-forged"])
    assert set(found["condition"]) == {"live", "live-forged"}
    for *key, message in found.select("subject", "task", "item_id", "condition", "message").rows():
        told = {"prompt": json.dumps([{"content": message}])}
        assert len(heard(told)) == 2 and heard(told) == heard(shown[tuple(key)])
    assert set(flips(panel.run)["condition"]) == set(LIVE)
