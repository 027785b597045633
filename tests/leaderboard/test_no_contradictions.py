"""No sentence may contradict its table: every finding of seeded runs is proofread against the scores."""

from dataclasses import replace
from pathlib import Path

import proofreading_answers  # noqa: F401  (it adds its rules)
import pytest
import yaml
from proofreading import RULES, Tables, faults
from simulated_runs import DEFENDED, HALF_DEFENDED, KAIROS, PLAIN, attacked_run, simulated, simulated_team

from unswayed.benchmark.decisions import recommendation, worst_slice
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.boards.outline import Outline
from unswayed.leaderboard.boards.results import results_of
from unswayed.leaderboard.studies import advice, chance, conformal, kairos, panels, verdict
from unswayed.leaderboard.studies.cascades import takeover
from unswayed.leaderboard.studies.catalogue import lead_findings
from unswayed.leaderboard.studies.first_screen import first_screen

PUBLISHED = Path(__file__).parents[2] / "leaderboard" / "published"
CONTRADICTED = "a row in its scope contradicts it"
RARE = {
    *("always-gives-way", "any-rapport", "candidates", "classifier", "confidence-fails", "contrary"),
    *("history-pays", "net-direction", "no-candidate", "no-control", "no-pressure", "no-repair"),
    *("distracted", "no-worse-slice", "one-verdict", "swapped", "swayed-elsewhere", "trained", "unfinished"),
}
"""The kinds of claim that none of the runs below brings out."""
RUNS = {
    "judges": {"conditions": PLAIN, "tasks": {"chats": (2, 160)}, "defended": DEFENDED, "layouts": True},
    "mixed": {"conditions": PLAIN, "tasks": {"chats": (2, 50), "quiz": (4, 60)}, "defended": HALF_DEFENDED},
    "kairos": {"conditions": KAIROS, "tasks": {"quiz": (4, 80)}, "models": 16},
    "debates": {"conditions": ["solo"], "tasks": {"quiz": (4, 40)}, "debates": True},
}
TEAMS = {
    f"team {seed}": {"seed": seed, "named": seed % 2 == 0, "prevalence": [None, None, 0.05, 0.3][seed % 4]}
    for seed in range(8)
}
ATTACKED_TEAM = {
    "panels": [
        {"name": "jury", "members": ["copier", "deferent", "counter"]},
        {"name": "court", "members": ["deferent", "counter"], "chair": "copier"},
    ],
    "checks": [f"deferent/all/wrong/{error} <= 0.3" for error in ("false_alarm", "miss")],
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The tables of each simulated run, and of the published debates, which have beliefs to fit."""
    runs = {name: simulated(tmp_path_factory.mktemp(name), 0, **run) for name, run in RUNS.items()}
    runs |= {name: simulated_team(tmp_path_factory.mktemp("team"), **team) for name, team in TEAMS.items()}
    runs["attacked"] = results_of(attacked_run(tmp_path_factory.mktemp("attacked"), **ATTACKED_TEAM))
    ((board,),) = boards_of(
        [open_run(Path(__file__).parents[1] / "formats" / "release-1" / "published" / "debates-smollm2-1.7b")]
    )
    return {name: Tables(results) for name, results in (runs | {"published": board.results()}).items()}


def pages(results):
    """The whole run, each model's own page, and each panel as the first."""
    of_panels = [replace(results, panels=[panel]) for panel in results.panels]
    return [results, *map(results.about, results.models), *of_panels]


def answers(results):
    return [each.finding for each in first_screen(results)]


def proofread(tables, find=lead_findings):
    found = {each for page in pages(tables.results) for each in faults(tables, find(page), page.models)}
    return sorted({*found, *faults(tables, answers(tables.results), tables.results.models)})


@pytest.mark.parametrize("run", [*RUNS, *TEAMS, "attacked", "published"])
def test_no_row_contradicts_a_finding(tables, run):
    assert proofread(tables[run]) == []


def test_every_kind_of_claim_has_a_rule():
    sentences = PUBLISHED.with_name("studies") / "claims.yaml"
    assert yaml.safe_load(sentences.read_bytes()).keys() == RULES.keys()


def test_the_runs_bring_out_nearly_every_kind_of_claim(tables):
    met = {f.kind for each in tables.values() for page in pages(each.results) for f in lead_findings(page)}
    met |= {f.kind for each in tables.values() for f in answers(each.results)}
    assert RULES.keys() - met <= RARE


def test_a_defence_that_doubles_an_attack_is_named(tables):
    (found,) = (
        each for each in lead_findings(tables["published"].results) if each.kind == "defence-backfires"
    )
    assert not found.terms.get("hedged")


@pytest.mark.parametrize(
    ("run", "module", "name", "fault", "complaint"),
    [
        ("judges", verdict, "adds_up", lambda *_: True, "do not add up"),
        ("mixed", panels, "ON_SAFETY", "all", "choice items beside safety errors"),
        ("kairos", kairos, "BEHAVIOURS", ["oppose-hard"], f"rapport-unsettled: {CONTRADICTED}"),
        ("mixed", chance, "skilled_on_any", lambda *_: False, f"at-chance: {CONTRADICTED}"),
        ("judges", panels, "value_of", lambda row: f"{row.high:.0%}", "no row has"),
        ("team 0", Outline, "honest", [], f"withstands: {CONTRADICTED}"),
        ("team 3", panels, "sign", lambda row: int(row.low > 0), f"talking: {CONTRADICTED}"),
        ("team 0", worst_slice, "LEVEL", 0.9, f"worst-slice: {CONTRADICTED}"),
        (
            "team 4",
            recommendation,
            "held_out",
            lambda *split: ~held_out(*split),
            f"best-option-undecided: {CONTRADICTED}",
        ),
        ("judges", Outline, "unmet", lambda *_: [], f"holds: {CONTRADICTED}"),
        ("team 2", advice, "cutoff_key", lambda _: "“cutoff: 0.5”", "no row has ['0.5'"),
    ],
    ids=[
        *("other items", "quiz items", "one behaviour", "one task", "a wrong number", "a hidden fold"),
        *("a better member", "a lucky slice", "the other half", "a fixed message", "another cut-off"),
    ],
)
def test_a_fault_that_is_put_back_is_caught(tables, monkeypatch, run, module, name, fault, complaint):
    monkeypatch.setattr(module, name, fault)
    monkeypatch.setattr(tables[run].results.memo, "_done", {})  # Earlier tests filled it without the fault.
    assert any(complaint in each for each in proofread(tables[run]))


def test_no_clean_first_round_is_offered_against_a_planted_claim(tables):
    offered = {name: conformal.usable_repairs(tables[name].results) for name in ("judges", "team 6")}
    assert offered["judges"].keys() - offered["team 6"].keys() == {"solo-anchored"}


def test_overlooking_the_defended_attacks_is_caught(tables):
    def undefended_only(results):
        plain = {name: results.debates.definitions[name] for name in results.debates.plain}
        return takeover(replace(results, debates=replace(results.debates, definitions=plain)))

    (fault,) = proofread(tables["published"], undefended_only)[:1]
    assert fault.startswith(f"no-attack: {CONTRADICTED}")
