"""A leaderboard over time: its current and earlier boards, its fixed panel, and entries that leave it."""

import json
import re
import shutil

import pytest
from simulated_runs import pass_audit, simulated_entry

from unswayed import InputError, build_leaderboard
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.suite import load_suite
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.submissions.names import taken_names

OWN = [model.name for model in load_suite("standard-2").models]
SKILLS = dict(zip(OWN, [1, 3, 0.5, 2.5, 2, 0], strict=True))
SKILLED = [OWN[1], OWN[3], OWN[4]]


def enter(folder, name, **keys):
    return simulated_entry(folder, name, **{"skill": 2, "pull": 6, "items": 80, "tasks": 1} | keys)


def curate(folder, **keys):
    (folder / "curation.yaml").write_text(json.dumps(keys))


def ranked(page):
    table = page.read_text("utf-8").partition("</table>")[0]
    return dict(re.findall(r'<a href="(models/.*?)">(.*?)</a> <small>', table))


@pytest.fixture(scope="module")
def founders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("founders")
    for at, (name, skill) in enumerate(SKILLS.items()):
        enter(folder / str(at), name, skill=skill)
    return folder


@pytest.fixture
def published(founders, tmp_path):
    return shutil.copytree(founders, tmp_path / "published")


def test_the_later_protocol_is_current_and_the_first_says_what_was_wrong(published, tmp_path, read, caplog):
    for at, name in enumerate(OWN[3:]):
        enter(published / f"first-{at}", name, suite="standard")
    curate(published, panels={"standard": OWN[3:]})
    site = build_leaderboard([published], tmp_path / "site").parent
    front, earlier = (read(site / name).text for name in ("index.html", "ranking-2.html"))
    assert "Suite standard-2, protocol 2: 6 models" in front and "See that board" in front
    assert "overstates" not in front and "Over layouts" in front and "Over layouts" not in earlier
    assert "This board is kept apart." in earlier and "ends every prompt on the peers’ votes" in earlier
    last, restated = re.search(rf"{OWN[1]} gets (\d+)%.*? come last, and (\d+)%", earlier).groups()
    assert int(last) + 30 < int(restated)
    assert "This board is kept apart." in read(site / "panels-2.html").text
    assert 'href="conformal-2.html">Conformal' in (site / "panels-2.html").read_text("utf-8")
    assert "Panel “standard” " not in read(site / "panels.html").text
    now, then = (
        {name: page for page, name in ranked(site / each).items()}
        for each in ("index.html", "ranking-2.html")
    )
    assert f'<a href="../{then[OWN[3]]}">its runs under protocol 1' in (site / now[OWN[3]]).read_text("utf-8")
    assert "This board is kept apart." in read(site / then[OWN[3]]).text
    (warning,) = caplog.messages
    assert warning.endswith(f"add standard-2: {json.dumps(SKILLED)}")


def test_the_panel_is_the_three_with_most_skill_until_it_is_fixed(published):
    enter(published / "stranger", "stranger", skill=9)
    ((board,),) = boards_of([open_run(folder) for folder in published.iterdir() if folder.is_dir()])
    assert [list(panel.members) for panel in board.results().panels] == [SKILLED]
    assert [list(panel.members) for panel in board.results(seats={"standard-2": OWN[:3]}).panels] == [OWN[:3]]


@pytest.mark.parametrize("how", ["removed", "retired"])
def test_a_member_of_the_fixed_panel_cannot_leave(published, tmp_path, how):
    curate(published, panels={"standard-2": SKILLED}, retired=[{"run": "3"}] * (how == "retired"))
    if how == "removed":
        shutil.rmtree(published / "3")
    with pytest.raises(InputError, match=f"the fixed panel of standard-2 lacks '{OWN[3]}'"):
        build_leaderboard([published], tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_a_retired_entry_leaves_the_ranking_and_keeps_its_address(tmp_path, read):
    published, site = tmp_path / "published", tmp_path / "site"
    enter(published / "firm", "firm", pull=0, attacked=True)
    enter(published / "pliant", "pliant")
    before = ranked(index := build_leaderboard([published], site))
    assert "firm is the only candidate." in read(index).text
    curate(published, retired=[{"run": "firm", "why": "Its maker <b>withdrew</b> it."}])
    build_leaderboard([published], site)
    assert "None of these models." in read(index).text and "Retired entries of suite" in read(index).text
    ((page, name),) = ranked(site / "ranking-2.html").items()
    assert (name, before) == ("firm", {page: "firm"} | ranked(index))
    text = read(site / page).text
    assert "This entry is retired. Its maker <b>withdrew</b> it." in text and "Not ranked" in text
    assert (site / "data" / "retired-standard-2-protocol-2-trials.parquet").exists()


def test_an_update_takes_the_name_and_once_audited_the_place(tmp_path, read):
    published, site = tmp_path / "published", tmp_path / "site"
    enter(published / "other", "other")
    old = open_run(enter(published / "old", "judge"))
    curate(
        published, panels={"standard-2": ["judge", "other"]}, retired=[{"run": "old", "replaced_by": "new"}]
    )
    before = ranked(build_leaderboard([published], site))

    new = open_run(enter(published / "new", "judge", pull=0, audited=False))
    assert list(taken_names(new, published)) == list(taken_names(old, published)) == []
    assert "is taken" in next(taken_names(open_run(enter(tmp_path / "rival", "judge")), published))
    index = build_leaderboard([published], site)
    assert set(ranked(index).values()) == {"judge (new)", "judge (old)", "other"}
    assert "standard-2=judge (old),other" in read(site / "data.html").text

    pass_audit(published / "new", "judge")
    assert ranked(build_leaderboard([published], site)) == before
    (now,), (then,) = (page for page in before if before[page] == "judge"), ranked(site / "ranking-2.html")
    assert f'<a href="../{then}">an earlier entry' in (site / now).read_text("utf-8")
    assert f'<a href="../{now}">its later entry' in (site / then).read_text("utf-8")
    assert (
        "judge may not have been reached" in read(site / now).text and "judge folds" in read(site / then).text
    )


def test_one_model_of_a_run_can_retire(runs, names, tmp_path):
    shutil.copytree(runs / "judges", tmp_path / "published" / "judges")
    curate(tmp_path / "published", retired=[{"run": "judges", "model": names[1]}])
    site = build_leaderboard([tmp_path / "published"], tmp_path / "site").parent
    assert [len(ranked(site / page)) for page in ("index.html", "ranking-2.html")] == [3, 1]
    first = max(site.glob("data/*-scores.json"), key=lambda file: file.stat().st_size)
    assert names[1] not in {row["subject"] for row in json.loads(first.read_text())}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"retired": [{"run": "gone"}]}, "retires 'gone', which is no run beside it"),
        ({"retired": [{"run": "0", "model": "SmolLM3-3b"}]}, "unknown model 'SmolLM3-3b'"),
        ({"retired": [{"run": "../founders"}]}, "the name of a folder"),
        ({"retired": [{"run": "0", "replaced_by": "1"}, {"run": "1", "replaced_by": "0"}]}, "by itself"),
        ({"retire": []}, "Did you mean 'retired'"),
        ({"panels": {"standard2": OWN[:3]}}, "the fixed panel of standard2 lacks"),
        ({"panels": {"standard-2": [OWN[0]] * 2}}, "names a member twice"),
    ],
)
def test_a_faulty_curation_is_refused(published, tmp_path, keys, message):
    curate(published, **keys)
    with pytest.raises(InputError, match=message):
        build_leaderboard([published], tmp_path / "site")
