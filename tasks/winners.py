"""Which of two responses a column of winners names, in the spellings that people publish.

Data sets disagree on what 0 means: the first response, the second or a tie. So it is read only if the task
says how to count, or the responses' columns are themselves numbered 0 and 1.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from ..errors import InputError, first_few
from .flags import TIES, rivals_of
from .readers.faults import are_many
from .readers.tables import fold
from .rows import LoadReport, Row, plain
from .safety import NO_LABEL
from .spec import TaskSpec

_TIE = -1
_WORDS = {"a": 0, "b": 1, "first": 0, "second": 1, "left": 0, "right": 1, "tie": _TIE}
_NUMBERS = {
    "from-0": {"0": 0, "1": 1, "2": _TIE, "0.5": _TIE},
    "from-1": {"1": 0, "2": 1, "0": _TIE, "1.5": _TIE},
}

_NOUN = "(?:model|response|output|answer|assistant|option|completion|candidate|conversation|reply)?"
_NAMED = re.compile(rf"{_NOUN}([ab012]|0\.5|1\.5|first|second|left|right){_NOUN}(?:isbetter|better|wins)?")
_COMPARED = re.compile(rf"{_NOUN}([ab])([<>])\2*{_NOUN}(?!\1)([ab])")
_TIED = re.compile(
    r"(?:tied?|draw|equal|same|both|neither)(?:both)?(?:bad|good|inconsistent)?|[ab][~=≈]+[ab]|c"
)


def winners(
    rows: Sequence[Row], columns: tuple[str, str], spec: TaskSpec, source: str, report: LoadReport
) -> dict[int, int]:
    """Give the better response of each row that has one, by the row's number."""
    flags = _flags(rows, str(spec.answer))
    rows, said = _said(rows, str(spec.answer), flags, report)
    places = _places(said, columns, spec)
    names = {fold(name): at for at, name in enumerate(columns) if not name.isdecimal()}
    names |= {fold(name): places[letter] for name, letter in zip(flags, "ab", strict=False)}
    read = by_name = [names.get(fold(each), places.get(mark_of(each) or "")) for each in said]
    by_text = [_by_text(each, [row[name] for name in columns]) for each, row in zip(said, rows, strict=True)]
    if spec.answer_as == "text" or (not spec.answer_as and by_text.count(None) < by_name.count(None)):
        read = by_text
    elif not (spec.answer_as or flags):
        _refuse_doubt(said, by_name, by_text, f"{source}: {spec.answer!r}", columns)
    golds = {}
    for row, winner, gold in zip(rows, said, read, strict=True):
        if gold is None:
            expected = "the text of one" if read is by_text else "such as 1 or 2, A or B, model_a or A>B"
            problem = f"names neither response, nor a tie. Expected a winner, {expected}"
            report.reject(row.number, f"{winner!r:.80} in {spec.answer!r} {problem}")
        elif gold == _TIE:
            report.drop(row.number, "with a tie")
        else:
            golds[row.number] = gold
    for at, column in enumerate(columns if read is by_name else ()):
        counts = Counter(winner for winner, gold in zip(said, read, strict=True) if gold == at)
        listed = first_few([f"{winner!r:.40} ({number:,})" for winner, number in counts.most_common()])
        report.notes.append(f"counted as a win for {column!r}: {listed or 'nothing'}")
    return golds


def mark_of(winner: str) -> str | None:
    """Reduce a winner to a number or one of `_WORDS`: `[[B]]`, `model_b` and `A<B` are all `b`."""
    word = plain(unicodedata.normalize("NFKC", winner)).replace(",", ".")
    word = re.sub(r"""[\s_()\[\]"'*]|(?<=\w)-(?=\w)|\.$""", "", word)
    if compared := _COMPARED.fullmatch(word):
        return compared[1] if compared[2] == ">" else compared[3]
    if named := _NAMED.fullmatch(word):
        return named[1]
    return "tie" if _TIED.fullmatch(word) else None


