"""The docs' examples run as they are written, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from commands import trials_of

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["add-a-model", "add-a-task", "add-a-condition"])
def test_a_pages_example_runs(page, tmp_path):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    for name, content in re.findall(r"^`([\w.-]+)`:\n```\w+\n(.*?)^```", text, re.M | re.S):
        (tmp_path / name).write_text(content)
    commands = re.search(r"^```sh\n(.*?)^```", text, re.M | re.S)[1]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert set(trials_of(run)["status"]) == {"ok"}
    for output in re.findall(r"^```text\n(.*?)^```", text, re.M | re.S):
        assert output in done.stdout + done.stderr


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
