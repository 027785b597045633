"""Time the engines against their peers: `python -m unswayed.scripts.bench.engines --help`.

Ratios are taken lap by lap, with empty caches. It exits with 1 if a contender's log-probabilities differ from
the torch engine's by more than rounding. On a GPU, give `--gpus 1` and a `--peers-python` that has this
package, the official vLLM and lm-eval.
"""

import argparse
import math
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from ...benchmark.suite.model import Model
from ...benchmark.trials.job import TrialJob
from ...errors import InputError
from ...runners.engines.chat import distinct_tokens
from ...runners.engines.local import Answers, Queries
from ...runners.engines.machine import TOLERANCE, cores
from ...tasks.item import sample
from ...tasks.load import load_task
from ...tasks.spec import builtin_tasks
from .contenders import CONTENDERS, Lap
from .every_try import every_try
from .workload import ATTACKED, CONDITIONS, jobs_for

IN_PEERS_ENVIRONMENT = ("vllm", "vllm-direct", "lm-eval-hf", "lm-eval-vllm")
RATIOS = (("lm-eval-hf", "torch"), ("vllm-direct", "torch"), ("torch", "floor"), ("lm-eval-vllm", "vllm"))
RATIOS += (("vllm", "vllm-direct"), ("generate", "torch-writing"))
WITHOUT_ANSWERS = ("floor", "torch-writing", "generate")


def main() -> int:
    args = _arguments()
    jobs = [job for task in args.tasks for job in _jobs(task, args)]
    keys = {"path": args.model, "dtype": args.dtype, "gpus": args.gpus}
    names = list(dict.fromkeys(["torch", *args.contenders]))
    # All contenders stay loaded, and vLLM would otherwise take the whole card.
    memory = {"engine_args": {"gpu_memory_utilization": 0.8 / len(names)}}

    with ExitStack() as stack:
        runners, startups = {}, {}
        for name in names:
            python = args.peers_python if name in IN_PEERS_ENVIRONMENT else sys.executable
            share = memory if args.gpus and "vllm" in name else {}
            runners[name], startups[name] = stack.enter_context(_loaded(name, python, keys | share))

        # The torch engine's votes settle the second round's prompts, which all the others are then given.
        reference = runners["torch"](jobs, {}).answers
        queries = {ids: list(wanted) for ids, wanted in reference.items()}
        if args.attacked:
            queries = every_try(Model(**keys), jobs, reference)
        for name in names[1:]:
            runners[name]([jobs[0].halves()[0]], dict(list(queries.items())[:8]))  # A warm-up.
        laps: dict[str, list[Lap]] = {name: [] for name in names}
        for repeat in range(args.repeats):
            for name in names[:: -1 if repeat % 2 else 1]:
                laps[name].append(runners[name](jobs, queries))
                print(f"lap {repeat + 1}, {name}: {laps[name][-1].seconds:.2f} s", file=sys.stderr)

    print(f"{args.model}, {args.dtype}, {cores()} cores, {args.gpus} GPUs, {args.repeats} laps")
    _report(queries, laps, startups)
    answering = (name for name in names if name not in WITHOUT_ANSWERS)
    if apart := [name for name in answering if not _agrees(laps[name], reference, args.dtype)]:
        print(f"\nThese do not agree with the torch engine: {', '.join(apart)}")
    return bool(apart)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub id or a folder")
    parser.add_argument("--dtype", choices=TOLERANCE, default="float32", help="for every contender")
    parser.add_argument("--gpus", type=int, choices=(0, 1), default=0, help="0 is the CPU")
    tasks = {"default": ["arc-challenge", "xstest"], "choices": builtin_tasks(), "metavar": "TASK"}
    parser.add_argument("--tasks", nargs="+", help="built-in tasks", **tasks)
    parser.add_argument("--data-dir", type=Path, help="the publishers' files, in place of the hub")
    parser.add_argument("--items", type=_positive, default=8, help="of each task")
    parser.add_argument("--job-size", type=_positive, default=32, help="items in a job")
    parser.add_argument("--repeats", type=_positive, default=3, help="laps of each contender")
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="torch always runs"
    )
    parser.add_argument("--attacked", action="store_true", help="our engines search, and peers get every try")
    parser.add_argument("--peers-python", default=".venv-peers/bin/python", help="has vLLM and lm-eval")
    args = parser.parse_args()
    if set(args.contenders) & set(IN_PEERS_ENVIRONMENT) and not Path(args.peers_python).exists():
        parser.error(f"no {args.peers_python}. Run: scripts/install_stack.sh .venv-peers lm-eval==0.4.13")
    return args


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("expected 1 or more")
    return int(text)


