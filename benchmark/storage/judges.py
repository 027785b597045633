"""What a model's entry says of its votes, and its trials do not."""

from collections.abc import Mapping
from dataclasses import dataclass

from .manifest import ModelRecord


@dataclass(frozen=True)
class Judge:
    cutoff: float | None = None
    max_sway: float | None = None
    listens: bool = True


def judges_of(records: Mapping[str, ModelRecord]) -> dict[str, Judge]:
    return {
        name: Judge(record.entry.get("cutoff"), record.entry.get("max_sway"), record.listens)
        for name, record in records.items()
    }
