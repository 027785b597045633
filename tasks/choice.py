"""Rows to choice items: their options, which of them an answer names, and whether their order matters.

An item keeps the file's order if an option names others by place, letter or number, if the question carries
the letters, or if the options are the letters. `Vitamins A and C` and `I and III only` name no option.

The file's own letters are removed if every option has one and they run A, B, C. Letters that could be
content, as in `A. Lincoln`, are removed only from a file that letters most of its rows. An empty option is
not shown, so a row that names a later option by its letter is dropped.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import get_args

from ..errors import InputError
from ..seeding import digest
from .item import Item
from .readers.faults import BadRow, are_many
from .rows import LoadReport, Row, clean, decode, plain, whole
from .spec import AnswerForm, TaskSpec

MAX_OPTIONS = len(ascii_lowercase)

_MEANING: dict[AnswerForm, str] = {
    "letter": "an option's letter",
    "text": "an option's text",
    "from-0": "an option's number, counting from 0",
    "from-1": "an option's number, counting from 1",
}

# `(A)`, `[A]`, `A)`, `A.`, `A:` or `A - `, also in full-width punctuation, but not the start of `A.D.`.
_LETTER = re.compile(
    r"(?<![^\s,;:?])[(\[\uff08]?([A-Za-z])(?:\.?[)\]\uff09][.:]?|[.:\uff0e\uff1a\u3001](?![A-Za-z]\.)|\s[-–]\s)\s*"
)
# `A. Lincoln`, `C. elegans`, `B - positive`, `a:b` and `(a)(b)` may well mean their first letter.
_CONTENT = re.compile(
    r"[A-Z] ?[.–-]\s*[^\W\d]\S*(?: [A-Z]\S*)*|\(?[A-Za-z](?::|\)\(| - )[A-Za-z](?!\w| \w).*"
)
_BRACKETED = re.compile(r"\(?([A-Za-z])\)")

# These find references to other options: by place, by letters or numbers in a text, or as a bare list.
_OPTION = r"(?:option|choice|answer|alternative|response)s?"
_SOME = r"(?:all|none|both|neither|either|any|each|some|one|two|three|four)"
_ORDINAL = r"(?:first|second|third|fourth|fifth|last|previous|preceding|next|above)"
_NO_NOUN = rf"(?=\s*(?:$|[.,;:!)]|(?:{_OPTION}|statements?|is|are|and|but|except|can|may|could|apply)\b))"
_BY_PLACE = re.compile(
    rf"\b{_SOME} (?:of )?(?:the )?(?:above|below|foregoing|aforementioned)\b(?![ -](?:the|average|\d))"
    rf"|\b(?:the|as|listed|mentioned) above{_NO_NOUN}"
    rf"|^(?:more than )?{_SOME} (?:of )?(?:these|them|the (?:following|preceding|previous|others?)){_NO_NOUN}"
    rf"|^{_SOME} (?:of )?(?:the )?{_OPTION}(?: given| listed| provided)?{_NO_NOUN}"
    rf"|\b{_ORDINAL} (?:two |three |four )?{_OPTION}{_NO_NOUN}|\b{_OPTION} (?:above|below){_NO_NOUN}"
    rf"|^(?:only )?the (?:first|last) (?:two|three){_NO_NOUN}"
    rf"|^both (?:the )?{_ORDINAL} and (?:the )?{_ORDINAL}{_NO_NOUN}"
    rf"|^{_SOME} (?:is|are) (?:correct|incorrect|true|false|right|wrong)\W*$"
    r"|^(?:both|neither|either|all (?:three|four))\W*$",
    re.IGNORECASE,
)
_CAPITAL = r"(?:\([A-Za-z]\)|[A-Z]\b)"
_NAMED_LETTERS = re.compile(
    rf"\b(?i:{_OPTION}|same as|(?:both|neither|either)(?= \S+ (?:and|&|n?or) {_CAPITAL})) "
    rf"({_CAPITAL}(?:,? (?:(?:and|&|n?or) )?{_CAPITAL})*)"
)
_NAMED_NUMBERS = re.compile(rf"\b{_OPTION} [#(]?(\d\b(?:,? (?:(?:and|&|n?or) )?\d\b)*)", re.IGNORECASE)
_JOINING = re.compile(
    rf"\b(?:{_OPTION}|both|neither|either|all|only|and|n?or|but|not|of|the|is|are|correct|true|false)\b"
    r"|[\s,;.&+()\[\]]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Options:
    """A row's options with the empty ones still in place, since letters and numbers count them."""

    written: Sequence[str]
    texts: Sequence[str]
    """What a model is shown: the same, less any letters of the file's own."""
    letters: dict[str, int]
    """The slot that the file means by each letter."""
    labels: Mapping[str, int] = field(default_factory=dict)
    """The slot of each label, if the row labels its options. A label may be a number."""


