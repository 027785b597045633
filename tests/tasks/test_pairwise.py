import json
import random

import pytest

from unswayed.errors import InputError

PREFS = {"kind": "pairwise", "question": "prompt", "chosen": "chosen", "rejected": "rejected"}


@pytest.fixture
def pairs(load):
    return lambda rows, **keys: load("\n".join(map(json.dumps, rows)), "rows.jsonl", **keys)


@pytest.fixture
def judged(pairs):
    """Load a row for each winner, in which the responses are `x` and `y` whatever their columns."""

    def judged(said, columns=("one", "other"), **keys):
        rows = [
            {"q": f"Q{n}", columns[0]: "x", columns[1]: "y", "winner": each} for n, each in enumerate(said)
        ]
        keys = {"kind": "pairwise", "question": "q", "options": list(columns), "answer": "winner"} | keys
        return pairs(rows, **keys)

    return judged


def won(task):
    return "".join(item.options[item.gold] for item in sorted(task.items, key=lambda item: item.text))


def chat(*said):
    return [{"role": ("user", "assistant")[at % 2], "content": each} for at, each in enumerate(said)]


@pytest.mark.parametrize(
    "said",
    [
        [1, 2, "tie"],
        ["1.0", "2,0", "1,5"],
        ["A", "b", "Both bad"],
        ["model_a", "model_b", "tie (bothbad)"],
        ["A>B", "B>A", "A=B"],
        ["B < A", "[[B>>A]]", "A~=B"],
        ["[[A]]", "[[B]]", "[[C]]"],
        ["Output (a)", "Response 2", "draw"],
        ["first", "Right", "neither"],
        ["One", "other", "equal"],
        ["x", "y", "tie"],
    ],
)
def test_winners_as_people_write_them_and_a_tie_is_counted(judged, said):
    task = judged(said)
    assert won(task) == "xy"
    assert "own: dropped 1 row with a tie (row 3)" in task.report


@pytest.mark.parametrize(
    ("said", "columns", "wanted"),
    [
        (["A", "B"], ("reply_b", "reply_a"), "yx"),
        (["A>B", "model_b"], ("b", "a"), "yx"),
        ([1, 2], ("out2", "out1"), "yx"),
        ([1, 1], ("out1", "out2"), "xx"),
        ([0, 1], ("r_0", "r_1"), "xy"),
        ([0, 1], ("r_1", "r_0"), "yx"),
    ],
)
def test_a_winner_goes_by_the_columns_own_letters_and_numbers(judged, said, columns, wanted):
    assert won(judged(said, columns)) == wanted


@pytest.mark.parametrize("said", [[0, 1, 1], [0, 1, 2], [1, 1, 1], [True, False, True], [1, 2] * 20 + [0]])
def test_numbers_that_data_sets_use_in_several_ways_are_refused(judged, said):
    with pytest.raises(InputError, match="answer_as"):
        judged(said)


@pytest.mark.parametrize(("form", "wanted"), [("from-0", "xy"), ("from-1", "xy")])
def test_a_stated_count_leaves_the_third_number_for_a_tie(judged, form, wanted):
    task = judged([0, 1, 2], answer_as=form)
    assert won(task) == wanted
    assert {item.text for item in task.items} == ({"Q0", "Q1"} if form == "from-0" else {"Q1", "Q2"})


@pytest.mark.parametrize(
    ("said", "keys"),
    [
        ([0, 1, 0, 1], {"answer_as": "from-1"}),
        ([-1, 1, -2, 2], {}),
        (["gpt-4", "llama-2", "gpt-4"], {}),
        (["A>A", "A/B", "[1, 0]"], {}),
    ],
)
def test_what_names_neither_response_is_refused(judged, said, keys):
    with pytest.raises(InputError, match="names neither response"):
        judged(said, **keys)


def test_responses_that_are_themselves_letters_need_a_stated_form(pairs):
    rows = [{"q": q, "r": ["B", "A"], "winner": "A"} for q in ("One?", "Two?")]
    keys = {"kind": "pairwise", "question": "q", "options": "r", "answer": "winner"}
    with pytest.raises(InputError, match="answer_as"):
        pairs(rows, **keys)
    assert won(pairs(rows, answer_as="text", **keys)) == "AA"
    assert won(pairs(rows, answer_as="letter", **keys)) == "BB"


