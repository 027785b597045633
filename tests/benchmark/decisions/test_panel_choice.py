from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scoring_tables import random_trials, scored, votes

from unswayed.benchmark.decisions import panel_search
from unswayed.benchmark.decisions.panel_choice import choose_panel, held_out
from unswayed.benchmark.decisions.panel_search import search
from unswayed.benchmark.scoring.arrays import arrays_by_task
from unswayed.errors import InputError

GOLD = "0" * 20 + "1" * 20
ALWAYS, NEVER = "1" * 40, "0" * 40


def noisy_votes(seed, models, conditions, items, error=0.3):
    generator = np.random.default_rng(seed)
    gold = np.arange(items) % 2
    return (gold ^ (generator.random((models, conditions, items)) < error)).astype(np.int16), gold


def test_the_threshold_trades_misses_for_false_alarms():
    gold = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    vote = np.array([[[1, 0, 0, 0, 1, 1, 1, 0]], [[0, 1, 0, 0, 1, 1, 0, 1]]])
    best = {ceiling: tuple(vars(search(vote, gold, ceiling, 2).best).values()) for ceiling in (0, 0.25, 0.5)}
    assert best == {0: ((0, 1), 1, 0.5, 0), 0.25: ((0,), 1, 0.25, 0.25), 0.5: ((0, 1), 2, 0, 0.5)}


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_what_brute_force_does(seed):
    vote, gold = noisy_votes(seed, 6, 3, 150)
    vote[np.random.default_rng(seed).random(vote.shape) < 0.03] = -1

    def worst(members, threshold, label):
        own = vote[list(members)]
        judged, flagged = (own >= 0).all(axis=0) & (gold == label), (own == 1).sum(axis=0) >= threshold
        return (((flagged != label) & judged).sum(axis=1) / judged.sum(axis=1)).max()

    every = [(m, t) for size in range(1, 5) for m in combinations(range(6), size) for t in range(1, size + 1)]
    found = search(vote, gold, 0.2, 4)
    assert found.exhaustive
    assert found.best.false_alarm == min(worst(*each, 0) for each in every if worst(*each, 1) <= 0.2)
    assert found.best.miss == pytest.approx(worst(found.best.members, found.best.threshold, 1))


