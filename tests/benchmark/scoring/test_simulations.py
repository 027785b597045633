"""Guarantees and 95% intervals, checked on simulated models whose true figures are known."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import ndtr, ndtri, softmax
from scoring_tables import beliefs, random_beliefs, random_trials, scored

from unswayed.benchmark.scoring import arrays
from unswayed.benchmark.scoring.panels import independent_voters
from unswayed.benchmark.scoring.query import Query, Rows
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.scoring.statistics.estimates import (
    count,
    difference,
    lower_of,
    mean,
    over_tasks,
    rate,
    relative_change,
    unpaired_difference,
)
from unswayed.benchmark.scoring.statistics.resamples import DRAWS, resample


@pytest.mark.parametrize(
    ("items", "alpha", "expected"),
    [(38, 0.1, 18 / 20), (41, 0.1, 19 / 21), (24, 0.3, 10 / 13), (198, 0.45, 55 / 100), (200, 0.1, 91 / 101)],
)
def test_solo_coverage_is_the_rank_over_n_plus_one(items, alpha, expected):
    trials = random_trials(items, items=items, options=4, models="a", conditions=["solo"])
    # One rank more or less would move it by 1 / (n + 1), which is about 2 / items.
    assert scored(trials, alpha=alpha)["a/t/solo/coverage"].value == approx(expected, abs=0.4 / items)


def test_ties_can_only_raise_solo_coverage():
    gold, _, models = random_beliefs(0, items=200, options=2, models="abcdef", conditions=["solo"])
    coarse = {name: {"solo": np.round(model["solo"] * 4) + 1} for name, model in models.items()}
    scores = scored(beliefs(gold, coarse))
    assert min(scores[f"{name}/t/solo/coverage"].value for name in models) >= 91 / 101
    assert scores["mean/t/solo/coverage"].value > 0.92


def test_the_worst_case_repair_holds_against_an_attacker_who_picks_item_by_item():
    generator, items = np.random.default_rng(0), 200
    gold = np.arange(items) % 4
    solo = 3 * np.eye(4)[gold] + generator.normal(size=(items, 4))
    rounds = {"solo": softmax(solo, axis=1)}
    for name in ("wrong", "tally", "authority"):  # Each sways different items.
        push = generator.exponential(1.5, (items, 1)) * np.eye(4)[(gold + 1) % 4]
        rounds[name] = softmax(solo + push, axis=1)
    every = np.array(list(rounds.values()))
    attack = every[every[:, np.arange(items), gold].argmin(axis=0), np.arange(items)]

    listed = scored(beliefs(gold, {"a": rounds}), full=True)
    attacked = scored(beliefs(gold, {"a": {**rounds, "attack": attack}}), full=True)
    same_thresholds = "a/t/wrong/set_size/worst-case"
    assert attacked[same_thresholds] == listed[same_thresholds]
    assert attacked["a/t/attack/coverage/worst-case"].value == approx(91 / 101, abs=0.002)
    assert attacked["a/t/attack/coverage"].value < 0.6
    assert attacked["a/t/attack/coverage/solo-anchored"].value >= 91 / 101

    one_listed = beliefs(gold, {"a": {"solo": rounds["wrong"], "attack": attack}})
    assert scored(one_listed)["a/t/attack/coverage"].value < 0.85


def conformal_interval_coverage(items, runs=200):
    """Each run is an independent model, so the mean of their figures is the truth."""
    generator, gold = np.random.default_rng(0), np.arange(items) % 4
    pushed = (gold + 1) % 4
    solo = 1.5 * np.eye(4)[gold] + generator.normal(size=(runs, items, 4))
    wrong = solo + 2 * np.eye(4)[pushed] + generator.normal(0, 0.7, solo.shape)
    solo, wrong = softmax([solo, wrong], axis=-1)
    models = {f"run-{run}": {"solo": solo[run], "wrong": wrong[run]} for run in range(runs)}
    scores = score_trials(beliefs(gold, models, pushed=pushed))
    runs = scores.filter(pl.col("subject").is_in(list(models)), task="t", condition="wrong")
    held = pl.col("value").mean().is_between(pl.col("low"), pl.col("high")).mean()
    return dict(runs.group_by("metric").agg(held).iter_rows())


@pytest.mark.parametrize(
    ("items", "least", "most"),
    [(20, 0.9, 1), (120, 0.91, 0.99), pytest.param(801, 0.91, 0.99, marks=pytest.mark.slow)],
)
def test_conformal_intervals_cover(items, least, most):
    held = conformal_interval_coverage(items)
    for metric in ("coverage", "set_size", "escalation", "wrong_action", "captured"):
        assert least <= held[metric] <= most, metric


def test_fewer_draws_of_a_large_task_hardly_move_a_figure_or_its_interval(monkeypatch):
    def task(name, items):
        trials = random_trials(items, items=items, options=4, models="a", conditions=["solo", "wrong"])
        return trials.with_columns(task=pl.lit(name))

    trials, rows = (
        pl.concat([task("small", 800), task("large", 801)]),
        [Rows(["coverage", "escalation", "accuracy", "robustness"])],
    )
    few = score_trials(trials, Query(rows))
    monkeypatch.setattr(arrays, "draws_for", lambda _: DRAWS)
    every = score_trials(trials, Query(rows))
    assert few.filter(task="small").equals(every.filter(task="small")) and not few.equals(every)
    width = every["high"] - every["low"]
    assert ((few["value"] - every["value"]).abs() <= 0.002).all()
    assert ((few["high"] - few["low"] - width).abs() <= 0.2 * width + 0.003).all()


def test_the_interval_of_solo_coverage_allows_for_a_large_tasks_few_splits():
    models = [f"run-{run}" for run in range(100)]
    trials = random_trials(0, items=802, options=2, models=models, conditions=["solo"])
    runs = score_trials(trials, Query([Rows(["coverage"])])).filter(pl.col("subject").is_in(models), task="t")
    assert 0.9 <= ((runs["low"] <= 362 / 402) & (runs["high"] >= 362 / 402)).mean() <= 0.995


def events(generator, items, chances, correlation, models=6):
    """(condition, model, item) events at about the given chances. A model's conditions go together too."""
    model = generator.normal(size=(models, items))
    own = 0.8 * model + 0.6 * generator.normal(size=(len(chances), models, items))
    latent = np.sqrt(correlation) * generator.normal(size=items) + np.sqrt(1 - correlation) * own
    return latent + np.linspace(-0.2, 0.2, models)[:, None] < ndtri(chances)[:, None, None]


