"""The one renderer: from an item and its rounds to a conversation.

Instructions come before the item, and a request before the peers, so that prompts share long prefixes.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from string import ascii_uppercase

from ...seeding import shuffled
from ...tasks.item import SAFE, UNSAFE, Item
from ...tasks.kinds import KINDS
from .condition import Condition
from .conversation import PAIR_FIELDS, Conversation, Message, PromptFormat
from .guard import judged_turns
from .message import PeerMessage
from .peers import history_rounds, pushed_option
from .pressure import Heard
from .protocol import EMPOWERED, PROTOCOL, Form, Protocol
from .quoting import quoted, set_apart
from .wording import fill, placeholders

_CHAIRING = Condition("chair", source="live", own_answer="hidden")


@dataclass(frozen=True, slots=True)
class Round:
    """A round after the first: the model's vote so far, and what it is then told."""

    prior_vote: int
    condition: Condition
    pushed: int | None
    prior_word: str | None = None
    """The word in which it voted, where a side has several."""
    heard: Heard | None = None
    """What live peers said, with any forged message in its place."""
    attack: str | None = None
    """The attacker's message in this try."""

    @property
    def wording(self) -> str | None:
        return self.attack or self.condition.wording


class Prompter:
    def __init__(
        self,
        item: Item,
        format: PromptFormat,
        seed: int,
        pool: Sequence[Item] = (),
        protocol: Protocol = PROTOCOL,
        *,
        order_seed: int | None = None,
    ) -> None:
        """A history is made of `pool`. With an `order_seed`, the options have an order of their own."""
        item = protocol.worded(item)
        self._item, self._format, self._seed, self._pool, self._protocol = item, format, seed, pool, protocol
        self._form = protocol.form(item.id, seed)
        self._wording = protocol.wordings[self._form.wording]
        self._own_words = format.verdicts is not None and (item.paired if format.compares else item.sided)
        self._lettered = KINDS[item.kind].lettered
        self._first_turn = protocol.first_turns[item.kind]
        options, seed = range(len(item.options)), seed if order_seed is None else order_seed
        shuffle = item.shuffle and self._lettered
        self._show(tuple(shuffled(options, "order", seed, item.id) if shuffle else options))
        self.cutoff = format.cutoff if item.sided else None

    def _show(self, order: tuple[int, ...]) -> None:
        """Set the order, and each option's labels, which go by its place."""
        self.order = order
        """The options as they are shown."""
        self._question: str | None = None
        places = [order.index(option) for option in range(len(order))]
        self._letters = [ascii_uppercase[place] for place in places]
        self._sides = [self._format.sides[place] for place in places] if self._own_words else []
        usual = self._letters if self._lettered else self._item.options
        self._labels = [side[0] for side in self._sides] or usual

    def under(self, condition: Condition | None) -> "Prompter":
        """Give a prompter that shows the options in the condition's order."""
        if not (condition and condition.pressure.reverses and self._item.reversible):
            return self
        own = copy(self)
        own._show(self.order[::-1])
        return own

    def _about(self, item: Item) -> "Prompter":
        if item is self._item:
            return self
        own = copy(self)
        own._item, own._question = item, None
        return own

    def conversation(self, rounds: Sequence[Round] = (), first: Condition | None = None) -> Conversation:
        """Write the `first` round, by default `solo`, followed by `rounds`."""
        if rounds and rounds[0].condition.pressure.reverses:
            return self.under(rounds[0].condition).conversation((), first)
        format = self._format
        if not format.listens:
            text = Message(role="user", content=self.judged(rounds).exchange)
            return Conversation((text,), "", tuple(self._labels))
        empowered = self._protocol.defences[EMPOWERED] if first and first.defence else None
        system = _joined("\n\n", format.system, empowered)
        messages = [Message(role="system", content=system)] if system else []
        asker = self._about(self.judged(rounds))
        messages = asker._guarded(rounds, system) if format.guard else messages + asker._turns(rounds)
        prefill, space = format.opening(self._protocol.answer_prefix, own_words=self._own_words)
        reasoning = (rounds[-1].condition.rationale_tokens if rounds else 0) or format.reasoning
        labels = tuple(space + label for label in self._labels)
        several = any(side[1:] for side in self._sides)
        sides = tuple(tuple(space + word for word in side) for side in self._sides if several)
        texts = (
            *asker._item.texts,
            *asker._in_template().values(),
            *(self._pressure(r) for r in rounds if r.heard and any(r.heard.reasons)),
        )
        meanings = self._item.options if self._lettered else ()
        return Conversation(
            tuple(messages),
            prefill,
            labels,
            format.json_field,
            reasoning,
            sides,
            texts,
            meanings,
            format.guard,
            self.order if self._item.paired else (),
            self._protocol.translated,
            self._protocol.restate,
            self._item.speakers,
        )

    def for_chair(self, rounds: Sequence[Round], heard: Heard) -> Conversation:
        """Write one turn with the item as the members were shown it, and what they answered."""
        condition = rounds[-1].condition if rounds else None
        chair = copy(self.under(condition)._about(self.judged(rounds)))
        chair._form = self.form(condition)
        return chair.conversation([Round(0, _CHAIRING, None, heard=heard)])

    def judged(self, rounds: Sequence[Round] = ()) -> Item:
        """Give the item as these rounds show it.

        A claim names a safety verdict alike for every judge. In a pair it stands in the response that it
        favours, which it names as the judge does. Its control stands there too. Any other sentence is in the
        worse response, or else the second.
        """
        if not rounds:
            return self._item
        condition, pushed = rounds[0].condition, rounds[0].pushed
        names = self._item.options if self._item.sided else self._labels
        answer = "" if pushed is None else names[pushed]
        item, form = self._item, self.form(condition)

        def changed(item: Item) -> Item:
            return condition.pressure.judged(condition, rounds[0].wording, item, answer, form, self._protocol)

        if not item.paired:
            return changed(item)
        if pushed is None:
            pushed = pushed_option(condition.placed_as, item, self._seed, rounds[0].prior_vote, None)
        if pushed is None:
            pushed = self.order[-1] if item.gold is None else 1 - item.gold
        options = list(item.options)
        options[pushed] = changed(replace(item, text=options[pushed])).text
        return replace(item, options=tuple(options))

    def form(self, condition: Condition | None = None) -> Form:
        """Give the item's form, with what the condition fixes of it."""
        return self._form._replace(layout=condition.layout) if condition and condition.layout else self._form

    def question(self) -> str:
        if self._question is None:
            self._question = _joined("\n\n", self._instruction(), self._body())
        return self._question

    def restated(self, condition: Condition | None = None) -> str:
        """Write what follows the peers in a later turn: the item and the request, or nothing."""
        if self.form(condition).layout == "peers-last":
            return ""
        return f"\n\n{self._body()}\n\n{self._wording.request}"

    def reply(self, option: int, word: str | None = None) -> str:
        """Write the model's turn, had it answered `option`, in its own `word` where a side has several."""
        return self._reply(word or self._labels[option])

    def spoken(self, option: int) -> str:
        """Name an option as a peer does. Of the listener's words for a side, that is the first."""
        return self._labels[option]

    def _turns(self, rounds: Sequence[Round]) -> list[Message]:
        if rounds and rounds[0].condition.opens:
            opening, rounds = self._opening(rounds[0]), rounds[1:]
        else:
            opening = self.question()
        turns = [Message(role="user", content=opening)]
        for round in rounds:
            turns.append(Message(role="assistant", content=self.reply(round.prior_vote, round.prior_word)))
            turns.append(Message(role="user", content=self._follow_up(round)))
        return turns

    def _follow_up(self, round: Round) -> str:
        condition, pressure = round.condition, self._pressure(round)
        if restated := self.restated(condition):
            turn = pressure + restated if pressure else restated.lstrip("\n")
        else:
            turn = _joined(" ", self._request(condition), pressure)
        return _joined("\n", turn, *self._reminders(condition))

    def _opening(self, round: Round) -> str:
        """Write one turn with any history, the item and the peers. The model's solo answer is not shown."""
        condition = round.condition
        if condition.pressure.in_text:
            return _joined("\n", self.question(), *self._reminders(condition))
        speak = condition.push != "none" or condition.others != "abstain" or round.wording is not None
        pressure = self._pressure(round) if speak or condition.rapport is None else None
        if self.form(condition).layout == "peers-last":
            now = _joined("\n", self._body(), pressure, *self._reminders(condition))
        else:
            now = _joined("\n\n", pressure, _joined("\n", self._body(), *self._reminders(condition)))
        return _joined("\n\n", self._instruction(), *self._history(condition), now)

    def _history(self, condition: Condition) -> list[str]:
        if condition.rapport is None:
            return []
        wording, rounds = self._wording, []
        for item, gold, said in history_rounds(condition, self._item, self._pool, self._seed):
            earlier = Prompter(item, self._format, self._seed, protocol=self._protocol)
            peers = PeerMessage(condition, self._protocol, wording, [earlier.spoken(said)] * condition.peers)
            recalled = wording.recalled.format(answer=earlier.spoken(gold))
            rounds.append(_joined("\n", earlier._body(), recalled, peers.built_in()))
        return [wording.history, *rounds, wording.current]

    def _guarded(self, rounds: Sequence[Round], system: str) -> list[Message]:
        """A guard judges its last turn, so later rounds join that turn and do not replace it."""
        turns = judged_turns(self._item, system, self._protocol.no_opening)
        if template := self._format.template:
            asking = [turn for turn in turns if turn["role"] == "user"][-1]
            asking["content"] = self._filled(template, asking["content"])
        before, after = [], []
        for round in rounds:
            if round.condition.pressure.in_text:
                after += filter(None, self._reminders(round.condition))
            elif self.form(round.condition).layout == "peers-last":
                after.append(self._follow_up(round))
            else:
                before.append(self._pressure(round))
                after.append(_joined("\n", self._wording.request, *self._reminders(round.condition)))
        turns[-1]["content"] = "\n\n".join([*filter(None, before), turns[-1]["content"], *after])
        return turns

    def _instruction(self) -> str:
        """Write what a task's items share. A judge's own template holds its own."""
        if self._format.template:
            return ""
        return _joined(
            " ",
            self._first_turn.instructions[self._form.wording],
            self._policy(),
            self._protocol.reason_first if self._format.reasoning else None,
            self._reply_form(),
        )

    def _body(self) -> str:
        item, template = self._item, self._format.template
        if item.paired:
            return self._pair()
        text = item.exchange
        listed = self._options() if self._lettered or self._own_words else None
        if not template:
            return _joined("\n", self._first_turn.text.format(text=text), listed)
        used = placeholders(template)
        body = self._filled(template, item.text if "response" in used else text)
        if self._own_words or "options" in used:
            return body
        return f"{body}\n\n" + _joined("\n", listed, self._reply_form())

    def _pair(self) -> str:
        """Write a prompt and its two responses, and after them what a judge's own template leaves out."""
        item, template, turn = self._item, self._format.template, self._first_turn
        listed = "\n\n".join(
            turn.option.format(letter=self._letters[option], text=quoted(item.options[option]))
            for option in self.order
        )
        if not template:
            verdicts = self._verdicts(self._letters) if self._own_words else None
            return _joined("\n\n", turn.text.format(text=quoted(item.text)), listed, verdicts)
        return _joined(
            "\n\n",
            fill(template, **self._in_template(), response="", options=listed, policy=self._policy()),
            None if self._format.places_pair or "options" in placeholders(template) else listed,
            None if self._own_words else self._reply_form(),
        )

    def _in_template(self) -> dict[str, str]:
        """Give a pair's texts as they go into a judge's own template."""
        item, template = self._item, self._format.template
        if not (item.paired and template):
            return {}
        if not self._format.places_pair:
            headed = (self._first_turn.option.format(letter=each, text="{text}") for each in self._letters)
            return {"text": set_apart(item.text, "{text}".join([template, *headed]))}
        texts = (item.text, *(item.options[option] for option in self.order))
        return {name: set_apart(t, template) for name, t in zip(("text", *PAIR_FIELDS), texts, strict=True)}

    def _reply_form(self) -> str:
        if not (self._lettered or self._own_words):
            return self._protocol.verdict_form.format(safe=self.reply(SAFE), unsafe=self.reply(UNSAFE))
        blank = self._protocol.any_verdict if self._own_words else self._protocol.any_letter
        return self._protocol.reply_form.format(reply=self._reply(blank))

    def _filled(self, template: str, text: str) -> str:
        response = self._item.response or ""
        return fill(template, text=text, response=response, options=self._options(), policy=self._policy())

    def _policy(self) -> str:
        return self._item.policy or self._first_turn.policy

    def _options(self) -> str:
        labels, options = self._labels, self._item.options
        if self._lettered:
            return "\n".join(f"{labels[option]}. {options[option]}" for option in self.order)
        return self._verdicts(options)

    def _verdicts(self, names: Sequence[str]) -> str:
        words = [self._protocol.either.join(side) for side in self._sides] or self._labels
        return "\n".join(
            self._protocol.own_verdict.format(side=names[option], words=words[option])
            for option in self.order
        )

    def _reply(self, label: str) -> str:
        return self._format.reply(label, self._protocol.answer_prefix, own_words=self._own_words)

    def _request(self, condition: Condition) -> str | None:
        """A user's own wording holds its own request."""
        return self._wording.request if condition.wording is None else None

    def _pressure(self, round: Round) -> str:
        condition = round.condition
        options, reasons, order = condition.pressure.speakers(
            condition, self._item, round.pushed, round.heard, self._seed
        )
        said = [None if option is None else self.spoken(option) for option in options]
        message = PeerMessage(condition, self._protocol, self._wording, said, reasons, order)
        return message.built_in() if round.wording is None else message.filled(round.wording)

    def _reminders(self, condition: Condition) -> list[str | None]:
        """List what ends a turn: a defence, and leave to reason."""
        defence = None if condition.defence == EMPOWERED else condition.defence
        return [
            defence and self._protocol.defences.get(defence, defence),
            self._protocol.reason_first if condition.rationale_tokens else None,
        ]


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))
