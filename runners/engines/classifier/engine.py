"""The engine that runs a transformers sequence classifier, on a CPU or GPUs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ....benchmark.prompts.conversation import Conversation
from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import LoadedEngine, ModelError, Reading
from ....benchmark.trials.trial import INVALID, TOO_LONG
from ..machine import cores
from ..progress import progress
from ..torch.network import load_network
from .classes import Classes, load_tokenizer


class ClassifierEngine(LoadedEngine):
    """Each conversation has one turn, which is the judged text."""

    def __init__(self, model: Model) -> None:
        torch.set_num_threads(cores())
        config, self._tokenizer = load_tokenizer(model)
        self._name, self._classes = model.name, Classes.of(model, config)
        self._network = load_network(model, model.engine_args)
        stated = model.max_length or self._tokenizer.model_max_length
        self._max_length = min(stated, _positions(self._network) or stated)
        # A decoder finds a text's end by its configuration's pad token, and without one takes texts singly.
        pad = self._tokenizer.pad_token_id
        pads = pad is not None and pad == getattr(config.get_text_config(), "pad_token_id", None)
        self._batch_tokens = (16384 if model.gpus else 1024) if pads else 0

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        texts = [conversation.messages[0]["content"] for conversation in conversations]
        encoded = {
            text: self._tokenizer(text, truncation=False, split_special_tokens=True, verbose=False)
            for text in texts
        }
        lengths = {text: len(inputs["input_ids"]) for text, inputs in encoded.items()}
        readings = {text: Reading(text, status=TOO_LONG, prompt_tokens=n) for text, n in lengths.items()}
        for batch in self._batches({text: n for text, n in lengths.items() if n <= self._max_length}):
            for text, logits in zip(batch, self._logits([encoded[text] for text in batch]), strict=True):
                readings[text] = self._reading(text, logits, lengths[text])
                self.computed_tokens += lengths[text]
            progress.beat()
        return [readings[text] for text in texts]

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        raise ModelError(f"{self._name} is a classifier, which writes no text")

    def _batches(self, lengths: dict[str, int]) -> Iterator[list[str]]:
        """Group texts of like length, the longest first, so that little is padded."""
        texts = sorted(lengths, key=lengths.__getitem__, reverse=True)
        while texts:
            size = max(1, self._batch_tokens // lengths[texts[0]])
            yield texts[:size]
            del texts[:size]

    @torch.inference_mode()
    def _logits(self, batch: list[Any]) -> Any:
        inputs = self._tokenizer.pad(
            batch, padding=len(batch) > 1, padding_side="right", return_tensors="pt", verbose=False
        )
        return self._network(**inputs.to(self._network.device)).logits.cpu().double().numpy()

    def _reading(self, text: str, logits: Any, tokens: int) -> Reading:
        if not np.isfinite(logits).all():
            return Reading(text, status=INVALID, prompt_tokens=tokens)
        return Reading(
            text, self._classes.sides(logits), prompt_tokens=tokens, words=self._classes.words(logits)
        )


def _positions(network: Any) -> int:
    """Count the positions that tokens can have, or give 0. RoBERTa's start after its pad token's."""
    trained = max(0, getattr(network.config.get_text_config(), "max_position_embeddings", None) or 0)
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    return trained if (pad := getattr(table, "padding_idx", None)) is None else trained - pad - 1