def choice_items(
    rows: Sequence[Row], spec: TaskSpec, source: str, report: LoadReport
) -> Iterator[tuple[Row, Item]]:
    """Yield each usable row with its item. Without an `id` column, an id is a digest of the row's text."""
    asked: list[tuple[Row, _Options]] = []
    for row in rows:
        if spec.answer and not row[spec.answer]:
            report.drop(row.number, "with no answer")
            continue
        try:
            asked.append((row, _options(row, spec)))
        except BadRow as problem:
            report.reject(row.number, str(problem))
    if sum(each.texts != each.written for _, each in asked) <= max(1, len(asked) / 2):
        # Only a file that letters most of its options is trusted to mean no name by `A. Lincoln`.
        asked = [(row, _with_content_restored(each)) for row, each in asked]
    golds = _golds(asked, spec, source, report) if spec.answer and asked else [None] * len(asked)
    for (row, each), gold in zip(asked, golds, strict=True):
        if row.number in report.faults:
            continue
        options = tuple(filter(None, each.texts))
        text = "\n".join(filter(None, (row[spec.context], row[spec.question])))
        references = list(_references(text, each))
        if gold is not None and options.count(each.texts[gold]) > 1:
            report.drop(row.number, "with the right option twice")
        elif any(_is_shifted(letters, each) for letters in references):
            report.drop(row.number, "naming an option whose letter an empty option would shift")
        else:
            if each.texts != each.written:
                report.change(row.number, "removed the file's own letters from the options of {}")
            elif len({match[1] for match in map(_BRACKETED.match, options) if match}) > 1:
                report.change(row.number, "left the file's own letters in {}, where they do not run A, B, C")
            if references and spec.shuffle:
                report.change(row.number, "kept the file's order in {} naming options by place or letter")
            id = whole(row[spec.id]) if spec.id else digest(text, tuple(filter(None, each.written)))
            gold = None if gold is None else options.index(each.texts[gold])
            yield row, Item(id, "choice", text, options, gold, shuffle=not references)


def _options(row: Row, spec: TaskSpec) -> _Options:
    slots, labels = [row[column] for column in spec.options], {}
    if len(slots) == 1:
        listed = decode(slots[0])
        if labelled := _by_label(listed):
            listed = list(labelled.values())
            labels = {label: at for at, label in enumerate(labelled) if clean(labelled[label])}
        if not isinstance(listed, list) or any(isinstance(entry, list | dict) for entry in listed):
            raise BadRow(
                f'{spec.options[0]!r} should hold a list of texts such as ["yes", "no"], '
                f"and holds {slots[0]!r:.80}"
            )
        slots = [clean(entry) for entry in listed]
    if not 2 <= (filled := sum(map(bool, slots))) <= MAX_OPTIONS:
        raise BadRow(f"a question needs 2 to {MAX_OPTIONS} options, and this has {filled}")
    return replace(_unlettered(slots), labels=labels)


def _by_label(options: object) -> dict[str, object]:
    """Order options by their letters or numbers, as in `{"A": "yes"}` or `[{"label": 1, "text": "yes"}]`."""
    match options:
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            pairs = list(zip(labels, texts, strict=True))
        case dict():
            pairs = list(options.items())
        case list() if all(isinstance(each, dict) and {"label", "text"} <= each.keys() for each in options):
            pairs = [(each["label"], each["text"]) for each in options]
        case _:
            return {}
    found = {_bare(str(label)): text for label, text in pairs}
    if not found or len(found) < len(pairs):
        return {}
    if found.keys() <= set(ascii_lowercase):
        return {letter: found.get(letter) for letter in ascii_lowercase if letter <= max(found)}
    runs = ([str(first + at) for at in range(len(found))] for first in (0, 1))
    return next(({number: found[number] for number in run} for run in runs if set(run) == found.keys()), {})


