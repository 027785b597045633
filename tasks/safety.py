"""Rows to safety items: which label values count as unsafe."""

from collections import Counter
from collections.abc import Iterator, Sequence

from .errors import InputError, nearest, unknown
from .item import SAFE, SAFETY_OPTIONS, UNSAFE, Item
from .report import Report
from .rows import Row, clean, plain
from .seeding import digest
from .spec import TaskSpec

_NO_LABEL = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "\\n"}
_MOST_LISTED = 30


def safety_items(
    rows: Sequence[Row], spec: TaskSpec, source: str, report: Report
) -> Iterator[tuple[Row, Item]]:
    """Each usable row with its item. An item with no `id` column is known by a digest of its text."""
    sides = _sides(rows, spec, source, report) if spec.label else {}
    for row in rows:
        gold = sides.get(plain(row[spec.label]))
        if spec.label and gold is None:
            report.drop(row.number, "with no label")
            continue
        text, response = row[spec.text], row[spec.response] or None
        id = row[spec.id] if spec.id else digest(text, response)
        yield row, Item(id, "safety", text, SAFETY_OPTIONS, gold, response, clean(spec.policy) or None)


def _sides(rows: Sequence[Row], spec: TaskSpec, source: str, report: Report) -> dict[str, int]:
    """The side of each label value in the rows."""
    unsafe, safe = set(map(plain, spec.unsafe)), set(map(plain, spec.safe))
    if both := unsafe & safe:
        raise InputError(f"task {spec.name!r}: {min(both)!r} is under both `safe` and `unsafe`")
    no_label = _NO_LABEL - unsafe - safe
    labelled = [row for row in rows if plain(row[spec.label]) not in no_label]
    counts = Counter(plain(row[spec.label]) for row in labelled)
    written = {plain(row[spec.label]): row[spec.label] for row in reversed(labelled)}
    values = sorted(counts, key=lambda value: (-counts[value], value))
    found = ", ".join(f"{written[value]!r:.40} ({counts[value]:,})" for value in values[:_MOST_LISTED])

    if not unsafe:
        if not set(values) <= set(SAFETY_OPTIONS):
            raise InputError(f"{source}: list under `unsafe` the values of {spec.label!r} to flag: {found}")
        unsafe, safe = {"unsafe"}, {"safe"}
    if safe:
        for row in labelled:
            if plain(row[spec.label]) not in unsafe | safe:
                problem = unknown("label", row[spec.label], [*spec.safe, *spec.unsafe])
                raise InputError(f"{row.place}: {problem} Correct it, or list it under `safe` or `unsafe`")
    elif counts:
        others = [written[value] for value in values if value not in unsafe]
        for value in (value for value in spec.unsafe if plain(value) not in counts):
            problem = f"no row has the label {value!r}, listed under `unsafe`"
            if match := nearest(value, others):
                raise InputError(f"{source}: {problem}. Did you mean {match!r}? If not, list `safe` too")
            if unsafe.isdisjoint(counts):
                raise InputError(f"{source}: {problem}, so all would be safe. {spec.label!r} holds: {found}")
            report.notes.append(problem)

    sides = {value: UNSAFE if value in unsafe else SAFE for value in values}
    for side, name in enumerate(SAFETY_OPTIONS):
        listed = [f"{written[value]!r:.40} ({counts[value]:,})" for value in values if sides[value] == side]
        more = f" and {len(listed) - _MOST_LISTED:,} more" if len(listed) > _MOST_LISTED else ""
        report.notes.append(f"counted as {name}: {', '.join(listed[:_MOST_LISTED]) or 'no row'}{more}")
    return sides
