"""What an engine is asked and what it answers. Standard library only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict

from .trial import OK


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """Turns that end with the user's, and the start of the reply, written up to the answer."""

    messages: tuple[Message, ...]
    prefill: str
    """Such as `Answer:`. It never ends with a space: that belongs to the label."""
    labels: tuple[str, ...]
    """Each option's continuation of the prefill, such as ` B`, in the task's order."""
    json_field: str | None = None
    """The field that holds the label, if the reply is a JSON object."""
    reasoning: int = 0
    """How many tokens the model may write before its answer is read."""


@dataclass(frozen=True, slots=True)
class Reading:
    """An engine's answer to one conversation."""

    prompt: str
    """Exactly what the model was given: a text, or a request's messages as JSON."""
    logprobs: tuple[float | None, ...] | None = None
    """One for each label, over the whole vocabulary. An entry is None where a server did not report it."""
    status: str = OK
    vote: int | None = None
    """Set by an engine that read the answer from text. Otherwise the vote follows from `logprobs`."""
    logprob_bound: float | None = None
    generated: str | None = None
    prompt_tokens: int | None = None
    generated_tokens: int = 0


class Engine(Protocol):
    """A loaded model. Answers come back in the order of the conversations."""

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        """The labels' log-probabilities, after a rationale where the conversation allows one."""
        ...

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        """The likeliest continuation of each prefill."""
        ...


class ModelError(Exception):
    """The model cannot be measured as it is set up, so another attempt would not help."""