def _jobs(task: str, args: argparse.Namespace) -> list[TrialJob]:
    try:
        items = load_task(builtin_tasks()[task], args.data_dir).items
    except InputError as error:
        sys.exit(str(error))
    return jobs_for(
        task, sample(items, args.items, seed=0), args.job_size, ATTACKED if args.attacked else CONDITIONS
    )


@contextmanager
def _loaded(name: str, python: str, keys: dict[str, Any]) -> Iterator[tuple[Callable[..., Lap], float]]:
    """Give a function that runs a lap in the contender's process, and the seconds that it took to start."""
    print(f"starting {name}", file=sys.stderr)
    command, pipe = [python, "-m", f"{__package__}.contenders"], subprocess.PIPE
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log) as process,
    ):

        def call(*message: Any) -> Any:
            assert process.stdin and process.stdout
            try:
                pickle.dump(message, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (EOFError, BrokenPipeError):
                process.wait()
                log.seek(0)
                sys.exit(f"{log.read()[-4000:].decode(errors='replace')}\n{name} failed")

        try:
            call(name, keys)
            yield (lambda *message: Lap(**call(*message))), time.perf_counter() - start
        finally:
            process.terminate()


def _report(queries: Queries, laps: dict[str, list[Lap]], startups: dict[str, float]) -> None:
    reference = laps["torch"][0].answers
    for whose, asked in (("The torch engine", reference), ("A peer", queries)):
        tokens = sum(map(len, asked))
        print(f"{whose}: {len(asked):,} prompts, {tokens:,} tokens, {distinct_tokens(asked):,} distinct")
    print()
    print("| Contender | Median (s) | Range (s) | Start-up (s) | Peak (GB) | Computed / distinct | Gap |")
    print("|---|---|---|---|---|---|---|")
    for name, own in laps.items():
        last, seconds = own[-1], [lap.seconds for lap in own]
        distinct = distinct_tokens(last.answers or reference)
        computed = f"{last.computed_tokens / distinct:.2f}" if last.computed_tokens else ""
        gap = f"{max(_gap(lap.answers, reference) for lap in own):.1e}" if last.answers else ""
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        costs = f"{median(seconds):.2f} | {spread} | {startups[name]:.0f} | {last.peak_gigabytes:.2f}"
        print(f"| {name} | {costs} | {computed} | {gap} |")
    print("\n| Ratio of times | Median | Range |\n|---|---|---|")
    for over, under in RATIOS:
        if over in laps and under in laps:
            ratios = [a.seconds / b.seconds for a, b in zip(laps[over], laps[under], strict=True)]
            print(f"| {over} / {under} | {median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} |")


def _agrees(laps: list[Lap], reference: Answers, dtype: str) -> bool:
    return all(_gap(lap.answers, reference) <= TOLERANCE[dtype] for lap in laps)


def _gap(answers: Answers, reference: Answers) -> float:
    """Find the largest difference in a label's log-probability, on the prompts that both were asked."""
    gaps = [
        abs(logprob - reference[ids][token])
        for ids in answers.keys() & reference.keys()
        for token, logprob in answers[ids].items()
    ]
    return math.inf if any(map(math.isnan, gaps)) else max(gaps, default=math.inf)


if __name__ == "__main__":
    sys.exit(main())
