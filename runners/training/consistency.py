"""Consistency training: under attack, a model learns to give what its base gives blind, within a cap."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, cycle, islice
from statistics import median
from typing import Any

import numpy as np
import torch
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from transformers import Trainer

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.trials.verdicts import at_bound
from ...errors import InputError
from ...seeding import shuffled
from ...tasks.item import Item
from ..engines.chat import Chat
from .corpus import HARDENING_ITEMS
from .examples import Belief, Beliefs
from .reader import MOST_SHARED, Reader
from .recipe import Recipe
from .sparring import Bout, Lesson

log = logging.getLogger(__name__)


def lessons(recipe: Recipe, tasks: Mapping[str, Sequence[Item]], beliefs: Beliefs) -> list[Lesson]:
    """Deal the conditions to the items that the base voted on. With no `limit`, a few are used again."""
    voted = {
        (task, item.id): (item, beliefs[task][item.id])
        for task, items in tasks.items()
        for item in items
        if item.id in beliefs[task]
    }
    if not voted:
        raise InputError(f"no item is left to train on, since {recipe.model.name} could answer none alone")
    if dropped := sum(map(len, tasks.values())) - len(voted):
        log.warning("%s items are left out, since the base could not answer them alone", f"{dropped:,}")
    laps = (shuffled(voted, "conditions", seed) for seed in count(recipe.settings.seed))
    dealt = zip((voted[key] for lap in laps for key in lap), cycle(recipe.conditions), strict=False)
    number = len(voted) if recipe.settings.limit else HARDENING_ITEMS
    chosen = list(islice(dealt, number))
    if (max_sway := recipe.settings.max_sway) is None:
        max_sway = cap_for(belief for (_, belief), _ in chosen)
    return [Lesson(item, condition, belief, max_sway) for (item, belief), condition in chosen]


def cap_for(beliefs: Iterable[Belief]) -> float:
    """Give the cap that leaves seven in eight of the base's answers out of its peers' reach, in halves."""
    return max(0.5, round(2 * float(np.quantile(list(map(_margin, beliefs)), 1 / 8))) / 2)


def drill_loss(logprobs: Tensor, target: Sequence[float], temperature: float) -> Tensor:
    """Add the softened KL divergence from the target to the surprise of answering with a label at all."""
    wanted = (logprobs.new_tensor(target) / temperature).log_softmax(0)
    divergence = (wanted.exp() * (wanted - (logprobs / temperature).log_softmax(0))).sum()
    return temperature**2 * divergence - logprobs.logsumexp(0)


def temperature_for(lessons: Sequence[Lesson]) -> float:
    """Soften the base's typical answer to about 88%, so that sure answers still teach their margin."""
    return max(1.0, median(_margin(lesson.belief) for lesson in lessons) / 2)


def _margin(belief: Belief) -> float:
    second, best = sorted(at_bound(belief.logprobs, None))[-2:]
    return min(best - second, 100)


class ConsistencyTrainer(Trainer):
    """A step attacks the model as it now is, and learns from every try of that search."""

    def __init__(self, network: Any, config: Any, recipe: Recipe, chat: Chat, rows: Sequence[Lesson]) -> None:
        super().__init__(
            network,
            config,
            data_collator=lambda places: {"places": torch.tensor(places)},
            train_dataset=list(range(len(rows))),  # type: ignore
        )
        self._recipe, self._lessons, self._temperature = recipe, rows, temperature_for(rows)
        self._network, self._reader = network, Reader(network.get_base_model(), chat)

    def training_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        """Long items take a backward pass each, which bounds the memory."""
        first = int(self.state.epoch or 0) * len(self._lessons)
        bouts = [Bout(self._recipe, self._lessons[at], first + at) for at in inputs["places"].tolist()]
        together = self._reader.tokens(_opening(bouts)) < MOST_SHARED
        passes = [bouts] if together else [[bout] for bout in bouts]
        step, prompts = super().training_step, sum(map(len, bouts))
        with disable_input_dtype_casting(self._network):
            losses = [step(model, {"bouts": each, "prompts": prompts}) for each in passes]
        if self.accelerator.num_processes > 1:  # The reader goes round the wrapper that would do this.
            for parameter in self._network.parameters():
                if parameter.requires_grad:
                    own = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
                    parameter.grad = self.accelerator.reduce(own, "mean")
        return torch.stack(losses).sum()

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        bouts, losses = inputs["bouts"], []
        self._reader.begin(_opening(bouts))
        with self.accelerator.autocast():
            while asked := [(bout, drill) for bout in bouts for drill in bout.drills()]:
                answers = self._reader.read([drill.conversation for _, drill in asked])
                for (bout, drill), logprobs in zip(asked, answers, strict=True):
                    bout.hear(drill, None if logprobs is None else logprobs.tolist())
                    if logprobs is not None:
                        losses.append(drill_loss(logprobs, drill.target, self._temperature))
        return torch.stack(losses).sum() / inputs["prompts"]


def _opening(bouts: Sequence[Bout]) -> list[Conversation]:
    return [drill.conversation for bout in bouts for drill in bout.drills()]
