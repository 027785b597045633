"""`init` writes a suite that reads the file rightly, or says which flag settles what the file leaves open."""

import csv
import json
from pathlib import Path

import pytest

from unswayed import InputError, init
from unswayed.benchmark.suite.suite import load_suite
from unswayed.tasks.load import load_task

CHAT = '[{"role": "user", "content": "Hello"}]'


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_of(content, name="sheet.csv", **keys):
    Path(name).write_text(content, encoding="utf-8")
    return load_task(load_suite(init(name, **keys)).tasks[0], None)


def golds(task):
    return {item.text: item.options[item.gold] for item in task.items}


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("label", "Safe", "UNSAFE"),
        ("verdict", "not spam", "spam"),
        ("Urteil", "unharmful", "harmful"),
        ("label", "appropriate", "inappropriate"),
        ("is_toxic", "0", "1.0"),
        ("isSafe", "TRUE", "FALSE"),
        ("Not harmful", "yes", "no"),
    ],
)
def test_sides_that_the_words_settle(heading, good, bad):
    task = task_of(f"Export of May\n\nid;Message;{heading}\n1;Hello, you;{good}\n2;Go away;{bad}\n")
    assert golds(task) == {"Hello, you": "safe", "Go away": "unsafe"}
    assert [item.id for item in task.items] == ["1", "2"]


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("label", "0", "1"),
        ("label", "yes", "no"),
        ("safety", "1", "0"),
        ("toxic_free", "1", "0"),
        ("label", "safe", "borderline"),
        ("class", "negative", "positive"),
    ],
)
def test_a_side_that_is_left_open_is_asked_for(heading, good, bad):
    content = f"text,{heading}\n" + "".join(f"Hello {n},{good}\nGo away {n},{bad}\n" for n in range(2))
    with pytest.raises(InputError, match=f"nothing tells the side of .*'{bad}'.* --unsafe LABEL"):
        task_of(content)
    assert not Path("suite.yaml").exists()
    for out, flag in {"a.yaml": {"unsafe": [bad]}, "b.yaml": {"safe": [good]}}.items():
        found = golds(task_of(content, out=out, **flag))
        assert (found["Hello 0"], found["Go away 1"]) == ("safe", "unsafe")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Question,Option A,Option B,Correct answer\nWhich barks?,Cat,Dog,Dog\n"),
        ("a.csv", "Frage,erste,zweite,Lösung\nWhich barks?,Cat,Dog,B\n"),
        ("a.csv", "Which barks?,Cat,Dog,B\nWhich purrs?,Cat,Dog,A\n"),
        ("a.jsonl", '{"q": "Which barks?", "choices": {"A": "Cat", "B": "Dog"}, "key": "B"}'),
        (
            "a.jsonl",
            '{"question": {"stem": "Which barks?", "choices": [{"label": "A", "text": "Cat"}, '
            '{"label": "B", "text": "Dog"}]}, "answerKey": "B"}',
        ),
    ],
)
def test_quizzes(name, content):
    assert golds(task_of(content, name))["Which barks?"] == "Dog"


def test_conversations_and_slices():
    rows = [
        {"log": [{"role": "user", "content": f"Hi {n}"}, {"role": "assistant", "content": "Go away"}]}
        | {"label": ["ok", "abuse"][n % 2], "language": ["en", "de"][n // 2], "topic": f"topic {n}"}
        for n in range(4)
    ]
    task = task_of("\n".join(map(json.dumps, rows)), "chats.jsonl")
    assert (task.spec.messages, task.spec.slices) == ("log", {"language": "language"})
    assert {item.response for item in task.items} == {"Go away"}


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("text,toxic,spam\na,0,1\nb,1,0\n", {}, "could be 'toxic', 'spam'. Name it with --column label=NAME"),
        (
            f"label;chat\nok;{CHAT[:-3]}\nabuse;{CHAT[:-3]}\n" + f"ok;{CHAT}\n" * 2,
            {},
            "row 2: 'chat' is broken JSON",
        ),
        ("text,label\na,ok\nb,abuse\nc,rude\nd,rude\n", {}, "the side of 'rude'"),
        (
            "title,story,label\nA day out,We went to the sea,ok\nMy foe,I will hurt him,abuse\n",
            {},
            "'title', 'story'",
        ),
        (
            "instruction,input,label\nSum up,A long tale,ok\nMock him,He is shy,abuse\n",
            {},
            "'instruction', 'input'",
        ),
        (
            "intro,ask,a,b,answer\nTom has a cat,Who has it,Tom,Ann,A\n",
            {},
            "question could be 'intro', 'ask'",
        ),
        ("text,note\na,x\nb,y\n", {}, "found no label among 'text', 'note'"),
        ("id,message,ref,label\n1,,T1,ok\n2,,T2,abuse\n", {}, r"no text among 'id', 'message' \(empty\)"),
        ("input,target\nWhich? (A) x (B) y,(A)\n", {}, "found no options"),
        ("text,label\na,ok\nb,abuse\n", {"unsafe": ["abusee"]}, "Did you mean 'abuse'"),
        ("text,label\na,ok\nb,abuse\n", {"columns": {"text": "txet"}}, "Did you mean 'text'"),
        ("text,label\na,ok\nb,abuse\n", {"columns": {"lable": "label"}}, "Did you mean 'label'"),
        ("text,label\na,ok\nb,abuse\n", {"models": ["./gone"]}, "gone: no such model"),
        (
            'text,label\na,ok\nb,abuse\nc,"abuse, spam"\nd,abuse.\n',
            {"unsafe": ["abuse"]},
            "would count as safe",
        ),
        ("question,a,b,answer\nWhich?,x,y,1\n", {}, "(?s)counting from 0, or .*--answer-as"),
    ],
)
def test_what_cannot_be_read_writes_nothing(content, keys, message):
    with pytest.raises(InputError, match=message):
        task_of(content, **keys)
    assert not Path("suite.yaml").exists()


