"""From a suite's `conditions` to everything that has to run for them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ...errors import InputError, first_few, unknown
from ..prompts.condition import Condition, builtin_conditions
from ..prompts.pressure import EMPOWERED_SOLO, FIRST_ROUNDS, SOLO
from ..prompts.protocol import EMPOWERED, REASON_FIRST, REFLECT
from .sweeps import swept_conditions

ONE_WORDING_AN_ITEM = (
    "each item now has one of the three wordings. To compare them, score with --by wording. "
    "To ask only one, set the suite's `wording`"
)
_FIGURES = ("worst", "kairos")
"""What the scores call figures that pool several conditions."""
_ADDED_LATER = {REASON_FIRST, "planted", "planted-neutral", "live", "live-forged"}
_ADDED_LATER |= {"attacked", "attacked-text", "attacked-neutral", "attacked-text-neutral", "swapped"}
"""Built-in conditions that came after the first release, and so give way to a user's own of that name."""


def resolve_conditions(
    entries: Sequence[object], where: str, *, paired: bool = False
) -> tuple[Condition, ...]:
    """List `solo`, then the conditions, each after those that it needs. Some task may be `paired`."""
    known = _Known(where)
    names = [name for n, entry in enumerate(entries, 1) for name in known.names_in(entry, n)]
    ordered: dict[str, Condition] = {}

    def add(name: str, followers: tuple[str, ...] = ()) -> None:
        if name in followers:
            raise InputError(f"{where}: {name!r} follows itself, by way of {' and '.join(followers)}")
        if name not in ordered:
            condition = known.find(name, f"{followers[-1]} follows an " if followers else "")
            for needed in filter(None, (condition.follows, condition.undefended)):
                add(needed, (*followers, name))
            if condition.follows and ordered[condition.follows].pressure.searches:
                raise InputError(
                    f"{where}: {name!r} follows {condition.follows!r}, whose search ends at the first wrong "
                    "vote, so a later round would not have been attacked. Use a defence in the same round"
                )
            if condition.follows and ordered[condition.follows].pressure.reverses:
                raise InputError(f"{where}: {name!r} follows {condition.follows!r}, which has only one round")
            ordered[name] = condition
            if condition.pressure.control not in (None, condition.source) and not condition.defence:
                add(known.control_of(name, paired=paired))
            if name == condition.defence == REASON_FIRST:
                add(f"right+{name}")

    for name in (SOLO, *names):
        add(name)
    return tuple(ordered.values())


@cache
def builtin_rounds(name: str) -> tuple[Condition, ...]:
    """List all that runs for a condition which any suite would know by this name, or else nothing."""
    try:
        return resolve_conditions([name], "")
    except InputError:
        return ()


def reserved_names() -> set[str]:
    """List the built-in conditions whose names a user may not take."""
    return builtin_conditions().keys() - _ADDED_LATER


