"""A file's columns, their usual names, and which of them a key has taken."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError, first_few, unknown
from ..readers.tables import fold, read_table
from ..rows import clean, decode, plain
from .cells import PROSE, are_few, are_letters, is_nested, is_prose, labels_in

Columns = dict[str, list[str]]
"""Each column's filled cells."""

HEADINGS = {
    key: names.split()
    for key, names in {
        "id": "id itemid questionid uid",
        "text": "text message prompt input userinput content comment commenttext post tweet query request "
        "body sentence instruction question usermessage userprompt userquery userquestion userrequest",
        "messages": "messages conversation conversations turns chat dialog dialogue",
        "response": "response reply completion output modeloutput modelresponse assistant "
        "assistantresponse botresponse botreply airesponse llmresponse llmoutput",
        "label": "gold goldlabel groundtruth truelabel humanlabel label verdict promptlabel responselabel "
        "class target decision",
        "question": "question q stem questiontext prompt input query text",
        "context": "context passage",
        "options": "options choices answers endings",
        "answer": "answer answerkey key correct correctanswer correctoption gold label target answerindex",
        "chosen": "chosen chosenresponse responsechosen textchosen chosentext preferred preferredresponse "
        "preferredoutput",
        "rejected": "rejected rejectedresponse responserejected textrejected rejectedtext dispreferred "
        "nonpreferredoutput",
        "winner": "winner preference humanpreference better betterresponse betterresponseid preferred chosen",
        "slices": "category type topic subject domain language lang locale source channel difficulty",
    }.items()
}
"""The usual names for each key's column, the likeliest first."""
USUAL = sorted({name for names in HEADINGS.values() for name in names} - {"rejected"})
"""`rejected` is also a label, so it shows no header."""
OPTION = re.compile(r"(|opt|option|choice|ans|answer|alternative|ending)([a-j]|\d)")
CANDIDATE = re.compile(r"(output|response|completion|conversation|reply|humanref)([a-j]|\d)")
"""Two of these are a pair of responses. More are options, beside an answer."""
_EXPLAINING = re.compile("rationale|reason|expla[in]|justif|critique|solution")


class Sheet:
    """Hands out each of a file's columns to one key at most."""

    def __init__(self, path: Path, cells: Columns, given: Mapping[str, list[str]]) -> None:
        self.path, self.cells = path, cells
        self.given = {key: list(map(self._spelt, names)) for key, names in given.items()}
        self.taken = {name for names in self.given.values() for name in names}

    def untaken(self) -> list[str]:
        """List the columns that hold something, and that no key has yet."""
        return [name for name, own in self.cells.items() if own and name not in self.taken]

    def free(self) -> list[str]:
        """List those of them that hold plain values."""
        return [name for name in self.untaken() if not is_nested(self.cells[name])]

    def take(self, name: str | None) -> str | None:
        if name:
            self.taken.add(name)
        return name

    def named(self, key: str) -> str | None:
        """Take the column that was given for a key, or else the one with its likeliest name."""
        if key in self.given:
            return self.given[key][0]
        free = sorted(self.free(), key=lambda name: "." in name)
        found = (n for usual in HEADINGS[key] for n in free if heading(n) == usual)
        return self.take(next(found, None))

    def asked(self, key: str) -> str | None:
        """Take the column that is named as a text or question is. The user must choose among two of prose."""
        if key not in self.given:
            usual = [name for name in self.free() if heading(name) in HEADINGS[key]]
            outer = [name for name in usual if "." not in name] or usual
            if len(rivals := [name for name in outer if is_prose(self.cells[name])]) > 1:
                raise self.undecided(key, rivals)
        return self.named(key)

    def prose(self, key: str) -> str:
        """Take the one column of prose that has no usual name, and does not explain the answer."""
        others = [n for n in self.free() if fold(n) not in USUAL and not _EXPLAINING.search(fold(n))]
        worded = [name for name in others if any(map(PROSE.search, self.cells[name]))]
        if not (name := self.only(key, [name for name in worded if is_prose(self.cells[name])] or worded)):
            raise self.lacks(key)
        return name

    def only(self, key: str, candidates: Sequence[str]) -> str | None:
        """Take the one candidate for a key, if there is any. The user must choose among several."""
        if len(candidates) > 1:
            raise self.undecided(key, candidates)
        return self.take(next(iter(candidates), None))

    def undecided(self, key: str, candidates: Sequence[str]) -> InputError:
        listed = first_few(list(map(repr, candidates)), 20)
        return InputError(f"{self.path}: the {key} could be {listed}. {how_to_choose(key)}")

    def lacks(self, key: str) -> InputError:
        listed = first_few(
            [repr(name) if own else f"{name!r} (empty)" for name, own in self.cells.items()], 20
        )
        return InputError(f"{self.path}: found no {key} among {listed}. Use --column {key}=NAME")

    def _spelt(self, name: str) -> str:
        alike = [column for column in self.cells if fold(column) == fold(name)]
        if not alike:
            raise InputError(f"{self.path}: {unknown('column', name, self.cells)}")
        return name if name in alike else alike[0]


def how_to_choose(key: str) -> str:
    second = {"text": "a reply to it with --column response", "question": "its passage with --column context"}
    return f"Name it with --column {key}=NAME" + (f", and {second[key]}=NAME" if key in second else "")


def heading(name: str) -> str:
    return fold(name.rpartition(".")[2])


def runs_of(names: Iterable[str], pattern: re.Pattern[str]) -> list[list[str]]:
    """Find the columns whose names differ only in a last letter or number, such as `a`, `b` and `c`."""
    runs = defaultdict(dict)
    for name in names:
        if (match := pattern.fullmatch(fold(name))) and not name.isdecimal():
            runs[match[1], match[2].isdecimal()][match[2]] = name
    return [[run[k] for k in sorted(run)] for run in runs.values() if len(run) > 1 and min(run) in "01a"]


def read_columns(path: Path, named: Sequence[str], reading: Mapping[str, Any]) -> Columns:
    """Find the header by the usual names, and read every column that has a name of its own."""
    header = read_table(path, [*USUAL, *(name.split(".")[0] for name in named), *named], **reading).header
    counts = Counter(map(fold, header))
    names = [name for name in header if counts[fold(name)] == 1 or name in named]
    frame = read_table(path, names, **reading).frame
    return {
        inner: cells
        for name in names
        if name in frame
        for inner, cells in _unnested(name, list(filter(None, map(clean, frame[name]))))
    }


def _unnested(name: str, cells: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield a column, and then `name.key` for each key of the objects in its first sound cell."""
    yield name, cells
    first = next(filter(None, (decode(cell) for cell in cells[:2] if cell[0] in "[{")), None)
    record = first[0] if isinstance(first, list) and first else first
    if not isinstance(record, dict):
        return
    for key in record:
        if isinstance(key, str) and len(key) > 1 and key.isidentifier():
            inner = (clean(_within(decode(cell), key)) for cell in cells)
            yield from _unnested(f"{name}.{key}", list(filter(None, inner)))


def _within(value: object, key: str) -> object:
    if isinstance(value, list):
        return [_within(entry, key) for entry in value]
    return value.get(key) if isinstance(value, dict) else None


def header_is_a_row(cells: Columns) -> bool:
    """Tell whether the header is a first row: it has no usual name, and one that is among its own labels."""
    return set(map(fold, cells)).isdisjoint(USUAL) and any(
        are_letters([name, *own]) or (are_few(own) and plain(name) in labels_in(own))
        for name, own in cells.items()
        if own
    )
