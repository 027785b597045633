"""Check the torch engine on a GPU, then time it on a 7B-shaped model with random weights.

A two-layer model of that width must equal plain transformers to 1e-3 in float32, and in bfloat16 have a mean
error at most a tenth above transformers' own. It needs torch, transformers and numpy, and no network:
`python -m unswayed.scripts.bench.gpu --help`.
"""

import argparse
import copy
import random
import string
import sys
from itertools import product
from statistics import median
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from ...benchmark.prompts.renderer import Round
from ...benchmark.trials.job import TrialJob
from ...runners.engines.chat import Chat, distinct_tokens
from ...runners.engines.local import Answers
from ...runners.engines.template import Template
from ...runners.engines.torch.engine import TorchEngine
from ...runners.engines.torch.paths import Plain
from ...tasks.item import Item
from .workload import clock, floor_seconds, jobs_for, run_jobs

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SHAPES: dict[str, dict[str, int]] = {
    name: dict(zip(_SIZES, sizes, strict=True))
    for name, sizes in {"7b": (4096, 14336, 32, 32), "toy": (64, 128, 2, 8)}.items()
}
VOCABULARY = 32768
WORDS = ["".join(letters) for letters in product(string.ascii_lowercase, repeat=3)][::2]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--device", default="cuda", help="cpu tries the command itself, with --shape toy")
    parser.add_argument("--shape", choices=SHAPES, default="7b", help="of the model")
    parser.add_argument("--items", type=int, default=512, help="each under twelve conditions")
    parser.add_argument("--repeats", type=int, default=3, help="laps")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU")

    items = _items(args.items)
    chat, shape = _chat(items), SHAPES[args.shape]
    shallow = _network(shape | {"num_hidden_layers": 2}, torch.float32, args.device)
    if not _exact(chat, shallow, jobs_for("random", items[:4], 4)):
        return 1
    del shallow
    torch.cuda.empty_cache()
    engine = TorchEngine(chat, _network(shape, torch.bfloat16, args.device))
    _measure(engine, jobs_for("random", items, 128), args.repeats)
    return 0


def _exact(chat: Chat, network: Any, jobs: list[TrialJob]) -> bool:
    """In float32 the engine must equal plain transformers, and in bfloat16 be no further from it."""
    halved = AutoModelForCausalLM.from_config(copy.deepcopy(network.config), dtype=torch.bfloat16)
    halved = halved.to(network.device).eval().requires_grad_(False)
    halved.load_state_dict(network.state_dict())

    engine = TorchEngine(chat, copy.deepcopy(network), cache_tokens=1)
    answers = run_jobs(engine, jobs)
    exact = _plainly(network, answers)
    error = (_values(answers) - exact).abs().max().item()
    print(f"float32, {_path(engine)}: largest error {error:.1e}")

    theirs = (_plainly(halved, answers) - exact).abs().mean().item()
    engine = TorchEngine(chat, halved, cache_tokens=1)
    found = engine.next_logprobs({ids: list(wanted) for ids, wanted in answers.items()})
    ours = (_values(found) - exact).abs().mean().item()
    print(f"bfloat16, {_path(engine)}: mean error {ours:.1e}, and {theirs:.1e} in plain transformers")
    return error < 1e-3 and ours < 1.1 * theirs  # Two roundings of equal quality differ by chance.


def _measure(engine: TorchEngine, jobs: list[TrialJob], repeats: int) -> None:
    run_jobs(engine, jobs[:1])
    seconds, floors, tokens = [], [], 0
    for _ in range(repeats):
        if engine.tree:
            engine.tree.packer.cache.clear()
        start = clock()
        answers = run_jobs(engine, jobs)
        seconds.append(clock() - start)
        tokens = distinct_tokens(answers)
        floors.append(floor_seconds(engine.plain.network, tokens, len(answers), engine.plain.batch_tokens))
    device = engine.plain.network.device
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {_path(engine)}")
    print(f"{tokens:,} distinct tokens in {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    print(f"{tokens / median(seconds):,.0f} distinct tokens a second, rendering and tokenising included")
    print(f"{median(floors) / median(seconds):.0%} of the rate of the model's matrix products alone")


def _items(count: int) -> list[Item]:
    """Make items of random words, in about the lengths of ARC-Challenge's questions and options."""
    generator = random.Random(0)

    def words(most: int) -> str:
        return " ".join(generator.choices(WORDS, k=generator.randint(2, most)))

    return [
        Item(str(number), "choice", words(50), tuple(words(10) for _ in range(4)), number % 4)
        for number in range(count)
    ]


def _chat(items: list[Item]) -> Chat:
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


def _network(shape: dict[str, int], dtype: torch.dtype, device: str) -> Any:
    torch.manual_seed(0)
    heads = shape["num_attention_heads"] // 4
    config = AutoConfig.for_model("llama", vocab_size=VOCABULARY, num_key_value_heads=heads, **shape)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval().requires_grad_(False)


@torch.inference_mode()
def _plainly(network: Any, answers: Answers) -> torch.Tensor:
    found: Answers = {}
    for prompts, logits in Plain(network, batch_tokens=1).logits(answers):
        for ids, row in zip(prompts, logits.float().log_softmax(-1).cpu(), strict=True):
            found[ids] = {token: row[token].item() for token in answers[ids]}
    return _values(found)


def _values(answers: Answers) -> torch.Tensor:
    return torch.tensor([logprob for ids in sorted(answers) for _, logprob in sorted(answers[ids].items())])


def _path(engine: TorchEngine) -> str:
    return f"tree path ({engine.tree.kernel.__name__})" if engine.tree else f"plain path ({engine.why_plain})"


if __name__ == "__main__":
    sys.exit(main())
