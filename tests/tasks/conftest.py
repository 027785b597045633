import pytest

from unswayed.tasks.load import load_task
from unswayed.tasks.spec import resolve_task


@pytest.fixture
def load(tmp_path):
    """Save a file and load it as a user's own task with the given keys."""

    def load(content, file="rows.csv", **keys):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_task(resolve_task({"name": "own", "path": file, **keys}, tmp_path, "suite.yaml"), None)

    return load
