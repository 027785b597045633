"""The keys of a choice task."""

import re
from typing import Any

from ..readers.tables import fold
from ..rows import clean, decode
from .cells import are_letters, is_letter, mostly
from .sheet import CANDIDATE, HEADINGS, OPTION, Sheet, runs_of

_OPTION_LABEL = re.compile(r"\(?[A-Za-z\d][).]?")


def choice_keys(sheet: Sheet) -> dict[str, Any]:
    """Give none if the file has no options."""
    if not (options := sheet.given.get("options") or _options(sheet)):
        return {}
    sheet.taken.update(options)
    answer = sheet.named("answer") or sheet.only(
        "answer", [name for name in sheet.free() if mostly(is_letter, sheet.cells[name])]
    )
    context, question = sheet.named("context"), sheet.asked("question") or sheet.prose("question")
    return {"context": context, "question": question, "options": options, "answer": answer}


def _options(sheet: Sheet) -> list[str]:
    """Find a column of lists, a run such as `a`, `b`, or all between a question and a letter."""
    lists = [
        name
        for name, own in sheet.cells.items()
        if own and set(map(fold, name.split("."))) & set(HEADINGS["options"]) and mostly(_are_options, own)
    ]
    lists = [_with_labels(sheet, name) for name in sorted(lists, key=lambda name: name.endswith(".label"))]
    free = sheet.free()
    found = [[name] for name in lists] + runs_of(free, OPTION)
    answers = [sheet.cells[name] for name in free if fold(name) in HEADINGS["answer"]]
    if any(mostly(_OPTION_LABEL.fullmatch, own) for own in answers):
        found += runs_of(free, CANDIDATE)
    if len(free) > 3 and mostly(is_letter, sheet.cells[free[-1]]):
        found.append(free[1:-1])
    return found[0] if found else []


def _with_labels(sheet: Sheet, options: str) -> str:
    """Give `choices` for `choices.text` if there is a `choices.label`, since answers name the labels."""
    outer, _, key = options.rpartition(".")
    labels = decode(sheet.cells.get(f"{outer}.label", [""])[0])
    labelled = isinstance(labels, list) and all(_OPTION_LABEL.fullmatch(clean(each)) for each in labels)
    return outer if key == "text" and labelled else options


def _are_options(cell: str) -> bool:
    options = decode(cell)
    if isinstance(options, dict):
        return are_letters(list(map(str, options)))
    return isinstance(options, list) and not any(isinstance(entry, list | dict) for entry in options)
