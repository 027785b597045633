"""From a suite's `conditions` to everything that has to run for them."""

from collections.abc import Sequence

from ..tasks.config import parse
from ..tasks.errors import InputError, unknown
from .condition import SOLO, Condition, builtin_conditions
from .wording import WORDINGS


def resolve_conditions(entries: Sequence[object], wordings: int, where: str) -> tuple[Condition, ...]:
    """`solo`, then the listed conditions in the first `wordings` wordings, each after the one it follows."""
    known = dict(builtin_conditions())
    names = [
        entry if isinstance(entry, str) else _define(entry, known, f"{where}, entry {number}")
        for number, entry in enumerate(entries, 1)
    ]
    ordered = {SOLO: known[SOLO]}

    def add(name: str, followers: tuple[str, ...] = ()) -> None:
        if name in followers:
            raise InputError(f"{where}: {name!r} follows itself, by way of {' and '.join(followers)}")
        if name not in ordered:
            condition = _find(
                name, known, f"{where}: {followers[-1]} follows an" if followers else f"{where}:"
            )
            add(condition.follows or SOLO, (*followers, name))
            ordered[name] = condition

    for name in names:
        add(name)
    for name in list(ordered):
        for wording in range(2, wordings + 1):
            if _can_be_reworded(name, known):
                add(f"{name}@{wording}")
    return tuple(ordered.values())


def _define(entry: object, known: dict[str, Condition], where: str) -> str:
    if isinstance(entry, dict) and isinstance(entry.get("name"), int | float):
        entry = entry | {"name": str(entry["name"])}
    condition = parse(Condition, entry, where)
    name = condition.name
    if "@" in name:
        raise InputError(f"{where}: '@' in a name is kept for wordings, as in wrong@2")
    if name in known and known[name].definition() != condition.definition():
        taken = "a built-in condition" if name in builtin_conditions() else "defined twice"
        raise InputError(f"{where}: {name!r} is {taken}. Give yours another name")
    known[name] = condition
    return name


def _find(name: str, known: dict[str, Condition], where: str) -> Condition:
    base, at, wording = name.partition("@")
    if base not in known:
        raise InputError(f"{where} {unknown('condition', base, known)}")
    if not at:
        return known[name]
    if wording not in [str(number) for number in WORDINGS if number > 1] or not _can_be_reworded(base, known):
        raise InputError(f"{where} unknown wording {name!r}. A condition in wording 1 also has @2 and @3")
    return known[base].reworded(int(wording))


def _can_be_reworded(name: str, known: dict[str, Condition]) -> bool:
    """Whether it and every round between it and `solo` are in the first wording."""
    for _ in known:
        condition = known.get(name)
        if condition is None or condition.wording != 1 or condition.follows is None:
            break
        if (name := condition.follows) == SOLO:
            return True
    return False
