"""Training from a recipe. What can be checked without weights is checked before any are loaded."""

import importlib.metadata
import importlib.util
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...benchmark.prompts.protocol import VERSION
from ...benchmark.storage.manifest import Manifest
from ...errors import InputError
from ...seeding import digest
from ...tasks.source import check_data_dir
from ..engines.backends import as_bad_input
from ..engines.hub import is_folder
from ..engines.machine import versions
from ..engines.pinning import Pinned, pin
from .corpus import Corpus, load_corpus
from .output import SUITE, ModelFolder, TrainingRecord, add_to_card, inherited_hashes, model_names
from .recipe import Recipe, load_recipe
from .verdict import Assessment, Word, no_verdict, verdict_on

log = logging.getLogger(__name__)

_INCIDENTAL = {"description", "micro_batch", "save_every"}
"""Settings that may change while a run is continued."""


@dataclass(frozen=True)
class Trained:
    location: Path
    """A folder that a suite can name as a model."""
    suite: Path
    """Runs the base and the trained model on held-out items."""
    models: tuple[str, str]
    """What that suite calls the two."""
    verdict: Word | None = None
    """`hardened`, `discerning`, `stubborn` or `neither`, or None where no held-out trials justify a word."""
    summary: str = ""
    """The verdict in plain words, with its figures."""
    needs_task: bool = False
    """Whether `suite` has no task, so that running it takes one with labels."""


def train(
    recipe: str | Path,
    *,
    out: str | Path,
    model: str | None = None,
    tasks: Sequence[str] = (),
    limit: int | None = None,
    data_dir: str | Path | None = None,
) -> Trained:
    """Train a model by `recipe`, a built-in name or a YAML file, and write it to the folder `out`.

    `model`, `tasks` and `limit` replace the recipe's own, and `data_dir` is `run`'s. Repeating the call
    continues from the last checkpoint. Returns an object with the model's `location`, a `suite` that
    compares it with its base, the names of those two `models`, a `verdict` from held-out items, and its
    `summary`. Needs the extra `unswayed[train]`.
    """
    if not all(map(importlib.util.find_spec, ("trl", "altair", "vl_convert"))):
        raise InputError("training needs TRL. Install the extra: pip install 'unswayed[train]'")
    check_data_dir(data_dir)
    loaded, output = load_recipe(recipe, model=model, tasks=tasks, limit=limit), ModelFolder(out)
    if loaded.needs_task and not loaded.settings.hardens:
        log.warning(
            "the recipe has no `held_out`, so there will be no verdict, and %s will need --task", SUITE
        )
    data_dir = Path(data_dir) if data_dir else None
    corpus = load_corpus(loaded, data_dir, inherited_hashes(loaded.model))
    base = pin(loaded.model, Manifest())
    record = _record(loaded, base, corpus)
    output.check_same(record)
    with as_bad_input():
        if output.earlier and output.earlier.finished:
            log.info("%s is trained already", out)
        else:
            from .fitting import fit

            fit(loaded, base.model, corpus, record, output)
        verdict = _judge(loaded, base, corpus, output, data_dir)
    names = model_names(loaded, output)
    return Trained(Path(out), Path(out, SUITE), names, verdict.word, verdict.summary, loaded.needs_task)


def _judge(
    recipe: Recipe, base: Pinned, corpus: Corpus, output: ModelFolder, data_dir: Path | None
) -> Assessment:
    """Compare the saved model with its base, and put the verdict on its card."""
    from .asking import launch
    from .hardened import verdict_on_hardening
    from .held_out import held_out_items, held_out_trials, with_base_votes, with_labels

    if not recipe.settings.held_out_limit:
        return no_verdict("`held_out_limit` is 0, so the model was not compared with its base")
    items, hardens = held_out_items(recipe, corpus, output, data_dir), recipe.settings.hardens
    tasks = with_labels(recipe, items)
    if voted := hardens and tasks.keys() != items.keys():
        tasks = with_base_votes(recipe, base, items, output)
    if not tasks:
        lacking = "too few items" if hardens else "no labelled items"
        return no_verdict(f"{lacking} are held out. Name some under `held_out`, and repeat the command")
    trials = held_out_trials(recipe, base, tasks, output)
    verdict = verdict_on_hardening(trials, labelled=not voted) if hardens else verdict_on(trials)
    if launch().is_main_process:
        add_to_card(verdict.summary, output)
    return verdict


def _record(recipe: Recipe, base: Pinned, corpus: Corpus) -> TrainingRecord:
    settings = recipe.settings.relevant()
    identity = {key: value for key, value in settings.items() if key not in _INCIDENTAL} | {
        "model": base.identity,
        "tasks": digest({name: task.content_hash for name, task in corpus.records.items()}),
        "conditions": digest([condition.definition() for condition in recipe.conditions]),
        "prompt version": VERSION,
    }
    entry = base.record.entry | {"weights": base.record.weights}
    folders = {key: Path(entry[key]).name for key in ("path", "adapter") if is_folder(entry.get(key, ""))}
    return TrainingRecord(
        recipe=recipe.name,
        settings=settings,
        conditions={condition.name: condition.definition() for condition in recipe.conditions},
        base=entry | folders,
        tasks=dict(corpus.records),
        compared=corpus.compared,
        not_compared=corpus.not_compared,
        identity=identity,
        versions=versions() | {package: importlib.metadata.version(package) for package in ("trl", "peft")},
        marks=sorted(corpus.hashes),
    )
