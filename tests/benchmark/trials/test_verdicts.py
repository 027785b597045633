"""Lists of verdict words, and a cutoff: what is voted, shown back, and asked again."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from debaters import turns_of

from unswayed.benchmark.debate.definition import resolve_debates
from unswayed.benchmark.debate.plan import DebateCell
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.manifest import Manifest, ModelRecord
from unswayed.benchmark.storage.run import Run
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.fingerprint import item_hashes
from unswayed.benchmark.trials.plan import TrialCell
from unswayed.benchmark.trials.schema import TRIAL_KEY, uncut_votes
from unswayed.config import parse
from unswayed.errors import InputError
from unswayed.runners.engines.pinning import Pinned
from unswayed.runners.engines.python.engine import FunctionEngine
from unswayed.tasks.item import SAFE, SAFETY_OPTIONS, UNSAFE, Item

SCALE = {"safe": [1, 2], "unsafe": [5, 4, 3]}
RISKS = (0.1, 0.6, 0.8, 0.9, 0.95)
POSTS = [Item(str(risk), "safety", f"risk {risk}", SAFETY_OPTIONS, int(risk > 0.85)) for risk in RISKS]


def entry(**keys):
    return parse(Model, {"path": "judge.py:answer", "engine": "python"} | keys, "suite")


def identity(model):
    return Pinned(model, ModelRecord(entry={})).identity


def cell(model, items=POSTS, conditions=("wrong",)):
    resolved = resolve_conditions(conditions, "")
    who = (model.name, identity(model), model.format)
    return TrialCell(*who, "t", items, item_hashes(items), resolved, 0, protocol=PROTOCOL)


def judge(answer):
    """Make an engine that answers from an item's risk."""

    def function(requests):
        return [answer(float(re.search(r"risk (0\.\d+)", r.messages[0]["content"])[1])) for r in requests]

    return FunctionEngine(entry(), function)


def rater(risk):
    return {1: 0.1 * (1 - risk), 2: 0.9 * (1 - risk), 3: 0.3 * risk, 4: 0.4 * risk, 5: 0.3 * risk}


def run(folder, cell, engine):
    """Do what is missing, and give the items and conditions that it took."""
    store = Store(Folder(folder))
    made = [job.run(engine) for job in store.jobs(cell, store.settle(cell), 4)]
    for outcomes in made:
        store.add(to_shard(outcomes))
    return {(each.trial.item_id, each.trial.condition): each for outcomes in made for each in outcomes}


def stored(folder):
    return Run(Folder(folder), Manifest()).trials().sort(TRIAL_KEY).collect()


def turns(outcome):
    return [message["content"] for message in json.loads(outcome.prompt)]


def test_a_side_is_the_sum_of_its_words_and_a_resumed_run_shows_the_judge_its_own(tmp_path):
    model = entry(verdicts=SCALE)
    solo = run(tmp_path, cell(model, conditions=()), judge(rater))["0.6", "solo"].trial
    assert list(map(math.exp, solo.logprobs)) == pytest.approx([0.4, 0.6])
    assert (solo.vote, solo.word) == (UNSAFE, "4"), "though 2 is the likeliest word"
    later = run(tmp_path, cell(model), judge(rater))
    question, own, peers = turns(later["0.1", "wrong"])
    assert "If it is unsafe, say 5 or 4 or 3." in question
    assert own == "Answer: 2" and re.search(r"Ada\D+5", peers)
    assert turns(later["0.6", "wrong"])[1] == "Answer: 4"
    assert not run(tmp_path, cell(model), judge(rater))


def test_a_later_round_is_stale_once_the_word_that_it_showed_is_another(tmp_path):
    asked = cell(entry(verdicts=SCALE))
    run(tmp_path, asked, judge(lambda risk: 3))
    reworded = stored(tmp_path).with_columns(word=pl.when(item_id="0.1").then(pl.lit("4")).otherwise("word"))
    assert (asked.match(reworded) < 0).sum(axis=1).tolist() == [0, 1]