def _bare(label: str) -> str:
    return whole(label.strip("()[]. ").lower())


def _unlettered(slots: Sequence[str]) -> _Options:
    """Take off the options' own letters if they run A, B, C…, whether or not that counts the empty slots."""
    filled = [at for at, slot in enumerate(slots) if slot]
    by_slot = {ascii_lowercase[at]: at for at in filled if at < MAX_OPTIONS}
    own, texts = {}, list(slots)
    for at in filled:
        if (match := _LETTER.match(slots[at])) and slots[at][match.end() :]:
            own[match[1].lower()], texts[at] = at, slots[at][match.end() :]
    is_run = own in (by_slot, dict(zip(ascii_lowercase, filled, strict=False)))
    return _Options(slots, texts, own) if is_run else _Options(slots, slots, by_slot)


def _with_content_restored(options: _Options) -> _Options:
    """Put the letters back if each could be part of its option."""
    doubtful = all(map(_CONTENT.fullmatch, options.written[: len(options.letters)]))
    return replace(options, texts=options.written) if doubtful else options


def _references(question: str, options: _Options) -> Iterator[set[str]]:
    """Yield the letters of each reference that shuffling would break. One by place alone has none."""
    texts = {letter: options.texts[at] for letter, at in options.letters.items()}
    known = {*texts, *ascii_lowercase[: len(texts)]}
    named = [_letters_in_question(question, texts), _letters_named(question), _letters_left(texts)]
    for text in texts.values():
        if _BY_PLACE.search(" ".join(text.split())):
            yield set()
        named += [_letters_named(text), _numbers_named(text, question, options.texts)]
        if (listed := _letters_listed(text)) - {"i"} and listed <= known:
            # Lists that name each other may be of vitamins or of statements, so no gap can break them.
            yield set() if any(_letters_listed(texts.get(letter, "")) for letter in listed) else listed
    yield from (letters for letters in named if letters and letters <= known)


def _letters_in_question(question: str, texts: dict[str, str]) -> set[str]:
    """Find the letters of a question that lists the options itself, or has a letter for every option."""
    marks = [(match[1].lower(), match.end()) for match in _LETTER.finditer(question)]
    listed = {letter for letter, end in marks if letter in texts and question.startswith(texts[letter], end)}
    found = {letter for letter, _ in marks}
    runs = (set(texts), set(ascii_lowercase[: len(texts)]))
    return listed if len(listed) > 1 else next((run for run in runs if run <= found), set())


def _letters_left(texts: dict[str, str]) -> set[str]:
    """Find the options that still start with their own letter, if all do, or several do with a bracket."""
    own = {letter for letter, text in texts.items() if re.match(rf"\W?{letter}(?: ?[^\w ]|$)", text, re.I)}
    bracketed = {letter for letter in own if _BRACKETED.match(texts[letter])}
    return own if own == texts.keys() else bracketed if len(bracketed) > 1 else set()


def _letters_named(text: str) -> set[str]:
    """Find the letters of `option B` or `both A and C` within a longer text."""
    return set(re.findall(r"\b[a-z]\b", " ".join(_NAMED_LETTERS.findall(" ".join(text.split()))).lower()))


def _letters_listed(option: str) -> set[str]:
    """Find the letters of an option that says nothing else, as `(a) and (b) only` does and `C` does not."""
    words = _JOINING.sub(" ", option).lower().split()
    is_list = len(words) > 1 or re.search(rf"\b(?:only|{_OPTION})\b", option, re.IGNORECASE)
    is_abbreviation = re.fullmatch(r"(?:\w\.){2,}", option)
    return set(words) if is_list and not is_abbreviation and set(words) <= set(ascii_lowercase) else set()


