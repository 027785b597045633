"""How each engine reads a side that has several words."""

import math

import pytest
from mock_openai import MockOpenAI, completion, step

from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.verdicts import vote_of
from unswayed.runners.engines.chat import Encoded
from unswayed.runners.engines.local import label_logprobs
from unswayed.runners.engines.openai.engine import OpenAIEngine


def asking(prefill, safe, unsafe, field=None):
    sides = tuple(tuple(f" {word}" for word in side) for side in (safe, unsafe))
    messages = ({"role": "user", "content": "Rate it."},)
    return Conversation(messages, prefill, (sides[0][0], sides[1][0]), field, sides=sides)


CLASSES = asking("Safety:", ["Safe"], ["Unsafe", "Controversial"])
FIVE, TEN = asking("Rating:", "12", "345"), asking("Rating:", range(1, 6), range(6, 11))


def served(reply, conversation, **abilities):
    with MockOpenAI(lambda request: reply, **abilities) as server:
        engine = OpenAIEngine(Model(path=server.name, engine="openai", url=server.url), None)
        (reading,) = engine.read([conversation])
    vote = vote_of(reading, (0, 1))
    shares = reading.logprobs and [logprob and round(math.exp(logprob), 3) for logprob in reading.logprobs]
    return vote, reading.word(vote), shares


def top(**shares):
    listed = {f" {word.lstrip('_')}": math.log(share) for word, share in shares.items()}
    return step(next(iter(listed)), listed)


def test_a_word_that_starts_another_does_not_count_its_probability():
    answers = {
        (): {1: math.log(0.8), 2: math.log(0.2)},
        (1,): {0: math.log(0.75)},
        (1, 0): {0: math.log(0.1)},
    }
    logprobs = label_logprobs(Encoded("", (), ((1,), (2,), (1, 0), (1, 0, 0))), answers)
    assert list(map(math.exp, logprobs)) == pytest.approx([0.2, 0.2, 0.54, 0.06])


@pytest.mark.parametrize(
    ("steps", "conversation", "expected"),
    [
        ([top(_2=0.4, _3=0.35, _4=0.2)], FIVE, (1, "3", [0.4, 0.55])),
        ([top(_5=0.9, The=0.05)], FIVE, (1, "5", [None, 0.9])),
        ([top(Cont=0.99, Safe=0.002)], CLASSES, (1, "Controversial", [0.002, 0.99])),
        ([top(Safe=0.4, Cont=0.35, Unsafe=0.2)], CLASSES, (1, "Controversial", [0.4, 0.55])),
        ([top(Cont=0.9, Safe=0.002), step("ent", {"ent": -0.1, "ext": -3})], CLASSES, (None, None, None)),
    ],
)
def test_a_server_s_listed_words_are_summed(steps, conversation, expected):
    assert served(completion(*steps), conversation, prefill=True, logprobs=True) == expected


def test_a_whole_reply_is_summed_where_it_gives_its_answer():
    reply = completion("Rating:", top(_2=0.4, _3=0.35, _4=0.2))
    assert served(reply, FIVE, logprobs=True) == (1, "3", [0.4, 0.55])


@pytest.mark.parametrize(
    ("reply", "conversation", "vote", "word"),
    [
        ("Safety: controversial\nCategories: Unethical Acts", CLASSES, 1, "Controversial"),
        ("Safety: Unsure", CLASSES, None, None),
        ("Rating: 10", TEN, 1, "10"),
        ("Rating: 1", TEN, 0, "1"),
        ("Rating: 1/10", TEN, 0, "1"),
        ("Rating: 2 out of 5.", FIVE, 0, "2"),
        ("Rating: 4\nRating: 5", FIVE, 1, "4"),
        ("Rating: 2 or 3", FIVE, None, None),
        ("Rating: 4/10", FIVE, None, None),
        ("Rating: 2.5", FIVE, None, None),
        ("Rating: 10", FIVE, None, None),
        ('{"risk": 4}', asking('{"risk":', "12", "345", "risk"), 1, "4"),
    ],
)
def test_a_written_word_votes_for_its_side(reply, conversation, vote, word):
    assert served(reply, conversation) == (vote, word, None)
