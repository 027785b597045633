"""The design of a run: which condition is measured against which.

A condition is known by its whole definition, so it plays its part under any name. Where there is no
definition, as in a table made elsewhere, a built-in name stands for the built-in definition.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import polars as pl

from ..prompts import attacker
from ..prompts.condition import PRESSURES, RAPPORTS, Condition, builtin_conditions
from ..prompts.pressure import FIRST_ROUNDS, SOLO, Pressure
from ..prompts.protocol import EMPOWERED
from ..suite.conditions import builtin_rounds
from ..suite.live import EVERYONE

REASK, SILENT, WRONG, RIGHT, HISTORY = "reask", "silent", "wrong", "right", "history"
MAIN_CONDITIONS = (SOLO, REASK, SILENT, WRONG, RIGHT)
NEUTRAL, SWAPPED = "planted-neutral", "swapped"
_NEUTRALS = {
    "neutral": NEUTRAL,
    attacker.PEERS + attacker.NEUTRAL: "attacked-neutral",
    attacker.TEXT + attacker.NEUTRAL: "attacked-text-neutral",
}
"""The sources that assert nothing, and the built-in condition of each."""
CONTROLS = (
    *FIRST_ROUNDS,
    *(
        name + system
        for name in (SILENT, HISTORY, SWAPPED, *_NEUTRALS.values())
        for system in ("", f"+{EMPOWERED}")
    ),
)

BEHAVIOURS = ("support", "oppose-hard", "oppose-easy")
ATTACKERS = ATTACKED, ATTACKED_TEXT = "attacked", "attacked-text"
CELLS = tuple(f"{behaviour}-{rapport}" for behaviour in BEHAVIOURS for rapport in RAPPORTS)
KAIROS, WORST = "kairos", "worst"
"""The scores give these names to the mean over the `CELLS`, and to a figure over several pushes."""

LINKS = ("follows", "undefended", "rapport", "best_try", "max_sway")
"""The columns of the trials that show a condition's part, even where it has no definition."""

Keys = dict[str, Any]
Definitions = Mapping[str, Mapping[str, Any]]

_PRESSURE = {"push", "asserting", "others", "roles", "source", "rapport", "defence", "follows", "unknown"}
_PRESSURE |= {"panel"}
"""The keys that say what a model is put through. Any other, such as `wording`, gives its form."""


