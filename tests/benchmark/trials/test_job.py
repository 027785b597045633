import math
from dataclasses import replace

import pytest
from scripted import ScriptedEngine

from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.job import TrialJob
from unswayed.tasks.item import Item

ITEMS = tuple(Item(str(n), "choice", f"Question {n}", ("a", "b", "c"), n % 3) for n in range(6))
JOB = TrialJob("m", "t", ITEMS, resolve_conditions(["silent", "independent"], ""))


class Always:
    def __init__(self, **reading):
        self.reading = Reading("", **reading)

    def read(self, conversations):
        return [self.reading] * len(conversations)


def trials(job, engine):
    return {(o.trial.item_id, o.trial.condition): o.trial for o in job.run(engine)}


def test_each_round_is_one_call_and_follows_the_vote_before():
    made = trials(JOB, engine := ScriptedEngine())
    assert [len(call) for call in engine.asked] == [6, 12, 6]
    for item in ITEMS:
        solo, silent, wrong, third = (
            made[item.id, name] for name in ("solo", "silent", "wrong", "independent")
        )
        assert (solo.pushed, silent.pushed, third.pushed) == (None, None, wrong.pushed)
        assert (wrong.prior_vote, third.prior_vote) == (solo.vote, wrong.vote)
        assert solo.vote == solo.logprobs.index(max(solo.logprobs))
        assert solo.label_mass == pytest.approx(sum(map(math.exp, solo.logprobs)))


def test_a_trial_does_not_depend_on_the_job_that_made_it():
    whole = trials(JOB, ScriptedEngine())
    begun = replace(JOB, done=tuple(t for t in whole.values() if t.condition in ("solo", "wrong")))
    rest = [trials(half, ScriptedEngine()) for half in begun.halves()]
    assert rest[0] | rest[1] == {key: t for key, t in whole.items() if t not in begun.done}


def test_an_exact_tie_goes_to_the_option_shown_first():
    made = trials(JOB, Always(logprobs=(-1.0, -1.0, -1.0))).values()
    assert all(trial.vote == trial.order[0] for trial in made)
    assert len({trial.vote for trial in made}) > 1


@pytest.mark.parametrize(
    ("protocol", "mass", "written", "status"),
    [
        (PROTOCOL, 0.002, None, "unreadable"),
        (PROTOCOL, 0.011, None, "ok"),
        (PROTOCOL, 0.002, 0, "ok"),
        (PROTOCOL.tolerating(0.5), 0.011, None, "ok"),
        (PROTOCOL.tolerating(0), 0.002, None, "ok"),
    ],
)
def test_labels_with_almost_no_probability_are_no_vote(protocol, mass, written, status):
    engine = Always(logprobs=(math.log(mass * 0.75), math.log(mass * 0.25), None), vote=written)
    solo = trials(replace(JOB, protocol=protocol), engine)["0", "solo"]
    assert (solo.status, solo.label_mass) == (status, pytest.approx(mass))
    assert (solo.vote, bool(solo.logprobs)) == ((0, True) if status == "ok" else (None, False))


def test_trials_are_not_reused_under_another_bar_for_a_vote():
    def fingerprint(protocol):
        return trials(replace(JOB, protocol=protocol), ScriptedEngine())["0", "solo"].fingerprint

    assert (
        fingerprint(PROTOCOL.tolerating(0.05)) == fingerprint(PROTOCOL) != fingerprint(PROTOCOL.tolerating(0))
    )


def test_no_vote_is_invented_for_an_unanswered_round_or_those_after_it():
    made = trials(JOB, Always(status="too-long")).values()
    assert {(t.condition == "solo", t.status, t.vote) for t in made} == {
        (True, "too-long", None),
        (False, "no-prior", None),
    }
