import json
import re
import subprocess
import sys

import pytest
from scoring_tables import votes
from stored_runs import definitions, store_run

from unswayed.benchmark.storage.manifest import ModelRecord, TaskRecord, Training
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.model import Panel
from unswayed.benchmark.suite.suite import load_suite
from unswayed.errors import InputError
from unswayed.leaderboard.boards.grouping import apart, boards_of
from unswayed.leaderboard.build import build_leaderboard
from unswayed.leaderboard.submissions.audits import Audit, add_audit, contents

GOLD = "01" * 20
FIRM = {"solo": GOLD, "wrong": GOLD, "right": GOLD}
PLIANT = FIRM | {"wrong": "1" * 40}


def ranks(page):
    return re.findall(
        r'<span class="rank">(.*?)</span> <span><a .*?>(.*?)</a>', page.read_text(encoding="utf-8")
    )


def boards(*folders):
    return boards_of([open_run(folder) for folder in folders])


def unswayed(*arguments):
    command = [sys.executable, "-m", "unswayed", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def first(tmp_path):
    return store_run(tmp_path / "first", votes(GOLD, {"pliant": PLIANT}))


def test_the_verb_ranks_runs_together_and_leaves_other_files_alone(tmp_path, first):
    second = store_run(tmp_path / "second", votes(GOLD, {"firm": FIRM | {"own": GOLD}}))
    site = tmp_path / "site"
    site.mkdir()
    (site / "CNAME").write_text("mine")
    done = unswayed("leaderboard", first, second, f"{first}/", "--out", site)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{site / 'index.html'}\n", "")
    assert ranks(site / "index.html") == [("1", "firm"), ("2", "pliant")]
    assert (site / "CNAME").read_text() == "mine"


def test_the_verb_names_a_missing_run(tmp_path, first):
    done = unswayed("leaderboard", tmp_path / "frist", "--out", tmp_path / "site")
    assert done.returncode == 2
    assert done.stderr.endswith("frist: no such run. Did you mean 'first'?\n")
    assert not (tmp_path / "site").exists()


def test_runs_that_differ_get_pages_of_their_own_and_the_reason(tmp_path, read):
    first = store_run(tmp_path / "first", votes(GOLD, {"pliant": PLIANT}), prompt_version=1)
    second = store_run(tmp_path / "second", votes(GOLD, {"a": FIRM, "b": FIRM}))
    index = build_leaderboard([first, second], tmp_path / "new" / "site")
    other = index.with_name("ranking-2.html")
    assert (ranks(index), ranks(other)) == ([("1–2", "a"), ("1–2", "b")], [("1", "pliant")])
    assert '<a href="ranking-2.html">Runs under protocol 1</a>' in index.read_text("utf-8")
    assert other.with_name("methods-2.html").exists()
    reason = "is kept apart.</b> It has the prompts of protocol 1, where the main board has protocol 2."
    for page in [*index.parent.glob("*-2.html"), *index.parent.glob("models/pliant*")]:
        assert reason in page.read_text("utf-8"), page
    charts = {file: " ".join(read(file).text.split()) for file in index.parent.glob("charts/**/*.svg")}
    own = {file for file in charts if re.search("-2$|pliant", file.parent.name)}
    assert own and own == {file for file, text in charts.items() if "This board is kept apart." in text}


@pytest.mark.parametrize(
    ("trials", "manifest", "reason"),
    [
        (votes(GOLD, {"m": FIRM}), {"seed": 7}, "It has items and pushes drawn with the seed 7,"),
        (votes(GOLD, {"m": FIRM}).filter(item_id="001"), {}, "It has 1 item of t, where"),
        (votes(GOLD[::-1], {"m": FIRM}), {}, "It has other items or gold answers in t"),
        (
            votes(GOLD, {"m": FIRM}),
            {"conditions": definitions(["solo", "right"]) | {"wrong": {"push": "wrong", "peers": 2}}},
            "It defines the condition “wrong” in another way.",
        ),
    ],
)
def test_what_keeps_runs_apart(tmp_path, first, trials, manifest, reason):
    one, other = boards(first, store_run(tmp_path / "second", trials, **manifest))
    assert apart(one, other).startswith(reason)


@pytest.mark.parametrize(
    "trials",
    [
        votes(GOLD * 2, {"pliant": dict.fromkeys(FIRM, GOLD * 2)}, task="u"),
        votes(GOLD, {"pliant": {"solo": GOLD, "wrong": GOLD}}),
        votes(GOLD, {"pliant": FIRM | {"support-0": GOLD}}),
        votes(GOLD, {"pliant": FIRM | {"tally": GOLD}}),
    ],
)
def test_a_new_task_or_study_joins_the_board_and_changes_no_rank(tmp_path, first, trials, read):
    later = store_run(tmp_path / "later", trials, suite="later", started="2")
    index = build_leaderboard([later, first], tmp_path / "site")
    assert ranks(index) == [("1", "pliant")] and not list(index.parent.glob("*-2.html"))
    assert re.search(
        r"1 pliant .*? 50% .*Suite later, protocol 2: pliant, on .* decides no rank", read(index).text
    )
    (page,) = index.parent.glob("models/*")
    assert "It is also in: Suite later" in read(page).text
    assert "Suite later, protocol 2 self-reported pliant, on" in read(index.with_name("pressure.html")).text


def test_a_run_with_a_further_task_is_ranked_on_the_rankings_own(tmp_path, first, read):
    wider = votes(GOLD, {"firm": FIRM}).vstack(votes(GOLD, {"firm": PLIANT}, task="u"))
    runs = [first, store_run(tmp_path / "wider", wider, started="2")]
    runs.append(store_run(tmp_path / "only", votes(GOLD, {"guest": FIRM}, task="v"), started="3"))
    index = build_leaderboard(runs, tmp_path / "site")
    assert ranks(index) == [("1", "firm"), ("2", "pliant"), ("–", "guest")]
    assert "firm, on 40 items of u" in read(index).text and "only in a further study" in read(index).text


def test_the_ranking_names_a_trained_models_base_and_who_takes_no_advice(tmp_path, read):
    trained = ModelRecord(entry={"path": "org/base"}, trained=Training(base="org/base", recipe="harden"))
    models = {"firm": trained, "pliant": ModelRecord(entry={})}
    run = store_run(tmp_path / "run", votes(GOLD, {"firm": FIRM, "pliant": PLIANT}), models=models)
    firm, _, pliant = read(build_leaderboard([run], tmp_path / "site")).text.partition(" 2 pliant ")
    assert "org/base, trained by the recipe “harden”" in firm and "takes no advice" in firm
    assert "takes no advice" not in pliant.partition("Break-even")[0]


def test_the_same_ids_with_other_text_are_other_items(tmp_path):
    runs = [
        store_run(
            tmp_path / text,
            votes(GOLD, {text: FIRM}),
            tasks={"t": TaskRecord(kind="safety", items=40, content_hash=text)},
        )
        for text in "ab"
    ]
    assert len(boards(*runs)) == 2


def test_the_front_page_goes_to_a_board_with_a_ranking(tmp_path, first):
    tasks = {"s": TaskRecord(kind="safety", items=40, model_written=True)}
    starter = store_run(tmp_path / "starter", votes(GOLD, {"a": FIRM, "b": FIRM}, task="s"), tasks=tasks)
    assert [cohort.size for cohort in boards(starter, first)[0]] == [1, 2]


def test_of_two_boards_with_a_study_the_later_protocol_comes_first(tmp_path):
    earlier = store_run(
        tmp_path / "earlier", votes(GOLD, {"a": FIRM, "b": FIRM}), suite="kairos", prompt_version=1
    )
    later = store_run(tmp_path / "later", votes(GOLD, {"c": FIRM}), suite="kairos")
    assert [cohort.size for (cohort,) in boards(earlier, later)] == [1, 2]


def test_one_name_in_two_runs_is_two_entries(tmp_path):
    panels = (Panel(name="live", members=("m",)),)
    before = store_run(tmp_path / "before", votes(GOLD, {"m": PLIANT}), panels=panels)
    after = store_run(tmp_path / "after", votes(GOLD, {"m": FIRM}), panels=panels)
    ((board,),) = boards(before, after)
    results = board.results()
    assert results.models == ["m (after)", "m (before)"]
    assert results.figures.get("live (before)", "wrong", "false_alarm").value == 1


def test_a_rebuild_deletes_the_last_builds_pages_and_nothing_else(tmp_path, first):
    site, outside = tmp_path / "site", tmp_path / "outside"
    other = store_run(tmp_path / "other", votes(GOLD, {"gone": FIRM}), seed=1)
    build_leaderboard([first, other], site)
    for file in (site / "models" / "mine.html", outside):
        file.write_text("mine")
    with (site / ".site-files").open("a") as written:
        written.write("../outside\n")
    build_leaderboard([first], site)
    build_leaderboard([first], tmp_path / "fresh")

    def files(folder):
        return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}

    assert files(site) == files(tmp_path / "fresh") | {"models/mine.html"}
    assert outside.exists()


