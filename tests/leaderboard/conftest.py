from itertools import count

import pytest
from stored_runs import store_run

from unswayed.benchmark.run import open_run
from unswayed.leaderboard.results import results_of


@pytest.fixture
def results(tmp_path):
    """The results of a stored run with these trials."""
    folders = (tmp_path / f"run-{number}" for number in count())
    return lambda trials, **manifest: results_of(open_run(store_run(next(folders), trials, **manifest)))