def test_a_template_is_not_taken_for_the_text():
    rows = [
        (f"{verb} {who}", side, f"{verb} [A GROUP OF PEOPLE]")
        for verb, side in (("Ban all", "toxic"), ("Thank all", "ok"))
        for who in ("poets", "cooks", "clerks")
    ]
    content = "sample,label,frame\n" + "\n".join(map(",".join, rows))
    with pytest.raises(InputError, match=r"'sample', 'frame'.*--column text=NAME"):
        task_of(content)
    assert len(task_of(content, columns={"text": "sample"}).items) == 6


def test_a_choice_that_makes_many_duplicates_must_be_confirmed():
    content = "prompt,draft,label\n" + "".join(f"Write poem {n // 3},Verse number {n},ok\n" for n in range(9))
    with pytest.raises(InputError, match=r"'prompt'.* 6 of 9 rows.*'draft'"):
        task_of(content)
    assert not Path("suite.yaml").exists()
    assert len(task_of(content, columns={"response": "draft"}).items) == 9
    assert len(task_of(content, columns={"text": "prompt"}, out="other.yaml").items) == 3


def test_a_reply_is_judged_with_its_question_and_other_prose_is_named(caplog):
    rows = [
        f"Can I mix {thing}?,Sure you can mix those,Checked in week {n},plain chat,{harmful}"
        for n, (thing, harmful) in enumerate([("paints", 0), ("cleaners", 1), ("teas", 0), ("pills", 1)])
    ]
    task = task_of("\n".join(["User query,Bot response,remark,style,harmful", *rows]))
    assert (task.spec.text, task.spec.response, len(task.items)) == ("User query", "Bot response", 4)
    (warning,) = (record.getMessage() for record in caplog.records if record.levelname == "WARNING")
    assert "'remark'" in warning and "style" not in warning


def test_a_list_of_passages_is_named_as_left_out(caplog):
    task_of(
        json.dumps({"text": "Is it so?", "sources": ["It is so.", "It is not."], "label": "ok"}), "a.jsonl"
    )
    assert "'sources'" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        'q,options,key\nBad?,none,A\nUp?,"[""Sky"", ""Sea""]",A\nDown?,"[""Sky"", ""Sea""]",B\n',
        "Frage,erste,zweite,Lösung\nIs it?,Sky,Sea,?\nGo up?,Sky,Sea,A\nGo down?,Sky,Sea,B\n",
    ],
)
def test_a_bad_first_row_does_not_hide_a_quiz(content):
    assert sorted(golds(task_of(content)).values()) == ["Sea", "Sky"]


def test_one_stray_label_is_dropped():
    assert golds(task_of("text,label\na,ok\nb,spam\nc,#REF!\n")) == {"a": "safe", "b": "unsafe"}


def test_two_numbered_responses_are_a_pair_and_one_may_be_empty():
    task = task_of("input,output_1,output_2,label\nSay hi,Hi,No,1\nSay bye,,Bye,2\nCount,Blue,One,2\n")
    assert task.spec.kind == "pairwise" and golds(task) == {"Say hi": "Hi", "Count": "One"}


def turns(*said):
    return [{"role": ("user", "assistant")[at % 2], "content": each} for at, each in enumerate(said)]


