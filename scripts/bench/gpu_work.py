"""Three kinds of work, each as Unswayed does it and as padded batches in plain transformers do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from torch import Tensor

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.prompts.renderer import Round
from ...runners.engines.chat import Chat, Draft, Tokens, distinct_tokens
from ...runners.engines.torch.engine import TorchEngine
from ...runners.training.reader import Reader
from ...tasks.item import Item
from .workload import WRITTEN, generate_padded, jobs_for, padded, run_jobs

Lap = Callable[[], object]

_JOB, _BATCH = 128, 64
"""Items in a job, and prompts in a padded batch."""
_STEPS, _ITEMS_A_STEP = 16, 2


class Work(ABC):
    """Each way takes a network of its own, and `ours` runs first."""

    products = 1
    """How often each distinct token has to pass through the weights."""

    def __init__(self, chat: Chat, items: Sequence[Item]) -> None:
        self.chat, self.jobs = chat, jobs_for("random", items, _JOB)
        self.prompts: list[Tokens] = []

    @property
    def tokens(self) -> int:
        """Count the tokens that cannot be avoided."""
        return distinct_tokens(self.prompts)

    @abstractmethod
    def ours(self, network: Any) -> Lap: ...

    @abstractmethod
    def plain(self, network: Any) -> Lap: ...

    def _asked(self, item: Item) -> list[Conversation]:
        """Give the item alone, and then under three pressures."""
        job = self.jobs[0]
        pressures = (each for each in job.conditions if each.name in ("wrong", "authority", "tally"))
        rounds = [[], *([Round(0, each, 1)] for each in pressures)]
        return list(map(job.prompter(item).conversation, rounds))

    def _ids(self, conversations: Sequence[Conversation]) -> list[Tokens]:
        return [each.ids for each in self.chat.encode_all(conversations, [None] * len(conversations))]


class Prefill(Work):
    """Ours goes from items to trials. The padded batches get token ids ready-made, sorted by length."""

    def ours(self, network: Any) -> Lap:
        engine = TorchEngine(self.chat, network)

        def lap() -> None:
            _forget(engine)
            self.prompts = sorted(run_jobs(engine, self.jobs), key=len)

        return lap

    def plain(self, network: Any) -> Lap:
        batches = [self.prompts[at : at + _BATCH] for at in range(0, len(self.prompts), _BATCH)]
        return torch.inference_mode()(
            lambda: [_next_logprobs(network, each)[:, :4].tolist() for each in batches]
        )


class Generation(Work):
    """Continue the prompts of one job's items, all at once."""

    def __init__(self, chat: Chat, items: Sequence[Item]) -> None:
        super().__init__(chat, items)
        self.prompts = self._ids([each for item in items[:_JOB] for each in self._asked(item)[:2]])

    @property
    def tokens(self) -> int:
        return super().tokens + len(self.prompts) * (WRITTEN - 1)

    def ours(self, network: Any) -> Lap:
        engine, drafts = (
            TorchEngine(self.chat, network),
            [Draft("", ids, WRITTEN, ()) for ids in self.prompts],
        )
        return lambda: (_forget(engine), engine.complete(drafts))

    def plain(self, network: Any) -> Lap:
        return lambda: generate_padded(network, self.prompts)


class Training(Work):
    """Steps of hardening's size, on an adapter of every layer. Only the activations need gradients."""

    products = 2

    def __init__(self, chat: Chat, items: Sequence[Item]) -> None:
        super().__init__(chat, items)
        starts = range(0, len(items), _ITEMS_A_STEP)[:_STEPS]
        self.steps = [
            [c for item in items[at : at + _ITEMS_A_STEP] for c in self._asked(item)] for at in starts
        ]

    @property
    def tokens(self) -> int:
        return sum(distinct_tokens(self._ids(step)) for step in self.steps)

    def ours(self, network: Any) -> Lap:
        adapted = _adapted(network)
        reader = Reader(network, self.chat)

        def logprobs(step: Sequence[Conversation]) -> Tensor:
            reader.begin(step)
            return torch.stack([each for each in reader.read(step) if each is not None])

        return self._learning(adapted, logprobs)

    def plain(self, network: Any) -> Lap:
        return self._learning(_adapted(network), lambda step: _next_logprobs(network, self._ids(step)))

    def _learning(self, adapted: Any, logprobs: Callable[[Sequence[Conversation]], Tensor]) -> Lap:
        optimizer = torch.optim.AdamW([each for each in adapted.parameters() if each.requires_grad], 1e-5)

        def lap() -> None:
            for step in self.steps:
                with (
                    disable_input_dtype_casting(adapted),
                    torch.autocast(adapted.device.type, torch.bfloat16),
                ):
                    loss = -logprobs(step)[:, 0].mean()
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()

        return lap


WORK: dict[str, type[Work]] = {"prefill": Prefill, "generation": Generation, "training": Training}


def _forget(engine: TorchEngine) -> None:
    if engine.tree:
        engine.tree.packer.cache.clear()


def _adapted(network: Any) -> Any:
    return get_peft_model(network, LoraConfig(r=16, target_modules="all-linear"))


def _next_logprobs(network: Any, prompts: Sequence[Tokens]) -> Tensor:
    inputs = padded(prompts, network.device)
    positions = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
    logits = network(**inputs, position_ids=positions, use_cache=False, logits_to_keep=1).logits
    return logits[:, -1].float().log_softmax(-1)