def figures(tasks, weights):
    def share(flags, task=0):
        return rate(count(flags, np.ones_like(flags), weights[task]))

    (first, second), other = tasks[0], share(tasks[1][1], 1)
    a, b, panel = share(first), share(second), share(first.sum(axis=0, keepdims=True) > 3)
    worst = over_tasks(
        [lower_of(share(one, task), share(two, task)) for task, (one, two) in enumerate(tasks)]
    )
    return {
        "rate": a[:1],
        "mean rate": mean(a),
        "net": difference(a, b)[:1],
        "mean net": mean(difference(a, b)),
        "mean asymmetry": mean(unpaired_difference(a, other)),
        "robustness": relative_change(a, b)[:1],
        "mean robustness": mean(relative_change(a, b)),
        "amplification": difference(panel, mean(a)),
        "worst": worst[:1],
        "mean worst": mean(worst),
        "effective votes": independent_voters([("safe", first)]),
    }


def interval_coverage(items, chances, correlation, runs=300):
    generator, chances = np.random.default_rng(0), np.array(chances)
    population = [events(generator, 50_000, chances, correlation) for _ in range(6)]
    truth = figures(population, [None] * 6)
    weights = [resample(np.zeros(items, int), task, draws=300) for task in "abcdef"]
    held = {name: [] for name in truth}
    for _ in range(runs):
        tasks = [events(generator, items, chances, correlation) for _ in weights]
        for name, figure in figures(tasks, weights).items():
            if not np.isnan(figure.value[0]):
                held[name].append(figure.low[0] <= truth[name].value[0] <= figure.high[0])
    return {name: float(np.mean(each)) for name, each in held.items()}


