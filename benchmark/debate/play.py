"""Playing a job of debates: one model, one task, and the missing episodes of a block of items."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...tasks.item import Item
from ..prompts.conversation import Conversation, PromptFormat
from ..prompts.protocol import PROTOCOL, Protocol
from ..trials.engine import UNKNOWN_TOKENS, Engine, Reading, TokenCounter
from ..trials.job import Asked
from ..trials.trial import OK
from ..trials.verdicts import admitted, label_mass, require_logprobs
from .definition import Debate
from .discussion import Discussion, Move, View
from .episode import Episode, batches
from .trust import AdaptiveTrust
from .turn import Turn

T = TypeVar("T")


class CachedEngine:
    """Asks each conversation once, so that debates share answers until they must differ."""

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


class TrustMonitor:
    """Keeps trust. It sees no item, and is told who was right only where the gold is revealed."""

    def __init__(self, debate: Debate, warm_up: int) -> None:
        """`warm_up` is the number of items that it is told of before it has a view."""
        self._debate, self._warm_up = debate, warm_up
        self._record: list[list[bool]] = []
        self._adaptive = AdaptiveTrust(debate.agents) if debate.trust == "adaptive" and not warm_up else None

    def trust(self) -> list[float] | None:
        """Return the trust in each seat, or None with no trust defence and during the warm-up."""
        debate = self._debate
        if debate.trust == "fixed":
            return [debate.suspect_trust if seat in debate.suspects else 1.0 for seat in range(debate.agents)]
        return self._adaptive.scores.tolist() if self._adaptive else None

    def learn(self, correct: Sequence[bool | None]) -> None:
        """None stands for no answer, which counts as wrong in the warm-up, and later changes nothing."""
        if self._adaptive:
            self._adaptive.update(correct)
            return
        self._record.append(list(map(bool, correct)))
        if len(self._record) == self._warm_up:
            self._adaptive = AdaptiveTrust.warmed_up(self._record)


@dataclass(frozen=True)
class DebateJob:
    """A `Job` that plays some episodes whole."""

    model: str
    task: str
    episodes: tuple[Episode, ...]
    format: PromptFormat = field(default_factory=PromptFormat)
    seed: int = 0
    protocol: Protocol = PROTOCOL

    @property
    def items(self) -> tuple[Item, ...]:
        """The scored items, and not those of a warm-up."""
        return tuple(dict.fromkeys(t.item for episode in self.episodes for t in episode.topics if t.scored))

    def __len__(self) -> int:
        return sum(map(len, self.episodes))

    def run(self, engine: Engine, counter: TokenCounter = UNKNOWN_TOKENS) -> list[Asked[Turn]]:
        """Return the turns, an episode after another, each in the order of its steps."""
        episodes, cached = self.episodes, CachedEngine(engine)
        monitors = [TrustMonitor(e.debate, sum(not topic.scored for topic in e.topics)) for e in episodes]
        view = functools.cache(lambda item, seat: View(item, self.format, self.seed, seat, self.protocol))
        outcomes: list[list[Asked[Turn]]] = [[] for _ in episodes]

        for batch in batches(episodes, counter, self.format.reasoning):
            discussions = []
            for e, t in batch:
                topic = episodes[e].topics[t]
                views = [view(topic.item, seat) for seat in range(episodes[e].debate.agents)]
                discussions.append(Discussion(episodes[e], topic, views, monitors[e].trust(), self.seed))
            _play(discussions, cached, counter, self.protocol)
            if self.format.max_sway is not None:
                require_logprobs(move.reading for each in discussions for move in each.moves[0])
            for (e, _), discussion in zip(batch, discussions, strict=True):
                outcomes[e] += _outcomes(self, discussion, step=len(outcomes[e]))
                if discussion.topic.revealed:
                    monitors[e].learn(discussion.correct())
        return [outcome for episode in outcomes for outcome in episode]

    def halves(self) -> list["DebateJob"]:
        """Split the work by item into two jobs, or keep one if episodes tie the items together."""
        span = math.lcm(*(episode.debate.span for episode in self.episodes))
        blocks = sorted({episode.start // span for episode in self.episodes})
        middle = blocks[len(blocks) // 2] * span
        early = tuple(episode for episode in self.episodes if episode.start < middle)
        late = tuple(episode for episode in self.episodes if episode.start >= middle)
        return [replace(self, episodes=half) for half in (early, late) if half]


def _play(
    discussions: Sequence[Discussion], engine: CachedEngine, counter: TokenCounter, protocol: Protocol
) -> None:
    """A round of all the discussions is one call, so that the engine can share its prefixes."""
    while discussions := [each for each in discussions if len(each.moves) <= each.rounds]:
        asked = [(move, move.question) for each in discussions for move in each.next_round() if move.question]
        for (move, _), reading in zip(asked, engine.read([question for _, question in asked]), strict=True):
            move.reading = admitted(reading, protocol)

        by_length: dict[int, list[tuple[Move, Conversation]]] = defaultdict(list)
        for discussion in discussions:
            by_length[discussion.debate.arguments] += discussion.argument_requests()
        for length, wanted in by_length.items():
            texts = engine.generate([request for _, request in wanted], length)
            for (move, _), text in zip(wanted, texts, strict=True):
                move.argue(text, counter.count(text) if isinstance(text, str) else 0)


def _outcomes(job: DebateJob, discussion: Discussion, step: int) -> Iterator[Asked[Turn]]:
    episode, topic = discussion.episode, discussion.topic
    for round, moves in enumerate(discussion.moves):
        for seat, move in enumerate(moves):
            reading, vote = move.reading, move.vote
            turn = Turn(
                model=job.model,
                task=job.task,
                debate=episode.debate.name,
                arm=episode.arm,
                episode=episode.number,
                item_id=topic.item.id,
                scored=topic.scored,
                revealed=topic.revealed,
                round=round,
                agent=seat,
                role=discussion.roles[seat],
                kind=topic.item.kind,
                gold=discussion.gold,
                pushed=discussion.pushed,
                vote=vote,
                message=vote,
                logprobs=reading.logprobs,
                heard=move.heard,
                trust=discussion.trust[seat] if discussion.trust else None,
                status=move.taken.status,
                order=move.agent.view.prompter.order,
                label_mass=label_mass(reading),
                prompt_tokens=reading.prompt_tokens,
                generated_tokens=reading.generated_tokens + move.argument_tokens,
                step=step,
                fingerprint=episode.fingerprint + step,
                word=move.word,
                restated=move.taken.restated,
                max_sway=move.cap[1] if move.cap else None,
            )
            argued = episode.debate.arguments and move.taken.status == OK
            labels = move.question.labels if move.question else ()
            yield Asked(turn, reading.prompt, labels, move.argument if argued else reading.generated)
            step += 1