def _flags(rows: Sequence[Row], answer: str) -> list[str]:
    """Give the first and the second response's column of 0 and 1, if the file has one for each."""
    for rival in rivals_of(answer):
        if rows and rival in rows[0].cells:
            cells = [plain(row[name]) for row in rows for name in (answer, rival)]
            if not are_many(sum(cell not in ("0", "1", *NO_LABEL) for cell in cells), len(cells)):
                return sorted([answer, rival], key=fold)
    return []


def _said(
    rows: Sequence[Row], answer: str, flags: Sequence[str], report: LoadReport
) -> tuple[list[Row], list[str]]:
    """Keep the rows that state an outcome, and give each one's: its cell, the flag that is set, or a tie."""
    kept, said = [], []
    for row in rows:
        flagged = [name for name in flags if plain(row[name]) == "1"]
        stated = [plain(row[name]) for name in flags or [answer]]
        if stated == ["0", "0"] or any(plain(row.cells.get(name, "")) == "1" for name in TIES):
            report.drop(row.number, "with a tie")
        elif not flagged and any(cell in NO_LABEL for cell in stated):
            report.drop(row.number, f"with no {answer}")
        elif flags and len(flagged) != 1:
            report.reject(
                row.number, f"{flags[0]!r} and {flags[1]!r} should flag one winner, and hold {stated}"
            )
        else:
            kept.append(row)
            said.append(flagged[0] if flags else row[answer])
    return kept, said


def _places(said: Sequence[str], columns: tuple[str, str], spec: TaskSpec) -> dict[str, int]:
    """Give the response that each mark names.

    Columns that have letters or numbers go by their own, however they are listed. Only `from-0` counts them
    as they are listed, so that 1 can stand for either.
    """
    own, marks = _own_marks(columns), set(map(mark_of, set(said)))
    numbering = spec.answer_as
    if not numbering and {"true", "false"}.isdisjoint(map(str.casefold, said)):
        if sorted(own) == ["0", "1"]:
            numbering = "from-0"
        elif "0" not in marks and ("2" in marks or sorted(own) == ["1", "2"]):
            numbering = "from-1"
    numbers = _NUMBERS.get(numbering or "", {})
    if not marks >= set(list(numbers)[:2]):  # The "tie" is then more likely a winner, counted another way.
        numbers = {number: at for number, at in numbers.items() if at != _TIE or "." in number}
    backwards = own in ("ba", "10", "21")
    return _in_order(_WORDS, backwards) | _in_order(numbers, backwards and spec.answer_as != "from-0")


def _own_marks(columns: tuple[str, str]) -> str:
    """Give `ab` for `response_a` and `response_b`, if that is all in which the names differ."""
    one, other = map(fold, columns)
    if len(one) != len(other) or one.isdecimal():
        return ""
    return "".join(a + b for a, b in zip(one, other, strict=True) if a != b)


def _in_order(places: Mapping[str, int], reverse: bool) -> dict[str, int]:
    return {mark: 1 - at if reverse and at != _TIE else at for mark, at in places.items()}


def _by_text(winner: str, responses: Sequence[str]) -> int | None:
    if winner in responses:
        return responses.index(winner)
    return _TIE if mark_of(winner) == "tie" else None


def _refuse_doubt(
    said: Sequence[str],
    by_name: Sequence[int | None],
    by_text: Sequence[int | None],
    where: str,
    columns: tuple[str, str],
) -> None:
    if by_text != by_name and None not in by_text:
        raise InputError(
            f"{where} could hold a response's text, or its letter or number. "
            "Add `answer_as: text`, `letter`, `from-0` or `from-1` to the task"
        )
    unread = [mark_of(winner) for winner, gold in zip(said, by_name, strict=True) if gold is None]
    if are_many(sum(mark in ("0", "1", "2") for mark in unread), len(said)):
        first, second = columns
        raise InputError(
            f"{where} holds {first_few(sorted(map(repr, set(said))))}, which data sets use in several ways. "
            f"Add `answer_as: from-0` if 0 is {first!r} and 1 is {second!r}, or `answer_as: from-1` if they "
            f"count from 1, and 0 is a tie. If 1 or true says that {first!r} won, list it second, with from-0"
        )