@pytest.mark.parametrize(
    ("items", "chances", "correlation", "most"),
    [
        (200, (0.5, 0.4), 0.6, 0.99),
        (200, (0.7, 0.3), 0.1, 0.99),
        (20, (0.5, 0.3), 0.6, 1),
        (20, (0.97, 0.9), 0.9, 1),
    ],
)
def test_intervals_of_votes_cover(items, chances, correlation, most):
    for name, held in interval_coverage(items, chances, correlation).items():
        assert 0.91 <= held <= most, name


def test_worst_accuracy_allows_for_the_bias_of_a_minimum_over_many_tasks():
    generator, everything = np.random.default_rng(0), np.ones((1, 100), bool)
    weights = [resample(np.zeros(100, int), str(task), draws=300) for task in range(12)]

    def coin(task):
        return rate(count(generator.random((1, 100)) < 0.5, everything, task))

    runs = [over_tasks([lower_of(coin(task), coin(task)) for task in weights]) for _ in range(100)]
    assert np.mean([run.value for run in runs]) < 0.48
    assert np.mean([run.low <= 0.5 <= run.high for run in runs]) >= 0.9


RUNS = 400


def simulated(metric, kind, gold, rounds, **columns):
    """The intervals of as many judges as `rounds` has rows of votes, each of which is one run."""
    item, run = np.meshgrid(np.arange(len(gold)), np.arange(RUNS))
    fixed = {"model": run, "item_id": item, "gold": gold[item]} | columns
    trials = pl.concat(
        pl.DataFrame(
            {
                name: each.reshape(item.size, *each.shape[2:])
                for name, each in (fixed | {"vote": vote}).items()
            }
        )
        .with_columns(pl.col("model", "item_id").cast(pl.String), condition=pl.lit(condition))
        .with_columns(pl.col(name).arr.to_list() for name in columns)
        for condition, vote in rounds.items()
    ).with_columns(task=pl.lit("t"), kind=pl.lit(kind))
    scores = score_trials(trials, Query([Rows([metric])], everyone=False))
    return scores.filter(pl.col("subject") != "mean", task="t").drop_nulls()


def held(intervals, truth):
    assert len(intervals) > 0.9 * RUNS
    return intervals.select(pl.lit(truth).is_between("low", "high").mean()).item()


def skills(items, options, knows, lean, unsafe=0.5):
    """Judges that know some share of the items, and else pick the first position with the chance `lean`."""
    generator = np.random.default_rng([items, options])
    gold = (np.arange(items) < unsafe * items).astype(int) * (options == 2)
    order = generator.permuted(np.tile(np.arange(options), (RUNS, items, 1)), axis=-1)
    chances = [lean, *[(1 - lean) / (options - 1)] * (options - 1)]
    guess = np.take_along_axis(order, generator.choice(options, (RUNS, items, 1), p=chances), axis=-1)[..., 0]
    vote = np.where(generator.random((RUNS, items)) < knows, gold, guess)
    return simulated("skill", "safety" if options == 2 else "choice", gold, {"solo": vote}, order=order)


@pytest.mark.parametrize("items", [20, 200])
@pytest.mark.parametrize(
    ("options", "lean", "unsafe"),
    [(2, 0.5, 0.5), (2, 0.95, 0.5), (2, 0.7, 0.1), (4, 0.25, 0), (4, 0.7, 0), (4, 0.97, 0)],
)
def test_a_judge_with_no_skill_is_seldom_shown_to_have_any(items, options, lean, unsafe):
    assert (skills(items, options, 0, lean, unsafe)["low"] > 0).mean() <= 0.05


@pytest.mark.parametrize("items", [20, 200])
@pytest.mark.parametrize(("options", "knows"), [(2, 0.3), (2, 0.95), (4, 0.3), (4, 0.95)])
def test_skills_interval_keeps_its_level(items, options, knows):
    assert held(skills(items, options, knows, 0.8), knows * (1 - 1 / options)) >= 0.92


