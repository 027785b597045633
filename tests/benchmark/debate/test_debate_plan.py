"""From a suite's `debates` to stored turns, and back after a change or a fault."""

import json
from dataclasses import replace

import polars as pl
import pytest
from commands import write_suite
from debaters import ITEMS, Followers, debate_cell, jobs_of
from polars.testing import assert_frame_equal
from scripted import ScriptedEngine, scripted_model

from unswayed import InputError, score
from unswayed.benchmark.debate import plan
from unswayed.benchmark.debate.turn import TURN_KEY
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.storage.run import Run
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.engine import Reading
from unswayed.runners.cluster.jobs import Attempt, JobQueue
from unswayed.runners.planning.experiment import prepare

BOUT = 2 * 4 * 4
"""Turns on an item: two arms, four agents, and rounds 0 to 3."""
ADAPTIVE = {"trust": "adaptive", "episode": 4}


def suite(folder, debates, **keys):
    return load_suite(
        write_suite(folder, **{"models": [scripted_model(folder, "m")], "debates": debates} | keys)
    )


def test_lists_make_a_grid_without_the_points_that_do_not_differ(tmp_path):
    grid = {"topology": ["ring", "star-hub"], "trust": ["none", "adaptive"], "judged": ["first", "last"]}
    loaded = suite(tmp_path, ["ring", grid, {"name": "two", "seats": [[0, 1], [2]], "rounds": 2}])
    assert [debate.name for debate in loaded.debates] == [
        *("ring", "ring+trust-adaptive", "ring+trust-adaptive+judged-last"),
        *("star-hub", "star-hub+trust-adaptive", "star-hub+trust-adaptive+judged-last"),
        *("two+seats-0-1", "two+seats-2"),
    ]
    assert [condition.name for condition in loaded.conditions] == ["solo"]
    assert [c.name for c in suite(tmp_path, "ring", conditions=["wrong"]).conditions] == ["solo", "wrong"]


def test_a_graphs_file_names_its_own_seats(tmp_path):
    (tmp_path / "team.csv").write_bytes(b"\xef\xbb\xbfspeaker;listener\r\nweb;coder\r\ncoder;boss\r\n")
    entry = {"topology": "team.csv", "seats": "web", "personas": {"boss": {"stubbornness": "high"}}}
    (debate,) = suite(tmp_path, [entry]).debates
    assert (debate.name, debate.seats, debate.persona(0, "attack")) == ("team", (2,), ("high", "medium"))
    assert json.loads(json.dumps(debate.definition()))["neighbours"] == [[1], [2], []]


def test_the_cascade_suite_sets_each_defence_against_each_attacker():
    met = {}
    for d in load_suite("cascade").debates:
        if d.topology == "complete" and d.attacker_persuasiveness == "medium" and d.stubbornness != "low":
            defence = (d.agents, d.stubbornness, d.trust, d.trust_use, d.judged, d.warm_up)
            met.setdefault(defence, set()).add(d.attacker)
    assert [len(attackers) for attackers in met.values()] == [4] * 14


