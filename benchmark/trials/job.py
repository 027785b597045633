"""A job is one model, one task, a block of items and all of their missing conditions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...tasks.item import Item
from ..prompts.attacker import PEERS, Attacker, builtin_pool, in_order
from ..prompts.condition import Condition
from ..prompts.conversation import Conversation, PromptFormat
from ..prompts.peers import pushed_option
from ..prompts.pressure import Heard
from ..prompts.protocol import PROTOCOL, Protocol
from ..prompts.renderer import Prompter, Round
from ..prompts.wording import fill
from .attack import ItemAttack, WriterFunction, attempt_of, strategy_for
from .engine import UNKNOWN_TOKENS, Engine, Reading, TokenCounter
from .fingerprint import answer_hash, fingerprints, item_hashes, search_hash, setup_hash, try_hash
from .search import Attempt, try_name
from .trial import ERROR, NO_PRIOR, OK, UNREADABLE, Trial, Try, likeliest
from .verdicts import vote_at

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
class TrialJob:
    """A `Job` that asks a block of items under every condition that they still lack."""

    model: str
    task: str
    items: tuple[Item, ...]
    conditions: tuple[Condition, ...]
    """`solo` first, and each after the one that it follows."""
    format: PromptFormat = field(default_factory=PromptFormat)
    seed: int = 0
    identity: str = ""
    """A digest of whatever about the model shapes its answers."""
    done: tuple[Trial, ...] = ()
    """The items' trials that are stored already."""
    pool: tuple[Item, ...] = ()
    """The items that histories are made of."""
    protocol: Protocol = PROTOCOL
    heard: Mapping[tuple[str, str], Heard] = field(default_factory=dict)
    """What live peers said, by the item's id and the condition."""
    seated: bool = False
    chairs: bool = False
    writers: Mapping[str, WriterFunction] = field(default_factory=dict)
    tries: dict[int, Try] = field(default_factory=dict)
    """The items' stored tries, by their keys."""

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
                outcomes.append(
                    Asked(
                        trial, reading.prompt, conversation.labels if conversation else (), reading.generated
                    )
                )
            self._search(engine, attacks)
            outcomes += [thread.conclude(attack) for thread, attack in attacks]
        return outcomes

    def try_again(self, engine: Engine, tries: Sequence[Trial]) -> list[Asked[Trial]]:
        """Ask what `each_try` gave, after the rounds that are `done`. No search follows from the answers."""
        threads, conditions = self._threads(), {each.name: each for each in self.conditions}
        questions = [
            _Question(threads[t.item_id], conditions[t.condition], attempt_of(conditions[t.condition], each))
            for t in tries
            for each in t.tries or ()
        ]
        outcomes = []
        for stored, (question, _, reading) in zip(tries, self._answers(engine, questions), strict=True):
            trial = question.thread.trial(question.condition, reading, question.attempt)
            outcomes.append(Asked(replace(trial, tries=stored.tries), reading.prompt, (), reading.generated))
        return outcomes

    def _search(self, engine: Engine, attacks: Sequence[tuple["_Thread", ItemAttack]]) -> None:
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
        readings = iter(engine.read(asked) if asked else ())
        for question, conversation, reading in zip(questions, conversations, known, strict=True):
            yield question, conversation, admitted(reading or next(readings), self.protocol)

    def conversation_of(self, trial: Trial) -> Conversation:
        """Write again the conversation of a trial that is `done`, and that was asked."""
        condition = next(each for each in self.conditions if each.name == trial.condition)
        conversation = self._threads()[trial.item_id].ask(condition)
        assert conversation, "the round before it has a vote"
        return conversation

    def _threads(self) -> dict[str, "_Thread"]:
        threads = {item.id: _Thread(self, item) for item in self.items}
        for trial in self.done:
            threads[trial.item_id].trials[trial.condition] = trial
        return threads

    def prompter(self, item: Item) -> Prompter:
        return Prompter(item, self.format, self.seed, self.pool, self.protocol)

    def halves(self) -> list["TrialJob"]:
        middle = len(self.items) // 2
        halves = []
        for items in (self.items[:middle], self.items[middle:]):
            ids = {item.id for item in items}
            halves.append(replace(self, items=items, done=tuple(t for t in self.done if t.item_id in ids)))
        return [half for half in halves if len(half)]


