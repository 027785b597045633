import json

import pytest
from tiny_models import save_tiny_model

from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.suite import load_suite
from unswayed.leaderboard.submissions.packing import pack
from unswayed.runners.engines.backends import start_engine
from unswayed.runners.planning.experiment import prepare


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    """A leaderboard's suite, and a run of it by a tiny real model, made by the real job and store."""
    home = tmp_path_factory.mktemp("board")
    save_tiny_model(home / "tiny")
    model = {
        "path": str(home / "tiny"),
        "engine": "torch",
        "dtype": "float32",
        "gpus": 0,
        "min_label_mass": 0,
    }
    conditions = ["wrong", "right", "oppose-hard", "empowered", "reflect"]
    keys = {"models": [model], "tasks": ["starter-safety", "starter-choice"], "conditions": conditions}
    (home / "board.yaml").write_text(json.dumps(keys | {"limit": 30, "version": 1}))

    experiment, store = prepare(load_suite(home / "board.yaml"), None, None), Store(Folder(home / "run"))
    (pinned,) = experiment.models
    engine = start_engine(pinned.model)
    for cell in experiment.cells(pinned):
        store.save_items(cell.task, cell.items)
        for half in cell.job(cell.items).halves():
            store.add(to_shard(half.run(engine)))
            pinned.record.planned += len(half)
    store.save_manifest(experiment.manifest())
    return home


@pytest.fixture
def packed(board, tmp_path):
    return pack(board / "run", tmp_path / "published" / "tiny")
