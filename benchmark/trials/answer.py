"""One request to a model with its answer, which is stored before its trial or its turn is."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from ...seeding import digest
from ..prompts.conversation import Conversation
from .engine import Reading


@dataclass(frozen=True)
class Answer:
    """One request's answer. With `max_tokens` a text was asked for, which is the reading's `generated`."""

    conversation: Conversation
    max_tokens: int | None
    reading: Reading

    def as_json(self) -> str:
        return json.dumps(asdict(replace(self, conversation=replace(self.conversation, quoted=()))))

    @classmethod
    def from_json(cls, line: str | bytes) -> Self:
        keys = _with_tuples(json.loads(line))
        keys["reading"]["restated"] = bool(keys["reading"]["restated"])  # One without it had another reader.
        return cls(Conversation(**keys["conversation"]), keys["max_tokens"], Reading(**keys["reading"]))


def question_key(conversation: Conversation, max_tokens: int | None) -> str:
    """Digest all that a model is asked in one request."""
    asked = conversation.messages, conversation.prefill, conversation.words, conversation.reasoning
    return digest(*asked, conversation.labels, max_tokens)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
