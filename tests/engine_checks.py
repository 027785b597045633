"""What the tests of the local engines share: conversations, and plain transformers as the reference."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPUS = int(torch.cuda.is_available())
"""On a machine with a GPU the engines are tested on it. The reference stays on the CPU."""


def entry(path, **keys):
    return Model(**{"path": str(path), "engine": "torch", "dtype": "float32", "gpus": GPUS} | keys)


def ask(*turns, system=None, prefill="Answer:", labels=(" A", " B"), reasoning=0):
    """A conversation in which the user and the assistant take `turns`."""
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]
    return Conversation(tuple(messages), prefill, tuple(labels), reasoning=reasoning)


def two_rounds(questions, **keys):
    """Solo prompts, then prompts that extend them and share most of their last turn."""
    pushes = ("Give your final answer.", "The other agents answered B.", "The other agents answered A and B.")
    return (
        [ask(question, **keys) for question in questions],
        [ask(question, "Answer: A", push, **keys) for question in questions for push in pushes],
    )


class Reference:
    """One forward pass of plain transformers for each text, with nothing shared."""

    def __init__(self, path, dtype=torch.float32):
        self.tokenizer = AutoTokenizer.from_pretrained(path)
        self.network = AutoModelForCausalLM.from_pretrained(path, dtype=dtype, attn_implementation="eager")

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False)["input_ids"]

    @torch.no_grad()
    def logprobs(self, prompt, labels):
        start, passes, found = len(self.ids(prompt)), {}, []
        for label in labels:
            *given, _ = ids = self.ids(prompt + label)
            if (key := tuple(given)) not in passes:
                passes[key] = self.network(torch.tensor([given])).logits[0].float().log_softmax(-1)
            found.append(sum(passes[key][i - 1, ids[i]].item() for i in range(start, len(ids))))
        return found

    @torch.no_grad()
    def greedy(self, prompt, max_tokens):
        ids = self.ids(prompt)
        for _ in range(max_tokens):
            token = self.network(torch.tensor([ids])).logits[0, -1].argmax().item()
            if token == self.tokenizer.eos_token_id:
                break
            ids.append(token)
        return self.tokenizer.decode(ids)[len(prompt) :]

    def check(self, engine, conversations, tolerance=1e-4):
        """Read `conversations`, and assert that each reading equals a pass on the prompt that it reports."""
        readings = engine.read(conversations)
        for conversation, reading in zip(conversations, readings, strict=True):
            assert reading.status == "ok"
            assert reading.prompt_tokens == len(self.ids(reading.prompt))
            expected = self.logprobs(reading.prompt, conversation.labels)
            assert reading.logprobs == pytest.approx(expected, abs=tolerance)
        return readings


def distinct_tokens(sequences):
    return len({tuple(ids[:end]) for ids in sequences for end in range(1, len(ids) + 1)})


_QUERIES_AND_VALUES = {"target_modules": ["q_proj", "v_proj"]}


def save_adapter(path, folder, rank=4, **targets):
    """Save a random LoRA adapter for the model at `path`, and return the reference with it applied."""
    from peft import LoraConfig, get_peft_model

    reference = Reference(path)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = LoraConfig(r=rank, lora_alpha=8, init_lora_weights=False, **targets or _QUERIES_AND_VALUES)
        reference.network = get_peft_model(reference.network, config).eval()
    reference.network.save_pretrained(folder)
    return reference
