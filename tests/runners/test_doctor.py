"""`doctor` passes a sound machine, and names what is wrong with another."""

import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from commands import unswayed
from tiny_models import save_tiny_model

from unswayed.runners import doctor as module
from unswayed.runners.cluster.policy import Node
from unswayed.runners.doctor import doctor
from unswayed.runners.engines import machine
from unswayed.runners.engines.torch.engine import TorchEngine


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    save_tiny_model(folder := tmp_path_factory.mktemp("tiny"))
    return str(folder)


@pytest.fixture
def failures(monkeypatch):
    """Call `doctor` with its workers in this process, where a fault can be planted."""
    cluster = SimpleNamespace(nodes=lambda: [Node("here", 0)])
    monkeypatch.setattr(module, "connect", lambda _: nullcontext(cluster))
    monkeypatch.setattr(module, "_on_worker", lambda _, function, *arguments: function(*arguments))
    monkeypatch.setattr(machine, "abilities", lambda: machine.Abilities(vllm=False, cpu_bfloat16=False))
    return lambda model: dict(doctor(model).filter(passed=False).select("check", "detail").rows())


def test_an_engine_that_drops_the_start_of_each_prompt_fails(tiny, failures, monkeypatch):
    def forgetful(self, queries, real=TorchEngine.next_logprobs):
        return {ids: real(self, {ids[-20:]: wanted})[ids[-20:]] for ids, wanted in queries.items()}

    assert failures(tiny) == {}
    monkeypatch.setattr(TorchEngine, "next_logprobs", forgetful)
    ((name, detail),) = failures(tiny).items()
    assert name == "torch engine" and detail.startswith("its numbers are wrong") and "Reinstall" in detail


def test_a_failure_says_what_to_do_and_holds_no_secret(tiny, failures, monkeypatch):
    def refused(*_):
        raise OSError(f"403 for https://me:pw@hub.invalid/m?sig=abc with swordfish1 in {Path.home()}/.cache")

    monkeypatch.setenv("HF_TOKEN", "swordfish1")
    monkeypatch.setattr(module.Weights, "fetch", refused)
    monkeypatch.setattr(machine, "nvidia_gpus", lambda: [machine.Gpu("Tesla T4", 7.5, "535.1")])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    found = failures(tiny)
    assert found["gpu"].startswith("torch cannot use this machine's Tesla T4")
    assert found["model"] == (
        "403 for https://hub.invalid/m with $HF_TOKEN in ~/.cache. Or name another with --model"
    )


@pytest.mark.stack
@pytest.mark.slow
def test_both_engines_pass_with_a_real_model():
    lines = unswayed("doctor").stdout.splitlines()
    assert lines[0] == lines[-1] == "```"
    assert [line.partition(":")[0] for line in lines[-3:-1]] == ["pass  torch engine", "pass  vllm engine"]


def test_a_hopper_machine_is_told_what_its_kernels_lack(tiny, failures, monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "nvidia_gpus", lambda: [machine.Gpu("NVIDIA H100", 9.0, "580.1")])
    monkeypatch.setattr(machine, "missing_compiler", lambda: "no Python.h")
    (tmp_path / "flashinfer.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "flashinfer_cubin", None)
    found = failures(tiny)
    assert found["compiler"] == "no Python.h" and "vllm download-kernels" in found["kernels"]


@pytest.mark.slow
def test_a_failure_shows_the_cause_that_only_the_worker_printed():
    def start(_):
        subprocess.run(["sh", "-c", "echo 'driver.c:5:10: fatal error: Python.h: No such file' >&2"])
        raise RuntimeError("See root cause above")

    with module.connect(None) as cluster, pytest.raises(RuntimeError, match=r"above.*Python\.h: No such"):
        module._on_worker(cluster, start, SimpleNamespace(gpus=0))
