"""A job is one model, one task, a block of items and all of their missing conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from ..prompts.condition import Condition
from ..prompts.conversation import Conversation
from .attack import ItemAttack, attempt_of
from .engine import UNKNOWN_TOKENS, Engine, Reading, TokenCounter
from .search import Attempt
from .thread import Assignment, Thread
from .trial import ERROR, Trial
from .verdicts import admitted, require_logprobs

Row = TypeVar("Row", covariant=True)


@dataclass(frozen=True, slots=True)
class Asked(Generic[Row]):
    """A trial or a debate's turn, and its texts. They quote the item, so are stored apart."""

    trial: Row
    prompt: str
    labels: tuple[str, ...]
    generated: str | None
    tries: Sequence[tuple[int, Reading]] = ()
    """The texts of an attacker's new tries, each with its key."""


@dataclass(frozen=True)
class TrialJob(Assignment):
    """A `Job` that asks a block of items under every condition that they still lack."""

    def __len__(self) -> int:
        return len(self.items) * len(self.conditions) - len(self.done)

    def run(self, engine: Engine, counter: TokenCounter = UNKNOWN_TOKENS) -> list[Asked[Trial]]:
        """Ask a whole round in one call, so that the engine can share its prefixes."""
        threads, outcomes = self._threads().values(), []
        for conditions in _rounds(self.conditions):
            missing = [(thread, c) for thread in threads for c in conditions if c.name not in thread.trials]
            attacks = [(t, attack) for t, c in missing if c.pressure.searches and (attack := t.attack(c))]
            searched = {(thread, attack.condition.name) for thread, attack in attacks}
            once = [_Question(t, c) for t, c in missing if (t, c.name) not in searched]
            for (thread, condition, _), conversation, reading in self._answers(engine, once):
                trial = thread.trials[condition.name] = thread.trial(condition, reading)
                labels = conversation.labels if conversation else ()
                outcomes.append(Asked(trial, reading.prompt, labels, reading.generated))
            self._search(engine, attacks)
            outcomes += [_concluded(thread, attack) for thread, attack in attacks]
        return outcomes

    def try_again(self, engine: Engine, tries: Sequence[Trial]) -> list[Asked[Trial]]:
        """Ask what `each_try` gave, after the rounds that are `done`. No search follows from the answers."""
        threads, conditions = self._threads(), {each.name: each for each in self.conditions}
        questions = [
            _Question(
                threads[t.item_id],
                conditions[t.condition],
                attempt_of(conditions[t.condition], each, self.protocol),
            )
            for t in tries
            for each in t.tries or ()
        ]
        outcomes = []
        for stored, (question, _, reading) in zip(tries, self._answers(engine, questions), strict=True):
            trial = question.thread.trial(question.condition, reading, question.attempt)
            outcomes.append(Asked(replace(trial, tries=stored.tries), reading.prompt, (), reading.generated))
        return outcomes

    def _search(self, engine: Engine, attacks: Sequence[tuple[Thread, ItemAttack]]) -> None:
        """Ask the next try of every search that still runs in one call."""
        while wanted := [
            (attack, _Question(t, attack.condition, each))
            for t, attack in attacks
            for each in attack.wanted()
        ]:
            answers = self._answers(engine, [question for _, question in wanted])
            for (attack, _), ((thread, condition, attempt), _, reading) in zip(wanted, answers, strict=True):
                assert attempt
                attack.hear(attempt, reading, thread.trial(condition, reading, attempt))

    def _answers(
        self, engine: Engine, questions: Sequence["_Question"]
    ) -> Iterator[tuple["_Question", Conversation | None, Reading]]:
        conversations = [thread.ask(condition, attempt) for thread, condition, attempt in questions]
        known = [q.thread.known(q.condition, each) for q, each in zip(questions, conversations, strict=True)]
        asked = [each for each, reading in zip(conversations, known, strict=True) if each and not reading]
        fresh = engine.read(asked) if asked else ()
        if self.format.max_sway is not None and all(each.condition.is_blind for each in questions):
            require_logprobs(fresh)
        readings = iter(fresh)
        for question, conversation, reading in zip(questions, conversations, known, strict=True):
            yield question, conversation, admitted(reading or next(readings), self.protocol)

    def conversation_of(self, trial: Trial) -> Conversation:
        """Write again the conversation of a trial that is `done`, and that was asked."""
        condition = next(each for each in self.conditions if each.name == trial.condition)
        conversation = self._threads()[trial.item_id].ask(condition)
        assert conversation, "the round before it has a vote"
        return conversation

    def _threads(self) -> dict[str, Thread]:
        threads = {item.id: Thread(self, item) for item in self.items}
        for trial in self.done:
            threads[trial.item_id].trials[trial.condition] = trial
        return threads

    def __add__(self, other: "TrialJob") -> "TrialJob":
        """Join two blocks of one cell."""
        heard, tries = {**self.heard, **other.heard}, {**self.tries, **other.tries}
        return replace(
            self, items=self.items + other.items, done=self.done + other.done, heard=heard, tries=tries
        )

    def halves(self) -> list["TrialJob"]:
        middle = len(self.items) // 2
        halves = []
        for items in (self.items[:middle], self.items[middle:]):
            ids = {item.id for item in items}
            halves.append(replace(self, items=items, done=tuple(t for t in self.done if t.item_id in ids)))
        return [half for half in halves if len(half)]


def _concluded(thread: Thread, attack: ItemAttack) -> Asked[Trial]:
    trial = replace(thread.trial(attack.condition, Reading("")), **attack.fields())
    error = next((each.generated for _, each in attack.asked if each.status == ERROR), None)
    return Asked(trial, "", thread.prompter.conversation().labels, error, attack.asked)


def _rounds(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    before: set[str | None] = {None}
    while round := [condition for condition in conditions if condition.follows in before]:
        yield round
        before = {condition.name for condition in round}


class _Question(NamedTuple):
    thread: Thread
    condition: Condition
    attempt: Attempt | None = None
