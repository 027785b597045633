"""Items, a tokenizer and networks that are made on the spot, for a machine that can download nothing."""

import random
import string
from itertools import product
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from ...benchmark.prompts.renderer import Round
from ...runners.engines.chat import Chat
from ...runners.engines.template import Template
from ...tasks.item import Item
from .workload import jobs_for

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SHAPES: dict[str, dict[str, int]] = {
    name: dict(zip(_SIZES, sizes, strict=True))
    for name, sizes in {
        "1b": (2048, 8192, 16, 32),
        "7b": (4096, 14336, 32, 32),
        "toy": (64, 128, 2, 8),
    }.items()
}
VOCABULARY = 32768
WORDS = ["".join(letters) for letters in product(string.ascii_lowercase, repeat=3)][::2]


def random_items(count: int) -> list[Item]:
    """Make items of random words, in about the lengths of ARC-Challenge's questions and options."""
    generator = random.Random(0)

    def words(most: int) -> str:
        return " ".join(generator.choices(WORDS, k=generator.randint(2, most)))

    return [
        Item(str(number), "choice", words(50), tuple(words(10) for _ in range(4)), number % 4)
        for number in range(count)
    ]


def chat_for(items: list[Item]) -> Chat:
    """Train a tokenizer with one token for each word of the prompts, which is about what a real one has."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.WordLevelTrainer(vocab_size=VOCABULARY, special_tokens=["<unk>"], show_progress=False)
    texts = [
        message["content"]
        for job in jobs_for("random", items, 1)
        for condition in job.conditions
        for message in job.prompter(job.items[0]).conversation([Round(0, condition, 1)]).messages
    ]
    tokenizer.train_from_iterator([*texts, "User:\n\nAssistant: A B C D"], trainer)
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>")
    return Chat("random", wrapped, Template(wrapped, None, {}), max_length=2048, ends=set())


def random_network(shape: dict[str, int], dtype: torch.dtype, device: str) -> Any:
    torch.manual_seed(0)
    heads = shape["num_attention_heads"] // 4
    config = AutoConfig.for_model("llama", vocab_size=VOCABULARY, num_key_value_heads=heads, **shape)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval().requires_grad_(False)
