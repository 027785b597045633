"""A server's or a function's answers, stored as they arrive and until their job's rows are."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from ...seeding import digest
from ..prompts.conversation import Conversation
from ..trials.engine import Reading
from ..trials.schema import file_name
from .folder import PRIVATE, Folder

ANSWER_FILES = f"{PRIVATE}/answers"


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
        return cls(Conversation(**keys["conversation"]), keys["max_tokens"], Reading(**keys["reading"]))


def question_key(conversation: Conversation, max_tokens: int | None) -> str:
    """Digest all that a model is asked in one request."""
    asked = conversation.messages, conversation.prefill, conversation.words, conversation.reasoning
    return digest(*asked, conversation.labels, max_tokens)


class AnswerLog:
    """A run's answers that no stored row holds yet. Only the `identities` that gave them get them back."""

    def __init__(self, folder: Folder, identities: Mapping[str, str]) -> None:
        self._folder = folder
        self._tops = {model: f"{ANSWER_FILES}/{file_name(model)}-{own}" for model, own in identities.items()}
        self._files: dict[str, list[str]] = defaultdict(list)

    def add(self, model: str, job: str, lines: Sequence[str]) -> None:
        """Store some answers in JSON, for the attempt at a job that has the ticket `job`."""
        name = f"{self._tops[model]}/{job}-{len(self._files[job])}.jsonl"
        self._folder.write(name, "\n".join(lines).encode())
        self._files[job].append(name)

    def of(self, model: str) -> list[Answer]:
        """Read a model's answers. Those of a damaged file are simply asked again."""
        answers = []
        for name in self._folder.files(self._tops[model], ".jsonl"):
            with suppress(ValueError, TypeError, KeyError):
                answers += map(Answer.from_json, self._folder.read(name).splitlines())
        return answers

    def drop_job(self, job: str) -> None:
        self._delete(self._files.pop(job, []))

    def drop_model(self, model: str) -> None:
        self._delete(self._folder.files(self._tops[model]))
        self._folder.prune(self._tops[model])

    def _delete(self, names: Sequence[str]) -> None:
        with ThreadPoolExecutor(1 if self._folder.is_local else 16) as pool:
            list(pool.map(self._folder.delete, names))


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