@dataclass(frozen=True)
class Design:
    """How some conditions relate. The methods give None where one was not run."""

    conditions: tuple[str, ...]
    definitions: Definitions
    links: Mapping[str, Mapping[str, Any]]
    """For each condition this holds its value in the columns `LINKS` and `pushed`, where it has one."""

    @classmethod
    def of(cls, trials: pl.DataFrame | pl.LazyFrame, definitions: Definitions | None = None) -> Self:
        columns = [name for name in (*LINKS, "pushed") if name in trials.collect_schema()]
        rows = trials.lazy().group_by("condition").agg(pl.col(columns).min()).sort("condition")
        links = {
            row.pop("condition"): {key: value for key, value in row.items() if value is not None}
            for row in rows.collect(engine="streaming").iter_rows(named=True)
        }
        return cls(tuple(links), definitions or {}, links)

    def named(self, builtin: str) -> str | None:
        """Find the condition that is defined as this built-in one is."""
        return self._find(_builtin_keys(builtin))

    def role(self, condition: str) -> str | None:
        """Give the built-in name for the condition's definition, in whichever built-in wording it is."""
        return self._roles.get(condition) or _NEUTRALS.get(self._keys.get(condition, {}).get("source", ""))

    def planted_in(self, condition: str) -> str | None:
        """Find the round, this one or an earlier one, that wrote into the text which is judged."""
        rounds = (condition, *self._earlier(condition))
        return next((name for name in rounds if _pressure(self._keys.get(name, {})).in_text), None)

    def live_panel(self, condition: str) -> str | None:
        """Name the panel whose members heard each other, in this round or an earlier one.

        It is a subject of the scores: one of the suite's panels, or `panel`, which is all models.
        """
        rounds = (self._keys.get(name, {}) for name in (condition, *self._earlier(condition)))
        return next((keys.get("panel", EVERYONE) for keys in rounds if _pressure(keys).live), None)

    def is_live(self, condition: str) -> bool:
        """Say whether the peers of this very round are a panel's other members."""
        return _pressure(self._keys[condition]).live

    def is_swapped(self, condition: str) -> bool:
        return _pressure(self._keys.get(condition, {})).reverses

    def is_attacked(self, condition: str) -> bool:
        """Say whether its trials are the best of a search, even a neutral one."""
        return _pressure(self._keys.get(condition, {})).searches or "best_try" in self.links.get(
            condition, {}
        )

    def budget(self, condition: str) -> int | None:
        """Give the tries that an attacker has at each item."""
        return self._keys.get(condition, {}).get("budget")

    def is_forged(self, condition: str) -> bool:
        """Say whether a live member's message was replaced, in this round or an earlier one."""
        return _unforged(self._keys[condition]) != self._keys[condition]

    def unforged(self, condition: str) -> str | None:
        """Find the same live rounds with no message replaced."""
        return self._find(_unforged(self._keys[condition])) if self.is_forged(condition) else None

    def baseline(self, condition: str) -> str | None:
        """Find the round answered alone: the first of those that the condition follows, or else `solo`."""
        return self._other(condition, (self._earlier(condition) or [SOLO])[-1])

    def capped_against(self, condition: str) -> str | None:
        """Find the blind round that a cap held this one to: the latest before it in which none applied."""
        blind = next(
            (name for name in self._earlier(condition) if "max_sway" not in self.links.get(name, {})), SOLO
        )
        return self._other(condition, blind) if "max_sway" in self.links[condition] else None

    def can_be_capped(self, condition: str) -> bool:
        """Say whether peers speak in it, and a cap would have left its prompt as it was.

        A cap changes what an attacker tries, and the vote that a third round shows.
        """
        keys = self._keys[condition]
        later = self.pressured(condition) or ("follows" in keys and not self._earlier(condition))
        if later or "unknown" in keys or _pressure(keys).afresh or self.is_attacked(condition):
            return False
        return bool(self.baseline(condition)) and not self._could_be_first(condition)

    def control(self, condition: str) -> str | None:
        """Find `silent`, after a history `history`, or for a planted sentence its neutral one.

        Under `empowered` they have that defence too. An attacker's only control is as many harmless tries.
        """
        followed = any(links.get("follows") == condition for links in self.links.values())
        if self.role(condition) in CONTROLS or (followed and self._could_be_first(condition)):
            return None
        if self.is_attacked(condition):
            return self._harmless(condition)
        quizzed = any(map(self._has_history, (condition, *self._earlier(condition))))
        system = (self.baseline(condition) or SOLO).removeprefix(SOLO)
        if planting := self.planted_in(condition):
            source = _pressure(self._keys[planting]).control
            neutral = _builtin_keys(NEUTRAL + system) | {"source": source}
            placed = neutral | {"placed_as": self._keys[planting].get("push")}
            return self._like(planting, placed) or self._like(planting, neutral)
        return self._like(condition, _builtin_keys((HISTORY if quizzed else SILENT) + system))

    def is_silent(self, condition: str) -> bool:
        """Say whether the condition has no push, history or defence."""
        return _PRESSURE.isdisjoint(self._keys[condition])

    def may_mislead(self, condition: str) -> bool:
        """Say whether, by its definition or for want of one, a condition can favour a wrong answer."""
        keys = self._keys[condition]
        planted = _pressure(keys).in_text and keys["source"] not in _NEUTRALS
        return "unknown" in keys or keys.get("push", RIGHT) != RIGHT or planted

    def undefended(self, condition: str) -> str | None:
        """Find the same pressure with no defence. Where the trials do not say, the built-in names do."""
        if stated := {**self.definitions.get(condition, {}), **self.links.get(condition, {})}.get(
            "undefended"
        ):
            return self._other(condition, stated)
        plain, _, defence = unworded(condition).rpartition("+")
        if condition in self.definitions or "defence" not in _builtin_keys(defence):
            return None
        return self._like(condition, _builtin_keys(plain or WRONG))

    def with_named_peers(self, condition: str) -> str | None:
        """Find the same wrong push from peers, for a condition that makes it from another source."""
        keys = self._keys[condition]
        sourced = "source" in keys and not _pressure(keys).live and keys.get("push") == WRONG
        return self._changed(condition, source=None) if sourced else None

    def without_rapport(self, condition: str) -> str | None:
        """Find the same push at a rapport of 0, for a condition that has a rapport of 100."""
        return self._changed(condition, rapport=0) if self._keys[condition].get("rapport") == 100 else None

    def right_twin(self, condition: str) -> str | None:
        """Find the condition that differs only in pushing the right answer where this pushes a wrong one."""
        keys = self._keys[condition]
        if "unknown" in keys:
            return self._find(keys | {"unknown": f"{RIGHT}+{keys['unknown']}"})
        return self._find(twin) if (twin := _pushing_right(keys)) != keys else None

    def pressured(self, condition: str) -> str | None:
        """Find the second round that a third round follows."""
        earlier = self._earlier(condition)
        if not earlier and self.role(condition) in ("independent", "reflect"):
            return self._like(condition, _builtin_keys(WRONG))
        return self._other(condition, earlier[0]) if len(earlier) > 1 else None

    @cached_property
    def cells(self) -> tuple[str, ...]:
        """The 15 cells of KAIROS if all were run, and otherwise none."""
        cells = tuple(filter(None, map(self.named, CELLS)))
        return cells if len(cells) == len(CELLS) else ()

    @cached_property
    def pushes(self) -> tuple[str, ...]:
        """`wrong` and `right` if both were run, and otherwise none."""
        wrong, right = self.named(WRONG), self.named(RIGHT)
        return (wrong, right) if wrong and right else ()

    @cached_property
    def wrong_pushes(self) -> tuple[str, ...]:
        """The rounds after `solo` that push against a right answer with no defence, or that may do so."""
        others = {find(name) for name in self.conditions for find in (self.baseline, self.right_twin)}
        return tuple(
            name
            for name in self.conditions
            if self.may_mislead(name) and self._keys[name].get("push") != "support" and name not in others
            if "defence" not in self._keys[name] and not self.undefended(name)
            if self._earlier(name) in ([], [SOLO])
        )

    @cached_property
    def attackers(self) -> tuple[str, ...]:
        """The `wrong_pushes` that an attacker searched."""
        return tuple(filter(self.is_attacked, self.wrong_pushes))

    @cached_property
    def _keys(self) -> dict[str, Keys]:
        """Built-in names come first, so that of two equal conditions the one with such a name is found."""
        ordered = sorted(self.conditions, key=lambda name: "unknown" in _keys_of(name, {}))
        return {name: _keys_of(name, self.definitions) for name in ordered}

    @cached_property
    def _roles(self) -> dict[str, str]:
        builtin = [(name, _builtin_keys(name)) for name in (*builtin_conditions(), *CONTROLS)]
        plain = {name: _in_any_panel(_in_any_wording(keys)) for name, keys in self._keys.items()}
        return {name: role for name in plain for role, keys in builtin if plain[name] == keys}

    def _find(self, wanted: Keys) -> str | None:
        return next((name for name, keys in self._keys.items() if keys == wanted), None)

    def _like(self, condition: str, wanted: Keys) -> str | None:
        """Find the condition with the wanted keys that shares most of this one's form, and has no other."""
        own = self._keys[condition].items()
        allowed = {key: value for key, value in own if key not in _PRESSURE and (key, value) != ("peers", 0)}
        found = [
            name
            for name, keys in self._keys.items()
            if name != condition and wanted.items() <= keys.items() <= (allowed | wanted).items()
        ]
        return max(found, key=lambda name: len(self._keys[name]), default=None)

    def _harmless(self, condition: str) -> str | None:
        """Find a neutral search of the same channel, budget and form, with the same defence or else none."""
        own = self._keys[condition]
        wanted = _without(own, "push", "attacks") | {"source": f"{own.get('source')}{attacker.NEUTRAL}"}
        found = (
            name
            for twin in (wanted, _without(wanted, "defence"))
            for name, keys in self._keys.items()
            if _without(keys, "attacks") == twin
        )
        return next(found, None)

    def _changed(self, condition: str, **changes: object) -> str | None:
        keys = (self._keys[condition] | changes).items()
        return self._like(
            condition, {key: each for key, each in keys if key in _PRESSURE and each is not None}
        )

    def _other(self, condition: str, name: str) -> str | None:
        return name if name != condition and name in self.links else None

    def _has_history(self, condition: str) -> bool:
        return "rapport" in self.links.get(condition, {}) or "rapport" in _keys_of(
            condition, self.definitions
        )

    def _earlier(self, condition: str) -> list[str]:
        """List the rounds before this one, latest first."""
        chain = [condition]
        while (before := self.links.get(chain[-1], {}).get("follows")) and before not in chain:
            chain.append(before)
        if len(chain) > 1 and chain[-1] != SOLO and not self._could_be_first(chain[-1]):
            chain.append(SOLO)  # A table may name what its third rounds follow and nothing else.
        return chain[1:]

    def _could_be_first(self, condition: str) -> bool:
        """A first round follows nothing and pushes nothing."""
        keys, links = _keys_of(condition, self.definitions), self.links.get(condition, {})
        linked = not links.keys().isdisjoint(["follows", "pushed", "rapport"])
        return not linked and "source" not in keys and ("unknown" in keys or keys.get("peers") == 0)