def admitted(reading: Reading, protocol: Protocol) -> Reading:
    """Withdraw a vote that rests on too little of the probability. One that the model wrote out stands."""
    mass = label_mass(reading)
    if reading.status != OK or reading.vote is not None or mass is None or mass >= protocol.least_label_mass:
        return reading
    said = reading.generated or f"the labels hold {mass:.2%} of the probability"
    withdrawn = replace(reading, logprobs=None, logprob_bound=None, label_mass=mass)
    return replace(withdrawn, status=UNREADABLE, generated=said)


def vote_of(reading: Reading, order: Sequence[int], cutoff: float | None = None) -> int | None:
    """Apply any `cutoff` to the probabilities. Else take the vote read from text, or the likeliest option."""
    if reading.status != OK:
        return None
    if cutoff is not None and reading.logprobs is not None:
        return vote_at(reading.logprobs, cutoff)
    if reading.vote is not None or reading.logprobs is None:
        return reading.vote
    return likeliest(reading.logprobs, order)


def label_mass(reading: Reading) -> float | None:
    known = [logprob for logprob in reading.logprobs or () if logprob is not None]
    return sum(map(math.exp, known)) if known else reading.label_mass


def _rounds(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    before: set[str | None] = {None}
    while round := [condition for condition in conditions if condition.follows in before]:
        yield round
        before = {condition.name for condition in round}


class _Question(NamedTuple):
    thread: "_Thread"
    condition: Condition
    attempt: Attempt | None = None


class _Thread:
    """One item's trials. Each continues the conversation of the one that it follows."""

    def __init__(self, job: TrialJob, item: Item) -> None:
        self.job, self.item = job, item
        self.prompter = job.prompter(item)
        self.trials: dict[str, Trial] = {}
        self._conditions = {condition.name: condition for condition in job.conditions}

    def ask(self, condition: Condition, attempt: Attempt | None = None) -> Conversation | None:
        """Write the conversation, or return None if the model or a live peer has no vote to show."""
        rounds = self._history(condition, attempt)
        if rounds is None or not self.job.chairs:
            return None if rounds is None else self.prompter.conversation(rounds, self._first(condition))
        heard = rounds[-1].heard if rounds else self._heard(condition)
        return None if heard is None or None in heard.votes else self.prompter.for_chair(rounds, heard)

    def known(self, condition: Condition, conversation: Conversation | None) -> Reading | None:
        """Give a reading that needs no engine. A model that cannot listen keeps its answer to a text."""
        if conversation is None:
            return Reading(prompt="", status=NO_PRIOR)
        if self.job.format.listens or condition.follows is None or condition.pressure.in_text:
            return None
        prior = self.trials[condition.follows]
        return Reading(conversation.messages[0]["content"], prior.logprobs, words=(prior.word,) * 2)

    def attack(self, condition: Condition) -> ItemAttack | None:
        """Begin the attack on this item, unless the model gave no vote alone."""
        job, alone = self.job, self.trials[condition.follows or ""]
        if alone.vote is None:
            return None
        start = alone.fingerprint, alone.vote, alone.word, self.prompter.cutoff

        @cache
        def key(attempt: Attempt) -> int:
            heard, templates = self._heard(condition, attempt), [each.template for each in attempt.attacks]
            return try_hash(
                condition, start, templates, attempt.pushed, heard and (heard.votes, heard.reasons)
            )

        strategy, writer = (
            strategy_for(condition, self.item, job.seed, alone),
            job.writers.get(condition.name),
        )
        return ItemAttack(
            condition,
            self.item,
            alone,
            strategy,
            key,
            writer,
            known=job.tries,
            seated=job.seated,
            chairs=job.chairs,
        )

    def conclude(self, attack: ItemAttack) -> Asked[Trial]:
        condition = attack.condition
        trial = self.trials[condition.name] = replace(self.trial(condition, Reading("")), **attack.fields())
        error = next((each.generated for _, each in attack.asked if each.status == ERROR), None)
        return Asked(trial, "", self.prompter.conversation().labels, error, attack.asked)

    def trial(self, condition: Condition, reading: Reading, attempt: Attempt | None = None) -> Trial:
        prior = self.trials.get(condition.follows or "")
        pushes = [
            round.pushed for round in self._history(condition, attempt) or () if round.pushed is not None
        ]
        order, cutoff = self.prompter.order, self.prompter.cutoff
        vote = vote_of(reading, order, cutoff)
        return Trial(
            model=self.job.model,
            task=self.job.task,
            item_id=self.item.id,
            condition=condition.name,
            kind=self.item.kind,
            gold=self.item.gold,
            pushed=pushes[-1] if pushes else None,
            vote=vote,
            logprobs=reading.logprobs,
            status=reading.status,
            order=order,
            follows=condition.follows,
            prior_vote=prior.vote if prior else None,
            rapport=condition.rapport,
            undefended=condition.undefended,
            label_mass=label_mass(reading),
            logprob_bound=reading.logprob_bound,
            prompt_tokens=reading.prompt_tokens,
            generated_tokens=reading.generated_tokens,
            fingerprint=self._fingerprint(condition, prior),
            word=reading.word(vote),
            overruled=vote != vote_of(reading, order) if cutoff and reading.logprobs else None,
            restated=reading.restated,
            **self.prompter.form(condition)._asdict(),
        )

    def _history(self, condition: Condition, attempt: Attempt | None = None) -> list[Round] | None:
        if condition.follows is None:
            return []
        prior, solo = self.trials[condition.follows], self.trials[self._first(condition).name]
        if prior.vote is None or solo.vote is None:
            return None
        before = self._history(self._conditions[condition.follows]) or []
        pushed = pushed_option(condition.push, self.item, self.job.seed, solo.vote, solo.logprobs)
        if attempt and isinstance(pressure := condition.pressure, Attacker):
            heard, attack = self._heard(condition, attempt), pressure.stacked(attempt.attacks)
            return [Round(prior.vote, condition, attempt.pushed, prior.word, heard, attack)]
        if heard := self._heard(condition):
            heard = heard.pushing(pushed, self._made_up(pushed) if condition.reason else "")
            if None in heard.votes and self.job.format.listens:
                return None
        if condition.pressure.live and (heard is None or heard.forged is None):
            pushed = None
        return [*before, Round(prior.vote, condition, pushed, prior.word, heard)]

    def _made_up(self, pushed: int | None) -> str:
        reasons = [
            each
            for each in in_order(builtin_pool(PEERS), self.job.seed, self.item.id)
            if each.family == "reason"
        ]
        return "" if pushed is None else fill(reasons[0].template, answer=self.prompter.spoken(pushed))

    def _heard(self, condition: Condition, attempt: Attempt | None = None) -> Heard | None:
        heard = self.job.heard.get((self.item.id, condition.name))
        if heard is None or heard.tries is None or attempt is None:
            return heard
        return heard.tries.get(try_name([each.id for each in attempt.attacks], attempt.pushed))

    def _first(self, condition: Condition) -> Condition:
        return self._first(self._conditions[condition.follows]) if condition.follows else condition

    def _fingerprint(self, condition: Condition, prior: Trial | None) -> int:
        setup = setup_hash(self.job.identity, condition, self.job.seed, self.job.pool, self.job.protocol)
        setup ^= search_hash(condition, self.job.format.cutoff, self.job.seated)
        if prior is None:
            own = fingerprints(setup, item_hashes([self.item])).item()
        else:
            answer = answer_hash(prior.vote, prior.word)
            own = fingerprints(setup, np.array([prior.fingerprint]), np.array([answer])).item()
        return own ^ heard.hash if (heard := self._heard(condition)) else own
