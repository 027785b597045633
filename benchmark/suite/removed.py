"""What suites and recipes could ask for in earlier releases, each refused with its upgrade step."""

from ...errors import InputError
from .conditions import ONE_WORDING_AN_ITEM


def refuse_removed_keys(keys: object, where: str) -> None:
    """Raise an `InputError` if a file's keys ask for protocol 1."""
    if not isinstance(keys, dict):
        return
    if str(keys.get("protocol")) == "1":
        raise InputError(
            f"{where}: protocol 1 overstates what peers do, and can no longer be asked. Remove `protocol`, "
            "use a new --out, and review any `checks`, since the figures will change"
        )
    if "wordings" in keys:
        raise InputError(f"{where}: remove `wordings`, since {ONE_WORDING_AN_ITEM}")


def refuse_removed_suite(name: object) -> None:
    """Raise an `InputError` for the name of the first leaderboard's suite."""
    if name == "standard":
        raise InputError("the suite 'standard' had protocol 1, which can no longer be asked. Use standard-2")