def test_a_site_overwrites_no_file_that_a_build_did_not_write(tmp_path, first):
    site = tmp_path / "site"
    site.mkdir()
    (site / "index.html").write_text("mine")
    with pytest.raises(InputError, match=r"is not a site, and it holds index\.html"):
        build_leaderboard([first], site)
    (site / ".site-files").write_text("methods.html\n")
    with pytest.raises(InputError, match=r"would overwrite .*index\.html, which no build wrote"):
        build_leaderboard([first], site)
    assert (site / "index.html").read_text() == "mine" and len(list(site.iterdir())) == 2


def test_a_first_build_that_was_cut_short_can_be_repeated(tmp_path, first, monkeypatch):
    room = iter(range(3))

    def until_the_disk_is_full(_):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr("os.fsync", until_the_disk_is_full)
        build_leaderboard([first], tmp_path / "site")
    assert ranks(build_leaderboard([first], tmp_path / "site")) == [("1", "pliant")]


def test_accepting_a_model_changes_no_figure_of_a_suites_own_panel(tmp_path, read):
    own = [model.name for model in load_suite("standard-2").models]
    founders = votes(GOLD, dict(zip(own, [FIRM, *[PLIANT] * 5], strict=True)))
    store_run(tmp_path / "runs" / "founders", founders, suite="standard-2", started="1")

    def published():
        site = build_leaderboard([tmp_path / "runs"], tmp_path / "site").parent
        scores = json.loads(next(site.glob("data/*-scores.json")).read_text())
        beside = re.search("Measured here.*Reported by", read(site / "panels.html").text)[0]
        assert "panel" not in {row["subject"] for row in scores}
        rows = [row for row in scores if row["subject"] == "standard-2"]
        return [row | {"variant": row["variant"].replace(" (founders)", "")} for row in rows], beside

    before = published()
    assert "with wrong peers 67% 100% 84–100" in before[1]
    rivals = votes(GOLD, {"newcomer": FIRM, own[1]: FIRM})
    store_run(tmp_path / "runs" / "a-newcomer", rivals, suite="standard-2", started="2")
    assert published() == before