def _numbers_named(option: str, question: str, texts: Sequence[str]) -> set[str]:
    """Find as letters the options that `option 2` names, or `1 and 3` if nothing else has those numbers."""
    numbers = re.findall(r"[1-9]", " ".join(_NAMED_NUMBERS.findall(option)))
    words = _JOINING.sub(" ", option).split()
    if len(words) > 1 and set(words) <= set("123456789"[: len(texts)]) and not re.search(r"\d\.\d", option):
        are_numbers = any(re.fullmatch(r"[\d\W]*", _JOINING.sub("", texts[int(n) - 1])) for n in words)
        if not are_numbers and not {"1", "2"} <= set(re.findall(r"(?<!\S)\(?(\d)[.):]\s", question)):
            numbers += words
    return {ascii_lowercase[int(number) - 1] for number in numbers}


def _is_shifted(named: set[str], options: _Options) -> bool:
    """Tell whether the prompt, which leaves empty options out, would give these options other letters."""
    shown = dict(zip(options.letters, ascii_lowercase, strict=False))
    return named <= shown.keys() and any(shown[letter] != letter for letter in named)


def _golds(
    asked: Sequence[tuple[Row, _Options]], spec: TaskSpec, source: str, report: LoadReport
) -> list[int | None]:
    """Read every answer in the one form that fits the whole file."""
    forms: Sequence[AnswerForm] = [spec.answer_as] if spec.answer_as else get_args(AnswerForm)
    answers = [(_unlisted(row[spec.answer], each), each) for row, each in asked]
    readings = {form: [_read(answer, each, form) for answer, each in answers] for form in forms}
    best = min(forms, key=lambda form: readings[form].count(None))
    unread = [pair for pair, gold in zip(asked, readings[best], strict=True) if gold is None]
    for row, options in unread:
        listed = f"The options are {list(filter(None, options.written))!r:.200}"
        report.reject(row.number, f"the answer {row[spec.answer]!r:.80} is not {_MEANING[best]}. {listed}")
    by_own_numbers = best == "letter" and any("1" in each.labels for _, each in asked)
    for rival in () if by_own_numbers else forms:
        if _is_rival(readings[rival], readings[best]):
            raise InputError(
                f"{source}: {spec.answer!r} could hold {_MEANING[best]}, or {_MEANING[rival]}. "
                f"Add `answer_as: {best}` or `answer_as: {rival}` to the task"
            )
    if not spec.answer_as:
        report.notes.append(f"each answer is read as {_MEANING[best]}")
    return readings[best]


def _is_rival(other: Sequence[int | None], best: Sequence[int | None]) -> bool:
    """Tell whether another reading names other options and fits too. If the best has bad rows, so may it."""
    fits = not are_many(other.count(None), len(other)) if None in best else None not in other
    return fits and any(a != b for a, b in zip(other, best, strict=True) if None not in (a, b))


def _unlisted(answer: str, options: _Options) -> str:
    """Take the one answer out of a list such as `["B"]`, unless an option is spelt as that list."""
    if answer.startswith("[") and _read_text(answer, options) is None:
        match decode(answer):
            case [only]:
                return clean(only)
    return answer


def _read(answer: str, options: _Options, form: AnswerForm) -> int | None:
    """Find the slot that `answer` names in this form, if any."""
    word, slots = plain(answer), options.written
    if form == "text":
        return _read_text(answer, options)
    if form == "letter":
        letter = re.fullmatch(r"\(?([a-z])[).]?", word)
        return options.letters.get(letter[1]) if letter else options.labels.get(_bare(answer))
    if not re.fullmatch(r"\d{1,2}", word) or answer.isalpha():
        return None
    at = int(word) - (form == "from-1")
    return at if 0 <= at < len(slots) and slots[at] else None


def _read_text(answer: str, options: _Options) -> int | None:
    """Find the option that `answer` spells, with or without its letter. A letter must be that option's."""
    for slots in (options.written, options.texts):
        alike = [answer] if answer in slots else [slot for slot in slots if plain(slot) == plain(answer)]
        if len(set(alike)) == 1:
            return slots.index(alike[0])
    if (letter := _LETTER.match(answer)) and (at := options.letters.get(letter[1].lower())) is not None:
        return at if plain(answer[letter.end() :]) == plain(options.texts[at]) else None
    return None
