import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import unswayed

ROOT = Path(__file__).parents[1]
SOURCE = ("benchmark", "leaderboard", "runners", "scripts", "tasks")


def test_every_public_name_is_there_and_documented():
    page = (ROOT / "docs" / "python.md").read_text()
    for name in unswayed.__all__:
        assert callable(getattr(unswayed, name))
        assert f"`{name}" in page


@pytest.mark.slow
def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(tmp_path):
    for folder in (*SOURCE, "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    loose = ["py.typed", *(file.name for file in ROOT.glob("*.py"))]
    for file in ("pyproject.toml", "README.md", "LICENSE", *loose):
        shutil.copy(ROOT / file, tmp_path)
    files = [
        file.relative_to(tmp_path)
        for folder in SOURCE
        for file in (tmp_path / folder).rglob("*")
        if file.is_file() and not {"published", "bench"} & set(file.relative_to(tmp_path).parts)
    ]
    # Published runs, benchmarks, shell scripts and launch files are used from a checkout.
    expected = {f"unswayed/{file}" for file in files if file.parts[0] != "scripts" or file.suffix == ".py"}

    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == expected | {f"unswayed/{file}" for file in loose}
