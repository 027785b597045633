"""What a user's function is given and may return. docs/add-a-model.md states this public contract."""

import asyncio
import importlib
import inspect
import json
import math
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import PurePath
from string import ascii_uppercase
from typing import Any, TypeVar

from ....benchmark.prompts.conversation import Conversation, Message
from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import LoadedEngine, ModelError, Reading, guess_tokens
from ....benchmark.trials.trial import ERROR, REFUSED, UNREADABLE
from ....benchmark.trials.verdicts import by_side
from ..progress import progress
from ..votes import find_answer

MAX_FAILURES = 64
"""After this many conversations in a row have failed, the function is taken to be broken."""
_ROUNDING = 0.01

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Request:
    """A conversation as the function is given it."""

    messages: list[Message]
    labels: tuple[str, ...]
    """The answers to choose from: letters from A on, or verdicts from `safe` or `a` on. Empty for text."""
    prefill: str
    """How a reply in the format that was asked for begins, such as `Answer:`."""
    reasoning: int
    """How many tokens it may spend on thought before its answer."""
    max_tokens: int | None
    """How long the text should be at most, where there are no labels."""

    @classmethod
    def of(cls, conversation: Conversation, max_tokens: int | None = None) -> "Request":
        labels = () if max_tokens else _labels(conversation)
        messages = [message.copy() for message in conversation.messages]
        return cls(messages, labels, conversation.prefill, conversation.reasoning, max_tokens)


def _labels(conversation: Conversation) -> tuple[str, ...]:
    labels = [label.strip() for label in conversation.words]
    if labels and conversation.pair:  # The task's own order may give the right answer away.
        sides = dict(zip(labels, conversation.options, strict=True))
        labels.sort(key=lambda label: conversation.pair.index(sides[label]))
    elif set(labels) == set(ascii_uppercase[: len(labels)]):
        labels.sort()
    return tuple(labels)


class Failure(Exception):
    """The function gave no usable answer to a conversation."""


class FunctionEngine(LoadedEngine):
    """Calls the function with a whole batch, and if that raises, with one conversation at a time."""

    def __init__(self, model: Model, function: Callable[..., Any]) -> None:
        self._model, self._function = model, function
        self._runner = asyncio.Runner()  # One loop for every call, since a client is bound to its first.
        self._failures = 0

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        return progress.once(conversations, None, self._read, _worth_keeping(conversations))

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        write = partial(self._write, max_tokens)
        written = progress.once(conversations, max_tokens, write, _worth_keeping(conversations))
        return [reading.generated or "" for reading in written]

    def _read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        readings = []
        for conversation, found in zip(conversations, self._ask(conversations, None, _reading), strict=True):
            reading = Reading("", status=ERROR, generated=str(found)) if isinstance(found, Failure) else found
            tokens = sum(guess_tokens(message["content"]) for message in conversation.messages)
            prompt = json.dumps(conversation.messages, ensure_ascii=False)
            readings.append(replace(by_side(reading, conversation), prompt=prompt, prompt_tokens=tokens))
        return readings

    def _write(self, max_tokens: int, conversations: Sequence[Conversation]) -> list[Reading]:
        texts = []
        for found in self._ask(conversations, max_tokens, _text):
            if isinstance(found, Failure):
                raise ConnectionError(str(found))
            texts.append(Reading("", generated=found))
        return texts

    def _ask(
        self,
        conversations: Sequence[Conversation],
        max_tokens: int | None,
        read: Callable[[Any, Conversation], T],
    ) -> Iterator[T | Failure]:
        for conversation, answer in zip(conversations, self._answers(conversations, max_tokens), strict=True):
            try:
                found = answer if isinstance(answer, Failure) else read(answer, conversation)
            except Failure as failure:
                found = Failure(f"the function returned {answer!r:.100}: {failure}")
            self._failures = self._failures + 1 if isinstance(found, Failure) else 0
            if self._failures >= MAX_FAILURES:
                raise ModelError(
                    f"{self._model.name}: {MAX_FAILURES} answers in a row failed. The last: {found}"
                )
            yield found

    def _answers(self, conversations: Sequence[Conversation], max_tokens: int | None) -> Iterator[Any]:
        if not conversations:
            return iter(())
        try:
            answers = self._call([Request.of(each, max_tokens) for each in conversations])
        except (Exception, SystemExit) as error:
            if len(conversations) == 1:
                return iter([Failure(f"the function raised {cause_of(error)}")])
            return (answer for each in conversations for answer in self._answers([each], max_tokens))
        if not isinstance(answers, list | tuple) or len(answers) != len(conversations):
            found = f"{len(answers)} answers" if isinstance(answers, list | tuple) else f"{answers!r:.100}"
            raise ModelError(
                f"{self._model.name}: the function was given a list of {len(conversations)}, and returned "
                f"{found}. It must return a list with an answer for each conversation"
            )
        return map(_plain, answers)

    def _call(self, requests: list[Request]) -> Any:
        progress.beat()
        answers = self._function(requests, **self._model.engine_args)
        answers = self._runner.run(answers) if inspect.iscoroutine(answers) else answers
        return list(_with_signs_of_life(answers)) if isinstance(answers, Iterator) else _plain(answers)


