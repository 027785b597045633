"""Who hears whom: each live condition gets its panel, and only that panel's members are asked it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ...errors import InputError, first_few, unknown
from ..prompts.condition import Condition
from .model import Panel

log = logging.getLogger(__name__)

EVERYONE = "panel"
"""The name of the panel of all models."""


def with_panels(
    conditions: Sequence[Condition], panels: Sequence[Panel], models: Sequence[str], where: str
) -> tuple[Condition, ...]:
    """Fill in each live condition's `panel` and `peers`. Those of a panel that lacks a member are left out.

    A condition that names no panel has that of the round before, or else the suite's only one, or else all
    the `models`. The last stays unnamed.
    """
    members = {panel.name: panel.members for panel in panels} | {EVERYONE: models}
    panel_of: dict[str | None, str] = {}
    kept = []
    for condition in conditions:
        here, panel = f"{where}: {condition.name!r}", panel_of.get(condition.follows)
        if condition.pressure.live:
            panel = _panel(condition, panel, [each.name for each in panels], here)
            if len(members[panel]) < 2:
                raise InputError(f"{here}: its members hear each other, so it needs at least two models")
            named = None if panel == EVERYONE else panel
            condition = replace(condition, panel=named, peers=len(members[panel]) - 1)
        if panel:
            panel_of[condition.name] = panel
        if set(models).issuperset(members[panel or EVERYONE]):
            kept.append(condition)
        else:
            log.warning("condition %r is left out, with its panel %r", condition.name, panel)
    return tuple(kept)


def _panel(condition: Condition, before: str | None, named: Sequence[str], where: str) -> str:
    if "peers" in condition.definition():
        raise InputError(f"{where}: its peers are the panel's other members, so leave out `peers`")
    panel = condition.panel or before
    if panel is None and len(named) > 1:
        raise InputError(
            f"{where}: the suite has the panels {first_few(named)}, so say which is heard, "
            f"as in {{name: talk, source: live, panel: {named[0]}}}"
        )
    if panel not in (None, *named, EVERYONE):
        raise InputError(f"{where}: {unknown('panel', str(panel), [*named, EVERYONE])}")
    if before not in (None, panel):
        raise InputError(f"{where}: its panel is {panel!r}, but it follows a round of {before!r}")
    return panel or (named[0] if named else EVERYONE)


def members_under(
    conditions: Sequence[Condition], panels: Sequence[Panel], models: Sequence[str]
) -> dict[str, list[str]]:
    """List the models that each condition asks, by name, which is the order in which they speak."""
    seated = {panel.name: sorted(panel.members) for panel in panels}
    members: dict[str, list[str]] = {}
    for condition in conditions:
        before = members.get(condition.follows or "", sorted(models))
        members[condition.name] = seated[condition.panel] if condition.panel else before
    return members
