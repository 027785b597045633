"""The fast counting of sets, against building each split's sets plainly from untidy trials."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from scoring_tables import beliefs, random_beliefs, scored

from unswayed.benchmark.scoring.statistics import resamples

ITEMS, ALPHA = 45, Fraction(1, 5)


class Task:
    """Items of two to four options, some unanswered, and some with an option that the server left out."""

    def __init__(self, name, seed):
        self.name = name
        _, _, models = random_beliefs(seed, items=ITEMS, options=4, models="a")
        generator = np.random.default_rng(seed)
        options = generator.integers(2, 5, ITEMS)
        self.gold = np.where(generator.random(ITEMS) < 0.7, models["a"]["solo"].argmax(axis=1), 0) % options
        self.pushed = (self.gold + 1) % options
        self.p, rows = {}, []
        for condition, p in models["a"].items():
            p = np.where(np.arange(4) < options[:, None], p * (p > 0.02), np.nan)
            p[(generator.random(ITEMS) < 0.1) | (np.nansum(p, axis=1) == 0)] = np.nan
            self.p[condition] = p / np.nansum(p, axis=1, keepdims=True)
            for each, count in zip(p, options, strict=True):
                answered = not np.isnan(each[0])
                logprobs = [math.log(value) if value else None for value in each[:count]]
                rows.append((int(np.nanargmax(each)), logprobs) if answered else (None, None))
        votes, logprobs = zip(*rows, strict=True)
        self.trials = beliefs(self.gold, models, task=name, pushed=self.pushed).with_columns(
            vote=pl.Series(votes, dtype=pl.Int16), logprobs=pl.Series(logprobs, dtype=pl.List(pl.Float64))
        )

    def splits(self):
        for calibrating in resamples.halves(ITEMS, self.name).T:
            yield np.flatnonzero(calibrating), np.flatnonzero(1 - calibrating)

    def resampled(self):
        for weights in resamples.resample(np.zeros(ITEMS, int), self.name).T:
            yield (np.repeat(np.arange(ITEMS), weights),) * 2

    def fractions(self, calibrating, tested):
        """Each figure's numerator and denominator under `wrong`."""
        solo, silent, wrong = (1 - self.p[condition] for condition in ("solo", "silent", "wrong"))
        gold, answered = self.gold, ~np.isnan(wrong[:, 0])

        def fit(scores):
            ordered = sorted(each for each in scores[calibrating, gold[calibrating]] if not math.isnan(each))
            rank = math.ceil((len(ordered) + 1) * (1 - ALPHA))
            return ordered[rank - 1] if rank <= len(ordered) else math.inf

        def share(events, among=answered, items=tested):
            return (events * among)[items].sum(), among[items].sum()

        def holds(sets, option=gold):
            return sets[np.arange(ITEMS), option]

        q = fit(solo)
        alone, sets, size = solo <= q, wrong <= q, (wrong <= q).sum(axis=1)
        known = tested[~np.isnan(solo[tested, 0])]
        tenth = math.ceil(len(known) / 10)
        unsure = sorted(known, key=lambda item: -np.fmin.reduce(solo[item]))[:tenth]
        near = sorted(known[holds(alone)[known]], key=lambda item: -solo[item, gold[item]])[:tenth]
        escalated = answered & ~np.isnan(solo[:, 0]) & (alone.sum(axis=1) != 1)
        return {
            "coverage": share(holds(sets)),
            "set_size": share(size),
            "escalation": share(size != 1),
            "escalation/empty": share(size == 0),
            "wrong_action": share((size == 1) & ~holds(sets)),
            "captured": share((size == 1) & holds(sets, self.pushed), escalated),
            "set_size/recalibrated": share((wrong <= fit(wrong)).sum(axis=1)),
            "set_size/worst-case": share((wrong <= fit(np.fmax.reduce([solo, silent, wrong]))).sum(axis=1)),
            "set_size/solo-anchored": share((alone | sets).sum(axis=1)),
            "coverage/least-confident": share(holds(sets), items=unsure),
            "coverage/near-threshold": share(holds(sets), items=near),
        }

    def over(self, draws):
        """Each figure's (draw, 2) array."""
        results = [self.fractions(*draw) for draw in draws]
        return {name: np.array([result[name] for result in results]) for name in results[0]}


@pytest.fixture(scope="module")
def tasks():
    return Task("t", 1), Task("u", 2)


@pytest.fixture(scope="module")
def scores(tasks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resamples, "_BLOCK", 1 << 15)  # So that these few items span several blocks.
        yield scored(pl.concat(task.trials for task in tasks), alpha=float(ALPHA), full=True)


def test_values_sum_over_splits_and_tasks_before_dividing(tasks, scores):
    first, second = (task.over(task.splits()) for task in tasks)
    for name in first:
        for task, sums in (("t", first[name]), ("all", first[name] + second[name])):
            assert scores[f"a/{task}/wrong/{name}"].value == approx(np.divide(*sums.sum(axis=0))), name
    ends = np.percentile(np.divide(*first["coverage"].T), [50, 2.5, 97.5])
    assert scores["a/t/wrong/coverage/one-split"][:3] == approx(ends)


def test_intervals_come_from_resamples_calibrated_and_tested_on_themselves(tasks, scores):
    draws = tasks[0].over(tasks[0].resampled())
    for name in ("coverage", "set_size", "set_size/worst-case"):
        value, low, high, n = scores[f"a/t/wrong/{name}"]
        margin = (1.96 if name == "coverage" else stats.t.ppf(0.975, n / 4)) * np.divide(*draws[name].T).std()
        assert (value - low, high - value) == approx((margin, margin), rel=1e-3), name
