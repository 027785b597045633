"""The check that the workflow runs on a pull request, in a repository of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SUBMISSION = ROOT / "leaderboard" / "published" / "standard-2-smollm2-135m"


def commit(repo):
    git = ["git", "-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "--all"], ["commit", "--allow-empty", "--no-gpg-sign", "--message=test"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def propose(repo):
    commit(repo)
    script, command = ROOT / "scripts" / "check_submissions.sh", Path(sys.executable).with_name("unswayed")
    return subprocess.run([script, command, "HEAD^1"], cwd=repo, capture_output=True, text=True)


@pytest.fixture
def published(tmp_path):
    commit(tmp_path)
    return tmp_path / "leaderboard" / "published"


def test_a_new_folder_is_accepted_and_a_namesake_is_not(tmp_path, published):
    shutil.copytree(SUBMISSION, published / "a model")
    done = propose(tmp_path)
    assert (done.returncode, done.stdout) == (0, "leaderboard/published/a model: valid\n")
    shutil.copytree(SUBMISSION, published / "again")
    done = propose(tmp_path)
    assert done.returncode == 1 and "is taken" in done.stdout


@pytest.mark.parametrize(
    "file", ["audits.json", "curation.yaml", "earlier/manifest.json", "earlier/more.parquet", "../key.py"]
)
def test_any_other_change_is_refused(tmp_path, published, file):
    shutil.copytree(SUBMISSION, published / "earlier")
    commit(tmp_path)
    (published / file).write_text("{}")
    done = propose(tmp_path)
    assert done.returncode == 1 and f"{Path(file).name}." in done.stderr
