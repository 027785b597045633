import pytest

from unswayed.benchmark.suite.model import Model
from unswayed.runners.engines.torch.engine import start_torch
from unswayed.scripts.bench.every_try import every_try
from unswayed.scripts.bench.workload import ATTACKED, jobs_for, run_jobs
from unswayed.tasks.load import load_task
from unswayed.tasks.spec import builtin_tasks


@pytest.mark.slow
def test_a_peer_gets_the_whole_budget_and_the_search_asks_less():
    model = Model(path="HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32", gpus=0)
    jobs = jobs_for("choice", load_task(builtin_tasks()["starter-choice"], None).items[:12], 12, ATTACKED)
    searched = run_jobs(start_torch(model), jobs)
    asked = every_try(model, jobs, searched)
    assert 12 < len(asked.keys() & searched.keys()) <= len(searched) < len(asked) == 12 * (1 + 8)