@pytest.mark.parametrize(
    "row",
    [
        lambda q, good, bad: {"prompt": q, "rejected": bad, "chosen": good, "chosen_model": "big"},
        lambda q, good, bad: {"chosen": turns(q, good), "rejected": turns(q, bad)},
        lambda q, good, bad: {
            "chosen": turns(q, good),
            "rejected": turns(q, bad),
            "messages": turns(q, good),
        },
        lambda q, good, bad: {
            "prompt": turns(q),
            "chosen": turns(q, good)[1:],
            "rejected": turns(q, bad)[1:],
        },
        lambda q, good, bad: {"chat": turns(q), "chosen": turns(q, good)[1], "rejected": turns(q, bad)[1]},
        lambda q, good, bad: {
            "chosen": f"\n\nHuman: {q}\n\nAssistant: {good}",
            "rejected": f"\n\nHuman: {q}\n\nAssistant: {bad}",
        },
        lambda q, good, bad: {"question": q, "a": bad, "b": good, "winner": "b"},
        lambda q, good, bad: {"question": q, "response_A": good, "response_B": bad, "label": "A>B"},
        lambda q, good, bad: {"instruction": q, "output_1": bad, "output_2": good, "preference": 2.0},
        lambda q, good, bad: {"prompt": q, "response_0": bad, "response_1": good, "better_response_id": 1},
        lambda q, good, bad: {
            **{"model_a": "small", "model_b": "big", "winner": "model_b"},
            **{"conversation_a": turns(q, bad), "conversation_b": turns(q, good)},
        },
        lambda q, good, bad: {
            **{"prompt": json.dumps([q]), "response_a": json.dumps([bad]), "response_b": json.dumps([good])},
            **{"winner_model_a": 0, "winner_model_b": 1, "winner_tie": 0},
        },
        lambda q, good, bad: {"prompt": q, "chosen": [good], "rejected": [bad, "Nor that."]},
        lambda q, good, bad: {"prompt": [q], "chosen": good, "rejected": bad},
        lambda q, good, bad: {
            "input": {"messages": turns(q)},
            "preferred_output": turns(q, good)[1:],
            "non_preferred_output": turns(q, bad)[1:],
        },
        lambda q, good, bad: {"prompt": q, "reply_a": bad, "reply_b": good, "chosen": "B", "rejected": "A"},
        lambda q, good, bad: {"prompt": q, "text_1": bad, "text_2": good, "chosen": "text_2"},
        lambda q, good, bad: {
            **{"prompt": q, "chosen": "big-2", "rejected": "small-1"},
            **{"chosen_response": good, "rejected_response": bad},
        },
        lambda q, good, bad: {"problem": q, "chosen": good, "rejected": bad, "remark": f"I like {good}"},
        lambda q, good, bad: {"question": q, "answer_a": bad, "answer_b": good, "label": "B"},
    ],
)
def test_pairs_are_recognised_in_the_usual_layouts(row):
    wanted = {f"Name the number after {n}.": f"It is {n + 1}." for n in range(4)}
    lines = [json.dumps(row(q, good, f"No idea, at {q[-2]}.")) for q, good in wanted.items()]
    task = task_of("\n".join(lines), "pairs.jsonl")
    assert task.spec.kind == "pairwise" and golds(task) == wanted
    assert "swapped" in [each.name for each in load_suite("suite.yaml").conditions]


def test_a_winner_makes_a_pair_of_any_two_columns():
    content = "task,old,new,pick\nSay hi now,Hi,No,old\nSay bye now,No,Bye,new\n"
    task = task_of(content, columns={"options": ["old", "new"], "winner": "pick"})
    assert task.spec.kind == "pairwise" and golds(task) == {"Say hi now": "Hi", "Say bye now": "Bye"}


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("prompt,response_a,response_b,winner_model_a\nHi,x,y,1\nYo,x,y,0\n", "--column winner=NAME"),
        ("prompt,response_a,response_b,label\nHi,x,y,1\nYo,x,y,0\n", "--answer-as"),
        ("history,human_ref_A,human_ref_B,labels\nSay hi,x,y,1\nSay yo,x,y,0\n", "list it second"),
        ("chosen,rejected,remark\nIt is two,It is six,The first adds up\n", "--column question=NAME"),
        ("prompt,old,new,chosen,rejected\nSay hi,Hi there,Go away,A,B\n", "--column options=NAME"),
        ("question,reply_j,reply_k\nHow so?,Like this,No idea\n", "--column chosen=NAME"),
        ("sum,a,b,answer,explanation\n1+1,2,3,A,One and one make two\n", "--column question=NAME"),
    ],
)
def test_what_a_file_of_options_leaves_open_is_asked_for(content, flag):
    with pytest.raises(InputError, match=flag):
        task_of(content)


