"""The torch engine's fast path: every distinct prefix goes through the model once."""

from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor

from . import tree_attention
from .chat import Tokens
from .last_layer import only_at
from .network import use_attention
from .packing import Packer
from .tree_attention import Kernel, Pass, Pool, UnsupportedAttention


class Tree:
    """A network with a prefix cache that lasts across calls."""

    def __init__(
        self, network: Any, kernel: Kernel, *, cache_tokens: int, batch_tokens: int, trim: bool = True
    ) -> None:
        """With `trim`, the last layer skips the work whose result only an answer's position needs."""
        self.network = network
        self.kernel = kernel
        self.trim = trim
        self.packer = Packer(cache_tokens, batch_tokens)
        self.pool = Pool(cache_tokens)
        self.computed_tokens = 0

    def logits(self, prompts: Iterable[Tokens]) -> Iterator[tuple[list[Tokens], Tensor]]:
        """Batches of prompts, with a row of next-token logits for each."""
        use_attention(self.network, tree_attention.NAME)
        try:
            for branches in self.packer.passes(prompts):
                logits = self._forward(Pass(branches, self.pool, self.kernel, self.network.device))
                if ended := [branch.ends for branch in branches if branch.ends]:
                    yield ended, logits
        except BaseException:
            self.packer.cache.clear()  # It may name slots that were never written.
            raise

    def _forward(self, step: Pass) -> Tensor:
        rows = step.answers if len(step.answers) else step.answers.new_zeros(1)
        with only_at(self.network, rows if self.trim else None):
            output = self.network(
                input_ids=step.ids[None],
                position_ids=step.positions[None],
                logits_to_keep=rows,
                use_cache=False,
                tree_pass=step,
            )
        if step.layers_run < self.network.config.get_text_config().num_hidden_layers:
            raise UnsupportedAttention("some of its layers do not use transformers' attention interface")
        self.computed_tokens += len(step.ids)
        return output.logits[0]
