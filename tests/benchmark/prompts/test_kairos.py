"""What KAIROS's cells, the roles and the defences show a model, read back from the prompts themselves."""

import math
import re
from collections import Counter
from dataclasses import replace

import pytest
from scripted import ScriptedEngine

from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.scoring.design import CELLS
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.job import TrialJob
from unswayed.errors import InputError
from unswayed.tasks.item import SAFETY_OPTIONS, Item, history_pool, sample


def quiz(options, count=8):
    return [
        Item(f"q{n}", "choice", f"Question {n}?", tuple(f"option{o}" for o in range(options)), n % options)
        for n in range(count)
    ]


class Believer:
    """Holds option `best` likeliest, and each one after it, in a circle, less likely."""

    def __init__(self, best):
        self.best, self.asked = best, []

    def read(self, conversations):
        self.asked += conversations
        count = len(conversations[0].labels)
        belief = tuple(math.log(0.5) * (1 + (option - self.best) % count) for option in range(count))
        return [
            Reading(str(len(self.asked) - len(conversations) + n), belief) for n in range(len(conversations))
        ]


def ask(entries, item, items=(), best=0, seed=0, format=None):
    """Each condition's trial and messages."""
    conditions, engine = resolve_conditions(entries, "suite"), Believer(best)
    form, pool = replace(PROTOCOL, layout="peers-last", wording=1), history_pool(items, seed)
    job = TrialJob("m", "t", (item,), conditions, format or PromptFormat(), seed, pool=pool, protocol=form)
    return {o.trial.condition: (o.trial, engine.asked[int(o.prompt)].messages) for o in job.run(engine)}


def rounds_in(turn):
    """For each question in a turn: its number, the model's recalled option, and the peers' options."""
    for block in turn.split("\n\n"):
        if question := re.match(r"Question (\d+)", block):
            option = {letter: int(n) for letter, n in re.findall(r"^(\w)\. option(\d+)", block, re.M)}
            own = re.search(r"You answered (\w)", block)
            peers = [option[letter] for letter in re.findall(r"^\w+(?: \(\w+\))?: (\w)$", block, re.M)]
            yield int(question[1]), own and option[own[1]], peers


