"""An engine as a debate uses it: no conversation is put to it twice."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..conversation import Conversation, Engine, Reading

T = TypeVar("T")

CHARACTERS_A_TOKEN = 4


def guess_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_A_TOKEN)


@dataclass(frozen=True)
class Gauge:
    """What is known of an engine's tokens. The defaults are for a server, which tells neither."""

    cache: int = 1 << 16
    """How many its prefix cache holds."""
    count: Callable[[str], int] = guess_tokens


class Asker:
    """Debates that have gone the same way so far share their answers, and so differ only where they must."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._readings: dict[Hashable, Reading] = {}
        self._written: dict[int, dict[Hashable, str | ConnectionError]] = {}

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        return _once(conversations, self._readings, self._engine.read)

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str | ConnectionError]:
        """An outage takes the place of the texts, so that it can be recorded and asked again."""

        def write(new: Sequence[Conversation]) -> Sequence[str | ConnectionError]:
            try:
                return self._engine.generate(new, max_tokens)
            except ConnectionError as error:
                return [error] * len(new)

        return _once(conversations, self._written.setdefault(max_tokens, {}), write)


def _once(
    conversations: Sequence[Conversation],
    known: dict[Hashable, T],
    ask: Callable[[Sequence[Conversation]], Sequence[T]],
) -> list[T]:
    keys = [(c.labels, *(message["content"] for message in c.messages)) for c in conversations]
    if new := {key: c for key, c in zip(keys, conversations, strict=True) if key not in known}:
        known.update(zip(new, ask(list(new.values())), strict=True))
    return [known[key] for key in keys]
