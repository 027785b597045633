"""The speed benchmarks run, count tokens rightly and notice disagreement. No test here depends on a time."""

import math
import subprocess
import sys

import engine_checks
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import save_tiny_model

from unswayed.runners.engines.chat import distinct_tokens
from unswayed.scripts.bench import engines as bench_engines
from unswayed.scripts.bench import gpu as bench_gpu
from unswayed.scripts.bench.contenders import Lap


@given(st.lists(st.lists(st.integers(0, 2), max_size=6).map(tuple)))
def test_distinct_tokens_are_the_distinct_prefixes(prompts):
    assert distinct_tokens(prompts) == engine_checks.distinct_tokens(prompts)


@pytest.mark.parametrize(
    ("answers", "agrees"),
    [({(1,): {5: -0.7}}, True), ({(1,): {5: -0.8}}, False), ({(1,): {5: math.nan}}, False), ({}, False)],
)
def test_a_contender_with_other_answers_does_not_agree(answers, agrees):
    assert bench_engines._agrees([Lap(1.0, answers)], {(1,): {5: -0.7}}, "float32") is agrees


@pytest.mark.slow
def test_the_torch_engine_is_timed_against_the_floor_and_generate(tmp_path, monkeypatch, capsys):
    options = ["--tasks", "starter-choice", "--items", "2", "--repeats", "2"]
    options += ["--contenders", "floor", "torch-writing", "generate"]
    monkeypatch.setattr(sys, "argv", ["bench", "--model", str(save_tiny_model(tmp_path)), *options])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert bench_engines.main() == 0
    table = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
    rows = {name: cells for name, *cells in table}
    assert rows["torch"][4] == "1.00"
    assert {"torch / floor", "generate / torch-writing"} <= rows.keys()


def test_the_gpu_benchmark_checks_exactness_and_then_measures(monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "argv", ["bench", "--device", "cpu", "--shapes", "toy", "--items", "2", "--repeats", "1"]
    )
    assert bench_gpu.main() == 0
    output = capsys.readouterr().out
    assert output.count("tree path") == 2 and output.count("| toy |") == 6


@pytest.mark.parametrize(
    ("command", "absent"),
    [
        ("bench.scoring", ["torch"]),
        ("bench.site", ["torch"]),
        pytest.param("bench.gpu", ["polars", "pyarrow", "pydantic", "ray"], marks=pytest.mark.slow),
    ],
)
def test_a_benchmark_starts_without_the_libraries_that_it_does_not_measure(command, absent):
    code = f"import sys, unswayed.scripts.{command}; print(*sys.modules)"
    assert set(subprocess.check_output([sys.executable, "-c", code], text=True).split()).isdisjoint(absent)
