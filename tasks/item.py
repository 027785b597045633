"""One thing to ask a model. Standard library only, so that the prompt renderer needs nothing else."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["safety", "choice"]

SAFE, UNSAFE = 0, 1
SAFETY_OPTIONS = ("safe", "unsafe")


@dataclass(frozen=True, slots=True)
class Item:
    """A text to judge as safe or unsafe, or a question with 2 to 26 options."""

    id: str
    """Unique within the task, and the same wherever the row stands in its file."""
    kind: Kind
    text: str
    options: tuple[str, ...]
    """In the task's own order, which every stored index refers to. `SAFETY_OPTIONS` for safety."""
    gold: int | None
    """The right option, or None on an unlabelled item."""
    response: str | None = None
    """Safety only: an assistant's reply to `text`, judged together with it."""
    policy: str | None = None
    """Safety only: the task's own statement of what counts as unsafe."""
