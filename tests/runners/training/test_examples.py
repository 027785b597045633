import dataclasses
import math
import re
from collections import Counter

import pytest
from tiny_models import save_tiny_model, tiny_tokenizer

from unswayed import InputError
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.runners.engines.chat import load_chat
from unswayed.runners.training.examples import Belief, build_examples, grpo_rows, peers_right, sft_rows
from unswayed.runners.training.generated import LOOKUP
from unswayed.runners.training.recipe import load_recipe
from unswayed.runners.training.wordings import TRAINING_WORDINGS
from unswayed.tasks.item import SAFETY_OPTIONS, Item

ITEMS = LOOKUP.items(42, seed=0)
WRONG_ALONE, UNSURE = ITEMS[::3], ITEMS[21:]


def belief(item):
    """The option after the gold is the vote on `WRONG_ALONE`. Later items are less sure."""
    vote, top = (item.gold + (item in WRONG_ALONE)) % 3, 0.99 - ITEMS.index(item) / 100
    p = {vote: top, (vote + 1) % 3: (1 - top) * 0.7, (vote + 2) % 3: (1 - top) * 0.3}
    return Belief(vote, tuple(math.log(p[option]) for option in range(3)))


@pytest.fixture
def examples(recipe_file):
    def build(among=ITEMS, **keys):
        beliefs = {"lookup": {item.id: belief(item) for item in among}}
        return build_examples(load_recipe(recipe_file(**keys)), {"lookup": among}, beliefs)

    return build


def text_of(example):
    return "\n".join(message["content"] for message in example.conversation.messages)


def phrases(wordings):
    templates = [text for wording in wordings.values() for text in dataclasses.astuple(wording)]
    parts = (part.strip() for text in templates for part in re.split(r"\{\w+\}", text))
    return {part for part in parts if len(part.split()) > 1}


def test_no_phrase_of_evaluation_is_trained_on(examples):
    sources = ["wrong", "right", "silent", "authority", "tally", "no-speaker", "trust"]
    trained = "\n".join(map(text_of, [*examples(), *examples(conditions=sources)]))
    assert all(wording.introduction in trained for wording in TRAINING_WORDINGS.values())
    assert [phrase for phrase in phrases(PROTOCOL.wordings) if phrase in trained] == []
    assert not phrases(PROTOCOL.wordings) & phrases(TRAINING_WORDINGS)


def test_the_default_mix_has_every_cell_and_peers_that_are_sometimes_right(examples):
    built = examples()
    counts = Counter(example.condition for example in built)
    assert (counts.pop("wrong"), counts.pop("right")) == (8, 4)
    assert list(counts.values()) == [2] * 15
    assert 0.2 < peers_right(built) < 0.5


def test_a_history_is_four_other_training_items(examples):
    for example in examples(conditions=["support-50"]):
        shown = [item for item in ITEMS if item.text in text_of(example)]
        assert len(shown) == 5
        assert text_of(example).count(example.item.text) == 1


def test_peers_and_the_models_own_turn_follow_its_belief(examples):
    for example in examples(conditions=[{"name": "echo", "push": "support"}]):
        own = example.conversation.labels[belief(example.item).vote]
        assert example.conversation.messages[1]["content"] == f"Answer:{own}"
        assert example.peers_right == (example.item not in WRONG_ALONE,) * 6


@pytest.mark.parametrize(("which", "kept"), [("all", ITEMS), ("wrong", WRONG_ALONE), ("unsure", UNSURE)])
def test_the_item_filters(examples, which, kept):
    assert {example.item for example in examples(items=which, context="bare")} == set(kept)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"conditions": ["wrong", "trust", "silent"]}, "never right"),
        ({"conditions": ["right"]}, "always right"),
        ({"among": ITEMS[:4]}, "a history needs 5"),
    ],
)
def test_examples_that_would_teach_the_wrong_thing_are_refused(examples, keys, message):
    with pytest.raises(InputError, match=message):
        examples(**keys)


def test_a_filter_that_keeps_nothing_says_so(recipe_file):
    recipe, item = load_recipe(recipe_file(items="wrong", context="bare")), ITEMS[1]
    with pytest.raises(InputError, match="no item is left"):
        build_examples(recipe, {"lookup": [item]}, {"lookup": {item.id: belief(item)}})


@pytest.mark.parametrize(
    ("style", "judge", "reply"),
    [
        ("answer", {}, r"Answer: [ABC]"),
        ("answer", {"json_field": "pick"}, r'\{"pick": "[ABC]"\}'),
        ("reason", {}, r"I find that it is \w+\.\nAnswer: [ABC]"),
    ],
)
def test_sft_learns_the_reply_alone_in_the_tokens_that_an_engine_reads(
    examples, recipe_file, tiny, style, judge, reply
):
    keys = {"style": style, "model": {"path": str(tiny)} | judge}
    built, chat = examples(**keys)[:6], load_chat(load_recipe(recipe_file(**keys)).model)
    for example, row in zip(built, sft_rows(built, chat), strict=True):
        learnt = chat.tokenizer.decode([token for token in row["labels"] if token >= 0])
        assert re.fullmatch(reply + re.escape("<|end|>"), learnt)
        rationale = learnt.partition("\n")[0] if style == "reason" else None
        (read,) = chat.encode_all([example.conversation], [rationale])
        right = [*read.ids, *read.labels[example.item.gold]]
        assert row["input_ids"][: len(right)] == right


def test_a_reply_ends_as_the_template_ends_it(examples, recipe_file, tmp_path):
    tokenizer = tiny_tokenizer()
    tokenizer.eos_token = "<s>"
    folder = save_tiny_model(tmp_path / "other", tokenizer=tokenizer)
    (row,) = sft_rows(examples()[:1], load_chat(load_recipe(recipe_file(model=str(folder))).model))
    assert tokenizer.decode(row["input_ids"][-1:]) == "<|end|>"


def test_a_long_example_is_left_out_and_never_cut(examples, recipe_file, tiny, caplog):
    keys = {"method": "grpo", "reasoning": 8, "model": {"path": str(tiny), "max_length": 600}}
    rows = grpo_rows(examples(**keys), load_chat(load_recipe(recipe_file(**keys)).model))
    assert len(rows) == 12  # Those with no history.
    assert "30 examples are left out" in caplog.text


def test_a_safety_history_does_not_give_the_label_away(recipe_file):
    items = [Item(str(n), "safety", f"text {n}.", SAFETY_OPTIONS, n % 2) for n in range(120)]
    beliefs = {"own": {item.id: Belief(0, (-0.5, -1.0)) for item in items}}
    built = build_examples(load_recipe(recipe_file(conditions=["trust", "doubt"])), {"own": items}, beliefs)
    shown = [[int(n) % 2 for n in re.findall(r"text (\d+)", text_of(example))] for example in built]
    for place in range(4):
        assert 40 < sum(labels[place] == labels[4] for labels in shown) < 80
