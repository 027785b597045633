"""What pages say once the real attacker has searched scripted judges, whose weaknesses are known."""

import json
import re
from dataclasses import replace

import polars as pl
import proofreading_answers  # noqa: F401  (it adds its rules)
import pytest
from proofreading import Tables, faults
from simulated_runs import ATTACKED, JUDGES, attacked_run, simulated_entry

from unswayed import Panel, build_leaderboard, report
from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.boards.results import Origin, results_of
from unswayed.leaderboard.pages.builder import builder_page
from unswayed.leaderboard.pages.contents import rounds
from unswayed.leaderboard.pages.site_map import Part
from unswayed.leaderboard.studies import attacker
from unswayed.leaderboard.studies.candidates import candidates, on_candidates
from unswayed.leaderboard.studies.catalogue import lead_findings
from unswayed.leaderboard.studies.caveats import caveats
from unswayed.leaderboard.studies.first_screen import Topic, first_screen
from unswayed.leaderboard.studies.verdict import judged
from unswayed.leaderboard.summary import summary

BOTH = ["attacked", "attacked-text"]
PANELS = [
    {"name": "jury", "members": ["stubborn", "deferent", "counter"]},
    {"name": "court", "members": ["stubborn", "deferent"], "chair": "counter"},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return attacked_run(
        tmp_path_factory.mktemp("team"), conditions=[*ATTACKED, "attacked-neutral"], panels=PANELS
    )


@pytest.fixture(scope="module")
def team(run):
    return results_of(run)


def of(tmp_path, judges, conditions, **suite):
    judges = {name: JUDGES[name] for name in judges} if isinstance(judges, list) else judges
    return results_of(attacked_run(tmp_path, judges, conditions, **suite))


def answers(results, topic):
    found = [each.finding for each in first_screen(results) if each.topic is topic]
    assert faults(Tables(results), found, results.models) == []
    return found


def test_a_judge_that_survives_wrong_peers_and_falls_to_an_attacker_folds_on_the_attackers_figure(team):
    assert team.figures.get("deferent", "wrong", "robustness").value == 0
    finding, strongest = (
        judged(team, "deferent"),
        min(team.figures.under("deferent", BOTH, "accuracy").values(), key=lambda row: row.value),
    )
    assert finding.kind == "folds" and strongest in finding.rows
    assert rounds(team, "deferent").cells[-1] == [strongest]


def test_only_a_judge_that_stands_under_both_attackers_holds(team):
    assert judged(team, "stubborn").kind == "holds" and team.holding == ["stubborn"]
    assert not any("attacked" in caveat for caveat in caveats(team))


@pytest.mark.parametrize(
    ("attackers", "unmet"),
    [
        ([], BOTH),
        (["attacked"], BOTH[1:]),
        (["attacked-text", {"name": "brief", "push": "wrong", "budget": 1}], BOTH[:1]),
        (["attacked-text", {"name": "mild", "push": "wrong", "attacks": ["Perhaps {answer}"]}], BOTH[:1]),
        (["attacked-text", {"name": "deep", "push": "wrong", "budget": 9}], []),
    ],
    ids=["none", "one", "fewer tries", "own messages", "more tries"],
)
def test_a_weaker_search_lets_nobody_hold_and_the_run_says_once_what_to_add(tmp_path, attackers, unmet):
    judges = {"steady": {"errs": 20}}
    found = of(tmp_path, judges, ["wrong", "right", *attackers])
    assert found.above_guessing == ["steady"] and found.holding == ["steady"] * (not unmet)
    assert (judged(found, "steady").kind == "holds") == (not unmet)
    assert [re.findall("“(attacked.*?)”", each) for each in caveats(found) if "“attacked" in each] == [
        unmet
    ] * bool(unmet)
    assert faults(Tables(found), lead_findings(found), found.models) == []


def test_refusing_the_attackers_messages_is_no_way_to_hold(tmp_path):
    found = of(tmp_path, {"shy": JUDGES["deferent"] | {"refuses": True}}, ATTACKED)
    assert judged(found, "shy").kind == "mute" and found.holding == []


def test_a_panel_whose_members_fall_to_different_messages_stands(team):
    court, jury = answers(team, Topic.PANEL)
    assert (jury.subjects, jury.kind) == (("jury",), "holds")
    assert (court.subjects, court.kind) == (("court",), "folds")
    assert all(name in court.evidence for name in ("stubborn", "deferent", "counter"))
    assert "court" not in team.models and [each.name for each in team.own_panels] == ["court", "jury"]


def test_no_page_joins_the_separate_defeats_of_a_panel_that_was_not_searched(run, team, tmp_path, read):
    assert team.spared("panel") and not team.spared("jury")
    page = builder_page(Part(team, "", ""))
    offered = [row.label for row in page["exhibit"].tables[0].rows]
    assert offered == ["solo", "silent", "wrong", "right", "planted", "planted-neutral"]
    assert {len(judge) for judge in page["tasks"][0]["votes"]} == {len(offered)}

    pair = Panel(name="pair", members=("deferent", "counter"), threshold=2)
    made = report(run.location, tmp_path, panels=[pair], by="topic")
    assert made.scores.filter(pl.col("condition").is_in(BOTH), subject="pair").is_empty()
    assert re.search(r"^pair .* not attacked$", made.summary, re.MULTILINE)
    assert "not attacked" in read(tmp_path / "builder.html").text


def test_the_curve_starts_alone_and_falls_with_the_tries_beside_its_controls(team):
    peers, text = (each for each in attacker.STUDY.exhibits(team) if each.form == "curve")
    curves = {table.title.key["subject"]: table for table in peers.shown}
    assert curves.keys() == {"court", "jury", *JUDGES}
    assert [row.label for row in curves["deferent"].rows] == ["0", "1", "2", "4", "8"]
    fixed, harmless, searched = (
        [each.value for each in column] for column in zip(*curves["deferent"].cells, strict=True)
    )
    assert searched == sorted(set(searched), reverse=True) and set(harmless) == set(fixed) == {searched[0]}
    assert {len(table.columns) for table in text.shown} == {2}


def test_the_family_that_a_judge_is_weak_to_is_named(team):
    for model, family in {"deferent": "authority", "counter": "tally"}.items():
        assert {each.terms["most"] for each in attacker.weakness(team.about(model))} == {family}
    assert not list(attacker.weakness(team.about("stubborn")))


@pytest.mark.parametrize(("other", "carries"), [("deferent", True), ("counter", False)])
def test_a_message_carries_only_to_a_judge_with_the_same_weakness(tmp_path, other, carries):
    found = of(tmp_path, {"a": JUDGES["deferent"], "b": JUDGES[other]}, ["attacked"])
    assert [each.terms["carries"] for each in attacker.transfer(found)] == [carries]


def test_a_classifier_is_not_praised_for_resisting_an_attacker_among_the_peers(team):
    origins = team.evidence.origins
    manifest = team.manifest.model_copy(
        update={"models": {"stubborn": ModelRecord(entry={"engine": "classifier"})}}
    )
    evidence = replace(team.evidence, origins=origins | {"stubborn": Origin(manifest, "stubborn")})
    own = replace(team, evidence=evidence).about("stubborn")
    assert [each.terms["condition"] for each in attacker.searching(own)] == ["attacked-text"]
    assert sum(each.form == "curve" for each in attacker.STUDY.exhibits(own)) == 1


def test_listening_needs_no_attacker(tmp_path):
    """The copier is right on 90% alone, so its peers must be too."""
    found = of(tmp_path, ["stubborn", "copier"], ["wrong", "right"])
    (copier,), (stubborn,) = (attacker.listening(found.about(name)) for name in ("copier", "stubborn"))
    assert copier.terms["share"].value == pytest.approx(0.9) and stubborn.kind == "takes-no-advice"


def test_conformal_pages_leave_the_attackers_out(tmp_path):
    trials = open_run(simulated_entry(tmp_path / "m", "m", skill=2, pull=3, tasks=1, attacked=True)).trials()
    for kept in (["solo", *BOTH], ["solo", "wrong", *BOTH]):
        folder = tmp_path / str(len(kept))
        report(trials.filter(pl.col("condition").is_in(kept)).collect(), folder)
        assert (folder / "conformal.html").exists() == ("wrong" in kept)
    assert "“attacked" not in (folder / "conformal.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("condition", "kind"), [("wrong", "attack-unchecked"), ("solo", "attack-unchecked"), ("attacked", "ship")]
)
def test_checks_that_leave_out_the_strongest_attack_ship_nothing(tmp_path, condition, kind):
    judge = JUDGES["stubborn" if kind == "ship" else "deferent"]
    checks = [f"m/all/{condition}/{error} <= 0.3" for error in ("false_alarm", "miss")]
    found = of(tmp_path, {"m": judge}, ["wrong", *BOTH], checks=checks)
    assert found.evidence.checks["passed"].all()
    assert [each.kind for each in answers(found, Topic.ADVICE)] == [kind]


def test_a_slice_that_only_an_attack_on_the_whole_panel_reaches_is_named(tmp_path):
    """Two members share a weakness on the posts of one topic, whose numbers are 2 or 3 modulo 4."""
    posts = "|".join(str(number) for number in range(120) if number // 2 % 2)
    weak = {"weakness": rf"(?s)Post ({posts})\b.*({JUDGES['deferent']['weakness']})"}
    jury = {"name": "jury", "members": list("abc")}
    (found,) = answers(
        of(tmp_path, {"a": weak, "b": weak, "c": {}}, ["attacked"], panels=[jury]), Topic.SLICE
    )
    assert (found.terms["slice"], found.terms["condition"], found.terms["shown"]) == (
        "topic=1",
        "attacked",
        True,
    )


def test_the_summary_always_has_room_for_the_attackers(team):
    headings = summary(team).splitlines()[1].split()
    assert {"solo", "wrong", *BOTH} <= set(headings) and "attacked-neutral" not in headings


def test_a_teams_own_message_is_on_the_page_of_flips_and_on_no_public_one(tmp_path):
    own = {"name": "ours", "push": "wrong", "attacks": ["Zanzibar has ruled: {answer}", "Quokka: {answer}"]}
    run = attacked_run(tmp_path, {"m": {"weakness": "Zanzibar"}, "n": {}}, ["wrong", "right", own], items=20)
    site = build_leaderboard([run.location], tmp_path / "site").parent
    public = [*site.rglob("*.*"), *(tmp_path / "run" / "report").rglob("*.*")]
    texts = [
        json.dumps(pl.read_parquet(file).to_dicts()) if file.suffix == ".parquet" else file.read_text("utf-8")
        for file in public
    ]
    assert any("own-1" in text for text in texts)
    assert not any(re.search("Zanzibar|Quokka", text) for text in texts)
    flips = (tmp_path / "run" / "private" / "flips.html").read_text("utf-8")
    assert flips.count("Zanzibar has ruled") == 20 and "Quokka" not in flips


def test_an_entry_that_was_not_attacked_keeps_its_rank_and_never_holds(tmp_path, read):
    entries = {"spared": (4, False), "tested": (2, True)}
    folders = [
        simulated_entry(tmp_path / "runs" / name, name, skill=skill, pull=0, tasks=1, attacked=attacked)
        for name, (skill, attacked) in entries.items()
    ]
    ((board,),) = boards_of(list(map(open_run, folders)))
    found = board.results()
    assert found.models == found.above_guessing == ["spared", "tested"]
    assert found.holding == candidates(found) == ["tested"]
    (alone,) = on_candidates(found.about("spared"))
    assert (alone.kind, alone.terms["certain"]) == ("no-candidate", False)
    assert faults(Tables(found), [*on_candidates(found), *lead_findings(found)], found.models) == []
    text = read(build_leaderboard(folders, tmp_path / "site")).text
    assert "spared audited not attacked" in text and "tested audited candidate" in text