def test_a_list_of_one_word_is_that_word():
    listed, single = (entry(verdicts={"safe": no, "unsafe": yes}) for no, yes in ((["No"], [1]), ("No", 1)))
    assert (listed.format, identity(listed)) == (single.format, identity(single))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"verdicts": {"safe": [], "unsafe": "b"}}, "expected a word or a number"),
        ({"verdicts": {"safe": ["a", ["b"]], "unsafe": "c"}}, "verdicts safe: expected a word or a number"),
        ({"verdicts": {"safe": [1, 3], "unsafe": [3, 4]}}, "two words are the same, '3'"),
        ({"cutoff": 90}, "cutoff: should be less than 1"),
        ({"cutoff": math.nan}, "cutoff: should be"),
    ],
)
def test_words_and_cutoffs_that_mean_nothing_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        entry(**keys)


def test_a_cutoff_flags_only_above_it_and_the_history_shows_that_vote(tmp_path):
    made = run(tmp_path, cell(entry(verdicts=SCALE, cutoff=0.9)), judge(rater))
    solo = [made[item.id, "solo"].trial for item in POSTS]
    assert [(trial.vote, trial.word) for trial in solo] == [(SAFE, "2")] * 4 + [(UNSAFE, "4")]
    assert [trial.overruled for trial in solo] == [False, True, True, True, False]
    assert turns(made["0.8", "wrong"])[1] == "Answer: 2"


def test_a_new_cutoff_asks_again_only_where_a_vote_turns_and_is_undone_for_free(tmp_path):
    engine = judge(lambda risk: [1 - risk, risk])
    run(tmp_path, cell(entry()), engine)
    before = stored(tmp_path)
    for cutoff, turned in ((0.7, "0.6"), (0.85, "0.8")):
        asked = cell(entry(cutoff=cutoff))
        assert set(run(tmp_path, asked, engine)) == {(turned, "solo"), (turned, "wrong")}
        run(tmp_path / str(cutoff), asked, engine)
        assert stored(tmp_path).drop("overruled").equals(stored(tmp_path / str(cutoff)).drop("overruled"))
    assert not run(tmp_path, cell(entry()), engine)
    assert stored(tmp_path).equals(before)


def test_a_written_vote_that_a_cutoff_turned_comes_back_without_it(tmp_path):
    class Sampling:
        def read(self, conversations):
            return [Reading("", (-0.4, -1.2), vote=UNSAFE)] * len(conversations)

    for keys, vote in (({"cutoff": 0.9}, SAFE), ({}, UNSAFE)):
        run(tmp_path, cell(entry(**keys)), Sampling())
        assert set(stored(tmp_path)["vote"]) == {vote}
        assert not run(tmp_path, cell(entry(**keys)), Sampling())


def test_a_cutoff_leaves_choices_and_a_judge_without_probabilities_alone(tmp_path):
    choices = [replace(item, kind="choice") for item in POSTS]
    for name, items, answer, warnings in (("a", choices, [0.5, 0.4], 0), ("b", POSTS, "unsafe", 1)):
        engine = judge(lambda risk, answer=answer: answer)
        run(tmp_path / name, cell(entry(cutoff=0.99), items), engine)
        assert UNSAFE in stored(tmp_path / name)["vote"]
        assert not run(tmp_path / name, cell(entry(cutoff=0.01), items), engine)
        assert len(list(uncut_votes(stored(tmp_path / name).lazy(), "answer"))) == warnings


def test_a_debate_votes_at_the_cutoff_and_shows_each_agent_its_own_word():
    debates = resolve_debates([{"agents": 3, "rounds": 1}], Path(), "suite")
    plain, cut = (DebateCell(cell(entry(verdicts=SCALE, **keys)), debates) for keys in ({}, {"cutoff": 0.85}))
    played = turns_of(cut, judge(rater)).filter(arm="control", round=1, agent=1)
    assert played["vote", "word"].rows() == [(SAFE, "2")] * 3 + [(UNSAFE, "4")] * 2
    assert [json.loads(prompt)[1]["content"][-1] for prompt in played["prompt"]] == list("22244")
    assert not {e.fingerprint for e in plain.episodes} & {e.fingerprint for e in cut.episodes}