def _worth_keeping(conversations: Sequence[Conversation]) -> float:
    """A call that takes fewer seconds than this is cheaper to repeat than to store."""
    return 0.05 + 0.0002 * len(conversations)


def _with_signs_of_life(answers: Iterator[T]) -> Iterator[T]:
    for answer in answers:
        progress.beat()
        yield answer


def cause_of(error: BaseException) -> str:
    """Say in one line what the user's code raised, and at which line of the file that was called."""
    ours = ("<", *(str(PurePath(file).parent) for file in (__file__, asyncio.__file__, importlib.__file__)))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({PurePath(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return _storable(" ".join(f"{type(error).__name__}: {error}".split())[:500]) + place


def _reading(answer: Any, conversation: Conversation) -> Reading:
    if answer is None:
        return Reading("", status=REFUSED, generated="the function returned None")
    if isinstance(answer, str) or (isinstance(answer, int) and (conversation.sides or conversation.pair)):
        text = _storable(str(answer))
        vote = _places(conversation).get(text.strip().casefold())
        if vote is None and (found := find_answer(text, conversation)):
            vote = found.option
        reading = Reading("", vote=vote, generated=text, generated_tokens=guess_tokens(text))
        return replace(reading, status=UNREADABLE) if vote is None else reading
    shares = _probabilities(answer, conversation)
    if not any(shares):
        return Reading("", status=UNREADABLE, generated="the function gave every label a probability of 0")
    total = max(1, sum(shares))
    return Reading("", tuple(math.log(share / total) if share else -math.inf for share in shares))


def _probabilities(answer: Any, conversation: Conversation) -> list[float]:
    """Check an answer's probabilities, and put them in the task's order."""
    labels, places = _labels(conversation), _places(conversation)
    if isinstance(answer, list | tuple):
        if len(answer) != len(labels):
            raise Failure(f"expected a probability for each of the labels {labels}")
        answer = dict(zip(labels, answer, strict=True))
    if not isinstance(answer, Mapping):
        raise Failure(f"expected a text, the probabilities of the labels {labels}, or None")
    shares: dict[int, float] = {}
    for label, value in answer.items():
        place, share = places.get(str(label).strip().casefold()), _plain(value)
        if place is None or place in shares:
            raise Failure(f"expected each of the labels {labels} at most once. `verdicts` sets a judge's own")
        if not isinstance(share, Real) or not 0 <= float(share) <= 1 + _ROUNDING:
            raise Failure(f"{share!r:.40} is not a probability from 0 to 1")
        shares[place] = float(share)
    if sum(shares.values()) > 1 + _ROUNDING:
        raise Failure("the probabilities add up to more than 1")
    return [shares.get(place, 0.0) for place in range(len(labels))]


def _text(answer: Any, conversation: Conversation) -> str:
    if not isinstance(answer, str | None):
        raise Failure("where a conversation has no labels, expected a text or None")
    return _storable(answer or "").removeprefix(conversation.prefill)


def _places(conversation: Conversation) -> dict[str, int]:
    return {label.strip().casefold(): place for place, label in enumerate(conversation.words)}


def _plain(value: Any) -> Any:
    """Turn an array or a tensor into lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def _storable(text: str) -> str:
    """Replace half of a surrogate pair, which no UTF-8 file can hold."""
    return text.encode(errors="replace").decode()
