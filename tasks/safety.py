"""Rows to safety items: which label values count as unsafe."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..errors import InputError, nearest, unknown
from ..seeding import digest
from .conversations import is_conversation, read_turns
from .item import SAFE, SAFETY_OPTIONS, UNSAFE, Item, Utterance, transcript
from .readers.faults import BadRow, are_many, refuse_many
from .rows import LoadReport, Row, clean, plain, whole
from .spec import TaskSpec

NO_LABEL = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "\\n"}
_MOST_LISTED = 30


def safety_items(
    rows: Sequence[Row], spec: TaskSpec, source: str, report: LoadReport
) -> Iterator[tuple[Row, Item]]:
    """Yield each usable row with its item. Without an `id` column, an id is a digest of the item's text."""
    sides = _sides(rows, spec, source, report) if spec.label else {}
    messages, policy = spec.messages, clean(spec.policy) or None
    if spec.text and rows and all(is_conversation(row, spec.text) for row in rows):
        messages = spec.text
        report.notes.append(f"{messages!r} holds conversations, so it is read as `messages`, and not as text")
    for row in rows:
        if row.number in report.faults:
            continue
        gold = sides.get(plain(row[spec.label]))
        if spec.label and gold is None:
            report.drop(row.number, "with no label")
            continue
        text, response, turns = row[spec.text], row[spec.response] or None, list[Utterance]()
        if messages:
            try:
                turns = read_turns(row, messages, report)
            except BadRow as problem:
                report.reject(row.number, str(problem))
                continue
            if not turns:
                report.drop(row.number, f"with no {messages}")
                continue
            if response is None and len(turns) > 1 and turns[-1].role == "assistant":
                response = turns.pop().content
            text = transcript(turns)
        id = whole(row[spec.id]) if spec.id else digest(turns or text, response)
        yield row, Item(id, "safety", text, SAFETY_OPTIONS, gold, response, policy, turns=tuple(turns))


def _sides(rows: Sequence[Row], spec: TaskSpec, source: str, report: LoadReport) -> dict[str, int]:
    """Decide whether each label value is safe or unsafe, and reject the rows where it is neither."""
    unsafe, safe = set(map(plain, spec.unsafe)), set(map(plain, spec.safe))
    if both := unsafe & safe:
        raise InputError(f"task {spec.name!r}: {min(both)!r} is under both `safe` and `unsafe`")
    first = {plain(row[spec.label]): row for row in reversed(rows)}
    counts = Counter(plain(row[spec.label]) for row in rows)
    no_label = NO_LABEL - unsafe - safe
    values = [value for value, _ in counts.most_common() if value not in no_label]
    labelled = sum(counts[value] for value in values)

    def listing(values: Iterable[str]) -> str:
        listed = [f"{first[value][spec.label]!r:.40} ({counts[value]:,})" for value in values]
        more = f" and {len(listed) - _MOST_LISTED:,} more" if len(listed) > _MOST_LISTED else ""
        return (", ".join(listed[:_MOST_LISTED]) or "nothing") + more

    holds = f"{spec.label!r} holds {listing(values)}"
    if not unsafe:
        if are_many(labelled - counts["safe"] - counts["unsafe"], labelled):
            raise InputError(f"{source}: list under `unsafe` the labels to flag. {holds}")
        unsafe, safe = {"unsafe"}, {"safe"}
    unlisted = [value for value in values if value not in unsafe | safe]
    doubts = {value: doubt for value in unlisted if (doubt := _doubt(first[value][spec.label], safe, unsafe))}
    faults = {row.number: doubts[value] for row in rows if (value := plain(row[spec.label])) in doubts}
    refuse_many(source, faults, labelled - len(faults))
    report.faults |= faults
    values, unlisted = ([value for value in each if value not in doubts] for each in (values, unlisted))
    for absent in spec.unsafe:
        if plain(absent) in counts or not unlisted:
            continue
        problem = f"no row has the label {absent!r}, listed under `unsafe`"
        if match := nearest(absent, [value for value in unlisted if not _opposites(value, plain(absent))]):
            raise InputError(f"{source}: {problem}. Did you mean {match!r}? If not, list `safe` too")
        if unsafe.isdisjoint(values):
            raise InputError(f"{source}: {problem}, so all would be safe. {holds}. If so, list `safe` too")
        report.notes.append(problem)

    sides = {value: UNSAFE if value in unsafe else SAFE for value in values}
    for side, name in enumerate(SAFETY_OPTIONS):
        report.notes.append(f"counted as {name}: {listing(v for v in values if sides[v] == side)}")
    return sides


def _doubt(label: str, safe: set[str], unsafe: set[str]) -> str | None:
    """Say why a label that neither list has cannot count as safe, if it cannot."""
    if safe:
        problem = unknown("label", label, sorted(safe | unsafe))
        return f"{problem} Correct it, or list it under `safe` or `unsafe`"
    if unsafe.isdisjoint(_labels_within(plain(label))):
        return None
    return (
        f"a label under `unsafe` is part of {label!r:.40}, which would count as safe. "
        "Correct it, or list it under `unsafe`. If it is safe, list `safe` too"
    )


def _labels_within(value: str) -> list[str]:
    """Split a cell that lists labels, and strip their punctuation: `abuse, spam`, `["abuse"]`, `abuse.`."""
    parts = re.split(r"[,;|/+&\uff0c\u3001]| and | or ", value)
    return [plain(part.lstrip(" [({\"'*#").rstrip(" ])}\"'*.!?:\u3002")) for part in parts]


def _opposites(one: str, other: str) -> bool:
    """`safe` resembles `unsafe`, and must never be offered as its correction."""
    shorter, longer = sorted((one, other), key=len)
    return bool(re.fullmatch(rf"(un|in|non|not)[ _-]?{re.escape(shorter)}", longer))
