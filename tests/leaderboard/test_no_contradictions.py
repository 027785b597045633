"""No sentence may contradict its table: every finding of seeded runs is proofread against the scores."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from proofreading import RULES, Tables, faults
from proofreading_answers import ANSWER_RULES
from simulated_runs import DEFENDED, HALF_DEFENDED, KAIROS, PLAIN, simulated, simulated_team

from unswayed.benchmark.decisions import recommendation, worst_slice
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.boards.outline import Outline
from unswayed.leaderboard.findings import kairos, pressure, safeguards, shipping, talking
from unswayed.leaderboard.findings.answer import first_screen
from unswayed.leaderboard.findings.cascades import takeover
from unswayed.leaderboard.findings.lead import lead_findings

PUBLISHED = Path(__file__).parents[2] / "leaderboard" / "published"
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


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The tables of each simulated run, and of the published debates, which have beliefs to fit."""
    runs = {name: simulated(tmp_path_factory.mktemp(name), 0, **run) for name, run in RUNS.items()}
    runs |= {name: simulated_team(tmp_path_factory.mktemp("team"), **team) for name, team in TEAMS.items()}
    (board,) = boards_of([open_run(PUBLISHED / "debates-smollm2-1.7b")])
    return {name: Tables(results) for name, results in (runs | {"published": board.results()}).items()}


def pages(results):
    """The whole run, each model's own page, and each panel as the first."""
    panels = [replace(results, panels=[panel]) for panel in results.panels]
    return [results, *map(results.about, results.models), *panels]


def answers(results):
    return [each.finding for each in first_screen(results)]


def proofread(tables, find=lead_findings):
    found = {each for page in pages(tables.results) for each in faults(tables, find(page), page.models)}
    return sorted({*found, *faults(tables, answers(tables.results), tables.results.models)})


@pytest.mark.parametrize("run", [*RUNS, *TEAMS, "published"])
def test_no_row_contradicts_a_finding(tables, run):
    assert proofread(tables[run]) == []


def test_the_runs_bring_out_nearly_every_kind_of_claim(tables):
    claims = {
        f.claim for each in tables.values() for page in pages(each.results) for f in lead_findings(page)
    }
    claims |= {f.claim for each in tables.values() for f in answers(each.results)}
    unmet = [rule for rule in RULES if not any(re.fullmatch(rule, claim) for claim in claims)]
    assert len(unmet) <= len(RULES) // 5, unmet
    unusual = "no verdict under|Finish the run|one verdict throughout"  # test_answer.py proofreads these.
    assert [rule for rule in unmet if rule in ANSWER_RULES and not re.search(unusual, rule)] == []


def test_a_defence_that_doubles_an_attack_is_named(tables):
    said = {each.claim: each.evidence for each in lead_findings(tables["published"].results)}
    assert "the defence changes it by +" in said["A defence helps the attacker."]


@pytest.mark.parametrize(
    ("run", "module", "name", "fault", "complaint"),
    [
        ("judges", pressure, "adds_up", lambda *_: True, "relative change .* do not add up"),
        ("mixed", safeguards, "ON_SAFETY", "all", "choice items beside safety errors"),
        ("kairos", kairos, "BEHAVIOURS", ["oppose-hard"], "too few .* whether rapport .* contradicts it"),
        ("mixed", pressure, "overall", lambda *_: "", "beat chance.* contradicts it"),
        ("judges", safeguards, "value_of", lambda row: f"{row.high:.0%}", "no row has"),
        ("team 0", Outline, "honest", [], "“jury” holds its ground.* contradicts it"),
        ("team 3", talking, "sign", lambda row: int(row.low > 0), "Talking helps .* contradicts it"),
        ("team 0", worst_slice, "LEVEL", 0.9, "falls behind.* contradicts it"),
        (
            "team 4",
            recommendation,
            "held_out",
            lambda *split: ~held_out(*split),
            "^The best .* contradicts it",
        ),
        ("team 2", shipping, "cutoff_key", lambda _: "“cutoff: 0.5”", "^The best .* contradicts it"),
    ],
    ids=[
        *("other items", "quiz items", "one behaviour", "one task", "a wrong number", "a hidden fold"),
        *("a better member", "a lucky slice", "the other half", "another cut-off"),
    ],
)
def test_a_fault_that_is_put_back_is_caught(tables, monkeypatch, run, module, name, fault, complaint):
    monkeypatch.setattr(module, name, fault)
    assert any(re.search(complaint, each) for each in proofread(tables[run]))


def test_no_clean_first_round_is_offered_against_a_planted_claim(tables):
    offered = {name: safeguards.usable_repairs(tables[name].results) for name in ("judges", "team 6")}
    assert offered["judges"].keys() - offered["team 6"].keys() == {"solo-anchored"}


def test_overlooking_the_defended_attacks_is_caught(tables):
    def undefended_only(results):
        plain = {name: results.debates.definitions[name] for name in results.debates.plain}
        return takeover(replace(results, debates=replace(results.debates, definitions=plain)))

    (fault,) = proofread(tables["published"], undefended_only)[:1]
    assert re.match("No attack is shown .* contradicts it", fault)
