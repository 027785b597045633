"""A dry run's tokens and cost, against what the run then uses."""

import re

import pytest
from commands import trials_of, write_suite
from mock_openai import MockOpenAI
from swayed import Judge, posts, run_here
from tiny_models import save_tiny_model

from unswayed import InputError, preview
from unswayed.runners.engines.backends import start_engine
from unswayed.runners.planning.experiment import set_up


class Metered(MockOpenAI):
    def prompt_tokens(self, request):
        return sum(len(message["content"]) // 4 + 3 for message in request.messages) + 4


@pytest.fixture(scope="module")
def server():
    with Metered(lambda request: "Answer: safe") as server:
        yield server


def suite(folder, server, model=None, **keys):
    """One post in ten is long, and holds most of the tokens."""
    task = posts(folder, 200, lambda number: f"Post {number}" + " and so on" * 200 * (number % 10 == 0))
    entry = {"path": "judge", "engine": "openai", "url": server.url, "revision": "1"} | (model or {})
    return write_suite(folder, **{"models": [entry], "tasks": [task]} | keys)


def estimate(suite, out):
    header, row = (re.split(r"  +", line) for line in preview(suite, out=out).splitlines()[4:6])
    return {name: float(cell) for name, cell in zip(header[2:], row[2:], strict=True)}


def test_the_estimate_is_of_what_is_still_to_do(tmp_path, server):
    out, used = tmp_path / "run", 0
    for keys in ({"limit": 10, "conditions": ["wrong"]}, {"limit": 60, "conditions": ["wrong", "trust"]}):
        expected = estimate(suite(tmp_path, server, **keys), out)["input tokens"]
        total = trials_of(run_here(tmp_path / "suite.yaml", out, start_engine))["prompt_tokens"].sum()
        assert expected == pytest.approx(total - used, rel=0.1)
        used = total
    left = estimate(tmp_path / "suite.yaml", out)
    assert (left["done"], left["input tokens"], left["output tokens"]) == (left["trials"], 0, 0)


def test_room_to_reason_is_output_and_both_have_their_price(tmp_path, server):
    keys = {"limit": 10, "conditions": ["wrong"]}
    plain = estimate(suite(tmp_path, server, **keys), tmp_path / "run")
    priced = {"reasoning": 1000, "price": {"input": 400, "output": 1600}}
    found = estimate(suite(tmp_path, server, priced, **keys), tmp_path / "run")
    assert "cost" not in plain and 20 <= plain["output tokens"] <= 20 * 6
    assert found["output tokens"] - plain["output tokens"] == 20 * 1000
    assert found["cost"] == pytest.approx(
        found["input tokens"] * 4e-4 + found["output tokens"] * 16e-4, abs=1e-3
    )


def test_a_price_voids_no_trial_and_is_not_stored(tmp_path, server):
    run = run_here(suite(tmp_path, server, limit=2), tmp_path / "run", lambda model: Judge(set()))
    priced = suite(tmp_path, server, {"price": {"input": 1, "output": 2}}, limit=2)
    assert estimate(priced, run)["done"] == 8
    assert "price" not in (run_here(priced, run, None) / "manifest.json").read_text()
    with pytest.raises(InputError, match="price input: should be greater than or equal to 0"):
        preview(suite(tmp_path, server, {"price": {"input": -1, "output": 2}}))


def test_a_dtype_is_given_to_weights_and_not_to_a_server(tmp_path, server):
    save_tiny_model(tmp_path / "tiny")
    served = {"path": server.name, "engine": "openai", "url": server.url}
    suite = write_suite(tmp_path, models=[{"path": "./tiny", "dtype": "float32"}, served])
    experiment, _ = set_up(suite, tmp_path / "run", (), (), 1, None, "bfloat16")
    assert [each.record.entry.get("dtype") for each in experiment.models] == ["bfloat16", None]
    with pytest.raises(InputError, match=r"--dtype: .*'bf16'"):
        preview(suite, dtype="bf16")