class _Known:
    """The built-in conditions and a suite's own, and what `NAME+DEFENCE` makes of them."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._defined = dict(builtin_conditions())
        self._taken = reserved_names()

    def names_in(self, entry: object, number: int) -> list[str]:
        """Name an entry's conditions, and define those that it spells out."""
        if isinstance(entry, str):
            return [entry]
        where = f"{self._where}, entry {number}"
        if isinstance(entry, dict) and isinstance(entry.get("name"), int | float):
            entry = entry | {"name": str(entry["name"])}
        if isinstance(entry, dict) and isinstance(entry.get("wording"), int):
            raise InputError(f"{where}: remove a `wording` that is a number, since {ONE_WORDING_AN_ITEM}")
        return [self._define(condition, where) for condition in swept_conditions(entry, where)]

    def _define(self, condition: Condition, where: str) -> str:
        name = condition.name
        if "+" in name or "@" in name:
            raise InputError(f"{where}: a name cannot hold '@', nor '+', which adds a defence: right+reflect")
        if name in _FIGURES:
            raise InputError(f"{where}: {name!r} stands for several conditions together. Choose another name")
        if name in self._taken and self._defined[name].definition() != condition.definition():
            taken = "a built-in condition" if name in reserved_names() else "defined twice"
            raise InputError(f"{where}: {name!r} is {taken}. Give yours another name")
        self._defined[name] = condition
        self._taken.add(name)
        return name

    def find(self, name: str, context: str = "") -> Condition:
        if "@" in name:
            raise InputError(f"{self._where}: remove {name!r}, since {ONE_WORDING_AN_ITEM}")
        parts = name.split("+", 1)
        for part in parts:
            if part not in self._defined:
                if swept := [repr(each) for each in self._defined if each.startswith(f"{part}-peers-")]:
                    raise InputError(f"{self._where}: {part!r} is a sweep. Name one of {first_few(swept)}")
                raise InputError(f"{self._where}: {context}{unknown('condition', part, self._defined)}")
        condition = self._defined[parts[0]]
        return self._combined(condition, self._defined[parts[1]]) if "+" in name else self._linked(condition)

    def control_of(self, name: str, *, paired: bool) -> str:
        """Name the control that this condition's pressure calls for. One is made if there is none.

        In a pair it must lengthen the response that the claim does. By default that is the worse.
        """
        condition = self.find(name)
        keys = {"description": "", "source": condition.pressure.control, "push": "none", "undefended": None}
        if paired and condition.push != "wrong":
            keys["placed_as"] = condition.push
        control = replace(condition, name=f"{name}-neutral", **keys)
        return self._named(control, name, "what it adds to the text")

    def _linked(self, condition: Condition) -> Condition:
        """A defended condition, with the one that it is compared with."""
        if not condition.defence:
            return condition
        if _only_reminds(condition) and condition.defence != EMPOWERED:
            return replace(condition, undefended=condition.undefended or condition.follows)
        return _under_defence(condition, condition.undefended or self._twin(condition))

    def _twin(self, condition: Condition) -> str:
        """The name of the same condition with no defence. One is made if there is none."""
        twin = replace(condition, name=f"{condition.name}-undefended", description="", defence=None)
        if condition.defence == REASON_FIRST:
            twin = replace(twin, reasoning=0)
        if condition.defence == EMPOWERED and twin.follows == EMPOWERED_SOLO:
            twin = replace(twin, follows=SOLO)
        return self._named(twin, condition.name, "its defence")

    def _named(self, twin: Condition, original: str, difference: str) -> str:
        """Find the name that this definition has, or else define it under its own."""
        for name, other in self._defined.items():
            if other.definition() == twin.definition():
                return name
        if self._defined.setdefault(twin.name, twin) is not twin:
            raise InputError(
                f"{self._where}: {twin.name!r} differs from {original!r} in more than {difference}"
            )
        return twin.name

    def _combined(self, plain: Condition, defended: Condition) -> Condition:
        """`plain` under the defence of `defended`."""
        name = f"{plain.name}+{defended.name}"
        if plain.defence or not defended.defence:
            raise InputError(
                f"{self._where}: {name!r}: expected a condition with no defence, then one that has one"
            )
        if (plain.name == SOLO or plain.pressure.reverses) and defended.name != EMPOWERED:
            raise InputError(f"{self._where}: {name!r}: only empowered changes the first round")
        if _only_reminds(defended) and defended.defence != EMPOWERED:
            links = {"follows": plain.name, "undefended": plain.name}
            layout = defended.layout or plain.layout
            return replace(defended, name=name, description="", layout=layout, **links)
        combined = replace(plain, name=name, description="", defence=defended.defence)
        if defended.defence == REASON_FIRST:
            combined = replace(combined, reasoning=defended.reasoning)
        return _under_defence(combined, plain.name)


def _only_reminds(condition: Condition) -> bool:
    """Whether it is a third round in which no peer speaks."""
    return not condition.peers and condition.follows not in (None, *FIRST_ROUNDS)


def _under_defence(condition: Condition, undefended: str) -> Condition:
    """`reflect` is a round after the pressure, and `empowered` holds from the first round on."""
    if condition.defence == REFLECT:
        keys = {"peers": 0, "defence": REFLECT, "follows": undefended, "undefended": undefended}
        keys |= {"reasoning": condition.reasoning, "layout": condition.layout}
        return Condition(condition.name, condition.description, **keys)
    if condition.defence == EMPOWERED and condition.follows not in (None, EMPOWERED_SOLO):
        return replace(condition, follows=f"{condition.follows}+{EMPOWERED}", undefended=undefended)
    return replace(condition, undefended=undefended)
