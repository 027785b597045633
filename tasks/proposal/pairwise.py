"""The keys of a pairwise task."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from ...errors import InputError
from ..flags import rivals_of
from ..pairwise import hold_lists, hold_turns, texts_in
from ..readers.tables import fold
from ..rows import plain
from ..winners import mark_of
from .cells import is_letter, is_nested, is_prose, mostly
from .sheet import CANDIDATE, HEADINGS, OPTION, Sheet, heading, runs_of

FIRST_ENTRY = ".0"

_ANY_RUN = re.compile(r"(.+)([a-j]|\d)")
_PROMPTS = {*HEADINGS["question"], *HEADINGS["text"]} - {"comment", "commenttext"}
_PROMPTS |= {"task", "problem", "history", "article", "fulltext"}
"""A pair may have no prompt, so prose under any other name is more likely a remark on the responses."""
_BEFORE = {*_PROMPTS, *HEADINGS["context"], "system"}
_QUIZ_KEYS = set(HEADINGS["answer"]) - set(HEADINGS["label"])


def pairwise_keys(sheet: Sheet) -> dict[str, Any]:
    """Give none if the file has no pairs."""
    if not (pair := _ranked(sheet) or _with_a_winner(sheet)):
        return {}
    responses = pair.get("options") or [pair["chosen"], pair["rejected"]]
    within = tuple(f"{name}." for name in responses)
    sheet.taken.update(name for name in sheet.cells if f"{name}.".startswith(within))
    return _unwrapped(sheet, _prompt(sheet, responses[0]) | pair, responses)


def _found(sheet: Sheet, *keys: str) -> list[str]:
    """List the columns that were given for the first key, or else have a usual name for any."""
    usual = [each for key in keys for each in HEADINGS[key]]
    untaken = sheet.untaken()
    return sheet.given.get(keys[0]) or [name for each in usual for name in untaken if fold(name) == each]


def _ranked(sheet: Sheet) -> dict[str, Any]:
    """Find `chosen` and `rejected`, unless they only name responses that other columns hold."""
    found = {key: _found(sheet, key) for key in ("chosen", "rejected")}
    is_given = bool(sheet.given.keys() & found)
    if lacking := [key for key in found if not found[key]]:
        if is_given:
            raise sheet.lacks(lacking[0])
        return {}
    pair = {key: min(names, key=lambda name: _are_names(sheet.cells[name])) for key, names in found.items()}
    if is_given:
        return pair
    if sheet.given.keys() & {"options", "winner"}:
        return {}
    if _are_names(sheet.cells[pair["chosen"]]):
        if _responses(sheet, pair["chosen"], is_named=True):
            return {}
        others = [name for name in sheet.untaken() if name not in pair.values() and "." not in name]
        texts = [name for name in others if fold(name) not in _BEFORE and is_prose(sheet.cells[name])]
        if len(texts) > 1:
            raise InputError(
                f"{sheet.path}: {pair['chosen']!r} seems to name a response, and not to hold it. "
                "Use --column options=NAME for each of the two responses, or else --column chosen=NAME"
            )
    return pair


def _with_a_winner(sheet: Sheet) -> dict[str, Any]:
    """Find two responses, and the column that names the better."""
    given, flags = sheet.given, _flags(sheet)
    winners = given.get("winner") or given.get("answer") or _found(sheet, "winner") or flags
    is_named = "winner" in given or any(fold(n) in HEADINGS["winner"] or n in flags for n in winners)
    labels = [name for name in sheet.untaken() if fold(name) == "labels"]
    winner = next(iter(winners or _found(sheet, "answer", "label") or labels), None)
    options = _responses(sheet, winner, is_named=is_named)
    if not 0 < len(options) <= 2:
        if "winner" in given:
            raise InputError(f"{sheet.lacks('options')}, once for each of the two responses")
        return {}
    if not winner and "options" not in given:
        raise InputError(f"{sheet.lacks('winner')}, or for unlabelled pairs --column options=NAME for each")
    if winner and not is_named and not any(map(mark_of, sheet.cells[winner])):
        return {}
    return {"options": options, "answer": sheet.take(winner)}


def _flags(sheet: Sheet) -> list[str]:
    """List the columns of 0 and 1 that say, each for one response, whether it won."""
    named = {name: own for name, own in sheet.cells.items() if own and rivals_of(name)}
    flags = [name for name, own in named.items() if mostly(lambda cell: plain(cell) in ("0", "1"), own)]
    return [name for name in flags if set(map(fold, flags)).intersection(map(fold, rivals_of(name)))]


def _responses(sheet: Sheet, winner: str | None, *, is_named: bool) -> list[str]:
    """Find a run of columns that are responses. Those that were given keep their order."""
    given = sheet.given.get("options")
    names = [name for name in given or sheet.untaken() if sheet.cells[name]]
    if not (runs := runs_of(names, CANDIDATE)):
        texts = [run for run in runs_of(names, _ANY_RUN) if all(is_prose(sheet.cells[n]) for n in run)]
        runs = [run for run in runs_of(names, OPTION) + texts if is_named or _is_no_quiz(sheet, run, winner)]
    if given:
        return given if runs or is_named else []
    return runs[0] if runs else []


def _is_no_quiz(sheet: Sheet, run: Sequence[str], label: str | None) -> bool:
    """A quiz has no ties and no `A>B`, and answers that are written out in prose come with a key."""
    if label is None and any(mostly(is_letter, sheet.cells[name]) for name in sheet.free()):
        return False
    if label and fold(label) in _QUIZ_KEYS:
        return False
    said = sheet.cells[label] if label else []
    compares = any(not is_letter(each) and (mark_of(each) == "tie" or ">" in each) for each in set(said))
    if compares and mostly(mark_of, said):
        return True
    return all(fold(name).startswith("answer") and is_prose(sheet.cells[name]) for name in run)


def _are_names(cells: Sequence[str]) -> bool:
    """Tell whether cells are such as `A`, `Response 2` or `gpt-4`."""
    return not cells or mostly(mark_of, cells) or not (is_prose(cells) or is_nested(cells))


def _prompt(sheet: Sheet, response: str) -> dict[str, str | None]:
    """Take the columns that both responses answer. Whole conversations need none."""
    by_heading = {fold(name): name for name in sheet.free()}
    context, question = sheet.named("context"), sheet.asked("question")
    if "question" not in sheet.given and (instruction := by_heading.get("instruction")):
        if question and not context:
            context = sheet.take(instruction)
        question = question or sheet.take(instruction)
    context = context or sheet.take(by_heading.get("system"))

    spoken = [name for name in sheet.untaken() if hold_turns(sheet.cells[name])]
    spoken = [name for name in spoken if not any(inner.startswith(f"{name}.") for inner in spoken)]
    lists = spoken + [name for name in sheet.untaken() if hold_lists(sheet.cells[name])]
    question = question or sheet.take(next((n for n in lists if fold(n) in HEADINGS["question"]), None))
    cells = sheet.cells[response]
    if not question and not (hold_turns(cells) and re.search("user|human", cells[0], re.IGNORECASE)):
        usual = [name for name in sheet.free() if heading(name) in _PROMPTS and is_prose(sheet.cells[name])]
        if not (question := sheet.only("question", spoken or usual)):
            raise sheet.lacks("question")
    return {"context": context, "question": question}


def _unwrapped(sheet: Sheet, keys: Mapping[str, Any], responses: Sequence[str]) -> dict[str, Any]:
    """Name the first entry of a prompt, or of both responses, that is a list of one text.

    If all three are lists, they are the turns of two conversations.
    """
    asked, replies = sheet.cells.get(keys["question"], []), [sheet.cells[name] for name in responses]
    listed = len(replies) == 2 and all(map(hold_lists, replies))
    wrapped = []
    if not listed and _hold_one_text(asked):
        wrapped = ["question"]
    elif listed and not hold_lists(asked) and any(map(_hold_one_text, replies)):
        wrapped = ["chosen", "rejected", "options"]
    firsts = {
        key: [name + FIRST_ENTRY for name in own] if key == "options" else own + FIRST_ENTRY
        for key, own in keys.items()
        if key in wrapped and key not in sheet.given
    }
    return {**keys, **firsts}


def _hold_one_text(cells: Sequence[str]) -> bool:
    return bool(cells) and fmean(len(texts_in(cell)) == 1 for cell in cells) >= 0.5