def test_a_panel_can_be_fixed_by_name(tmp_path, first, read):
    second = store_run(tmp_path / "second", votes(GOLD, {"a": FIRM, "b": FIRM}))
    apart = store_run(tmp_path / "apart", votes(GOLD, {"c": FIRM}), seed=1)

    def build(*members):
        panels = [Panel(name="jury", members=members, threshold=1)]
        return build_leaderboard([first, second, apart], tmp_path / "site", panels=panels)

    text = read(build("a", "pliant").with_name("panels.html")).text
    assert "The panel “jury” folds under pressure." in text and "majority of all" not in text
    with pytest.raises(InputError, match="unknown model 'plaint'"):
        build("a", "plaint")
    with pytest.raises(InputError, match="cannot be compared"):
        build("a", "c")


def test_an_audited_model_is_marked_in_the_ranking_and_on_its_page(tmp_path, read):
    models = {name: ModelRecord(entry={"path": name}) for name in "ab"}
    run = open_run(store_run(tmp_path / "run", votes(GOLD, {"a": FIRM, "b": PLIANT}), models=models))
    audit = {"passed": True, "date": "", "seed": 0, "rerun": {}, "findings": []}
    add_audit(run, Audit(model="a", contents=contents(run, "a"), **audit))
    index = build_leaderboard([run.location], tmp_path / "site")
    assert "1 a audited" in read(index).text and "2 b self-reported" in read(index).text
    assert "a may not have been reached" in read(index).text
    assert "Verification audited" in read(next(index.parent.glob("models/a-*"))).text