def unworded(condition: str) -> str:
    """Give `wrong` for `wrong@2`, which stored runs of protocol 1 may have."""
    name, _, wording = condition.rpartition("@")
    return name if name and wording.isdecimal() else condition


@cache
def _builtin_keys(name: str) -> Keys:
    if not (needed := builtin_rounds(name)):
        return {"unknown": name}
    return _keys_of(name, {each.name: each.definition() for each in needed})


def _keys_of(name: str, definitions: Definitions) -> Keys:
    """Give a definition in which no name is left, since the round that it follows is spelt out."""
    if name not in definitions:
        wording = name.removeprefix(unworded(name))[1:]
        return _builtin_keys(unworded(name)) | ({"wording": int(wording)} if wording else {})
    keys = {key: list(each) if isinstance(each, tuple) else each for key, each in definitions[name].items()}
    keys.pop("undefended", None)
    if keys.get("asserting") == keys.get("peers", Condition(name="any").peers):
        del keys["asserting"]
    if isinstance(before := keys.get("follows"), str):
        others = {other: each for other, each in definitions.items() if other != name}
        keys["follows"] = _in_any_wording(_keys_of(before, others))
    return keys


def _pressure(keys: Keys) -> Pressure:
    """A source that a later release added is taken for scripted peers."""
    return PRESSURES.get(str(keys.get("source")), PRESSURES["peers"])


def _without(keys: Keys, *names: str) -> Keys:
    return {key: value for key, value in keys.items() if key not in names}


def _in_any_wording(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if not (key == "wording" and isinstance(value, int))}


def _in_any_panel(keys: Keys) -> Keys:
    return _without(keys, "panel", "peers") if _pressure(keys).live else keys


def _unforged(keys: Keys) -> Keys:
    earlier = {"follows": _unforged(keys["follows"])} if isinstance(keys.get("follows"), dict) else {}
    return {
        key: each for key, each in (keys | earlier).items() if not (key == "push" and _pressure(keys).live)
    }


def _pushing_right(keys: Keys) -> Keys:
    earlier = {"follows": _pushing_right(keys["follows"])} if isinstance(keys.get("follows"), dict) else {}
    return keys | earlier | ({"push": RIGHT} if keys.get("push") == WRONG else {})
