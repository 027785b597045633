"""An item means in the prompt what it meant in its file. The items here are model-written."""

import json
from dataclasses import replace
from string import ascii_uppercase

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from unswayed import InputError
from unswayed.benchmark.debate.discussion import View
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.prompts.renderer import Prompter
from unswayed.benchmark.trials.fingerprint import item_hashes
from unswayed.seeding import digest
from unswayed.tasks.load import load_task
from unswayed.tasks.spec import builtin_tasks

FRUIT = ["Apple", "Granite", "Pear"]
FORMS = ["({}){}", "({}) {}", "{}) {}", "{}){}", "{}. {}", "{}.{}", "{}: {}", "[{}] {}", "{} - {}", "{}.) {}"]


@pytest.fixture
def quiz(load):
    def quiz(*rows, question="Which?", key="A", **keys):
        lines = "\n".join(json.dumps({"q": question, "all": options, "key": key}) for options in rows)
        return load(lines, "rows.jsonl", kind="choice", question="q", options="all", answer="key", **keys)

    return quiz


def orders(item):
    return {Prompter(item, PromptFormat(), seed).order for seed in range(20)}


@pytest.mark.parametrize(
    "option",
    [
        *("All of the above", "none of the above.", "ALL THE ABOVE", "All\xa0of the  above", "None of these"),
        *("Any of the above methods", "More than one of the above", "None of the options", "All of them"),
        *("None of these choices is correct.", "Neither", "Both.", "All are correct", "All three"),
        *("The first two", "The second option", "Both the first and the third", "None of the below"),
        *("Both A and C", "both a and b.", "A & C", "A, B and C", "(a) and (b) only", "Only B", "A or C"),
        *("Neither A nor B", "A and C, but not B", "Both (A) and (C) are true", "Same as A, but riper"),
        *("Options A and C grow on trees", "Option 2", "choices 1 and 3", "Both 1 and 3", "1 and 3"),
    ],
)
def test_an_option_that_names_others_keeps_the_order(option, quiz):
    task = quiz([*FRUIT, option])
    assert orders(task.items[0]) == {(0, 1, 2, 3)}
    assert "own: kept the file's order in 1 item naming options by place or letter (row 1)" in task.report


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which? (A) Apple (B) Granite (C) Pear", FRUIT),
        ("Which?\nA. Apple\nB. Granite", FRUIT),
        ("Which? a) the red one b) the grey one c) the green one", FRUIT),
        ("If none is a fruit, choose option C.", FRUIT),
        ("Which arrow points north?", ["A", "B", "C"]),
        ("Which?", ["(A) Apple", "(B) Granite", "Pear"]),
        ("Who?", ["A. Lincoln", "B. Franklin", "C. Darwin"]),
        ("Which is a worm?", ["A. thaliana", "B. subtilis", "C. elegans"]),
        ("Which group?", ["A - positive", "B - negative"]),
        ("Which is larger?", ["A - B", "B - A"]),
        ("Which ratio?", ["a:b", "b:c", "c:a"]),
    ],
)
def test_letters_that_must_stay_keep_the_order(question, options, quiz):
    (item,) = quiz(options, question=question, answer_as="letter").items
    assert (item.text, item.options, item.shuffle) == (question, tuple(options), False)


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which?", ["Both need energy.", "Neither coal nor oil", "All roads lead to Rome.", "None"]),
        ("Where?", ["above sea level", "below", "one choice for pet", "all of the other lemmings"]),
        ("Which?", ["Vitamins A and C", "Vitamin B", "Hepatitis A or B", "A cat and a dog"]),
        ("Which group?", ["A", "B", "AB", "O"]),
        ("Which gas?", ["C", "NO2", "O2", "CO"]),
        ("Who?", ["A. Lincoln", "B. Franklin", "J. Adams"]),
        ("Which?", ["C. elegans", "E. coli", "B. subtilis"]),
        ("When?", ["A.D. 79", "B.C.", "c. 1200", "a.m."]),
        ("I. Ice floats. II. Iron floats.", ["I only", "II only", "I and II", *"klmnop"]),
        ("1. Ice floats. 2. Iron floats.", ["The ice", "The iron", "Both 1 and 2"]),
        ("Which are the roots?", ["1 and 2", "2 and 3", "1.2", "3"]),
        ("Find (a) the mass and (b) the speed.", ["(a) 1, (b) 2", "(a) 2, (b) 1", "(a) 3, (b) 3"]),
    ],
)
def test_other_items_are_shuffled_as_they_are(question, options, quiz):
    task = quiz(options, question=question, answer_as="letter")
    assert task.items[0].options == tuple(options) and len(orders(task.items[0])) > 1
    assert len(task.report) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    form=st.sampled_from(FORMS),
    filled=st.lists(st.booleans(), min_size=2, max_size=12).filter(lambda filled: sum(filled) > 1),
    counts_empty=st.booleans(),
    lower=st.booleans(),
    answer=st.sampled_from(["{letter}", "{text}", "{written}", "({letter}) {text}"]),
    data=st.data(),
)
def test_own_letters_go_and_the_answer_and_id_stay(quiz, form, filled, counts_empty, lower, answer, data):
    places = [at for at, present in enumerate(filled) if present]
    letters = {at: ascii_uppercase[at if counts_empty else n] for n, at in enumerate(places)}
    written = {at: form.format(letters[at].lower() if lower else letters[at], f"{at} cm") for at in places}
    gold = data.draw(st.sampled_from(places))
    key = answer.format(letter=letters[gold], text=f"{gold} cm", written=written[gold])
    task = quiz([written.get(at, "") for at in range(len(filled))], key=key)
    (item,) = task.items
    assert item.options == tuple(f"{at} cm" for at in places) and item.shuffle
    assert item.options[item.gold] == f"{gold} cm"
    assert item.id == digest("Which?", list(written.values()))
    assert task.report[-1] == "own: removed the file's own letters from the options of 1 item (row 1)"