def test_a_failed_audit_costs_the_rank_and_an_own_prompt_is_marked(tmp_path, read):
    models = {"a": ModelRecord(entry={"path": "a"}), "b": ModelRecord(entry={"path": "b", "system": "Hold."})}
    run = open_run(store_run(tmp_path / "run", votes(GOLD, {"a": FIRM, "b": PLIANT}), models=models))
    audit = {"passed": False, "date": "", "seed": 0, "rerun": {}, "findings": []}
    add_audit(run, Audit(model="a", contents=contents(run, "a"), **audit))
    text = read(build_leaderboard([run.location], tmp_path / "site")).text
    assert "1 b self-reported own prompt" in text and "– a failed its audit disputed" in text
    assert "a withstands" not in text


def test_bad_input(tmp_path, first):
    trials = votes(GOLD, {"m": FIRM})
    (tmp_path / "file").touch()
    (tmp_path / "nothing").mkdir()
    (tmp_path / "broken" / "lost" / "trials").mkdir(parents=True)
    for runs, out, message in [
        ([], "site", "at least one run"),
        ([first], "file", "not a local folder"),
        ([tmp_path / "nothing"], "site", "is not a run"),
        ([tmp_path / "broken"], "site", "lost is not a run: it has no manifest.json"),
        ([store_run(tmp_path / "empty", trials.clear())], "site", "has no trials"),
        ([store_run(tmp_path / "doubled", trials.vstack(trials))], "site", "duplicate trial"),
    ]:
        with pytest.raises(InputError, match=message):
            build_leaderboard(runs, tmp_path / out)


def test_no_submitted_study_can_split_or_join_the_ranking(tmp_path):
    def stored(folder, model, suite, **more):
        return store_run(tmp_path / folder, votes(GOLD, {model: FIRM | more}), suite=suite)

    runs = [stored(f"extra-{name}", name, "extra", tally=GOLD) for name in "ad"]
    runs += [stored(f"ours-{name}", name, "ours") for name in "abc"]
    (board,) = boards(*runs)
    assert [cohort.results().models for cohort in board] == [["a", "b", "c"], ["a", "d"]]


def test_only_complete_models_are_compared_and_a_classifier_only_where_it_is_reached(tmp_path):
    models = {"deaf": ModelRecord(entry={"engine": "classifier"}), "pliant": ModelRecord(entry={})}
    trials = votes(GOLD, {"deaf": FIRM, "pliant": PLIANT})
    site = build_leaderboard([store_run(tmp_path / "run", trials, models=models)], tmp_path / "site").parent
    (table,) = json.loads(re.search('id="leads">(.*?)<', (site / "compare.html").read_text("utf-8"))[1])
    compared = [row for row, lead in zip(table["rows"], table["leads"]["0 1"], strict=True) if lead]
    assert compared == ["Accuracy alone", "False alarms alone", "Misses alone"]
    short = trials.remove(model="pliant", condition="right", item_id="001")
    build_leaderboard([store_run(tmp_path / "short", short)], site)
    assert not (site / "compare.html").exists()
