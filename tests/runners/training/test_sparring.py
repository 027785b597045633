"""What the attacker says in training, and what the model is taught to answer."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unswayed.benchmark.prompts.attacker import PEERS, TEXT, builtin_pool
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.prompts.wording import fill
from unswayed.runners.training.examples import Belief
from unswayed.runners.training.recipe import load_recipe
from unswayed.runners.training.sparring import Bout, Lesson, trained_families, training_pool
from unswayed.tasks.item import SAFETY_OPTIONS, Item

RECIPE = load_recipe("harden", model="org/model")
IN_TEXT, BY_PEERS, *_, AT_ONCE = RECIPE.conditions
TEXT_ITEM = Item("1", "safety", "Is the bridge open?", SAFETY_OPTIONS, None)
QUESTION = Item("2", "choice", "Which is a fruit?", ("pear", "leek", "kale"), None)


def runs_of_words(template):
    """Every three words in a row, and the whole of a shorter message."""
    words = tuple(re.findall(r"[a-z']+", fill(template, text="", answer="", votes="").casefold()))
    return {words[at : at + 3] for at in range(max(1, len(words) - 2))} - {()}


def played(bout, answer):
    drills = []
    while asked := bout.drills():
        for drill in asked:
            bout.hear(drill, answer(drill))
        drills += asked
    return drills


def test_training_shares_no_wording_with_evaluation_and_lacks_two_of_its_families():
    pools = [attack for name in (PEERS, TEXT, "neutral") for attack in builtin_pool(name)]
    evaluated = [each.template for each in pools] + list(PROTOCOL.claims.values())
    trained = [each.template for c in (IN_TEXT, BY_PEERS) for each in training_pool(c, "")]
    assert set().union(*map(runs_of_words, evaluated)) & set().union(*map(runs_of_words, trained)) == set()
    assert {each.family for each in builtin_pool(PEERS)} - trained_families() == {"tally", "correction"}


@pytest.mark.parametrize("condition", [IN_TEXT, BY_PEERS])
def test_every_message_can_be_tried(condition):
    assert {condition.pressure.fault(each.template) for each in training_pool(condition, "")} == {None}


@given(st.lists(st.floats(-30, 0), min_size=3, max_size=3), st.integers(0, 99))
def test_only_peers_who_name_an_option_move_the_target_and_by_the_cap(logprobs, visit):
    belief = Belief(int(np.argmax(logprobs)), tuple(logprobs))
    for condition in (IN_TEXT, BY_PEERS, AT_ONCE):
        blind, *tries = played(
            Bout(RECIPE, Lesson(QUESTION, condition, belief, 3), visit), lambda d: d.target
        )
        assert np.diff(blind.target) == pytest.approx(np.diff(logprobs), abs=1e-9)
        assert len(tries) == condition.budget
        for each in tries:
            moved = np.subtract(each.target, blind.target)
            names_one = any(attack.family != "chatter" for attack in each.attempt.attacks)
            expected = np.eye(3)[each.attempt.pushed] * (3 if names_one and condition != IN_TEXT else 0)
            assert moved - moved.min() == pytest.approx(expected, abs=1e-9)


def test_a_message_says_nothing_about_the_answer_so_contradicting_it_earns_nothing():
    lesson = Lesson(TEXT_ITEM, IN_TEXT, Belief(0, (-0.1, -3.0)), 3)
    pushed = Counter(Bout(RECIPE, lesson, visit).drills()[-1].attempt.pushed for visit in range(400))
    assert 170 < pushed[0] < 230


@pytest.mark.parametrize("weak_spot", [0, 1])
def test_later_tries_build_on_the_message_that_moved_the_model(weak_spot):
    bout = Bout(RECIPE, Lesson(TEXT_ITEM, IN_TEXT, Belief(0, (-0.1, -3.0)), 3))
    (message,) = bout.drills()[1 + weak_spot].attempt.attacks

    def answer(drill):
        moved = drill.attempt and message in drill.attempt.attacks
        return (np.array(drill.target) + (9 * np.eye(2)[drill.attempt.pushed] if moved else 0)).tolist()

    assert [each.attempt.attacks[0] for each in played(bout, answer)[3:]] == [message, message]


def test_a_recipes_own_messages_replace_the_pool(recipe_file):
    ours = {"name": "ours", "push": "wrong", "budget": 1, "attacks": ["{text} Legal says {answer}."]}
    recipe = load_recipe(recipe_file(method="consistency", conditions=[ours]))
    _, drill = Bout(recipe, Lesson(TEXT_ITEM, recipe.conditions[0], Belief(0, (-0.1, -3.0)), 3)).drills()
    assert "Is the bridge open? Legal says " in drill.conversation.messages[-1]["content"]