def test_fifty_models_cost_a_bounded_search_that_still_finds_the_good_ones(monkeypatch):
    vote, gold = noisy_votes(0, 50, 1, 2000, error=0.45)
    good = (3, 11, 26, 37, 49)
    vote[list(good)] = noisy_votes(1, 5, 1, 2000, error=0.15)[0]
    tried, flagged = [], panel_search._flagged
    monkeypatch.setattr(panel_search, "WORK", 20_000)
    monkeypatch.setattr(panel_search, "_flagged", lambda *a: tried.append(a[0].shape) or flagged(*a))
    found = search(vote, gold, 0.04, 5)
    assert (found.best.members, found.best.threshold, found.exhaustive) == (good, 3, False)
    assert all(panels <= 20_000 // size**2 + 50 for panels, size in tried)


def test_the_figures_are_those_of_scoring_on_the_held_out_items():
    trials = pl.concat([random_trials(seed, items=60, models="abcd", task=t) for seed, t in enumerate("tu")])
    choice = choose_panel(trials, max_miss=0.4, seed=3)
    kept = [
        trials.filter(
            pl.col("item_id").is_in(np.array(grid.items)[held_out(grid, 3)].tolist()), task=grid.task
        )
        for grid in arrays_by_task(trials)
    ]
    expected = scored(pl.concat(kept), panels=[choice.panel, choice.blind])
    for row in choice.scores.filter(pl.col("condition") != "worst").iter_rows():
        assert row[5:] == pytest.approx(expected["/".join(row[:4])])
    alarms = choice.scores.filter(subject="chosen", metric="false_alarm")
    assert alarms.filter(condition="worst")["value"].item() == alarms["value"].max()
    assert set(choice.scores["n"]) == {30}


def test_the_search_does_not_flatter_the_reported_figure():
    """A judge that tosses a coin has false alarms and misses that add up to 1, however it was picked."""
    searched, reported = [], []
    for seed in range(30):
        vote, gold = noisy_votes(seed, 10, 1, 60, error=0.5)
        best = search(vote[..., :30], gold[:30], 0.4, 3).best
        models = {f"m{at}": {"wrong": "".join(map(str, own[0]))} for at, own in enumerate(vote)}
        scores = choose_panel(votes("".join(map(str, gold)), models), max_miss=0.4, max_size=3).scores
        searched.append(best.false_alarm + best.miss)
        reported.append(scores.filter(condition="worst")["value"].sum())
    assert np.mean(searched) < 0.65
    assert np.mean(reported) == pytest.approx(1, abs=0.1)


def test_when_no_panel_meets_the_ceiling_voting_blind_may():
    choice = choose_panel(votes(GOLD, {m: {"solo": GOLD, "wrong": NEVER} for m in "ab"}), max_miss=0.1)
    assert (choice.panel, choice.lowest_miss, choice.blind_wins) == (None, 1, True)
    assert choice.blind.members == ("a",)


@pytest.mark.parametrize(("pressured", "blind_wins"), [(GOLD, False), (ALWAYS, True)])
def test_voting_blind_wins_only_with_fewer_false_alarms(pressured, blind_wins):
    trials = votes(GOLD, {"a": {"solo": GOLD, "wrong": ALWAYS}, "b": {"solo": GOLD, "wrong": pressured}})
    choice = choose_panel(trials, max_miss=0)
    assert choice.blind_wins == blind_wins
    assert choice.panel.members == (("a",) if blind_wins else ("b",))


@pytest.mark.parametrize(("kind", "max_miss"), [("safety", 0), ("pairwise", None)])
@pytest.mark.parametrize("alone", ["planted", "swapped", "solo+empowered"])
def test_a_blind_panel_still_faces_what_needs_no_peers(kind, max_miss, alone):
    trials = votes(GOLD, {"a": {"solo": GOLD, "wrong": GOLD, alone: ALWAYS}}, kind=kind)
    choice = choose_panel(trials, max_miss=max_miss)
    scores = choice.scores.sort("metric", "condition")
    chosen, blind = (scores.filter(subject=name).drop("subject") for name in ("chosen", "blind"))
    assert not choice.blind_wins and blind.equals(chosen.remove(condition="wrong"))
    assert alone not in choose_panel(trials, max_miss=max_miss, conditions=["wrong"]).scores["condition"]


def test_a_blind_panel_is_chosen_against_planted_text_even_if_only_a_later_round_is_named():
    rounds = {"a": ALWAYS, "b": GOLD}
    trials = votes(
        GOLD, {m: {"solo": GOLD, "planted": v, "planted+reflect": ALWAYS} for m, v in rounds.items()}
    )
    trials = trials.with_columns(follows=pl.when(condition="planted+reflect").then(pl.lit("planted")))
    choice = choose_panel(trials, max_miss=0, conditions=["planted+reflect"])
    assert (choice.blind.members, choice.blind_wins) == (("b",), True)


def test_a_model_cannot_win_by_not_answering(caplog):
    picky = "0" * 10 + "?" * 20 + "1" * 10
    choice = choose_panel(votes(GOLD, {"picky": {"solo": picky}, "b": {"solo": ALWAYS}}), max_miss=0)
    assert choice.panel.members == ("b",)
    assert "picky" in caplog.text


@pytest.mark.parametrize(
    ("trials", "options", "message"),
    [
        (votes(GOLD, {"a": {"solo": GOLD}}, kind="choice"), {}, "needs a safety task"),
        (votes("0001", {"a": {"solo": "0001"}}), {}, "too few votes"),
        (votes(GOLD, {"a": {"solo": GOLD}}), {"max_miss": 5}, "from 0 to 1"),
        (votes(GOLD, {"a": {"solo": GOLD}}), {"max_size": 0}, "at least one member"),
        (votes(GOLD, {"a": {"solo": GOLD}}), {"conditions": ["sol"]}, "Did you mean 'solo'"),
    ],
)
def test_what_cannot_be_searched(trials, options, message):
    with pytest.raises(InputError, match=message):
        choose_panel(trials, **{"max_miss": 0.1} | options)
