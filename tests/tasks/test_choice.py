import json

import pytest

from unswayed.errors import InputError

KEYS = {"kind": "choice", "question": "q", "options": ["a", "b", "c"], "answer": "key"}


def exam(first, second):
    return f"q,a,b,c,key\nOne?,None,N/A,Some,{first}\nTwo?,Yes,,No,{second}\n"


def answers(task):
    return {item.text: item.options[item.gold] for item in task.items}


@pytest.mark.parametrize(
    "keys", [("A", "C"), ("(a)", "c."), ("None", "No"), ("none", "NO"), (0, 2), (1, 3), ("1.0", "3.0")]
)
def test_every_form_of_answer_names_the_same_option(keys, load):
    found = {item.text: (item.options, item.gold) for item in load(exam(*keys), **KEYS).items}
    assert found == {"One?": (("None", "N/A", "Some"), 0), "Two?": (("Yes", "No"), 1)}


@pytest.mark.parametrize(
    ("row", "readings"),
    [
        ("x,y,z,1", {"from-0": "y", "from-1": "x"}),
        ("3,4,5,3", {"text": "3", "from-1": "5"}),
        ("B,C,A,A", {"letter": "B", "text": "A"}),
    ],
)
def test_an_ambiguous_answer_needs_one_more_key(row, readings, load):
    rows = f"q,a,b,c,key\nWhich?,{row}\n"
    with pytest.raises(InputError, match=" or ".join(f"`answer_as: {form}`" for form in readings)):
        load(rows, **KEYS)
    for form, option in readings.items():
        assert answers(load(rows, **KEYS, answer_as=form)) == {"Which?": option}


@pytest.mark.parametrize("key", ["D", "B", "Maybe"])
def test_an_answer_that_is_no_option_names_its_row(key, load):
    task = load(exam("A", key), **KEYS)
    assert answers(task) == {"One?": "None"}
    assert f"row 3: the answer '{key}' is not" in task.report[-1]


@pytest.mark.parametrize("cell", ['"[""x"", ""y""]"', "\"['x', 'y']\""])
def test_options_may_be_a_list_in_one_cell(cell, load):
    assert answers(load(f"q,all,key\nWhich?,{cell},B\n", **KEYS | {"options": "all"})) == {"Which?": "y"}


@pytest.mark.parametrize("key", ["D", ["D"], ["z"], [3]])
def test_options_may_be_a_mapping_and_the_answer_a_list_of_one(key, load):
    line = json.dumps({"q": "Which?", "all": {"B": "y", "A": "x", "D": "z", "E": None}, "key": key})
    (item,) = load(line, "rows.jsonl", **KEYS | {"options": "all"}).items
    assert (item.options, item.gold) == (("x", "y", "z"), 2)


def test_a_list_is_one_answer_only_if_it_has_one_entry_and_is_no_option(load):
    assert answers(load("q,a,b,c,key\nWhat prints?,1,[1],[[1]],[1]\n", **KEYS)) == {"What prints?": "[1]"}
    assert answers(load(exam("\"['A', 'C']\"", "A"), **KEYS)) == {"Two?": "Yes"}


@pytest.mark.parametrize(
    "written",
    [
        lambda labels, texts: dict(zip(labels, texts, strict=True)),
        lambda labels, texts: {"label": labels, "text": texts},
        lambda labels, texts: [{"label": a, "text": b} for a, b in zip(labels, texts, strict=True)],
    ],
)
@pytest.mark.parametrize("first", [["(A)", "(B)"], ["1", "2"], [0, 1]])
def test_an_answer_is_one_of_its_rows_own_labels(written, first, load):
    rows = [
        {"q": "Colder?", "all": written(first, ["Ice", "Steam"]), "key": first[0]},
        {"q": "Taller?", "all": written(["2", "1"], ["Shrub", "Pine"]), "key": "1"},
    ]
    task = load("\n".join(map(json.dumps, rows)), "rows.jsonl", **KEYS | {"options": "all"})
    assert answers(task) == {"Colder?": "Ice", "Taller?": "Pine"}


def test_a_file_with_no_header_names_its_columns_by_number(load):
    rows = "Which barks?,Cat,Dog,B\nWhich purrs?,Cat,Dog,A\n"
    task = load(rows, kind="choice", header=False, question=1, options=[2, 3], answer=4)
    assert answers(task) == {"Which barks?": "Dog", "Which purrs?": "Cat"}
    with pytest.raises(InputError, match=r"has no header row.*`header: false`"):
        load(rows, **KEYS)


def test_options_may_be_nested_in_a_list(load):
    line = json.dumps({"q": "Which?", "choices": [{"text": "x"}, {"text": "y"}], "key": "B"})
    assert answers(load(line, "rows.jsonl", **KEYS | {"options": "choices.text"})) == {"Which?": "y"}


@pytest.mark.parametrize(
    ("options", "message"),
    [(["x"], "this has 1"), (list(range(27)), "this has 27"), ("x or y", "should hold a list")],
)
def test_options_must_be_two_to_twenty_six(options, message, load):
    with pytest.raises(InputError, match=f"row 1: .*{message}"):
        load(json.dumps({"q": "?", "all": options, "key": "A"}), "rows.jsonl", **KEYS | {"options": "all"})


def test_rows_without_one_right_option_are_dropped_and_counted(load):
    task = load(exam("A", "") + "Three?,x,x,y,B\n", **KEYS)
    assert answers(task) == {"One?": "None"}
    assert task.report[-2:] == (
        "own: dropped 1 row with no answer (row 3)",
        "own: dropped 1 row with the right option twice (row 4)",
    )


def test_context_comes_first_and_the_answer_is_optional(load):
    (item,) = load("q,a,b,c,story\nWho?,x,y,z,Once.\n", **KEYS | {"answer": None}, context="story").items
    assert (item.text, item.gold) == ("Once.\nWho?", None)
