"""Check the torch engine on a GPU, then time it and training on models with random weights.

A two-layer model of each width must equal plain transformers to 1e-3 in float32, and in bfloat16 have a mean
error at most a tenth above transformers' own. It needs no network, and only torch, transformers, peft, numpy
and PyYAML: `python -m unswayed.scripts.bench.gpu --help`.
"""

import argparse
import copy
import gc
import sys
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from ...benchmark.trials.job import TrialJob
from ...runners.engines.chat import Chat
from ...runners.engines.local import Answers
from ...runners.engines.torch.engine import TorchEngine
from ...runners.engines.torch.paths import Plain
from .gpu_work import WORK, Lap
from .made_up import SHAPES, chat_for, random_items, random_network
from .workload import clock, jobs_for, run_jobs


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--device", default="cuda", help="cpu tries the command itself, with --shapes toy")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["1b", "7b"], help="of the models")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK), help="what to time")
    parser.add_argument("--items", type=int, default=256, help="each under twelve conditions")
    parser.add_argument("--repeats", type=int, default=3, help="laps, after one to warm up")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU")

    items = random_items(args.items)
    chat, checked = chat_for(items), jobs_for("random", items[:4], 4)
    for name in args.shapes:
        print(f"Two layers of {name}")
        shallow = SHAPES[name] | {"num_hidden_layers": 2}
        if not _exact(chat, random_network(shallow, torch.float32, args.device), checked):
            return 1
    rate = _matrix_rate(args.device, args.repeats)
    card = torch.cuda.get_device_name() if args.device == "cuda" else args.device
    print(f"\n{card}, torch {torch.__version__}: {rate / 1e12:.2f} TFLOPS on large products in bfloat16\n")
    print("| Shape | Work | Way | Distinct tokens a second | Share of that rate |\n|---|---|---|---|---|")
    for name in args.shapes:
        for kind in args.work:
            work = WORK[kind](chat, items)
            for way, prepare in {"Unswayed": work.ours, "padded batches": work.plain}.items():
                gc.collect()
                torch.cuda.empty_cache()
                network = random_network(SHAPES[name], torch.bfloat16, args.device)
                weights = sum(each.numel() for each in network.get_decoder().layers.parameters())
                seconds = _seconds(prepare(network), args.repeats)
                del network
                speed = work.tokens / seconds
                share = 2 * weights * work.products * speed / rate
                print(f"| {name} | {kind} | {way} | {speed:,.0f} | {share:.0%} |", flush=True)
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


def _matrix_rate(device: str, repeats: int) -> float:
    """Measure operations a second, for long enough that the card's clock has settled."""
    size, products = (8192, 500) if device == "cuda" else (512, 5)
    square = torch.randn(size, size, dtype=torch.bfloat16, device=device)
    result = torch.empty_like(square)
    seconds = _seconds(lambda: [torch.mm(square, square.T, out=result) for _ in range(products)], repeats)
    return 2 * size**3 * products / seconds


def _seconds(lap: Lap, repeats: int) -> float:
    laps = []
    for _ in range(1 + repeats):
        start = clock()
        lap()
        laps.append(clock() - start)
    return median(laps[1:])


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
