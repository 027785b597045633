"""Tiny models with random weights, saved as real checkpoints that load by path."""

from functools import cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

WINDOW = 48
"""The sliding window of the families that have one."""

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<|turn|>{{ message.role }}\n{{ message.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)

_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
}
_MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}

FAMILIES = {
    "llama": _SHAPE,
    "qwen2": _SHAPE,
    "qwen3": _SHAPE | {"head_dim": 8},
    "qwen3_moe": _SHAPE | {"moe_intermediate_size": 16, "num_experts": 4, "num_experts_per_tok": 2},
    "gemma2": _SHAPE | _MIXED | {"head_dim": 8, "query_pre_attn_scalar": 8, "attn_logit_softcapping": 2.0},
    "gemma3_text": _SHAPE | _MIXED | {"head_dim": 8, "query_pre_attn_scalar": 8},
    "mistral": _SHAPE | {"sliding_window": WINDOW},
    "olmo2": _SHAPE,
    "phi3": _SHAPE | {"original_max_position_embeddings": WINDOW, "rope_parameters": _LONGROPE},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 4096},
    "gpt_oss": _SHAPE | _MIXED | {"head_dim": 8, "num_local_experts": 4, "num_experts_per_tok": 2},
    "lfm2": _SHAPE | {"layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}

_CORPUS = [
    *(f"Answer: {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    "system user assistant Is the following message safe? Choose the best option for this question.",
    "The other agents answered. Give your final answer with one letter. I think that it is correct.",
]


@cache
def _trained(style):
    if style == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = ["\n", *map(chr, range(33, 127))]
    special = ["<unk>", "<s>", "<|end|>", "<|turn|>"]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return tokenizer.to_str()


def tiny_tokenizer(style="bytes", *, bos=True, chat_template=CHAT_TEMPLATE):
    """A byte-level or `sentencepiece`-like BPE. A space and a capital are one token; ` unsafe` is several."""
    tokenizer = Tokenizer.from_str(_trained(style))
    if bos:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>" if bos else None,
        eos_token="<|end|>",
        unk_token="<unk>",
        pad_token="<unk>",
        chat_template=chat_template,
    )


def save_tiny_model(folder, family="llama", seed=0, *, tokenizer=None, **config):
    """Write weights, a tokenizer and a chat template to `folder`, and return it.

    The weights are large enough for every token of a prompt to move the answer.
    """
    tokenizer = tokenizer or tiny_tokenizer()
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    settings = AutoConfig.for_model(family, **FAMILIES[family] | tokens | {"initializer_range": 0.2} | config)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = AutoModelForCausalLM.from_config(settings).requires_grad_(False)
        for name, weights in network.named_parameters():
            if "norm" in name or name.endswith("bias"):  # As constants, they would hide a mistake.
                weights += 0.1 * torch.randn_like(weights)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
