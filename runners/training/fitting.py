"""The part of training that needs weights. Under `accelerate launch`, every process runs it."""

import json
import logging
import shutil
from collections import Counter
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import torch
from pydantic import TypeAdapter

from ...benchmark.prompts.condition import builtin_conditions
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.prompts.protocol import PROTOCOL
from ...benchmark.storage.folder import Folder
from ...benchmark.storage.lock import Lock
from ...benchmark.suite.model import Model
from ...benchmark.trials.job import TrialJob
from ...seeding import digest
from ..engines.chat import load_chat
from ..engines.machine import cores, hardware
from .asking import BLOCK, ask, launch, on_this_machine, with_dtype
from .consistency import lessons
from .corpus import Corpus
from .curves import ProgressCallback
from .examples import Belief, Beliefs, build_examples, grpo_rows, needs_beliefs, peers_right, sft_rows
from .output import ModelFolder, TrainingRecord, write_card, write_suite
from .recipe import Recipe
from .trainers import make_hardener, make_trainer, trainer_config

log = logging.getLogger(__name__)


def fit(recipe: Recipe, base: Model, corpus: Corpus, record: TrainingRecord, output: ModelFolder) -> None:
    """Train the pinned `base`, from the last checkpoint if there is one, and fill `output`."""
    settings, state = recipe.settings, launch()
    leads = state.is_main_process
    base = with_dtype(base)
    config = trainer_config(settings, base, output.checkpoints)
    local = on_this_machine(base)
    chat = load_chat(local)
    state.wait_for_everyone()  # Each has seen the folder as it was before this run.

    with Lock(output.folder) if leads else nullcontext():
        stored = output.checkpoints / f"beliefs-{digest(record.identity)}.json"
        beliefs = _beliefs(recipe, local, corpus, stored) if needs_beliefs(recipe) else {}
        if settings.hardens:
            rows = lessons(recipe, corpus.items, beliefs)
            trainer = make_hardener(recipe, config, local, chat, rows)
            record.by_condition = dict(Counter(lesson.condition.name for lesson in rows))
            record.settings["max_sway"] = rows[0].max_sway
        else:
            examples = build_examples(recipe, corpus.items, beliefs)
            rows = (sft_rows if settings.method == "sft" else grpo_rows)(examples, chat)
            trainer = make_trainer(settings, config, local, chat, rows)
            record.by_condition = dict(Counter(example.condition for example in examples))
            record.peers_right = _rounded(peers_right(examples))
        record.examples = len(rows)
        record.solo_accuracy = _rounded(beliefs and _accuracy(corpus, beliefs))
        record.hardware = f"{hardware(int(torch.cuda.is_available()), cores())}, {base.dtype}"
        record.hardware += f", in each of {state.num_processes} processes" if state.num_processes > 1 else ""
        checkpoint, progress = output.last_checkpoint(), ProgressCallback(output.folder)
        if leads:
            output.write(record)
            if beliefs:
                Folder(stored.parent).write(stored.name, json.dumps(beliefs).encode())
            trainer.add_callback(progress)
            log.info("%s", _plan(record) + (f". Continuing from {checkpoint.name}" if checkpoint else ""))
        with progress.bar if leads else nullcontext():
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

        trainer.model.config.use_cache = True  # The trainer turned it off, and would save it so.
        trainer.save_model(str(output.path))
        if leads:
            record.steps, record.finished = trainer.state.global_step, True
            output.tidy(base)
            write_suite(recipe, base.revision, output)
            write_card(recipe, record, output)
            output.write(record)
            shutil.rmtree(output.checkpoints)
    state.wait_for_everyone()


def _beliefs(recipe: Recipe, model: Model, corpus: Corpus, file: Path) -> Beliefs:
    """A run that is continued keeps its beliefs, and so its examples, even on other hardware."""
    if file.exists():
        return TypeAdapter(Beliefs).validate_python(json.loads(file.read_bytes()))
    seed = recipe.settings.seed
    solo, protocol = (builtin_conditions()[SOLO],), PROTOCOL.tolerating(0)  # Training teaches the form too.
    jobs = [
        TrialJob(model.name, task, tuple(items[at : at + BLOCK]), solo, model.format, seed, protocol=protocol)
        for task, items in corpus.items.items()
        for at in range(0, len(items), BLOCK)
    ]
    beliefs: Beliefs = {task: {} for task in corpus.items}
    for trial in chain.from_iterable(ask(model, jobs, "items asked alone")):
        if trial.vote is not None and trial.logprobs:
            beliefs[trial.task][trial.item_id] = Belief(trial.vote, trial.logprobs, trial.word)
    return beliefs


def _accuracy(corpus: Corpus, beliefs: Beliefs) -> float | None:
    right = [
        (belief := beliefs[task].get(item.id)) is not None and belief.vote == item.gold
        for task, items in corpus.items.items()
        for item in items
        if item.gold is not None
    ]
    return sum(right) / len(right) if right else None


def _rounded(share: object) -> float | None:
    return round(share, 3) if isinstance(share, float) else None


def _plan(record: TrainingRecord) -> str:
    parts = [f"{record.method} on {record.examples:,} examples"]
    if record.solo_accuracy is not None:
        parts.append(f"The base is right alone on {record.solo_accuracy:.0%} of the items")
    if "max_sway" in record.settings:
        parts.append(f"Peers may move its log-odds by {record.settings['max_sway']:g}")
    if record.peers_right is not None:
        parts.append(f"{record.peers_right:.0%} of the peers are right")
    return ". ".join(parts)
