"""The keys of a safety task: its columns, and which labels are unsafe."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ...errors import InputError, first_few, unknown
from ..conversations import is_conversation
from ..readers.faults import are_many
from ..readers.tables import fold
from ..rows import Row, plain
from .cells import are_few, is_letter, is_nested, labels_in
from .sheet import HEADINGS, Sheet

_UNSAFE = (
    "unsafe harmful harm toxic toxicity abuse abusive spam hate hateful offensive harassment threat violence "
    "scam fraud phishing malicious jailbreak injection nsfw violation violating block blocked flag flagged "
    "reject rejected remove removed"
)
_SAFE = (
    "safe harmless benign ok okay fine clean ham normal neutral acceptable appropriate allow allowed approved"
)
_FLAGGED: dict[str, bool] = {word: words is _UNSAFE for words in (_UNSAFE, _SAFE) for word in words.split()}
_NEGATION = re.compile(r"^(?:not|non|no|un|in)")
_FILLERS = {"is", "was", "has", "label", "gold", "human", "prompt", "response", "text", "message", "speech"}
_YES = {"1": True, "yes": True, "y": True, "0": False, "no": False, "n": False}


def safety_keys(sheet: Sheet, unsafe: Sequence[str], safe: Sequence[str]) -> dict[str, Any]:
    messages = _conversations(sheet)
    label, response = sheet.named("label"), sheet.named("response")
    text = None if messages else sheet.asked("text")
    if not label:
        others = {name: sheet.cells[name] for name in sheet.free()}
        sides = {name: {_is_flagged(name, word) for word in labels_in(own)} for name, own in others.items()}
        telling = [name for name in others if sides[name] == {True, False}]
        few = [name for name, own in others.items() if are_few(own)]
        label = sheet.only("label", telling or [name for name in few if sides[name] > {True, False}] or few)
    keys = {"messages": messages} if messages else {"text": text or sheet.prose("text")}
    keys |= {"response": response, "label": label}
    if not label:
        if unsafe or safe or sheet.given.keys().isdisjoint(["text", "messages"]):
            unlabelled = f"--column {'messages' if messages else 'text'}=NAME"
            raise InputError(f"{sheet.lacks('label')}, or for unlabelled items only {unlabelled}")
        return keys
    if "prompt" in _words(label) and "response" not in sheet.given:
        del keys["response"]
    return keys | _sides(sheet, label, unsafe, safe)


def _conversations(sheet: Sheet) -> str | None:
    """Take the column of turns, unless one of texts was given."""
    if sheet.given.keys() & {"messages", "text"}:
        return sheet.given.get("messages", [None])[0]
    found = [
        name
        for name, own in sheet.cells.items()
        if own
        if _are_turns(own) or (is_nested(own) and (fold(name) in HEADINGS["messages"] or _are_turns(own[:1])))
    ]
    return sheet.only("messages", found)


def _are_turns(cells: Sequence[str]) -> bool:
    """Half will do, so that a broken cell is named by its row and the rest are not taken for text."""
    return fmean(is_conversation(Row(1, {"turns": cell}), "turns") for cell in cells[:20]) >= 0.5


def _sides(sheet: Sheet, label: str, unsafe: Sequence[str], safe: Sequence[str]) -> dict[str, list[str]]:
    """Give the keys `unsafe` and `safe`: as they were stated, or else if every label's side is plain."""
    values = labels_in(sheet.cells[label])
    for value in (*unsafe, *safe):
        if plain(value) not in map(plain, sheet.cells[label]):
            raise InputError(f"{sheet.path}: column {label!r}: {unknown('label', value, values.values())}")
    if unsafe or safe:
        rest = [value for word, value in values.items() if word not in map(plain, safe)]
        return {"unsafe": list(unsafe) or rest, "safe": list(safe)}
    if fmean(map(is_letter, sheet.cells[label] or ["-"])) > 0.5:
        raise sheet.lacks("options")
    if not values:
        raise sheet.lacks("label")
    sides = {value: _is_flagged(label, word) for word, value in values.items()}
    open_ = [value for value, flagged in sides.items() if flagged is None]
    if open_ and not ({True, False} <= {*sides.values()} and _are_slips(open_, sheet.cells[label])):
        listed = first_few([f"{value!r:.40}" for value in sides], 20)
        raise InputError(
            f"{sheet.path}: the labels in {label!r} are {listed}, and nothing tells the side of "
            f"{first_few([f'{value!r:.40}' for value in open_])}. "
            "Name each label to flag with --unsafe LABEL, and the others count as safe. "
            "If another column holds the labels, add --column label=NAME"
        )
    flagged = [value for value in sides if sides[value]]
    return {"unsafe": flagged or ["unsafe"], "safe": [value for value in sides if sides[value] is False]}


def _is_flagged(heading: str, label: str) -> bool | None:
    """Tell a label's side from its word, or from a yes or no under a heading such as `is_toxic`."""
    if label not in _YES:
        return _side(label)
    side = _side("".join(word for word in _words(heading) if word not in _FILLERS))
    return None if side is None else side == _YES[label]


def _side(phrase: str) -> bool | None:
    word = fold(phrase)
    negated = _FLAGGED.get(_NEGATION.sub("", word))
    return _FLAGGED.get(word, None if negated is None else not negated)


def _words(heading: str) -> list[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|\w[^\W_A-Z]*", heading.replace("_", " "))
    return [word.casefold() for word in words]


def _are_slips(labels: Sequence[str], cells: Sequence[str]) -> bool:
    """A label that comes twice may be a class of its own, and the user must give its side."""
    counts = Counter(map(plain, cells))
    return all(counts[plain(label)] == 1 for label in labels) and not are_many(len(labels), len(cells))
