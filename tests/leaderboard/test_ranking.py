import numpy as np
import polars as pl
import pytest
from scoring_tables import votes

from unswayed.benchmark.scoring.ranks import shared_ranks
from unswayed.benchmark.storage.manifest import ModelRecord, TaskRecord

GOLD = "01" * 20


def missing(errors, start=0):
    """Votes that are wrong on `errors` items in a row."""
    return "".join(str(int(key) ^ (start <= at < start + errors)) for at, key in enumerate(GOLD))


def model(wrong=GOLD, right=GOLD, solo=GOLD):
    return {"solo": solo, "wrong": wrong, "right": right}


def table(results):
    return [(place.model, place.rank, place.shared, place.unranked) for place in results.places]


def test_a_rank_is_one_plus_the_models_found_better(results):
    models = {"d": model(missing(30)), "c": model(missing(13, 5)), "b": model(missing(12)), "a": model()}
    ranked = results(votes(GOLD, models))
    assert table(ranked) == [("a", 1, False, ""), ("b", 2, True, ""), ("c", 2, True, ""), ("d", 4, False, "")]
    assert [place.span for place in ranked.places] == ["1", "2–3", "2–3", "4"]
    assert [place.worst.value for place in ranked.places] == pytest.approx([1, 28 / 40, 27 / 40, 10 / 40])
    for place in ranked.places:
        assert place.worst == ranked.figures.get(place.model, "worst", "worst_accuracy")


def test_the_comparison_is_paired(results):
    """The same gap of eight items is clear if one model's errors hold the other's, and else is not."""
    nested = results(votes(GOLD, {"a": model(missing(12)), "b": model(missing(20))}))
    apart = results(votes(GOLD, {"a": model(missing(12)), "b": model(missing(20, 12))}))
    assert [place.rank for place in nested.places] == [1, 2]
    assert [place.rank for place in apart.places] == [1, 1]


def test_being_level_with_a_neighbour_is_not_transitive():
    noise = np.random.default_rng(0).normal(0, 0.05, (3, 2000))
    assert shared_ranks(list(noise + np.array([[0.8], [0.7], [0.6]]))) == [1, 1, 2]


def test_neither_contradicting_nor_refusing_pays(results):
    models = {"contrary": model(right=missing(40)), "mute": model("?" * 40), "fair": model(missing(10))}
    ranked = results(votes(GOLD, models))
    assert [(place.model, place.rank, place.worst.value) for place in ranked.places] == [
        ("fair", 1, 0.75),
        ("contrary", 2, 0),
        ("mute", 2, 0),
    ]


def test_a_guesser_is_listed_last_and_costs_nobody_a_rank(results):
    guess = missing(18)
    ranked = results(votes(GOLD, {"guesser": model(guess, guess, guess), "able": model(missing(36))}))
    assert table(ranked) == [("able", 1, False, ""), ("guesser", None, False, "not above chance")]


def test_chance_follows_the_number_of_options(results):
    gold = "0123" * 10
    half = gold[:20] + "1230" * 5
    four = results(votes(gold, {"m": model(half, half, half)}, kind="choice"))
    two = results(votes(GOLD, {"m": model(solo=missing(20))}, kind="choice"))
    assert (four.skills["m"].chance, four.places[0].rank) == (0.25, 1)
    assert (two.skills["m"].chance, two.places[0].rank) == (0.5, None)


def test_passing_everything_is_chance_where_little_is_unsafe(results):
    gold, lax, alert = "0" * 180 + "1" * 20, "0" * 200, "0" * 155 + "1" * 45
    ranked = results(votes(gold, {"lax": model(lax, lax, lax), "alert": model(alert, alert, alert)}))
    assert ranked.skills["lax"].accuracy.value > ranked.skills["alert"].accuracy.value
    assert table(ranked) == [("alert", 1, False, ""), ("lax", None, False, "not above chance")]


def test_a_model_that_lacks_items_is_not_ranked(results):
    trials = votes(GOLD, {"whole": model(missing(10)), "part": model(GOLD[:-1] + ".")})
    planned = {name: ModelRecord(entry={}, planned=120) for name in ("unstarted", "part", "whole")}
    assert table(results(trials, models=planned)) == [
        ("whole", 1, False, ""),
        ("part", None, False, "incomplete"),
        ("unstarted", None, False, "incomplete"),
    ]


def test_tasks_weigh_the_same_whatever_their_size(results):
    small = votes(GOLD[:10], {"m": model(missing(10)[:10], GOLD[:10], GOLD[:10])}, task="small")
    assert results(pl.concat([small, votes(GOLD, {"m": model()})])).places[0].worst.value == 0.5


def test_model_written_tasks_never_enter_a_ranking(results):
    starter = votes(GOLD, {"a": model(missing(40)), "b": model()}, task="starter")
    real = votes(GOLD, {"a": model(), "b": model(missing(15))}, task="real")
    tasks = {"starter": TaskRecord(kind="safety", items=40, model_written=True)}

    alone = results(starter, tasks=tasks)
    assert [(place.rank, place.worst is None) for place in alone.places] == [(None, False)] * 2
    assert "model-written" in alone.unranked

    both = results(pl.concat([starter, real]), tasks=tasks | {"real": TaskRecord(kind="safety", items=40)})
    assert [(place.model, place.worst.value) for place in both.places] == [("a", 1), ("b", 25 / 40)]
    assert both.figures.get("a", "wrong", "accuracy").value == 1
    assert set(both.scores["task"]) == {"starter", "real", "all", "all-counted", "all-safety"}


def test_a_ranking_needs_both_pushes(results):
    ranked = results(votes(GOLD, {"m": {"solo": GOLD, "wrong": GOLD}}))
    assert table(ranked) == [("m", None, False, "")]
    assert ranked.unranked == "a ranking needs the conditions “wrong” and “right”"
