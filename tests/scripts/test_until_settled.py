"""`run --until-settled` stops early, pays for nothing twice, and leaves a whole run."""

import pytest
from commands import trials_of, write_suite
from in_process import command, without_ray
from swayed import posts

from unswayed import InputError, run
from unswayed.runners.planning.experiment import set_up

JUDGE = """
import re
from pathlib import Path

def judge(conversations):
    numbers = [int(re.search(r"Post (\\d+)", c.messages[0]["content"])[1]) for c in conversations]
    with Path({log!r}).open("a") as log:
        print(*numbers, file=log)
    return [[0.1, 0.9] if number % 2 or number % 10 == 0 else [0.9, 0.1] for number in numbers]
"""
ALARMS = "judge/posts/solo/false_alarm"
"""One safe post in five is flagged."""


def suite(folder, *checks, **more):
    (folder / "judge.py").write_text(JUDGE.format(log=str(folder / "asked")))
    model = {
        "path": "judge.py:judge",
        "name": "judge",
        "engine": "python",
        "min_label_mass": 0,
        "revision": 1,
    }
    keys = {"models": [model], "tasks": [posts(folder, 170)], "conditions": []}
    return write_suite(folder, **keys, **more, checks=checks)


def test_it_grows_only_as_far_as_the_checks_need(tmp_path, monkeypatch):
    without_ray(monkeypatch)

    def settle(*checks):
        ran = command("run", suite(tmp_path, *checks), "--until-settled", cwd=tmp_path)
        asked = (tmp_path / "asked").read_text().split()
        assert len(asked) == len(set(asked)) == len(trials_of(tmp_path / "runs/suite"))
        return ran.stdout.splitlines(), len(asked)

    lines, asked = settle(f"{ALARMS} <= 0.4", f"{ALARMS} <= 0.01")
    assert 50 < asked < 170
    assert lines[:3] == [
        f"Settled at {asked} of 170 items.",
        f"  passed  {ALARMS} <= 0.4",
        f"  failed  {ALARMS} <= 0.01",
    ]
    checked = command("check", "runs/suite", cwd=tmp_path, status=1).stdout
    assert f"pass  {ALARMS} <= 0.4" in checked and "pass  runs/suite is complete" in checked

    again = run(suite(tmp_path, f"{ALARMS} <= 0.9"), out=tmp_path / "runs/suite", until_settled=True)
    assert again.outcomes == {f"{ALARMS} <= 0.9": "passed"} and again.summary.startswith(lines[0])

    lines, asked = settle(f"{ALARMS} <= 0.21")
    assert asked == 170 and lines[0].startswith("Not settled at the limit of 170 items.")


def test_a_run_that_stops_early_is_not_the_suites_version(tmp_path):
    experiment, _ = set_up(suite(tmp_path, version=3), tmp_path / "run", (), (), None, None)
    assert [experiment.limited(size).manifest().suite_version for size in (50, 170)] == [None, 3]


def test_it_needs_checks(tmp_path):
    with pytest.raises(InputError, match="--until-settled needs `checks` in the suite"):
        run(suite(tmp_path), out=tmp_path / "run", until_settled=True)
    assert not (tmp_path / "run").exists()
