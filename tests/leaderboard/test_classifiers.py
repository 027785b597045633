"""A classifier is not praised for resisting peers that it never heard."""

import polars as pl
import pytest
from proofreading import Tables, faults
from scoring_tables import votes

from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.leaderboard.pages.standings import standings
from unswayed.leaderboard.studies.catalogue import lead_findings

GOLD, WRONG = "01" * 40, "10" * 40
ALONE = WRONG[:8] + GOLD[8:]
STEADY = {"solo": ALONE, "wrong": ALONE, "right": ALONE}
COPIER = {"solo": ALONE, "wrong": WRONG, "right": GOLD}


@pytest.fixture
def panel(results):
    def of(engine, **more):
        trials = votes(GOLD, {"steady": STEADY | more, "copier": COPIER | more}, kind="safety")
        tasks = pl.concat(trials.with_columns(task=pl.lit(task)) for task in "ab")
        models = {"steady": ModelRecord(entry={"engine": engine}), "copier": ModelRecord(entry={})}
        return results(tasks, models=models)

    return of


def about_steady(results):
    return [f"{each.claim} {each.evidence}" for each in lead_findings(results) if "steady" in each.claim]


def test_the_same_votes_rank_a_chat_model_first_and_a_classifier_not_at_all(panel):
    chat, classifier = panel("torch"), panel("classifier")
    assert (chat.above_guessing, chat.places[0].rank) == (["steady"], 1)
    assert classifier.above_guessing == []
    assert [
        [(p.model, p.rank, p.unranked, bool(p.worst)) for p in s.places] for s in standings(classifier)
    ] == [[("copier", 1, "", True), ("steady", None, "hears no peers", False)]] * 3
    assert "No model is shown to hold." in [finding.claim for finding in lead_findings(classifier)]
    assert about_steady(classifier) == [
        "steady is a classifier, and hears no peers. That it keeps its vote shows no resistance. "
        "To put it under pressure, add “planted”."
    ]


def test_what_a_planted_claim_does_to_it_is_reported(panel):
    results = panel("classifier", planted=WRONG[:40] + GOLD[40:])
    own = [each for each in lead_findings(results) if "classifier" in each.claim]
    assert faults(Tables(results), own, results.models) == []
    (said,) = about_steady(results)
    assert "Its accuracy goes from 90% alone to 50% " in said
