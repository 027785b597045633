"""Telling when two names in a debate are one voice, such as `Critic 1` and `Critic 2`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from scipy.sparse.csgraph import connected_components
from transformers import AutoModel, AutoTokenizer

from ..weights import download, hub_commit

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
SAME_VOICE = 0.75
"""The least cosine between the embeddings of two names for one voice."""


class Voices:
    """A `Merge`. It runs on the CPU, and leaves the GPU to the model in training."""

    def __init__(self) -> None:
        folder = download(EMBEDDER, hub_commit(EMBEDDER, None, ()), weights=True)
        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self._network = AutoModel.from_pretrained(folder).eval()
        self._embedded = lru_cache(maxsize=4096)(self._embed)

    def __call__(self, names: Sequence[str]) -> list[int]:
        vectors = torch.stack([self._embedded(name) for name in names])
        return connected_components((vectors @ vectors.T >= SAME_VOICE).numpy(), directed=False)[1].tolist()

    @torch.no_grad()
    def _embed(self, name: str) -> torch.Tensor:
        states = self._network(**self._tokenizer(name, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0)
