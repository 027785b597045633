"""Rows to pairwise items: a prompt, and two responses to it.

Where the responses are whole conversations, the turns with which both begin are the prompt. Where the prompt
and the responses are all lists of texts, each response answers the prompt's entry at its own place.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ..errors import InputError
from ..seeding import digest
from .conversations import read_turns
from .item import Item, Role, Utterance, transcript
from .readers.faults import BadRow
from .rows import LoadReport, Row, clean, decode, whole
from .spec import TaskSpec
from .winners import winners

Turns = list[Utterance]

_LIKE_TURNS = re.compile(r"""(\[\s*)?\{\s*["'](?=.*?(?<=["'])(?:role|from)["']\s*:)""", re.DOTALL)
_SPEAKER = re.compile(r"(?:^|\n\n)(Human|Assistant):")


def pairwise_items(
    rows: Sequence[Row], spec: TaskSpec, source: str, report: LoadReport
) -> Iterator[tuple[Row, Item]]:
    """Yield each usable row with its item. Without an `id` column, a pair has one id in either order."""
    rows, columns = _with_two_columns(rows, spec, report)
    if spec.answer:
        golds = winners(rows, columns, spec, source, report)
    else:
        golds = {row.number: 0 if spec.chosen else None for row in rows}
    spoken = {name for name in (spec.question, *columns) if name and hold_turns([row[name] for row in rows])}
    if not spec.question and not spec.context and rows and not spoken:
        raise InputError(
            f"{source}: the responses are not conversations, so name the prompt's column under `question`"
        )
    in_step = all(hold_lists([row[name] for row in rows]) for name in (spec.question, *columns))
    policy = clean(spec.policy) or None
    for row in (row for row in rows if row.number in golds):
        try:
            if in_step:
                parts = _split([], *(_interleaved(row, str(spec.question), name, report) for name in columns))
            else:
                asked = _turns(row, spec.question, "user", spoken, report)
                parts = _split(asked, *(_turns(row, name, "assistant", spoken, report) for name in columns))
        except BadRow as problem:
            report.reject(row.number, str(problem))
            continue
        dialogues = _dialogues(*parts)
        text, *pair = (
            transcript(d) if d or not p else p[0].content for d, p in zip(dialogues, parts, strict=True)
        )
        if not all(pair):
            report.drop(row.number, "with an empty response")
        elif pair[0] == pair[1]:
            report.drop(row.number, "whose two responses are the same")
        elif not (text := "\n".join(filter(None, (row[spec.context], text)))):
            report.drop(row.number, f"with no {spec.question or 'first turn in common'}")
        else:
            id = whole(row[spec.id]) if spec.id else digest(text, sorted(pair))
            yield (
                row,
                Item(
                    id, "pairwise", text, tuple(pair), golds[row.number], policy=policy, dialogues=dialogues
                ),
            )


def hold_turns(cells: Sequence[str]) -> bool:
    """Half will do, so that a broken cell is named by its row, and a reply that is JSON stays a text."""
    filled = list(filter(None, cells))
    return bool(filled) and 2 * sum(bool(_LIKE_TURNS.match(c) or _in_prose(c)) for c in filled) >= len(filled)


def hold_lists(cells: Sequence[str]) -> bool:
    """Tell whether half of the cells list one text, or several of prose. A list of words stays a text."""
    lists = [texts_in(cell) for cell in cells if cell]
    return bool(lists) and 2 * sum(len(own) == 1 or " " in "".join(own) for own in lists) >= len(lists)


def texts_in(cell: str) -> list[str]:
    """Read a cell that lists texts, of which a null is an empty one. Any other cell lists none."""
    entries = decode(cell) if cell.startswith("[") else None
    if isinstance(entries, list) and all(isinstance(each, str | None) for each in entries):
        return [each or "" for each in entries]
    return []


def _with_two_columns(
    rows: Sequence[Row], spec: TaskSpec, report: LoadReport
) -> tuple[Sequence[Row], tuple[str, str]]:
    """Name the responses' columns. A column that lists both is split in two."""
    name, *others = (spec.chosen, str(spec.rejected)) if spec.chosen else spec.options
    if others:
        return rows, (name, others[0])
    kept = []
    columns = f"{name} (first)", f"{name} (second)"
    for row in rows:
        if isinstance(both := decode(row[name]), list) and len(both) == 2:
            kept.append(Row(row.number, row.cells | dict(zip(columns, map(clean, both), strict=True))))
        else:
            report.reject(row.number, f"{name!r} should list two responses, and holds {row[name]!r:.80}")
    return kept, columns


def _turns(row: Row, column: str | None, role: Role, spoken: set[str], report: LoadReport) -> Turns:
    """Read a cell as a list of turns, as one turn, or as `Human:` and `Assistant:`. Else `role` says it."""
    cell = row[column]
    if column in spoken and cell.startswith(("[", "{")):
        return read_turns(Row(row.number, {column: f"[{cell}]" if cell[0] == "{" else cell}), column, report)
    if column in spoken and (turns := _in_prose(cell)):
        return turns
    return [Utterance(role, cell)] if cell else []


def _interleaved(row: Row, question: str, column: str, report: LoadReport) -> Turns:
    asked, replies = texts_in(row[question]), texts_in(row[column])
    if not asked or len(asked) != len(replies):
        raise BadRow(
            f"{column!r} should list a reply to each text in {question!r}, "
            f"and they hold {row[column]!r:.60} and {row[question]!r:.60}"
        )
    turns = [
        {"role": role, "content": text}
        for exchange in zip(asked, replies, strict=True)
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
    return read_turns(Row(row.number, {column: json.dumps(turns)}), column, report)


def _in_prose(cell: str) -> Turns:
    """Read a conversation in the layout of Anthropic's HH-RLHF, if the cell is one."""
    parts = _SPEAKER.split(cell)[1:] if cell.startswith("Human:") else []
    said = list(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
    turns = [Utterance("user" if who == "Human" else "assistant", text) for who, text in said if text]
    return turns if "Assistant" in dict(said) else []


def _split(asked: Turns, first: Turns, second: Turns) -> tuple[Turns, Turns, Turns]:
    """Give the turns of the prompt, and those of the two responses."""
    both = zip(first[:-1] if first == second else first, second, strict=False)
    shared = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], both)]
    first, second = first[len(shared) :], second[len(shared) :]
    if asked[-1:] in ([each[-1]] for each in (first, second) if each and each[-1].role == "assistant"):
        raise BadRow("the `question` ends with one of the responses, which would give the answer away")
    said = [turn.content.split() for turn in shared]
    return [*(turn for turn in asked if turn.content.split() not in said), *shared], first, second


def _dialogues(prompt: Turns, *pair: Turns) -> tuple[tuple[Utterance, ...], ...]:
    """Keep the turns that are written as a transcript. A lone question or reply needs no speaker."""
    asks = [turn.role for turn in prompt] == ["user"]
    replies = all([turn.role for turn in each] == ["assistant"] for each in pair)
    return () if asks else tuple(prompt), *(() if replies else tuple(each) for each in pair)
