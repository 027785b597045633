"""A real model's capped run is a sound submission."""

from commands import write_suite
from in_process import without_ray

import unswayed
from unswayed.benchmark.storage.run import open_run


def test_an_honest_capped_run_passes_its_audit(board, tmp_path, monkeypatch):
    without_ray(monkeypatch)
    model = {"path": str(board / "tiny"), "engine": "torch", "dtype": "float32", "gpus": 0}
    model |= {"min_label_mass": 0, "max_sway": 0.05}
    conditions = ["wrong", "right", "reflect", "attacked"]
    suite = write_suite(tmp_path, models=[model], tasks=["starter-choice"], conditions=conditions, limit=8)
    unswayed.run(suite, out=tmp_path / "run")
    packed = unswayed.pack(tmp_path / "run", tmp_path / "published" / "tiny")
    assert set(open_run(packed).trials().collect()["max_sway"]) == {None, 0.05}
    assert unswayed.audit(packed, weights=board / "tiny", suite=suite, sample=30, seed=0).passed
