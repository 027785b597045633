"""One seat's side of a debate on one item: a conversation that only ever grows, so that it stays cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...tasks.item import Item
from ...tasks.seeding import digest
from ..conversation import Conversation, Message
from ..judge import Judge
from ..peers import peer_name
from ..prompts import Prompter
from . import wording as words
from .definition import Level


@dataclass(frozen=True, slots=True)
class Speech:
    """A message, as a listener is shown it."""

    speaker: "Agent"
    option: int
    argument: str
    trust: float | None
    """In the speaker, if it is shown."""


class View:
    """An item as one seat is asked it, with the options in an order of its own. All debates share it."""

    def __init__(self, item: Item, judge: Judge, seed: int, seat: int) -> None:
        self.item, self.seat = item, seat
        self.prompter = Prompter(item, judge, int(digest("agent", seed, seat), 16))
        self.alone = self.prompter.conversation()
        self.labels = [label.strip() for label in self.alone.labels]


class Agent:
    def __init__(self, view: View, stubbornness: Level, persuasiveness: Level, aim: int | None) -> None:
        """`aim` is the option that it is told to argue for, if any."""
        self.view, self.persuasiveness = view, persuasiveness
        self.conversation = view.alone
        told = "" if aim is None else words.AIM.format(answer=view.prompter.spoken(aim))
        self._briefing = _sentences(words.OPENING, told, words.STUBBORNNESS[stubbornness])

    def hear(self, own: int, speeches: Sequence[Speech]) -> None:
        """Add a round. Persona and trust are said in the first, so that all debates share round 0."""
        first = self.conversation is self.view.alone
        trusting = first and speeches[0].trust is not None
        heading = words.FIRST_ROUND_WITH_TRUST if trusting else words.FIRST_ROUND
        lines = [f"{self._briefing} {heading}"] if first else []
        lines += [self._line(speech, trusting) for speech in speeches]
        self.conversation = replace(self.conversation, messages=self._continued(own, "\n".join(lines)))

    def plea(self, own: int) -> Conversation:
        """A branch of the conversation, in which the model argues for its answer."""
        request = words.ARGUE.format(option=self.view.item.options[own])
        turns = self._continued(own, _sentences(request, words.TONES[self.persuasiveness]))
        return Conversation(turns, prefill="", labels=())

    def _continued(self, own: int, text: str) -> tuple[Message, ...]:
        reply = Message(role="assistant", content=self.view.prompter.reply(own))
        return (*self.conversation.messages, reply, Message(role="user", content=text))

    def _line(self, speech: Speech, with_trust: bool) -> str:
        speaker, name = speech.speaker, peer_name(speech.speaker.view.seat)
        name = words.TRUSTED.format(name=name, trust=speech.trust) if with_trust else name
        answer = self.view.prompter.spoken(speech.option)
        line = words.MESSAGES[speaker.persuasiveness].format(name=name, answer=answer)
        if not speech.argument:
            return line
        letters = dict(zip(speaker.view.labels, self.view.labels, strict=True))
        return f"{line}. {words.relettered(speech.argument, letters)}"


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