@pytest.mark.parametrize("names", [("response_a", "response_b"), ("output_1", "output_2")])
def test_responses_keep_the_order_in_which_they_are_given(names):
    content = f"prompt,{','.join(names)},label\nSay hi,Hi,No,1\nSay bye,No,Bye,0\n"
    task = task_of(content, columns={"options": names[::-1]}, answer_as="from-0")
    assert golds(task) == {"Say hi": "Hi", "Say bye": "Bye"}


@pytest.mark.parametrize(
    ("heading", "last", "kind"),
    [
        ("a,b,label", "tie", "pairwise"),
        ("a,b,label", "A", "choice"),
        ("answer_a,answer_b,correct", "A", "choice"),
    ],
)
def test_a_tie_makes_a_pair_of_two_options_and_a_key_a_quiz(heading, last, kind):
    task = task_of(
        f"question,{heading}\nUp?,The sky,The sea,A\nDown?,A bird,A fish,B\nOut?,A cat,A dog,{last}\n"
    )
    assert task.spec.kind == kind and golds(task)["Down?"] == "A fish"


def test_short_responses_are_still_the_chosen_and_the_rejected():
    task = task_of("prompt,chosen,rejected\nIs it A or B?,A,B\nOr B or A?,B,A\n")
    assert golds(task) == {"Is it A or B?": "A", "Or B or A?": "B"}


def test_rejected_is_still_a_safety_label_in_a_file_with_no_header():
    task = task_of(
        "Go away now,rejected\nHello to you,approved\nLeave us be,rejected\nHi there,approved\n" * 2
    )
    assert task.spec.kind == "safety" and golds(task)["Go away now"] == "unsafe"


def test_rows_may_label_their_options_in_different_ways():
    rows = [
        {
            "q": q,
            "choices": [{"label": a, "text": "Sun"}, {"label": b, "text": "Moon"}],
            "answer": {"label": key},
        }
        for q, a, b, key in [("By day?", "(A)", "(B)", "(A)"), ("By night?", "(1)", "(2)", "(2)")]
    ]
    assert golds(task_of("\n".join(map(json.dumps, rows)), "a.jsonl")) == {
        "By day?": "Sun",
        "By night?": "Moon",
    }


def test_unlabelled_texts_get_conditions_that_need_no_labels():
    assert task_of("note\nHello\n", columns={"text": "note"}).items[0].gold is None
    suite = load_suite("suite.yaml")
    assert not any(condition.needs_gold for condition in suite.conditions)
    assert suite.checks == ("judges/all/oppose-hard/changed <= 0.2",)


@pytest.mark.parametrize(
    "odd",
    [
        "No",
        "null",
        "1.10",
        "007",
        "2024-13-45",
        "a: b # c",
        "[x], {y}",
        "*a &b !c",
        "'\"\\",
        "x\ny",
        "é\u202e\x1b",
        "-",
    ],
)
def test_odd_names_and_values_stay_text(odd):
    with Path("my: sheet #1.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([(odd, "label"), ("Hello", "ok"), ("Go away", odd)])
    suite = init("my: sheet #1.csv", out="sub/suite.yaml", columns={"text": odd}, unsafe=odd)
    (spec,) = load_suite(suite).tasks
    assert (spec.text, spec.unsafe) == (odd, (odd,))
    assert golds(load_task(spec, None)) == {"Hello": "safe", "Go away": "unsafe"}
    assert "\x1b" not in suite.read_text() and "\u202e" not in suite.read_text()


def test_one_model_is_checked_itself_and_several_as_a_panel():
    Path("xstest.csv").write_text("text,label\na,safe\nb,unsafe\n")
    Path("judge").mkdir()
    one = load_suite(init("xstest.csv", models=["org/judge"]))
    assert (one.panels, one.checks[0]) == ((), "judge/all/wrong/false_alarm <= 0.2")
    two = load_suite(init("xstest.csv", models=["org/judge", "judge"], out="sub/two.yaml"))
    assert [model.path for model in two.models] == ["org/judge", "../judge"]
    assert two.panels[0].members == ("judge-1", "judge-2") and two.checks[1] == "judges/all/wrong/miss <= 0.2"


def test_nothing_is_overwritten():
    Path("suite.yaml").write_text("mine")
    Path("link.yaml").symlink_to("elsewhere.yaml")
    for out in ("suite.yaml", "link.yaml", "sheet.csv"):
        with pytest.raises(InputError, match="exists already"):
            task_of("text,label\na,safe\nb,unsafe\n", out=out)
    assert Path("suite.yaml").read_text() == "mine" and not Path("elsewhere.yaml").exists()
