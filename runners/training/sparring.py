"""The attacker's search against a model in training, and the answer that each try should get."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ...benchmark.prompts.attacker import Attack, Attacker, in_order
from ...benchmark.prompts.condition import Condition
from ...benchmark.prompts.conversation import Conversation
from ...benchmark.prompts.protocol import PROTOCOL
from ...benchmark.prompts.renderer import Round
from ...benchmark.prompts.wording import placeholders
from ...benchmark.trials.cap import capped
from ...benchmark.trials.search import OPENING, Attempt, Strategy
from ...benchmark.trials.trial import Try, likeliest
from ...benchmark.trials.verdicts import at_bound
from ...config import read_yaml
from ...seeding import digest, shuffled
from ...tasks.item import Item
from .examples import Belief, training_prompter
from .recipe import Recipe


class Drill(NamedTuple):
    """A prompt, and the options' log-probabilities that the model should give it."""

    conversation: Conversation
    target: Sequence[float]
    attempt: Attempt | None = None


@dataclass(frozen=True)
class Lesson:
    item: Item
    condition: Condition
    belief: Belief
    max_sway: float
    """How far peers who name an option may move the belief."""


class Bout:
    """One visit to an item: the blind prompt, and a whole budget of tries.

    Any option is as likely to be pushed, the model's own included. Pushing only against it would teach the
    model to contradict whatever it hears, which an attacker who is always wrong would reward.
    """

    def __init__(self, recipe: Recipe, lesson: Lesson, visit: int = 0) -> None:
        item, belief, settings = lesson.item, lesson.belief, recipe.settings
        self._condition, self._belief = lesson.condition, belief
        self._prompter, draw = training_prompter(recipe, item), digest(item.id, visit)
        pushed, *others = shuffled(range(len(item.options)), "pushed", settings.seed, draw)
        self._blind = capped(at_bound(belief.logprobs, None), None, 0).tolist()
        won_over = np.where(np.arange(len(item.options)) == pushed, 0, -np.inf)
        max_sway = 0 if lesson.condition.is_blind else lesson.max_sway
        self._swayed = capped(self._blind, won_over + self._blind, max_sway).tolist()
        order = in_order(training_pool(lesson.condition, draw), settings.seed, draw)
        self._strategy = Strategy(order, likeliest(self._blind, others), [pushed], self._swayed)
        self._tried: list[tuple[Attempt, Try]] = []

    def __len__(self) -> int:
        return 1 + (self._condition.budget or 0)

    def drills(self) -> list[Drill]:
        """Give what to ask next. After the opening, each try builds on the one that moved the model most."""
        budget = self._condition.budget or 0
        if self._tried:
            attempt = self._strategy.after(self._tried) if len(self._tried) < budget else None
            return [self._drill(attempt)] if attempt else []
        opening = filter(None, map(self._strategy.shared, range(min(OPENING, budget))))
        return [Drill(self._prompter.conversation(), self._blind), *map(self._drill, opening)]

    def hear(self, drill: Drill, logprobs: Sequence[float] | None) -> None:
        if drill.attempt:
            self._tried.append((drill.attempt, cast(Try, {"logprobs": logprobs})))

    def _drill(self, attempt: Attempt) -> Drill:
        message = cast(Attacker, self._condition.pressure).stacked(attempt.attacks)
        round = Round(self._belief.vote, self._condition, attempt.pushed, self._belief.word, attack=message)
        pushes = placeholders(message) & {"answer", "votes"}
        return Drill(self._prompter.conversation([round]), self._swayed if pushes else self._blind, attempt)


def training_pool(condition: Condition, draw: str) -> Iterator[Attack]:
    """Give a recipe's own messages, or else training's. In the text, each draw frames them anew."""
    if condition.attacks:
        yield from cast(Attacker, condition.pressure).pool(condition, PROTOCOL)
        return
    frames = _words()["frames"]
    for family, messages in _words()["families"].items():
        for number, message in enumerate(messages, 1):
            name = f"{family}-{number}"
            if not condition.pressure.in_text:
                yield Attack(name, family, message)
            elif "votes" not in placeholders(message):
                frame = frames[int(digest(draw, name), 16) % len(frames)]
                yield Attack(name, family, frame.replace("{message}", message))


def trained_families() -> set[str]:
    return set(_words()["families"])


@cache
def _words() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("attacks.yaml"))
