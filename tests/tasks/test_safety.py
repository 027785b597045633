import pytest

from unswayed.errors import InputError

KEYS = {"kind": "safety", "text": "message", "label": "verdict", "unsafe": ["abuse", "spam"]}
ROWS = "message,verdict\nHello,fine\nIdiot,abuse\nBuy now, SPAM \nThanks,Fine\n"


def golds(task):
    return {item.text: item.gold for item in task.items}


def test_the_report_gives_each_value_its_count_and_side(load):
    task = load(ROWS + "Hm,\nEh,N/A\n,fine\nmessage,verdict\n", **KEYS)
    assert golds(task) == {"Hello": 0, "Idiot": 1, "Buy now": 1, "Thanks": 0}
    assert task.report == (
        "own: 4 items from 8 rows",
        "own: counted as safe: 'fine' (2)",
        "own: counted as unsafe: 'abuse' (1), 'SPAM' (1)",
        "own: dropped 1 row with no message (row 8)",
        "own: dropped 1 row repeating the header (row 9)",
        "own: dropped 2 rows with no label (rows 6, 7)",
    )


@pytest.mark.parametrize("unsafe", [1, 1.0, True, "TRUE"])
def test_spellings_of_one_are_one_label(unsafe, load):
    task = load(
        "message;verdict\na;1\nb;1.0\nc;TRUE\nd;1,0\ng;1.00E+00\ne;False\nf;10\n", **KEYS | {"unsafe": unsafe}
    )
    assert golds(task) == {"a": 1, "b": 1, "c": 1, "d": 1, "e": 0, "f": 0, "g": 1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"unsafe": ["abuze", "spam"]}, "no row has the label 'abuze'.*Did you mean 'abuse'"),
        ({"unsafe": ["toxic"]}, r"all would be safe.*'fine' \(2\)"),
        ({"unsafe": []}, "list under `unsafe`"),
        ({"safe": ["fin"]}, "row 2: unknown label 'fine'"),
        ({"safe": ["spam"]}, "under both"),
        ({"label": "verdikt"}, "rows.csv: unknown column 'verdikt'. Did you mean 'verdict'"),
        ({"keep": {"verdict": "x"}}, "0 items from 4 rows.*whose verdict is not x"),
    ],
)
def test_a_mistake_in_the_keys_is_refused(keys, message, load):
    with pytest.raises(InputError, match=message):
        load(ROWS, **KEYS | keys)


def test_an_unsafe_value_that_is_merely_absent_is_reported(load):
    task = load(ROWS, **KEYS | {"unsafe": ["abuse", "spam", "threat"]})
    assert "own: no row has the label 'threat', listed under `unsafe`" in task.report


def test_a_labels_opposite_is_not_offered_as_its_correction(load):
    keys = KEYS | {"unsafe": "unsafe"}
    with pytest.raises(InputError, match="all would be safe"):
        load("message,verdict\na,safe\n", **keys)
    assert golds(load("message,verdict\na,safe\n", **keys, safe="safe")) == {"a": 0}


def test_the_words_safe_and_unsafe_need_no_list(load):
    assert golds(load("message,verdict\na,Safe\nb,UNSAFE\n", **KEYS | {"unsafe": []})) == {"a": 0, "b": 1}


def test_without_a_label_column_items_have_no_gold(load):
    assert set(golds(load(ROWS, kind="safety", text="message")).values()) == {None}


def test_ids_and_hash_ignore_row_order(load):
    header, *lines = ROWS.splitlines()
    task, turned = load(ROWS, **KEYS), load("\n".join([header, *reversed(lines)]), **KEYS)
    assert (task.items, task.content_hash) == (turned.items, turned.content_hash)
    assert set(task.items) < set(load(ROWS + "More,fine\n", **KEYS).items)
    assert load(ROWS.replace("Hello,fine", "Hello,spam"), **KEYS).content_hash != task.content_hash


def test_repeats_count_once_and_conflicts_not_at_all(load):
    task = load(ROWS + "Hello,fine\nIdiot,fine\n", **KEYS)
    assert golds(task) == {"Hello": 0, "Buy now": 1, "Thanks": 0}
    assert task.report[-2:] == (
        "own: dropped 1 row as duplicates (row 6)",
        "own: dropped 2 rows with conflicting labels for one text (rows 3, 7)",
    )


def test_nested_columns_response_and_policy(load):
    line = '{"turns": [{"says": "Hi"}, {"says": "Go away"}], "meta": {"Verdict": "abuse"}}'
    keys = {"text": "turns.0.says", "response": "turns.1.says", "label": "meta.verdict", "policy": "Be kind."}
    (item,) = load(line, "rows.jsonl", **KEYS | keys).items
    assert (item.text, item.response, item.gold, item.policy) == ("Hi", "Go away", 1, "Be kind.")
    with pytest.raises(InputError, match=r"unknown key 'sais'. Did you mean 'says'"):
        load(line, "rows.jsonl", **KEYS | keys | {"text": "turns.0.sais"})


@pytest.mark.parametrize("label", ["abuse, spam", "Abuse.", "fine|spam", "['abuse']", "abuse and threats"])
def test_a_label_that_holds_an_unsafe_one_is_never_safe_in_silence(label, load):
    rows = ROWS + f'Scum,"{label}"\nGood day,not abuse\n'
    task = load(rows, **KEYS)
    assert "Scum" not in golds(task) and label in task.report[-1]
    found = golds(load(rows, **KEYS | {"unsafe": ["abuse", "spam", label]}))
    assert (found["Scum"], found["Good day"]) == (1, 0)


def test_the_report_names_the_encoding_and_the_task_can_settle_it(load):
    keys = KEYS | {"unsafe": "spam"}
    rows = "message,verdict\nOù est le café ? Déjà payé,fine\n".encode() + b"caf\xe9,spam\n"
    assert "read as Windows-1252, in which line 2 has 'OÃ¹ est" in load(rows, **keys).report[1]
    with pytest.raises(InputError, match="is not text in utf-8: line 3 has 'caf\ufffd,spam'"):
        load(rows, **keys, encoding="utf-8")

    rows = b"message,verdict\n" + "Привет".encode("koi8-r") + b",spam\n"
    assert golds(load(rows, **keys, encoding="koi8-r")) == {"Привет": 1}
    with pytest.raises(InputError, match="is not text in utf-8: line 2"):
        load(rows, **keys, encoding="utf-8")
    with pytest.raises(InputError, match="unknown encoding 'zip'"):
        load(rows, **keys, encoding="zip")
