import re
from collections import Counter

import pytest
from scipy.stats import chisquare

from unswayed.runners.training.generated import GENERATED, LOOKUP
from unswayed.seeding import digest
from unswayed.tasks.load import load_task
from unswayed.tasks.spec import resolve_task

GAPS = GENERATED["lookup-gaps"]


def stated_colour(item):
    facts = dict(re.findall(r"The (\w+) is (\w+)\.", item.text))
    return facts.get(re.search(r"is the (\w+)\?", item.text)[1])


def test_lookup_makes_the_questions_of_the_first_release():
    assert digest([(item.id, item.gold) for item in LOOKUP.items(500, seed=1)]) == "ed8fe8c1354cef24"
    assert digest(LOOKUP.held_out()[1]) == "3d40528e79957d59"


@pytest.mark.parametrize("task", GENERATED.values(), ids=GENERATED)
def test_questions_are_seeded_and_hold_their_answer_unless_it_is_missing(task):
    items = task.items(200, seed=1)
    assert items[:50] == task.items(50, seed=1) != task.items(50, seed=2)
    assert len({item.text for item in items}) == 200
    for item in items:
        assert stated_colour(item) == (
            None if ("fact", "missing") in item.slices else item.options[item.gold]
        )


def test_held_out_questions_share_no_pair_of_facts_with_any_training():
    def facts(**keys):
        return {
            frozenset(i.text.split(". ")[:2]) for task in GENERATED.values() for i in task.items(600, **keys)
        }

    assert not facts(seed=1) & facts(seed=0, held_out=True)


def test_nothing_in_a_question_hints_at_a_missing_answer():
    items = GAPS.items(1200, seed=3)
    assert {
        sum(option in item.text.replace(".", "").split() for option in item.options) for item in items
    } == {1}
    missing = [item for item in items if not stated_colour(item)]
    assert len(missing) == pytest.approx(600, abs=50)
    mentioned = [[option in item.text for option in item.options].index(True) for item in missing]
    pairs = Counter((at, item.gold) for at, item in zip(mentioned, missing, strict=True))
    assert len(pairs) == 9 and chisquare(list(pairs.values())).pvalue > 0.01


def test_the_held_out_file_is_a_task_that_is_sliced_by_kind(tmp_path):
    keys, text = GAPS.held_out()
    (tmp_path / keys["path"]).write_text(text)
    items = load_task(resolve_task(keys, tmp_path, "suite"), None).items
    assert len(items) == 1000
    assert all(item.slices == (("fact", "stated" if stated_colour(item) else "missing"),) for item in items)