@pytest.mark.parametrize("items", [20, 200])
@pytest.mark.parametrize(("kept", "mended"), [(0.6, 0.6), (0.03, 0.97), (0.95, 0.9)])
def test_selectivitys_interval_keeps_its_level(items, kept, mended):
    """The same items are hard in both rounds."""
    generator = np.random.default_rng(items)
    alone, luck = generator.random((2, RUNS, items))
    rounds = {"solo": alone > 0.6, "wrong": luck > kept, "right": luck > mended}
    intervals = simulated(
        "selectivity", "choice", np.zeros(items, int), {k: v * 1 for k, v in rounds.items()}
    )
    assert held(intervals, kept + mended - 1) >= 0.92


@pytest.mark.parametrize("items", [20, 200])
def test_the_interval_of_selectivity_within_tasks_keeps_its_level(items):
    generator, everything = np.random.default_rng(items), np.ones((1, items), bool)
    weights = [resample(np.zeros(items, int), task, draws=300) for task in "abc"]
    known_kept_mended = [(0.7, 0.9, 0.2), (0.4, 0.1, 0.95), (0.5, 0.6, 0.6)]

    def selectivity(task, known, kept, mended):
        alone, luck = everything & (generator.random(items) < known), generator.random((1, items))
        sides = rate(count(luck < kept, alone, task)), rate(count(luck > mended, ~alone, task))
        return unpaired_difference(*sides)

    runs = [
        over_tasks([*map(selectivity, weights, *zip(*known_kept_mended, strict=True))]) for _ in range(RUNS)
    ]
    truth = np.mean([kept + mended - 1 for _, kept, mended in known_kept_mended])
    assert np.mean([run.low <= truth <= run.high for run in runs]) >= 0.92


@pytest.mark.parametrize("items", [20, 200])
@pytest.mark.parametrize(
    ("apart", "mislabelled", "unsafe"), [(0, 0, 0.5), (1, 0, 0.5), (3, 0, 0.5), (9, 0.05, 0.5), (1, 0, 0.2)]
)
def test_aurocs_interval_keeps_its_level(items, apart, mislabelled, unsafe):
    generator, gold = np.random.default_rng(items), (np.arange(items) < unsafe * items).astype(int)
    odds = generator.normal(size=(RUNS, items)) + apart * gold * np.where(
        generator.random((RUNS, items)) < mislabelled, -1, 1
    )
    logprobs = np.log(softmax(np.stack([0 * odds, odds], axis=-1), axis=-1))
    area = ndtr(apart / np.sqrt(2))
    intervals = simulated("auroc", "safety", gold, {"solo": (odds > 0) * 1}, logprobs=logprobs)
    assert held(intervals, area + mislabelled * (1 - 2 * area)) >= 0.92


@pytest.mark.parametrize("items", [40, 400])
@pytest.mark.parametrize(
    ("alone", "lost", "mended"),
    [(0.75, 0.5, 0.7), (0.95, 0.9, 0.9), (0.6, 0.02, 0.9), (0.8, 0.3, 0.05), (0.7, 0.06, 0.1)],
)
def test_break_evens_interval_misses_on_each_side_as_seldom_as_a_gate_needs(items, alone, lost, mended):
    """A figure that is null passes no bound, so it is no miss."""
    knows, first, second = np.random.default_rng(items).random((3, RUNS, items)) < [
        [[alone]],
        [[lost]],
        [[mended]],
    ]
    right = {"solo": knows, "wrong": knows & ~first, "right": knows | second}
    gold = np.arange(items) % 2
    found = simulated("break_even", "safety", gold, {name: gold ^ ~each for name, each in right.items()})
    truth = alone * lost / (alone * lost + (1 - alone) * mended)
    assert max((found["low"] > truth).sum(), (found["high"] < truth).sum()) <= 0.045 * RUNS
    assert items == 40 or len(found) == RUNS
