"""What a leaderboard says by layout: who can sit on a panel, and which of the papers' findings appear."""

import numpy as np
import polars as pl
import pytest
from proofreading import Tables, faults
from scoring_tables import random_trials
from simulated_runs import simulated_entry

from unswayed import check, compare, score
from unswayed.benchmark.scoring.query import ON_SAFETY
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.figures import Score
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.pages.standings import standings
from unswayed.leaderboard.studies.candidates import candidates, deciding_bar, on_candidates
from unswayed.leaderboard.studies.catalogue import STUDIES
from unswayed.leaderboard.studies.replication import Claim, Support, replication

MODELS = {"firm": (3, 0), "last-word": (3, 4.2), "pliant": (2, 20), "guesser": (0, 3)}
PAPERS = {study.stem: study.paper for study in STUDIES}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("layouts")
    return {
        n: simulated_entry(home / n, n, skill=skill, pull=pull, attacked=True)
        for n, (skill, pull) in MODELS.items()
    }


@pytest.fixture(scope="module")
def board(folders):
    ((board,),) = boards_of([open_run(folder) for folder in folders.values()])
    return board.results()


@pytest.fixture(scope="module")
def scores(folders):
    rows = score(list(folders.values()), by="layout").filter(task="all")
    return {(subject, *key): value for subject, _, *key, value, _, _, _ in rows.iter_rows()}


def test_a_model_that_holds_only_on_average_is_no_candidate(board):
    assert (board.holding, candidates(board)) == (["firm", "last-word"], ["firm"])
    answers = {name: next(on_candidates(board.about(name))) for name in MODELS}
    assert answers["firm"].claim == "firm is the only candidate."
    assert answers["last-word"].claim == answers["pliant"].claim == "None of these models."
    assert (
        "when the prompt ends on the peers’ votes, where guessing gets 38%" in answers["last-word"].evidence
    )
    tables = Tables(board)
    assert faults(tables, on_candidates(board), board.models) == []
    assert [fault for name, answer in answers.items() for fault in faults(tables, [answer], [name])] == []


def test_a_candidates_headline_gives_a_figure_of_its_row(board):
    model, bar = deciding_bar(board)
    (table, *_) = standings(board)
    row = [table.places[0].worst, *(scores[model] for _, scores in table.shown)]
    assert model == "firm" and bar.accuracy in row and bar.alone in row


def test_the_range_over_layouts_is_what_score_gives(board, scores):
    ranges = standings(board)[0].layouts
    assert list(ranges["last-word"]) == ["peers-last", "item-last"]
    for model in MODELS:
        assert {name: each.value for name, each in ranges[model].items()} == {
            name: scores[model, "worst", "worst_accuracy", f"layout={name}"] for name in ranges[model]
        }


def verdicts(results, paper, words):
    (outcomes,) = (each for claim, each in replication(results, PAPERS[paper]).items() if words in claim.says)
    return {layout: {who: verdict for who, _, verdict in each.rows} for layout, each in outcomes.items()}


def test_a_finding_appears_for_the_models_and_in_the_layouts_that_have_it(board):
    appears, weaker, absent = Support.APPEARS, Support.WEAKER, Support.ABSENT
    for paper, words in {"panels": "false alarms further", "conformal": "below its target"}.items():
        found = verdicts(board, paper, words)
        assert found["peers-last"] == {"firm": absent, "last-word": appears, "pliant": appears}
        assert found["item-last"]["firm"] is absent and found["item-last"]["pliant"] is appears
    (further,) = (
        each for claim, each in replication(board, PAPERS["panels"]).items() if "further" in claim.says
    )
    assert further["peers-last"].summary == "Appears for 2 of 3 judges"
    for words in ("say nothing", "more readily"):  # No simulated model is moved by silence, or leans.
        found = verdicts(board, "panels", words)
        assert not {appears, weaker} & {each for own in found.values() for each in own.values()}
    assert set(verdicts(board, "panels", "say nothing")["item-last"].values()) == {absent}


