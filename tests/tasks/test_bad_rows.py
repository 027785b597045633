"""A few bad rows are dropped and named, and leave the other items as they were. Many are an error."""

import json
import random

import pytest

from unswayed.errors import InputError
from unswayed.tasks.rows import MAX_TEXT_CHARS

SAFETY = {"kind": "safety", "text": "q", "label": "key", "unsafe": "B", "safe": "A", "id": "n"}
CHAT = SAFETY | {"text": None, "messages": "chat"}
CHOICE = {"kind": "choice", "question": "q", "options": "all", "answer": "key"}


def line(at, **cells):
    chat = [{"role": "user", "content": f"Hello {at}"}]
    row = {"n": at, "q": f"Is it {at}?", "all": ["Yes", "No"], "key": "AB"[at % 2], "chat": chat}
    return json.dumps(row | cells)


FAULTS = {
    "one option": (CHOICE, lambda n: line(n, all=["Yes", ""])),
    "no list": (CHOICE, lambda n: line(n, all="Yes or no")),
    "no such option": (CHOICE, lambda n: line(n, key="E")),
    "unknown label": (SAFETY, lambda n: line(n, key="#REF!")),
    "no id": (SAFETY, lambda n: line(n, n=None)),
    "too long": (SAFETY, lambda n: line(n, q="x" * (MAX_TEXT_CHARS + 1))),
    "half a character": (SAFETY, lambda n: line(n, q="\ud83d")),
    "cut off": (SAFETY, lambda n: line(n)[:16]),
    "no record": (CHOICE, str),
    "no turns": (CHAT, lambda n: line(n, chat="Hello")),
    "unknown role": (CHAT, lambda n: line(n, chat=[{"role": "narrator", "content": "Once"}])),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("rows", "tolerated"), [(3, 1), (30, 3)])
def test_a_few_are_dropped_and_many_are_refused(fault, rows, tolerated, load):
    keys, spoil = FAULTS[fault]
    *few, one_more = random.Random(fault).sample(range(1, rows + 1), tolerated + 1)

    def read(bad, write):
        lines = (write(n) if n in bad else line(n) for n in range(1, rows + 1))
        return load("\n".join(lines), "rows.jsonl", **keys)

    task = read(few, spoil)
    assert task.content_hash == read(few, lambda _: "").content_hash
    assert task.report[0] == f"own: {rows - tolerated} items from {rows} rows"
    assert any(each.startswith(f"own: row {min(few)}: ") for each in task.report)
    with pytest.raises(InputError, match=f"row {min(*few, one_more)}: "):
        read([*few, one_more], spoil)


def test_faults_of_different_kinds_add_up(load):
    with pytest.raises(InputError, match="2 of 5 rows"):
        load("\n".join([line(1), line(2), line(3), "{", line(5, key="E")]), "rows.jsonl", **CHOICE)


def test_a_row_with_a_cell_too_many_is_dropped(load):
    task = load("n,q,key\n1,Hello,A\n2,Well, then,B\n3,Go away,B\n", **SAFETY)
    assert [item.id for item in task.items] == ["1", "3"]
    assert "row 3" in task.report[-1]


def test_neither_of_two_texts_keeps_a_shared_id(load):
    assert [item.id for item in load("n,q,key\n7,a,A\n7.0,b,B\n8,c,B\n", **SAFETY).items] == ["8"]


def test_bad_answers_do_not_settle_where_numbers_start(load):
    lines = [line(n, all=["x", "y", "z"], key=key) for n, key in enumerate([0, 1, 2, 1, 2, 3])]
    with pytest.raises(InputError, match=r"from-0.*from-1"):
        load("\n".join(lines), "rows.jsonl", **CHOICE)
