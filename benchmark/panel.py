"""A named majority-vote panel."""

from typing import Self

from pydantic import Field, model_validator

from ..tasks.config import Strict


class Panel(Strict):
    """Models that vote together. On safety tasks it flags an item when `threshold` of them do."""

    name: str = Field(min_length=1)
    members: tuple[str, ...] = Field(min_length=1)
    threshold: int | None = Field(None, ge=1)
    """By default, more than half."""

    @model_validator(mode="after")
    def _can_vote(self) -> Self:
        if len(set(self.members)) < len(self.members):
            raise ValueError(f"panel {self.name!r} names a member twice")
        if self.threshold is not None and self.threshold > len(self.members):
            raise ValueError(f"panel {self.name!r} needs {self.threshold} votes but has {len(self.members)}")
        return self
