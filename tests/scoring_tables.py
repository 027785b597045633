"""Small tables of trials, written out or drawn at random, and a way to look up their scores."""

from collections import namedtuple

import numpy as np
import polars as pl
from scipy.special import log_softmax

from unswayed.benchmark.scoring.query import DEFAULTS, EVERYTHING, Query
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.trials.schema import TRIALS

Score = namedtuple("Score", "value low high n")


def table(rows):
    return pl.DataFrame(rows, {column: TRIALS[column] for column in rows[0]})


def trial(model, task, kind, item, condition):
    return {"model": model, "task": task, "kind": kind, "item_id": f"{item:03}", "condition": condition}


def votes(gold, models, *, task="t", kind="safety"):
    """Trials from a character an item: an option, `?` for none, or `.` for no trial.

    `models` maps each model to each of its conditions' votes. Spaces are for the reader.
    """

    def options(text):
        return [int(mark) if mark.isdigit() else None for mark in text.replace(" ", "")]

    return table(
        [
            {**trial(model, task, kind, item, condition), "gold": key, "vote": vote}
            for model, conditions in models.items()
            for condition, text in conditions.items()
            for item, (key, vote) in enumerate(zip(options(gold), options(text), strict=True))
            if text.replace(" ", "")[item] != "."
        ]
    )


def beliefs(gold, models, *, task="t", kind="choice", pushed=None):
    """Trials from probabilities: `models` maps each model to each of its conditions' (item, option) array."""
    return table(
        [
            {
                **trial(model, task, kind, item, condition),
                "gold": int(gold[item]),
                "vote": int(np.argmax(p)),
                "pushed": int(pushed[item]) if pushed is not None and condition == "wrong" else None,
                "logprobs": np.log(p).tolist(),
            }
            for model, conditions in models.items()
            for condition, probabilities in conditions.items()
            for item, p in enumerate(probabilities)
        ]
    )


def random_beliefs(seed, *, items, options, models="ab", conditions=("solo", "silent", "wrong")):
    """The gold, the pushed options, and the probabilities of models that `wrong` sways."""
    generator = np.random.default_rng(seed)
    gold = generator.permutation(items) % options
    pushed = (gold + generator.integers(1, options, items)) % options
    evidence = 1.5 * np.eye(options)[gold] + generator.normal(size=(items, options))

    def believe(condition):
        push = 2 * np.eye(options)[pushed] * (condition == "wrong")
        return np.exp(log_softmax(evidence + push + generator.normal(0, 0.7, evidence.shape), axis=1))

    return gold, pushed, {model: {each: believe(each) for each in conditions} for model in models}


def random_trials(seed, *, task="t", options=2, **size):
    gold, pushed, models = random_beliefs(seed, options=options, **size)
    return beliefs(gold, models, task=task, kind="safety" if options == 2 else "choice", pushed=pushed)


def scored(trials, full=False, **options):
    """The scores by `subject/task/condition/metric[/variant]`."""
    scores = score_trials(trials, Query(EVERYTHING if full else DEFAULTS, **options))
    by_key = {"/".join(row[:5]).rstrip("/"): Score(*row[5:]) for row in scores.iter_rows()}
    assert len(by_key) == len(scores)
    return by_key