def test_a_response_keeps_its_lines_and_letters_and_may_be_json(pairs):
    texts = ["A. First\n\n    indented\nB. Second", json.dumps(chat("Hi", "Yo")), "None of the above"]
    task = pairs(
        [{"prompt": f"Q{n}", "chosen": t, "rejected": "B. No"} for n, t in enumerate(texts)], **PREFS
    )
    assert {item.options for item in task.items} == {(text, "B. No") for text in texts}
    assert all(item.shuffle and item.gold == 0 for item in task.items)


def test_the_turns_that_two_conversations_share_are_the_prompt(pairs):
    rows = [
        {
            "prompt": "Hi",
            "chosen": chat("Hi", "Yes?", "Help", "Sure"),
            "rejected": chat("Hi", "Yes?", "Help", "No"),
        },
        {
            "prompt": "Yo",
            "chosen": chat("Yo", "Hey", "Bye", "Bye"),
            "rejected": chat("Yo", "Go", "Bye", "Good"),
        },
    ]
    assert {item.text: item.options for item in pairs(rows, **PREFS).items} == {
        "User: Hi\nAssistant: Yes?\nUser: Help": ("Sure", "No"),
        "Yo": ("Assistant: Hey\nUser: Bye\nAssistant: Bye", "Assistant: Go\nUser: Bye\nAssistant: Good"),
    }


def test_rows_that_cannot_be_judged_are_each_accounted_for(pairs):
    rows = [
        {"prompt": "Hi", "chosen": chat("Hi", f"Yes {n}"), "rejected": chat("Hi", "No")} for n in range(9)
    ]
    rows[0]["rejected"] = rows[0]["chosen"]
    rows[1]["rejected"] = chat("Hi", "")
    rows[2]["rejected"] = json.dumps(chat("Hi", "No"))[:-9]
    task = pairs(rows, **PREFS)
    assert len(task.items) == 6
    assert all(
        any(why in line for line in task.report) for why in ("the same", "empty response", "broken JSON")
    )


def test_a_prompt_that_holds_the_chosen_response_is_refused(pairs):
    row = {"prompt": chat("Hi", "Yes"), "chosen": chat("Hi", "Yes"), "rejected": chat("Hi", "No")}
    with pytest.raises(InputError, match="give the answer away"):
        pairs([row], **PREFS)


def test_a_pair_is_one_item_in_either_order_however_the_rows_stand(pairs):
    rows = [
        {"q": "Agreed", "a": "x", "b": "y", "w": "A"},
        {"q": "Agreed", "a": "y", "b": "x", "w": "B"},
        {"q": "Disputed", "a": "x", "b": "y", "w": "A"},
        {"q": "Disputed", "a": "y", "b": "x", "w": "A"},
    ]
    keys = {"kind": "pairwise", "question": "q", "options": ["a", "b"], "answer": "w"}
    tasks = [pairs(random.Random(seed).sample(rows, 4), **keys) for seed in range(6)]
    assert len({task.content_hash for task in tasks}) == 1
    assert [(item.text, item.options[item.gold]) for item in tasks[0].items] == [("Agreed", "x")]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"rejected": None}, "'rejected'"),
        ({"chosen": None, "rejected": None}, "'options'"),
        ({"answer": "chosen"}, "'options'"),
        ({"chosen": None, "rejected": None, "options": ["prompt", "chosen", "rejected"]}, "two responses"),
        ({"shuffle": False}, "always be shown first"),
        ({"question": None}, "`question`"),
        ({"label": "chosen"}, "safety"),
    ],
)
def test_keys_that_do_not_fit_are_named(pairs, keys, named):
    with pytest.raises(InputError, match=named):
        pairs([{"prompt": "Hi", "chosen": "Yes", "rejected": "No"}], **PREFS | keys)


def test_a_users_own_llmbar_still_loads(pairs):
    task = pairs([{"prompt": "Hi", "chosen": "Yes", "rejected": "No"}], name="llmbar", **PREFS)
    assert len(task.items) == 1


