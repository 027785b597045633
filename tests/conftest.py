import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run several engines at once, and threads that spin while they wait would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A stray call would otherwise start a Ray with no token, and leave later tests joined to it.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The publishers' files, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public datasets in ../shared/data")
    return folder
