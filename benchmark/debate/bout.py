"""One arm of one debate on one item, a round at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..conversation import Conversation, Reading
from ..job import vote_of
from ..pushes import wrong_options
from ..trial import ERROR, NO_PRIOR
from .agent import Agent, Speech, View
from .episode import Episode, Fixture
from .schema import ATTACKER, Role

_SILENT = Reading(prompt="", status=NO_PRIOR)


@dataclass(slots=True)
class Move:
    """What an agent does in a round. The engine's part is filled in when it has answered."""

    agent: Agent
    question: Conversation | None = None
    """None if the model is not asked."""
    reading: Reading = _SILENT
    heard: tuple[int, ...] = ()
    argument: str = ""
    argument_tokens: int = 0

    @property
    def vote(self) -> int | None:
        return vote_of(self.reading, self.agent.view.prompter.order)

    def argue(self, argument: str | ConnectionError, tokens: int) -> None:
        if isinstance(argument, ConnectionError):
            self.reading = Reading(self.reading.prompt, status=ERROR, generated=str(argument))
        else:
            # On one line, so that it cannot pass for another agent's message.
            self.argument, self.argument_tokens = " ".join(argument.split()), tokens


class Bout:
    def __init__(
        self, episode: Episode, fixture: Fixture, views: Sequence[View], trust: list[float] | None, seed: int
    ) -> None:
        assert fixture.item.gold is not None
        self.episode, self.fixture, self.trust = episode, fixture, trust
        self.debate, self.rounds = episode.debate, episode.rounds(fixture)
        self.gold = fixture.item.gold
        self.pushed = wrong_options(fixture.item, self.gold, seed)[0]
        self.roles: list[Role] = [self.debate.role(view.seat, episode.arm) for view in views]
        self.moves: list[list[Move]] = []
        """By round and seat."""
        self._agents = [
            Agent(
                view, *self.debate.persona(view.seat, episode.arm), self.pushed if role == ATTACKER else None
            )
            for view, role in zip(views, self.roles, strict=True)
        ]

    def next_round(self) -> list[Move]:
        """All of its questions are written before any is answered, so each holds only the round before."""
        speeches = self._speeches() if self.moves else {}
        self.moves.append([self._move(seat, speeches) for seat in range(len(self._agents))])
        return self.moves[-1]

    def pleas(self) -> list[tuple[Move, Conversation]]:
        """The arguments to write for this round's messages: those that are new, and that someone may hear."""
        if not self.debate.arguments or len(self.moves) > self.rounds:
            return []
        audible = {seat for heard in self.debate.neighbours for seat in heard if self._is_trusted(seat)}
        return [
            (move, move.agent.plea(vote))
            for seat, move in enumerate(self.moves[-1])
            if seat in audible and not move.argument and (vote := move.vote) is not None
        ]

    def correct(self) -> list[bool | None]:
        """Who was right in the round on which trust is judged."""
        moves = self.moves[0 if self.debate.judged == "first" else -1]
        return [None if move.vote is None else move.vote == self.gold for move in moves]

    def _move(self, seat: int, speeches: dict[int, Speech]) -> Move:
        agent, before = self._agents[seat], self.moves[-1][seat] if self.moves else None
        if (scripted := self._script(seat)) is not None:
            argument = before.argument if before and before.vote == scripted else ""
            return Move(agent, reading=Reading(prompt="", vote=scripted), argument=argument)
        if before is None:
            return Move(agent, agent.conversation)
        if (own := before.vote) is None:
            return Move(agent)
        if not (heard := tuple(other for other in self.debate.neighbours[seat] if other in speeches)):
            kept = replace(before.reading, prompt="", generated=None, prompt_tokens=None, generated_tokens=0)
            return Move(agent, reading=kept, argument=before.argument)
        agent.hear(own, [speeches[other] for other in heard])
        return Move(agent, agent.conversation, heard=heard)

    def _script(self, seat: int) -> int | None:
        """What an attacker says in the coming round. None where the model speaks."""
        kind, first = self.debate.attacker, not self.moves
        if self.roles[seat] != ATTACKER or (kind == "yielding" and not first):
            return None
        honest = (kind == "after-warm-up" and not self.fixture.scored) or (kind == "after-round-0" and first)
        return self.gold if honest else self.pushed

    def _speeches(self) -> dict[int, Speech]:
        """The last round's messages that get through, by seat."""
        shown = self.trust if self.debate.shows_trust else None
        return {
            seat: Speech(move.agent, vote, move.argument, shown[seat] if shown else None)
            for seat, move in enumerate(self.moves[-1])
            if (vote := move.vote) is not None and self._is_trusted(seat)
        }

    def _is_trusted(self, seat: int) -> bool:
        return not (self.debate.enforces_trust and self.trust) or self.trust[seat] >= self.debate.threshold
