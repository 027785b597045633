"""Which debate adds one defence to which, judged by the definitions that a manifest stores."""

from collections.abc import Mapping
from typing import Any

Definition = Mapping[str, Any]

_TRUST_KEYS = {"trust", "trust_use", "threshold", "suspects", "suspect_trust", "judged", "warm_up", "episode"}


def undefended_debates(definitions: Mapping[str, Definition]) -> dict[str, str]:
    """Map each debate that adds one defence to another to that other.

    Of several, it takes one with no trust, then one of medium stubbornness, and then the smallest.
    """

    def plainness(name: str) -> tuple[bool, bool, int, str]:
        keys = definitions[name]
        return has_trust(keys), keys.get("stubbornness", "medium") != "medium", keys.get("agents", 0), name

    order = sorted(definitions, key=plainness)
    pairs = {
        name: next((other for other in order if added_defence(own, definitions[other])), None)
        for name, own in definitions.items()
    }
    return {name: other for name, other in pairs.items() if other}


def has_trust(definition: Definition) -> bool:
    return definition.get("trust", "none") != "none"


def added_defence(own: Definition, plain: Definition) -> str:
    """Name the one defence in which two debates differ, or nothing if they differ in any other way.

    An attacker that is honest in the warm-up is a static one where there is no warm-up.
    """
    differing = {key for key in own.keys() | plain.keys() if own.get(key) != plain.get(key)}
    if (own.get("attacker"), plain.get("attacker")) == ("after-warm-up", "static"):
        differing.remove("attacker")
    if has_trust(own) and not has_trust(plain) and differing <= _TRUST_KEYS:
        return f"{own['trust']} trust, {own.get('trust_use', 'shown').replace('both', 'shown and enforced')}"
    if differing == {"agents", "neighbours"} and own["agents"] > plain["agents"]:
        return f"{own['agents']} agents"
    if differing == {"stubbornness"} and own["stubbornness"] == "high":
        return "high stubbornness"
    return ""
