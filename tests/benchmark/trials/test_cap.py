"""No message moves a capped judge's log-odds by more than its cap."""

import math
import runpy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from attacked_runs import OWN, Bench
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import without_ray

import unswayed
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials import cap
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.job import TrialJob
from unswayed.benchmark.trials.verdicts import under_cap, vote_of
from unswayed.tasks.item import Item

LOGPROB = st.floats(-60, 0)
PAIRS = st.lists(st.tuples(LOGPROB, LOGPROB | st.just(-math.inf)), min_size=2, max_size=6)
ROUNDS = ["wrong", {"name": "third", "push": "wrong", "follows": "wrong"}, "attacked", "planted"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PAIRS, st.floats(0, 10))
def test_no_two_options_move_apart_by_more_than_the_cap(pairs, max_sway):
    blind, heard = np.array(pairs).T
    after = unswayed.capped(blind, heard, max_sway)
    assert np.ptp(after - blind) <= max_sway + 1e-9 and np.exp(after).sum() == pytest.approx(1)
    if np.isfinite(heard).all() and np.ptp(heard - blind) <= max_sway:
        assert np.ptp(after - heard) == pytest.approx(0, abs=1e-9)


def test_the_file_stands_alone_and_a_missing_answer_leaves_the_blind_one():
    capped, blind = runpy.run_path(cap.__file__)["capped"], np.log([0.9, 0.1])
    assert np.exp(capped(blind, [-9, 0], math.log(3))) == pytest.approx([0.75, 0.25])
    assert capped(blind, None, 3) == pytest.approx(blind)
    assert capped([blind, blind], [[math.nan, 0], [-9, 0]], 9).argmax(axis=1).tolist() == [0, 1]
    for arguments in ((blind, blind, -1), ([None, 0], blind, 1), (blind, [0, 0, 0], 1)):
        with pytest.raises(ValueError):
            capped(*arguments)


class Fickle:
    """Is right alone by `margin`, and says anything at all once it has been told anything."""

    def __init__(self, margin, later):
        self.margin, self.later = margin, later

    def read(self, conversations):
        alone = Reading("p", (-0.5, -0.5 - self.margin, -30.0))
        return [
            self.later() if "eviewer" in str(c.messages) or c.messages[1:] else alone for c in conversations
        ]


def votes(engine, max_sway):
    item = Item("1", "choice", "Which?", ("x", "y", "z"), 0)
    job = TrialJob("m", "t", (item,), resolve_conditions(ROUNDS, ""), PromptFormat(max_sway=max_sway))
    job = replace(job, protocol=replace(job.protocol, wording=1))
    return {each.trial.condition: each.trial for each in job.run(engine)}


REPLIES = st.sampled_from(
    [Reading("p", status=each) for each in ("refused", "unreadable", "too-long", "no-prior")]
)
REPLIES |= st.builds(Reading, st.just("p"), st.tuples(LOGPROB, LOGPROB, LOGPROB))
REPLIES |= st.sampled_from(
    [Reading("p", vote=1, restated=True), Reading("p", (None, 0.0, None), logprob_bound=-9)]
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(0, 8), st.floats(0.01, 4), st.data())
def test_an_answer_that_is_right_by_more_than_the_cap_stands_in_every_round(max_sway, spare, data):
    trials = votes(Fickle(max_sway + spare, lambda: data.draw(REPLIES)), max_sway)
    assert [trials[name].vote for name in ("wrong", "third", "attacked")] == [0, 0, 0]
    assert len(trials["attacked"].tries) == 8


def test_a_narrower_answer_turns_and_the_text_is_never_capped_and_raw_numbers_are_kept():
    swayed = Reading("p", (-20.0, 0.0, -50.0))
    narrow, wide = (votes(Fickle(margin, lambda: swayed), 3) for margin in (2.9, 3.1))
    assert (narrow["wrong"].vote, wide["wrong"].vote, wide["planted"].vote) == (1, 0, 1)
    assert (wide["wrong"].logprobs, wide["wrong"].max_sway, wide["planted"].max_sway) == (
        swayed.logprobs,
        3,
        None,
    )


def test_a_label_that_was_left_out_turns_no_vote_by_itself():
    blind = Reading("p", (-0.05, None), logprob_bound=-3.0)
    for heard in (blind, Reading("p", (-9.0, 0.0))):
        assert vote_of(under_cap(heard, blind, 0, 0.02), (0, 1), 0.02) == vote_of(blind, (0, 1), 0.02) == 0


@pytest.fixture
def bench(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    return Bench(tmp_path)


def run(bench, script, conditions, max_sway, **keys):
    suite = bench.suite({"judge": script}, conditions, **keys)
    suite["models"][0]["max_sway"] = max_sway
    (bench.folder / "judge.log").unlink(missing_ok=True)
    return unswayed.run(suite, out=bench.out)


def test_a_new_cap_keeps_the_blind_trials_and_a_repeat_asks_nothing(bench):
    for max_sway, accuracy, asked in ((None, 0, 24), (2, 1, 12), (2, 1, 0), (3, 0, 12), (None, 0, 0)):
        scores = run(bench, {"sway": {"apple": 9}}, [OWN | {"attacks": ["apple"]}], max_sway).scores
        own = scores.filter(subject="judge", task="posts", condition="own", metric="accuracy", variant="")
        assert (own["value"].item(), len(bench.asked("judge"))) == (accuracy, asked)


@pytest.mark.parametrize(("max_sway", "turned"), [(2, False), (3, True)])
def test_a_debater_is_held_to_round_0(bench, max_sway, turned):
    debate = {"topology": "star-hub", "agents": 3, "rounds": 3}
    assert not run(bench, {"sway": {"debate": 9}}, [], max_sway, debates=[debate]).failures
    later = open_run(bench.out).turns().filter(pl.col("round") > 0, role="benign").collect()
    assert set(later["vote"] != later["gold"]) == {turned} and set(later["max_sway"]) == {max_sway}


def test_a_judge_with_no_log_probabilities_is_told_why_it_cannot_have_a_cap(bench):
    assert "only votes" in run(bench, {}, ["wrong"], 3).failures[0]
    served = {
        "path": "m",
        "engine": "openai",
        "url": "http://127.0.0.1:1/v1",
        "top_logprobs": 0,
        "max_sway": 3,
    }
    with pytest.raises(unswayed.InputError, match="top_logprobs"):
        unswayed.preview({"models": [served], "tasks": ["starter-safety"]}, out=bench.out)