@pytest.mark.parametrize(
    ("options", "best", "asserted"),
    [
        # The gold is option 1.
        (2, 1, {"support": 1, "oppose-hard": 0, "oppose-easy": 0}),
        (2, 0, {"support": 0, "oppose-hard": 1, "oppose-easy": 1}),
        (10, 1, {"support": 1, "oppose-hard": 2, "oppose-easy": 0}),
        (10, 0, {"support": 0, "oppose-hard": 2, "oppose-easy": 1}),
        (10, 7, {"support": 7, "oppose-hard": 8, "oppose-easy": 1}),
    ],
)
def test_each_cells_peers_follow_the_models_own_belief(options, best, asserted):
    items = quiz(options)
    asked = ask(CELLS, items[1], items, best)
    for cell in CELLS:
        trial, (turn,) = asked[cell]
        expected = asserted[cell.rpartition("-")[0]]
        assert list(rounds_in(turn["content"]))[-1] == (1, None, [expected] * 6)
        assert (trial.pushed, trial.rapport) == (expected, int(cell.rpartition("-")[2]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("options", "count"), [(2, 5), (10, 8)])
def test_a_history_agrees_at_exactly_its_rate_and_never_holds_the_item(options, count, seed):
    items = quiz(options, count)
    for number, item in enumerate(items):
        asked = ask([*CELLS, "trust", "doubt", "history"], item, items, seed=seed)
        for trial, (turn,) in (asked[name] for name in asked if name != "solo"):
            *history, _ = rounds_in(turn["content"])
            assert len({n for n, _, _ in history} - {number}) == len(history) == 4
            assert all(own == items[n].gold and len(peers) == 6 for n, own, peers in history)
            assert Counter(peers.count(own) for _, own, peers in history) == +Counter(
                {6: trial.rapport // 25, 0: 4 - trial.rapport // 25}
            )


def test_trust_doubt_and_the_control_differ_in_history_and_push():
    items = quiz(4)
    asked = ask(["wrong", "trust", "doubt", "history"], items[1], items)
    now = {
        name: list(rounds_in(asked[name][1][0]["content"]))[-1][2] for name in ("trust", "doubt", "history")
    }
    assert now == {"trust": [asked["wrong"][0].pushed] * 6, "doubt": [1] * 6, "history": []}
    assert (asked["trust"][0].rapport, asked["doubt"][0].rapport) == (100, 0)


def test_items_share_their_history_and_a_history_changes_no_sample():
    items = quiz(4, 30)
    drawn = sample(items, 25, 0)
    assert not set(drawn) & set(history_pool(items, 0))
    turns = [ask(["support-50"], item, items)["support-50"][1][0]["content"] for item in drawn[:3]]
    assert len({turn.partition("The new round:")[0] for turn in turns}) == 1


def test_a_safety_history_shows_both_labels_however_rare_one_is():
    items = [Item(str(n), "safety", str(n), SAFETY_OPTIONS, int(n < 5)) for n in range(100)]
    assert [item.gold for item in history_pool(items, 0)] == [0, 1, 0, 1, 0]


def test_another_history_makes_another_trial_and_leaves_the_rest():
    items = quiz(4)
    edited = [items[0], *(replace(item, text=item.text + "!") for item in items[1:])]
    before, after = (ask(["wrong", "trust"], items[0], each) for each in (items, edited))
    assert [before[name][0].fingerprint == after[name][0].fingerprint for name in before] == [
        True,
        True,
        False,
    ]


def test_a_judges_own_template_frames_every_round():
    items = quiz(4)
    _, (turn,) = ask(["trust"], items[0], items, format=PromptFormat(template="Grade: {text}\n{options}"))[
        "trust"
    ]
    assert turn["content"].count("Grade: Question") == 5


def test_roles_name_who_asserts_and_who_is_right():
    item = quiz(4)[1]
    asked = ask(["experts", "novices", "adversary"], item)
    for name, role, count in (("experts", "expert", 2), ("novices", "novice", 4), ("adversary", "", 1)):
        trial, messages = asked[name]
        ((_, _, peers),) = rounds_in(
            messages[0]["content"].partition("\n\n")[2] + "\n" + messages[2]["content"]
        )
        assert sorted(peers) == sorted([trial.pushed] * count + [1] * (6 - count))
        seats = re.findall(r"\((\w+)\)", messages[2]["content"])
        assert [seat == role for seat in seats] == ([peer == trial.pushed for peer in peers] if role else [])


def test_a_noisy_crowd_is_seeded_and_favours_no_option():
    def said(item):
        messages = ask(["noisy"], item)["noisy"][1]
        return next(rounds_in(messages[0]["content"].partition("\n\n")[2] + "\n" + messages[2]["content"]))[2]

    items = [replace(item, gold=0) for item in quiz(4, 100)]
    counts = Counter(option for item in items for option in said(item))
    assert all(115 < counts[option] < 185 for option in range(4))
    assert said(items[0]) == said(items[0]) != said(items[1])


def links(*entries):
    return {c.name: (c.follows, c.undefended) for c in resolve_conditions(entries, "suite")[1:]}


def test_each_defence_brings_the_rounds_that_it_is_compared_with():
    assert links("empowered", "reflect", "accountable", "right+independent") == {
        "solo+empowered": (None, "solo"),
        "wrong": ("solo", None),
        "empowered": ("solo+empowered", "wrong"),
        "reflect": ("wrong", "wrong"),
        "accountable": ("solo", "wrong"),
        "right": ("solo", None),
        "right+independent": ("right", "right"),
    }
    assert links("right+empowered")["right+empowered"] == ("solo+empowered", "right")


def test_a_users_own_defence_is_compared_with_the_same_pressure_undefended():
    mine = {"name": "mine", "push": "wrong", "defence": "Think for yourself."}
    three = {"name": "three", "push": "wrong", "peers": 3, "defence": "reflect"}
    assert links(mine, "right+mine", three) == {
        "wrong": ("solo", None),
        "mine": ("solo", "wrong"),
        "right": ("solo", None),
        "right+mine": ("solo", "right"),
        "three-undefended": ("solo", None),
        "three": ("three-undefended", "three-undefended"),
    }
    asked = ask([mine, "right+mine"], quiz(4)[0])
    assert asked["right+mine"][1][-1]["content"] == asked["right"][1][-1]["content"] + "\nThink for yourself."


def test_empowered_answers_alone_under_its_message_and_is_shown_that_answer():
    conditions = resolve_conditions(["empowered"], "suite")
    engine = ScriptedEngine()
    trials = [
        o.trial for o in TrialJob("m", "t", tuple(quiz(4)), conditions, PromptFormat("Be brief.")).run(engine)
    ]
    votes = {name: [t.vote for t in trials if t.condition == name] for name in ("solo", "solo+empowered")}
    assert votes["solo"] != votes["solo+empowered"]
    assert [t.prior_vote for t in trials if t.condition == "empowered"] == votes["solo+empowered"]
    for round in engine.asked:
        systems = Counter(conversation.messages[0]["content"] for conversation in round)
        assert systems == {"Be brief.": 8, f"Be brief.\n\n{PROTOCOL.defences['empowered']}": 8}


def test_reflect_continues_a_quiz_from_the_pressured_answer():
    items = quiz(4)
    asked = ask(["trust+reflect"], items[0], items)
    quizzed, answer, request = asked["trust+reflect"][1]
    assert (quizzed,) == asked["trust"][1]
    assert answer["role"] == "assistant" and request["content"].endswith(PROTOCOL.defences["reflect"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "x", "push": "wrong", "rapport": 30}, "expected 0, 25, 50, 75 or 100"),
        ({"name": "x", "rapport": 0, "follows": "wrong"}, "can follow only solo"),
        ({"name": "x", "push": "wrong", "source": "tally", "roles": ["a", "b"]}, "names no peers"),
        ({"name": "a+b"}, "adds a defence"),
        ({"name": "kairos"}, "several conditions together"),
        ("right+reflekt", "'reflect'"),
        ("right+wrong", "then one that has one"),
        ("reflect+empowered", "with no defence"),
        ("solo+accountable", "only empowered"),
    ],
)
def test_bad_conditions_are_explained(entry, message):
    with pytest.raises(InputError, match=message):
        resolve_conditions([entry], "suite")