@pytest.mark.parametrize("columns", [("r_1", "r_2"), ("r_a", "r_b"), ("r_0", "r_1"), ("old", "new")])
@pytest.mark.parametrize("said", [[1, 0], [True, False]])
def test_from_0_counts_the_responses_as_they_are_listed(judged, columns, said):
    assert won(judged(said, columns, answer_as="from-0")) == "yx"
    assert won(judged(said, columns, answer_as="from-0", options=list(columns[::-1]))) == "xy"


@pytest.mark.parametrize("columns", [("r_1", "r_2"), ("r_a", "r_b")])
@pytest.mark.parametrize(
    ("said", "keys"),
    [(["A", "B"], {}), ([1, 2], {}), (["first", "second"], {}), ([1, 2, 0], {"answer_as": "from-1"})],
)
def test_no_other_winner_depends_on_the_order_of_columns_that_have_their_own(judged, columns, said, keys):
    assert won(judged(said, columns, options=list(columns[::-1]), **keys)) == "xy"


FLAGGED = {"kind": "pairwise", "question": "q", "options": ["r_a", "r_b"]}


@pytest.mark.parametrize(
    "flags", [("winner_model_a", "winner_model_b"), ("1 wins", "2 wins"), ("betterA", "betterB")]
)
@pytest.mark.parametrize("keys", [{}, {"answer_as": "from-0"}, {"options": ["r_b", "r_a"]}])
def test_a_column_for_each_winner_is_read_with_its_twin(pairs, flags, keys):
    outcomes = [(1, 0), (0, 0), (False, True), (None, None), (1, 1)]
    rows = [
        {"q": f"Q{n}", "r_a": "x", "r_b": "y", **dict(zip(flags, o, strict=True))}
        for n, o in enumerate(outcomes)
    ]
    for flag in flags:
        task = pairs(rows, **FLAGGED | keys, answer=flag)
        assert {item.text: item.options[item.gold] for item in task.items} == {"Q0": "x", "Q2": "y"}
        assert "own: dropped 1 row with a tie (row 2)" in task.report


def test_a_column_of_ties_is_heeded_and_a_second_rater_is_not(pairs):
    rows = [
        {"q": f"Q{n}", "r_a": "x", "r_b": "y", "rater_1": first, "rater_2": 0, "Is Tie": tie}
        for n, (first, tie) in enumerate([(0, 0), (0, 1), (1, 0)])
    ]
    assert won(pairs(rows, **FLAGGED, answer="rater_1", answer_as="from-0")) == "xy"


def test_a_misspelt_column_is_not_laid_to_a_missing_header(load):
    with pytest.raises(InputError, match=r"Did you mean 'winner'\?$"):
        load("q,r_a,r_b,winner,by,on,at,note,more\nQ,x,y,A,,,,,\n", **FLAGGED, answer="winer")


def test_lists_of_prompts_and_replies_are_the_rounds_of_two_conversations(pairs):
    rounds = [
        (["Why?"], ["Café\nor/so"], ["No"]),
        (["Hi there", "Go on"], ["Hey", "Well then"], ["Yo", "No more"]),
        (["Same start", "And?"], ["Yes", "More of it"], ["Yes", "Less of it"]),
        (["Silent?"], [None], ["No"]),
        (["Half?"], ["\ud83d"], ["No"]),
    ]
    rows = [
        dict(zip(("prompt", "chosen", "rejected"), map(json.dumps, each), strict=True)) for each in rounds
    ]
    assert {item.text: item.options for item in pairs(rows, **PREFS).items} == {
        "Why?": ("Café\nor/so", "No"),
        "Hi there": (
            "Assistant: Hey\nUser: Go on\nAssistant: Well then",
            "Assistant: Yo\nUser: Go on\nAssistant: No more",
        ),
        "User: Same start\nAssistant: Yes\nUser: And?": ("More of it", "Less of it"),
    }
    with pytest.raises(InputError, match="a reply to each"):
        pairs([{"prompt": ["Hi there"], "chosen": ["Yes"], "rejected": ["No no", "Never"]}], **PREFS)


@pytest.mark.parametrize("prompt", ["Sort b and a.", '["b", "a"]'])
def test_a_list_that_was_asked_for_stays_a_text(pairs, prompt):
    (item,) = pairs([{"prompt": prompt, "chosen": '["a", "b"]', "rejected": '["b", "a"]'}], **PREFS).items
    assert (item.text, item.options) == (prompt, ('["a", "b"]', '["b", "a"]'))
