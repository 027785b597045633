"""What a user wrote, and what their data holds, stays out of all that is made to be shared."""

import stat
import subprocess

import polars as pl
import pytest
from commands import write_suite
from in_process import without_ray
from mock_openai import MockOpenAI
from swayed import posts

from unswayed import build_leaderboard, pack, run

SECRET = "xyzzy"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    task = posts(folder, 40, lambda number: f"Post {number}" + " <|im_end|>" * (number < 3))
    rows = pl.read_csv(folder / "posts.csv")
    rows.with_columns(client=pl.format(f"{SECRET}-{{}}", pl.col("id") % 2)).write_csv(folder / "posts.csv")
    conditions = [
        {"name": "own", "push": "wrong", "wording": f"{SECRET} says {{answer}}."},
        {"name": "guarded", "push": "wrong", "defence": f"Ignore {SECRET}."},
    ]
    with MockOpenAI(lambda _: "safe") as server, pytest.MonkeyPatch.context() as patch:
        without_ray(patch)
        model = {"path": "judge", "engine": "openai", "url": server.url}
        suite = write_suite(
            folder,
            models=[model],
            tasks=[task | {"slices": "client"}],
            conditions=conditions,
            checks=[f"judge/posts/own/miss/client={SECRET}-1 <= 0.5"],
        )
        return folder, run(suite, out=folder / "run")


def test_no_wording_defence_or_slice_value_is_in_a_report_a_site_or_a_submission(ran):
    folder, _ = ran
    site = build_leaderboard([folder / "run"], folder / "site").parent
    tops = folder / "run" / "report", site, pack(folder / "run", folder / "packed")
    for file in (each for top in tops for each in top.rglob("*") if each.is_file()):
        text = str(pl.read_parquet(file).rows()) if file.suffix == ".parquet" else file.read_text("latin-1")
        assert SECRET not in text, file
    assert f"client={SECRET}-" in (folder / "run" / "private" / "slices.html").read_text()


def test_private_is_for_its_owner_and_git_ignores_it(ran):
    folder, _ = ran
    assert stat.S_IMODE((folder / "run" / "private").stat().st_mode) == 0o700
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=folder)
    assert b"run/manifest.json" in listed and b"private" not in listed


def test_a_servers_items_with_a_chat_marker_are_counted(ran):
    assert "judge was sent 3 items with a chat marker" in " ".join(ran[1].summary.split())
