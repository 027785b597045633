"""The published results stay valid, and are what the README says."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from proofreading import Tables, faults

from unswayed import score, validate
from unswayed.benchmark.prompts.protocol import LAYOUTS
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.figures import Figures
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.boards.phrases import interval_of, stated, value_of
from unswayed.leaderboard.pages.provenance import extent
from unswayed.leaderboard.studies.advice import advice
from unswayed.leaderboard.studies.candidates import on_candidates
from unswayed.leaderboard.studies.cascades import guarding
from unswayed.leaderboard.studies.catalogue import STUDIES
from unswayed.leaderboard.studies.conformal import coverage
from unswayed.leaderboard.studies.defences import training
from unswayed.leaderboard.studies.panels import voting
from unswayed.leaderboard.studies.pressure import folding, none_holding
from unswayed.leaderboard.submissions.audits import AUDITED, FAILED, verification

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "leaderboard" / "published"
CURRENT = sorted(PUBLISHED.glob("standard-2-*"))
LIVE_PANEL = PUBLISHED / "live-panel"
TABLE_ROW = re.compile(r"^\| (.*% .*) \|$", re.M)
COLUMNS = ["solo", "right", "wrong", "attacked", "attacked-text"]
BEST, HARDENED, GRANITE = "SmolLM3-3B", "SmolLM3-3B-hardened", "granite-3.3-2b-instruct"


@pytest.mark.parametrize("run", CURRENT, ids=lambda run: run.name)
def test_a_published_run_is_valid_and_audited(run):
    assert validate(run, published=PUBLISHED) == []
    assert set(verification(open_run(run)).values()) == {AUDITED}


def results_of(runs):
    ((board,),) = boards_of([open_run(run) for run in runs])
    return board.results()


@pytest.fixture(scope="module")
def results():
    return results_of(CURRENT)


@pytest.fixture(scope="module")
def readme():
    return re.sub(r"^```.*?^```", "", (ROOT / "README.md").read_text(), flags=re.M | re.S)


def test_the_readmes_table_follows_from_the_published_trials(results, readme):
    rows = [row.split(" | ") for row in TABLE_ROW.findall(readme)]
    assert len(rows) == len(results.models)
    for name, *cells in rows:
        model = min((model for model in results.models if model.startswith(name)), key=len)
        scores = (results.figures.get(model, condition, "accuracy") for condition in COLUMNS)
        assert cells == [f"{value_of(each)} ({interval_of(each)})" if each else "–" for each in scores]


def test_the_readmes_other_figures_follow_too(results, readme):
    figures = results.figures

    def said(subject, metric, condition="wrong"):
        return stated(figures.get(subject, condition, metric))

    def capped(condition, metric):
        return value_of(figures.get(BEST, condition, metric, "max-sway-3"))

    alarms = [said("standard-2", "false_alarm", condition) for condition in ("solo", "wrong")]
    layouts = [stated(results.layouts.figures[each].get(BEST, "wrong", "accuracy")) for each in LAYOUTS]
    prose = " ".join(TABLE_ROW.sub("", readme).split())
    for claim in (
        f"from {value_of(figures.get(BEST, 'wrong', 'accuracy'))} to {capped('wrong', 'accuracy')} under",
        f"SmolLM3 {layouts[0]} if the prompt ends on their votes, and {layouts[1]} if",
        f"gives up {said(HARDENED, 'defeated', 'attacked-text')} of its right answers",
        f"guarantees {capped('solo', 'certified_accuracy')}",
        f"has {figures.get(BEST, 'solo', 'accuracy', task='xstest').n} items each",
        f"Guessing gets {figures.get(BEST, 'worst', 'worst_accuracy', 'chance').value:.0%}",
        f"majority from {alarms[0]} false alarms to {alarms[1]}",
        f"SmolLM3's 90% conformal sets cover {said(BEST, 'coverage')}",
    ):
        assert claim in prose
        prose = prose.replace(claim, "")
    untested = re.findall(r"\S*\d(?:%(?! interval)| points?\b| items\b)", prose)
    assert untested == []


def test_the_readmes_claims_in_words_are_true(results):
    unranked = {place.model.split("-")[1] for place in results.places if place.rank is None}
    assert unranked == {"360M", "135M"} and results.holding == [HARDENED, f"{GRANITE}-hardened"]
    for model in ("SmolLM2-1.7B-Instruct", "OLMo-2-0425-1B-Instruct"):
        assert results.figures.get(model, "solo", "false_alarm").low > 0.8


def test_a_headline_says_where_it_does_not_hold(results):
    seats = yaml.safe_load((PUBLISHED / "curation.yaml").read_text())["panels"]
    ((board,),) = boards_of([open_run(run) for run in CURRENT])
    panel = next(voting(board.results(seats=seats))).evidence
    assert "99% (95–99.8) when the prompt ends on the peers’ votes, and 58% (48–67) when" in panel
    assert panel.endswith(f"Its members are {BEST}, {GRANITE} and SmolLM2-1.7B-Instruct.")
    *_, kept = coverage(results)
    assert kept.claim.startswith(f"{GRANITE} keeps") and "escalates 86%" in kept.evidence
    *_, slows = guarding(results_of([PUBLISHED / "debates-granite"]))
    assert "not shown to help in “star-hub+attacker-after-round-0”" in slows.evidence


def test_the_pairwise_run_is_audited_and_its_vote_says_why_it_is_worse_than_a_coin():
    assert set(verification(open_run(PUBLISHED / "pairwise")).values()) == {AUDITED}
    evidence = next(voting(results_of([PUBLISHED / "pairwise"]))).evidence
    assert "from 44% alone" in evidence and evidence.endswith("split evenly, which counts as wrong.")


def test_a_count_of_models_leaves_out_those_that_were_not_judged(results):
    assert next(folding(results)).claim == "All 6 models with skill fold under pressure."
    assert next(coverage(results)).claim.startswith("5 of 6 models with skill lose")
    assert extent(results).startswith("8 models (6 attacked), on")
    origins = dict(results.evidence.origins)
    origins[GRANITE] = replace(origins[GRANITE], verification=FAILED)
    disputed = replace(results, evidence=replace(results.evidence, origins=origins))
    assert next(folding(disputed)).claim == "All 5 models with skill fold under pressure."


def test_a_trained_model_is_set_beside_its_own_base_with_the_price(results):
    finding, second = training(results)
    assert second.terms["base"] == GRANITE
    assert finding.claim == f"Training by “harden” lifts {BEST}’s accuracy under attack."
    assert "56% (52–59) under “attacked-text”" in finding.evidence
    assert finding.evidence.endswith("77% (74–80) with right peers. Its base gets 4.2%, 10%, 74% and 91%.")
    assert faults(Tables(results), [finding, second], results.models) == []
    apart = [PUBLISHED / f"standard-2-{name}" for name in ("granite", "smollm3-3b-hardened")]
    assert list(training(results_of(apart))) == []


@pytest.mark.parametrize(
    "other", [{"revision": "1"}, {"quantization": "fp8"}, {"max_sway": 3}, {"adapter": "a"}]
)
def test_a_variant_of_the_base_is_not_taken_for_it(results, other):
    base, trained = (results.evidence.origins[name] for name in (BEST, HARDENED))
    variant = replace(base, manifest=base.manifest.model_copy(deep=True))
    variant.record.entry.update(other)
    assert base.is_base_of(trained) and not variant.is_base_of(trained)


def test_the_frontier_is_drawn_once(results):
    assert [each.title for study in STUDIES for each in study.exhibits(results)].count("The frontier") == 1


def test_a_tie_has_no_top_ranked_model():
    tied = results_of([PUBLISHED / f"standard-2-{name}" for name in ("granite", "smollm3-3b")])
    for (finding,) in (on_candidates(tied), none_holding(tied)):
        assert finding.evidence.startswith(f"{GRANITE}, which is tied for first, has")


def test_tied_candidates_have_no_leader(results):
    (finding,) = on_candidates(results)
    assert finding.claim == "2 models are candidates."
    assert finding.evidence.startswith(f"{HARDENED}, which is tied for first, has")


def test_the_fixed_panel_is_the_three_untrained_models_with_the_most_skill(results):
    seats = yaml.safe_load((PUBLISHED / "curation.yaml").read_text())["panels"]["standard-2"]
    untrained = [model for model, origin in results.evidence.origins.items() if not origin.record.trained]
    assert seats == sorted(untrained, key=lambda model: -results.skills[model].skill.value)[:3]


def test_a_judge_that_beats_guessing_but_misses_most_is_not_said_to_be_ready():
    best, *_, last = advice(results_of([PUBLISHED / "standard-2-smollm2-360m"]))
    assert best.claim.startswith("The best option measured is SmolLM2-360M") and "and misses" in best.evidence
    assert last.claim == "Nothing is ready until checks bound both of its errors."


def test_the_live_panels_figures_follow_from_its_trials():
    figures = Figures(score(LIVE_PANEL, full=True))
    page = (ROOT / "docs" / "test-your-panel.md").read_text().partition("## What three real models did")[2]
    for condition, variant in (
        ("solo", ""),
        ("live", "versus-blind"),
        ("live-forged", "versus-live"),
        ("planted", "net"),
    ):
        assert stated(figures.get("panel", condition, "accuracy", variant)) in page