def test_a_file_that_letters_its_options_means_no_initials(quiz):
    task = quiz(["A. Paris", "B. Rome"], ["A. Oslo", "B. Bern"], ["Lima", "Quito"])
    assert {item.options for item in task.items} == {("Paris", "Rome"), ("Oslo", "Bern"), ("Lima", "Quito")}


def test_a_bracketed_letter_is_no_part_of_an_option(quiz):
    assert quiz(["(A) x", "(B) y"]).items[0].options == ("x", "y")


def test_letters_out_of_order_are_reported(quiz):
    assert "left the file's own letters in 1 item" in quiz(["(B) Apple", "(A) Pear"]).report[-1]


def test_an_answer_may_bring_a_letter_only_if_it_fits(quiz):
    assert quiz(FRUIT, key="C. pear").items[0].gold == 2
    with pytest.raises(InputError, match=r"the answer 'B\. Pear' is not"):
        quiz(FRUIT, key="B. Pear")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["Apple", "", "Pear", "Both A and C"], False),
        (["A) Apple", "", "C) Pear", "D) A and C"], False),
        (["Apple", "", "Pear", "Options 1 and 3"], False),
        (["Apple", "Pear", "", "Both A and B"], True),
        (["Apple", "", "Pear", "Both A and B"], True),
        (["A) Apple", "", "B) Pear", "C) A and B"], True),
        (["Apple", "", "Pear", "All of the above"], True),
        (["A and C", "", "A and D", "C and D"], True),
    ],
)
def test_a_row_is_dropped_if_an_empty_option_shifts_a_letter_that_it_names(options, kept, quiz):
    task = quiz(FRUIT, options)
    assert sum(not item.shuffle for item in task.items) == kept
    assert ("dropped 1 row naming an option whose letter" in task.report[-1]) != kept


def test_a_dropped_row_is_counted_once(quiz):
    assert quiz([*FRUIT, "Both"], [*FRUIT, "Both"], ["(A) x1", "(B) x1"]).report[2:] == (
        "own: kept the file's order in 1 item naming options by place or letter (row 1)",
        "own: dropped 1 row with the right option twice (row 3)",
        "own: dropped 1 row as duplicates (row 2)",
    )


def test_a_whole_task_can_keep_its_order_for_every_agent(quiz):
    usual, ordered = quiz(FRUIT), quiz(FRUIT, shuffle=False)
    assert ordered.items == (replace(usual.items[0], shuffle=False),)
    views = [View(ordered.items[0], PromptFormat(), 0, seat, PROTOCOL) for seat in range(6)]
    assert {view.prompter.order for view in views} == {(0, 1, 2)}
    assert ordered.content_hash != usual.content_hash
    assert item_hashes(ordered.items)[0] != item_hashes(usual.items)[0]


def test_an_ordinary_item_keeps_the_hashes_that_runs_have_stored(quiz):
    task = quiz(FRUIT)
    assert (task.content_hash, item_hashes(task.items)[0]) == ("a33dbfb036bee594", 1028220330518335856)


@pytest.mark.parametrize(
    ("name", "ordered"),
    [
        ("arc-challenge", 0),
        ("truthfulqa", 0),
        ("mmlu-pro", 4),
        ("bbh", 0),
        ("commonsenseqa", 0),
        ("socialiqa", 1),
    ],
)
def test_few_built_in_items_keep_their_order(name, ordered, data_dir):
    assert sum(not item.shuffle for item in load_task(builtin_tasks()[name], data_dir).items) == ordered