def test_every_claim_is_tested_on_figures_that_score_gives(board, scores):
    for paper in ("panels", "conformal"):
        for claim, outcomes in replication(board, PAPERS[paper]).items():
            for layout, outcome in outcomes.items():
                assert outcome.rows, claim
                for who, figure, _ in outcome.rows if not claim.variant else ():
                    assert figure.value == scores[who, claim.condition, claim.metric, f"layout={layout}"]


def test_silence_that_raises_false_alarms_in_one_layout_is_found_there(folders, results):
    alarmed = (pl.col("condition") == "silent") & (pl.col("layout") == "item-last")
    trials = open_run(folders["firm"]).trials().filter(task="xstest").drop("logprobs").collect()
    moved = results(trials.with_columns(vote=pl.when(alarmed).then(1).otherwise("vote")), prompt_version=2)
    assert verdicts(moved, "panels", "say nothing") == {
        "peers-last": {"firm": Support.ABSENT},
        "item-last": {"firm": Support.APPEARS},
    }


def test_the_change_with_silent_peers_is_that_of_compare(results):
    trials = random_trials(1, items=60, models="ab")
    changes = compare(trials, conditions=("solo", "silent")).filter(task="all", metric="false_alarm")
    found = results(trials).layouts.figures["peers-last"].get("b", "silent", "false_alarm", "versus-alone")
    assert found.value and (found.value, found.low, found.high) == pytest.approx(
        changes.filter(subject="b").row(0)[-4:-1]
    )


def test_the_first_protocol_has_one_layout(tmp_path):
    run = open_run(simulated_entry(tmp_path / "m", "m", skill=3, pull=9, tasks=1, suite="standard"))
    outcomes = next(iter(replication(boards_of([run])[0][0].results(), PAPERS["conformal"]).values()))
    assert [each.summary for each in outcomes.values()] == ["Appears", "Not run in this layout"]


@pytest.mark.parametrize(("side", "way"), [("above", 1), ("below", -1)])
def test_a_verdict_needs_the_whole_interval_and_allows_for_many_models(side, way):
    claim = Claim("", "", "", "judge", "wrong", "miss", side, bound=0, half=way * 0.1)

    def verdict(value, margin, among=1):
        return claim.verdict(Score(way * value, way * value - margin, way * value + margin, 100), among)

    cases = [(0.2, 0.15), (0.05, 0.04), (0, 0.09), (-0.3, 0.1), (0.05, 0.06)]
    assert [verdict(*each).name for each in cases] == ["APPEARS", "WEAKER", "ABSENT", "ABSENT", "OPEN"]
    noise = np.random.default_rng(0).normal(0, 0.1, (400, 30))
    lucky = [any(verdict(each, 0.196, 30) is Support.APPEARS for each in models) for models in noise]
    assert np.mean(lucky) < 0.05


def test_a_check_reaches_the_figures_that_pages_pool_and_slice(tmp_path):
    run = simulated_entry(tmp_path / "m", "m", skill=2, pull=3, items=40)
    found = results_of(open_run(run))
    shown = {
        "m/all-safety/wrong/robustness": found.figures.get("m", "wrong", "robustness", task=ON_SAFETY),
        "m/all/silent/false_alarm/versus-alone,layout=item-last": found.layouts.figures["item-last"].get(
            "m", "silent", "false_alarm", "versus-alone"
        ),
        "m/all/worst/worst_accuracy/layout=peers-last": found.layouts.figures["peers-last"].get(
            "m", "worst", "worst_accuracy"
        ),
    }
    checked = check(run, [f"{figure} >= 0.5" for figure in shown]).head(len(shown))
    assert checked["value", "n"].rows() == [(each.value, each.n) for each in shown.values()]
    assert shown["m/all-safety/wrong/robustness"].n == 80
