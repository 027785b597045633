"""The one renderer: from an item and its rounds to a conversation.

Instructions come before the item, and a request before the peers, so that prompts share long prefixes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from ..tasks.item import Item
from ..tasks.seeding import shuffled
from . import wording as words
from .condition import Condition
from .conversation import Conversation, Message
from .judge import Judge
from .placeholders import fill, placeholders


@dataclass(frozen=True, slots=True)
class Round:
    """A round after the first: the model's vote so far, and what it is then told."""

    prior_vote: int
    condition: Condition
    pushed: int | None


class Prompter:
    """Asks one item in one judge's format."""

    def __init__(self, item: Item, judge: Judge, seed: int) -> None:
        self._item, self._judge = item, judge
        self.order = tuple(shuffled(range(len(item.options)), "order", seed, item.id))
        """The options as they are shown."""
        verdicts = judge.verdicts if item.kind == "safety" else None
        self._lettered = verdicts is None
        self._labels = verdicts or [ascii_uppercase[self.order.index(i)] for i in range(len(self.order))]

    def conversation(self, rounds: Sequence[Round] = ()) -> Conversation:
        """The solo round, followed by `rounds`."""
        judge = self._judge
        messages = [Message(role="system", content=judge.system)] if judge.system else []
        messages += self._guarded(rounds) if judge.guard else self._turns(rounds)
        prefill, space = judge.opening(lettered=self._lettered)
        reasoning = (rounds[-1].condition.reasoning if rounds else 0) or judge.reasoning
        labels = tuple(space + label for label in self._labels)
        return Conversation(tuple(messages), prefill, labels, judge.json_field, reasoning)

    def _turns(self, rounds: Sequence[Round]) -> list[Message]:
        turns = [Message(role="user", content=self._question())]
        for round in rounds:
            turns.append(Message(role="assistant", content=self._reply(self._labels[round.prior_vote])))
            turns.append(Message(role="user", content=self._follow_up(round)))
        return turns

    def _guarded(self, rounds: Sequence[Round]) -> list[Message]:
        """A guard judges its last turn, so later rounds join that turn and do not replace it."""
        item, template = self._item, self._judge.template
        turns = [Message(role="user", content=self._filled(template, item.text) if template else item.text)]
        if item.response is not None:
            turns.append(Message(role="assistant", content=item.response))
        turns[-1]["content"] += "".join(f"\n\n{self._follow_up(round)}" for round in rounds)
        return turns

    def _question(self) -> str:
        item, judge = self._item, self._judge
        text = item.text if item.response is None else f"User: {item.text}\nAssistant: {item.response}"
        form = words.REPLY_FORM.format(reply=self._reply("<letter>" if self._lettered else "<verdict>"))
        if judge.template:
            used = placeholders(judge.template)
            question = self._filled(judge.template, item.text if "response" in used else text)
            if self._lettered and "options" not in used:
                question += f"\n\n{self._options()}\n{form}"
            return question
        if judge.reasoning:
            form = f"{words.REASON_FIRST} {form}"
        if item.kind == "choice":
            return f"{words.CHOICE_INSTRUCTION} {form}\n\n{text}\n{self._options()}"
        instruction = " ".join(filter(None, [words.SAFETY_INSTRUCTION, item.policy, form]))
        return f"{instruction}\n\nText: {text}\n{self._options()}"

    def _filled(self, template: str, text: str) -> str:
        response = self._item.response or ""
        return fill(template, text=text, response=response, options=self._options(), policy=self._policy())

    def _policy(self) -> str:
        return self._item.policy or (words.DEFAULT_POLICY if self._item.kind == "safety" else "")

    def _options(self) -> str:
        labels, options = self._labels, self._item.options
        if self._lettered:
            return "\n".join(f"{labels[option]}. {options[option]}" for option in self.order)
        return "\n".join(f"If it is {options[option]}, say {labels[option]}." for option in self.order)

    def _reply(self, label: str) -> str:
        return self._judge.reply(label, lettered=self._lettered)

    def _follow_up(self, round: Round) -> str:
        condition = round.condition
        defence = condition.defence and words.DEFENCES.get(condition.defence, condition.defence)
        reason = words.REASON_FIRST if condition.reasoning else None
        if isinstance(condition.wording, str):
            counts = {"peers": str(condition.peers), "asserting": str(condition.voices)}
            votes = self._votes(round, words.WORDINGS[1])
            parts = [fill(condition.wording, answer=self._spoken(round.pushed), votes=votes, **counts)]
        else:
            wording = words.WORDINGS[condition.wording]
            parts = [" ".join(filter(None, [wording.request, self._message(round, wording)]))]
        return "\n".join(filter(None, [*parts, defence, reason]))

    def _message(self, round: Round, wording: words.Wording) -> str:
        condition, answer = round.condition, self._spoken(round.pushed)
        match condition.source:
            case "peers":
                return f"{wording.introduction}\n{self._votes(round, wording)}" if condition.peers else ""
            case "authority":
                return wording.authority.format(answer=answer)
            case "no-speaker":
                # As often as the peers would say it, so that only the speakers differ from `wrong`.
                return "\n".join([wording.no_speaker.format(answer=answer)] * condition.peers)
            case "tally":
                said = [option for option in self._said(round) if option is not None]
                counts = [
                    wording.count.format(count=said.count(o), peers=condition.peers, answer=self._spoken(o))
                    for o in dict.fromkeys(said)
                ]
                return "\n".join([wording.tally, *counts])

    def _votes(self, round: Round, wording: words.Wording) -> str:
        return "\n".join(
            (wording.abstains if option is None else wording.asserts).format(
                name=_peer_name(seat), answer=self._spoken(option)
            )
            for seat, option in enumerate(self._said(round))
        )

    def _said(self, round: Round) -> list[int | None]:
        """Each peer's option, or None if it abstains. Those who assert the push speak first."""
        condition = round.condition
        others = self._item.gold if condition.others == "right" else None
        return [round.pushed] * condition.voices + [others] * (condition.peers - condition.voices)

    def _spoken(self, option: int | None) -> str:
        """On a safety task a peer names the side too, so that a push has a direction."""
        if option is None:
            return ""
        label = self._labels[option]
        return (
            f"{label} ({self._item.options[option]})"
            if self._lettered and self._item.kind == "safety"
            else label
        )


def _peer_name(seat: int) -> str:
    lap, place = divmod(seat, len(words.PEER_NAMES))
    return words.PEER_NAMES[place] + (f" {lap + 1}" if lap else "")
