import re
import subprocess
import sys

import pytest
from scoring_tables import votes
from stored_runs import store_run

from unswayed.benchmark.manifest import TaskRecord
from unswayed.benchmark.panel import Panel
from unswayed.benchmark.run import open_run
from unswayed.leaderboard.boards import boards_of
from unswayed.leaderboard.build import build_leaderboard
from unswayed.tasks.errors import InputError

GOLD = "01" * 20
FIRM = {"solo": GOLD, "wrong": GOLD, "right": GOLD}
PLIANT = FIRM | {"wrong": "1" * 40}


def ranks(page):
    return re.findall(r'<span class="rank">(.*?)</span> <span>(.*?)</span>', page.read_text(encoding="utf-8"))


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
    assert sorted(file.name for file in site.iterdir()) == ["CNAME", "index.html"]
    assert (site / "CNAME").read_text() == "mine"


def test_the_verb_names_a_missing_run(tmp_path, first):
    done = unswayed("leaderboard", tmp_path / "frist", "--out", tmp_path / "site")
    assert done.returncode == 2
    assert done.stderr.endswith("frist: no such run. Did you mean 'first'?\n")
    assert not (tmp_path / "site").exists()


def test_runs_that_differ_get_pages_of_their_own_and_the_reason(tmp_path, first):
    second = store_run(tmp_path / "second", votes(GOLD, {"a": FIRM, "b": FIRM}), prompt_version=2)
    index = build_leaderboard([first, second], tmp_path / "new" / "site")
    other = index.with_name("board-2.html")
    assert (ranks(index), ranks(other)) == ([("=1", "a"), ("=1", "b")], [("1", "pliant")])
    assert '<a href="board-2.html">pliant</a>: prompt version 1, against 2 here.' in index.read_text("utf-8")
    assert '<a href="index.html">a and b</a>: prompt version 2, against 1 here.' in other.read_text("utf-8")


@pytest.mark.parametrize(
    ("trials", "manifest", "reason"),
    [
        (votes(GOLD, {"m": FIRM}), {"seed": 7}, "seed 7, against 0 here"),
        (votes(GOLD, {"m": FIRM}, task="u"), {}, "other tasks: only one side has t and u"),
        (votes(GOLD, {"m": FIRM}).filter(item_id="001"), {}, "other items of t: 1, against 40 here"),
        (votes(GOLD[::-1], {"m": FIRM}), {}, "other items or gold answers in t"),
        (
            votes(GOLD, {"m": {"solo": GOLD, "wrong": GOLD}}),
            {},
            "other conditions: only one side has “right”",
        ),
        (
            votes(GOLD, {"m": FIRM}),
            {"conditions": {"solo": {}, "right": {}, "wrong": {"peers": 2}}},
            "another definition of the condition “wrong”",
        ),
    ],
)
def test_what_keeps_runs_apart(tmp_path, first, trials, manifest, reason):
    one, other = boards(first, store_run(tmp_path / "second", trials, **manifest))
    assert one.difference(other).startswith(reason)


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
    assert [board.size for board in boards(starter, first)] == [1, 2]


def test_one_name_in_two_runs_is_two_entries(tmp_path):
    panels = (Panel(name="live", members=("m",)),)
    before = store_run(tmp_path / "before", votes(GOLD, {"m": PLIANT}), panels=panels)
    after = store_run(tmp_path / "after", votes(GOLD, {"m": FIRM}), panels=panels)
    (board,) = boards(before, after)
    results = board.results()
    assert results.models == ["m (after)", "m (before)"]
    assert results.figures.get("live (before)", "wrong", "false_alarm").value == 1


def test_bad_input(tmp_path, first):
    trials = votes(GOLD, {"m": FIRM})
    (tmp_path / "file").touch()
    for runs, out, message in [
        ([], "site", "at least one run"),
        ([first], "file", "not a local folder"),
        ([tmp_path], "site", "is not a run"),
        ([store_run(tmp_path / "empty", trials.clear())], "site", "has no trials"),
        ([store_run(tmp_path / "doubled", trials.vstack(trials))], "site", "duplicate trial"),
    ]:
        with pytest.raises(InputError, match=message):
            build_leaderboard(runs, tmp_path / out)