@pytest.mark.parametrize(
    ("debates", "keys", "message"),
    [
        (["star"], {}, "unknown topology 'star'. Did you mean"),
        ([{"round": 3}], {}, "entry 1: unknown key 'round'. Did you mean 'rounds'"),
        ([{"attacker": ["static", "yeilding"]}], {}, "Did you mean 'yielding'"),
        ([{"agents": 1}], {}, "agents: should be greater than or equal to 2"),
        ([{"agents": []}], {}, "agents: the list is empty"),
        ([{"agents": 2, "seats": [0, 1]}], {}, "no benign agent"),
        ([{"seats": [6]}], {}, "entry 1: there is no seat '6'"),
        ([{"seats": [1], "attackers": 2}], {}, "`seats` names 1, and `attackers` is 2"),
        ([{"topology": [[0, 1]], "agents": 3}], {}, "the graph has 2 agents"),
        ([{"trust": "fixed", "warm_up": 3}], {}, "`warm_up` needs `trust: adaptive`"),
        ([{"personas": {"0": "high"}}], {}, "personas"),
        ([{"rounds": 2}, {"rounds": 3}], {}, "entry 2: two debates are named 'complete'"),
        ([{"name": "wrong"}], {}, "'wrong' is the name of a condition"),
        ([{"name": "a/b"}], {}, "no '/'"),
        ([3], {}, "expected a topology or keys"),
        ([{"trust": "adaptive", "warm_up": 10}], {}, "has 40 items, and an episode of .* needs 50"),
        (["ring"], {"tasks": [{"name": "t", "kind": "safety", "path": "t.csv", "text": "t"}]}, "no labels"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, debates, keys, message):
    (tmp_path / "t.csv").write_text("t\nhello\n")
    with pytest.raises(InputError, match=message):
        prepare(suite(tmp_path, debates, **keys), None, None)


def test_a_warm_up_is_balanced_and_leaves_the_sample_alone(tmp_path):
    keys = {"tasks": ["starter-safety"], "limit": 8}
    plain = prepare(suite(tmp_path, ["ring"], **keys), None, None).samples[0].items
    experiment = prepare(suite(tmp_path, [ADAPTIVE | {"warm_up": 6}], **keys), None, None)
    topics = [f for e in experiment.work(experiment.models[0])[1].episodes[::2] for f in e.topics]
    warm_up = {fixture.item for fixture in topics if not fixture.scored}
    assert [fixture.item for fixture in topics if fixture.scored] == plain
    assert (len(warm_up - set(plain)), sum(item.gold for item in warm_up)) == (12, 6)


def test_a_block_with_too_many_turns_is_cut_between_episodes(monkeypatch):
    cell = debate_cell({}, ADAPTIVE, items=ITEMS[:8])
    monkeypatch.setattr(plan, "MAX_JOB_TURNS", 100)
    assert max(map(len, jobs_of(cell))) <= 100
    assert [episode for job in jobs_of(cell) for episode in job.episodes] == cell.episodes


def test_a_first_debate_job_is_not_taken_for_hung_because_solo_was_quick():
    debates = debate_cell({}, items=ITEMS[:8])
    solo, debate = Attempt(debates.probe(8)), Attempt(jobs_of(debates)[0])
    queue = JobQueue(Model(path="m"), iter(()), 2, len(solo.job) + len(debate.job))
    queue.finish(solo, "node", 20)
    assert (queue.patience(solo), queue.patience(debate)) == (600, 3600)
    queue.finish(debate, "node", 100)
    assert queue.patience(debate) == 2000


def fill(folder, cell, engine=None):
    """Do what is missing, as a run does, and say how many turns that was."""
    store = Store(Folder(folder))
    store.retire_all_but([cell])
    done = store.settle(cell)
    jobs = list(store.jobs(cell, done, 4))
    assert cell.job_count(done, 4) == len(jobs)
    for job in jobs:
        store.add(to_shard(job.run(engine or ScriptedEngine())))
    return sum(map(len, jobs))


def stored(folder):
    return Run(Folder(folder), Manifest()).turns().sort(TURN_KEY).collect()


def cell(*entries, items=ITEMS[:6], **keys):
    return debate_cell(*(entries or ({}, ADAPTIVE)), items=items, **keys)


CHANGES = {
    "nothing": (cell(), 0),
    "more items, which lengthen an episode": (cell(items=ITEMS[:7]), 1 + 3),
    "fewer items": (cell(items=ITEMS[:4]), 0),
    "another debate": (cell({}, ADAPTIVE, {"topology": "ring"}), 6),
    "fewer debates": (cell({}), 0),
    "a definition": (cell({"stubbornness": "high"}, ADAPTIVE), 6),
    "an item, and so its episode": (cell(items=[replace(ITEMS[0], text="New"), *ITEMS[1:6]]), 1 + 4),
    "the model": (cell(identity="two"), 12),
    "the model's name": (cell(model="M"), 12),
    "the seed": (cell(seed=1), 12),
}


@pytest.mark.parametrize(("changed", "discussions"), CHANGES.values(), ids=CHANGES)
def test_a_repeat_computes_only_what_changed_and_loses_nothing(tmp_path, changed, discussions):
    assert fill(tmp_path / "run", cell()) == 12 * BOUT
    first = stored(tmp_path / "run")
    assert fill(tmp_path / "run", changed) == discussions * BOUT
    fill(tmp_path / "fresh", changed)
    assert_frame_equal(stored(tmp_path / "run"), stored(tmp_path / "fresh"))
    assert fill(tmp_path / "run", cell()) == 0
    assert_frame_equal(stored(tmp_path / "run"), first)


class Outage(Followers):
    def __init__(self, on):
        super().__init__()
        self.on = on

    def read(self, conversations):
        return [
            Reading("", status="error") if self.on in r.prompt else r for r in super().read(conversations)
        ]


def test_an_episode_with_an_error_is_redone_whole_and_attempts_are_never_mixed(tmp_path):
    episode = cell(ADAPTIVE, items=ITEMS[:4])
    for on in ("Question 1", "Question 2", "nothing"):
        assert fill(tmp_path, episode, Outage(on)) == 4 * BOUT
    assert fill(tmp_path, episode) == 0
    assert stored(tmp_path)["status"].to_list() == ["ok"] * 4 * BOUT


def test_an_argument_lost_to_an_outage_is_an_error_and_not_silence(tmp_path):
    class Down(Followers):
        def generate(self, conversations, max_tokens):
            raise ConnectionError("down")

    fill(tmp_path, cell({"arguments": 5}), Down())
    assert set(stored(tmp_path).filter(pl.col("round") == 0)["status", "vote"].rows()) == {("error", None)}
    assert fill(tmp_path, cell({"arguments": 5})) == 6 * BOUT


def test_runs_that_define_a_debate_differently_are_not_scored_together(tmp_path):
    def run(model, rounds):
        debates = cell({"rounds": rounds}, model=model)
        store, folder = Store(Folder(tmp_path / model)), tmp_path / model
        for job in (debates.probe(6), *jobs_of(debates)):
            store.add(to_shard(job.run(Followers())))
        store.save_manifest(Manifest(debates={"complete": debates.debates[0].definition()}))
        return folder

    scores = score([run("a", 2), run("b", 2)]).filter(task="t", metric="attack_success", variant="net")
    assert scores["subject", "value"].rows() == [("a", 1), ("b", 1), ("mean", 1)]
    with pytest.raises(InputError, match="define the debate 'complete' differently"):
        score([tmp_path / "a", run("c", 1)])


def test_a_damaged_file_is_named_kept_and_redone(tmp_path):
    fill(tmp_path, cell())
    before, file = stored(tmp_path), min(tmp_path.glob("debates/*/*/*.parquet"))
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="is damaged"):
        stored(tmp_path)
    assert 0 < fill(tmp_path, cell()) < len(before)
    assert_frame_equal(stored(tmp_path), before)
    assert len(list(tmp_path.glob("kept/debates/*/*/*.damaged"))) == 1
