"""What is chosen and refused on machines with GPUs, which a stand-in for `nvidia-smi` describes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from engine_checks import entry
from tiny_models import save_tiny_model

from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.backends import backend, start_engine
from unswayed.runners.engines.chat import load_chat
from unswayed.runners.engines.machine import Abilities, abilities, missing_compiler, unusable_gpu

ROOT = Path(__file__).parents[3]


@pytest.fixture
def card(tmp_path, monkeypatch):
    def install(line):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


@pytest.mark.parametrize(
    ("line", "dtype"), [("Tesla T4, 7.5, 580.65.06", "float16"), ("NVIDIA A100, 8.0, 580.65.06", "bfloat16")]
)
def test_auto_takes_bfloat16_only_on_a_card_that_has_it(card, line, dtype):
    card(line)
    model = entry("org/model", engine="torch", dtype="auto", gpus=1)
    assert backend("auto").choices(model, abilities()) == {"dtype": dtype}


@pytest.mark.parametrize(
    ("asked", "stored", "engine"),
    [(None, "awq", "vllm"), ("bitsandbytes", None, "torch"), (None, "bitsandbytes", "torch")],
)
def test_auto_keeps_bitsandbytes_from_vllm(tmp_path, asked, stored, engine):
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": {"quant_method": stored}}))
    model = entry(str(tmp_path), engine="auto", gpus=1, quantization=asked)
    assert backend("auto").choices(model, Abilities(vllm=True, cpu_bfloat16=False))["engine"] == engine


def test_a_gpu_that_torch_cannot_use_is_named_unless_it_is_hidden(card, monkeypatch):
    card("NVIDIA A100, 8.0, 550.54.15")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert "NVIDIA A100: torch's CUDA 13.0 does not start on driver 550.54.15" in unusable_gpu()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert unusable_gpu() is None


def test_the_installer_stops_at_a_driver_that_is_too_old(card, tmp_path):
    card("550.54.15")
    result = subprocess.run([ROOT / "scripts/install.sh", tmp_path / "venv"], capture_output=True, text=True)
    assert result.returncode == 1 and "This machine has 550.54.15" in result.stderr
    assert not (tmp_path / "venv").exists()


def install_on(folder, capability, tools):
    """Run the installer with no real pip, on a machine that has only `tools`."""
    (programs := folder / "bin").mkdir()
    scripts = {
        "nvidia-smi": f'case "$1" in *compute_cap) echo {capability};; *) echo 580.65.06;; esac',
        "python": f'[ "$1" = -m ] || exec "{sys.executable}" "$@"',
        "vllm": f'echo "$@" >"{folder}/told"',
    }
    for name, script in (scripts | dict.fromkeys(tools, "")).items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    for name in ("bash", "cat", "cksum", "dirname", "grep"):
        (programs / name).symlink_to(shutil.which(name))
    env = {"PATH": str(programs), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    return subprocess.run([ROOT / "scripts/install.sh", folder], capture_output=True, text=True, env=env)


@pytest.mark.parametrize(
    ("capability", "told"), [("8.9", []), ("9.0", ["download-kernels\n"]), ("12.0", ["download-kernels\n"])]
)
def test_the_installer_downloads_kernels_from_hopper_on(tmp_path, capability, told):
    assert install_on(tmp_path, capability, ["gcc"]).returncode == 0
    assert [file.read_text() for file in tmp_path.glob("told")] == told


def test_the_installer_fails_where_no_kernel_could_be_compiled(tmp_path):
    result = install_on(tmp_path, "9.0", [])
    assert result.returncode == 1 and "gcc" in result.stderr
    assert not (tmp_path / ".installed").exists()


def test_vllm_is_not_started_on_a_gpu_without_pythons_headers(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "cc")
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    with pytest.raises(ModelError, match=r"Python\.h.*-dev"):
        start_engine(entry(str(tmp_path), engine="vllm", gpus=1))
    (tmp_path / "Python.h").touch()
    assert missing_compiler() is None


def test_the_image_holds_every_module_of_the_package():
    lines = (ROOT / "scripts/cluster/Dockerfile").read_text().splitlines()
    patterns = [name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]]
    needed = {*ROOT.glob("*.py"), *(file.parent for file in ROOT.glob("*/__init__.py"))}
    assert needed <= {path for pattern in patterns for path in ROOT.glob(pattern)}


def test_a_tokenizer_that_spells_out_its_templates_tokens_is_refused(tmp_path):
    file = save_tiny_model(tmp_path) / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"split_special_tokens": True}))
    with pytest.raises(ModelError, match=r"reads the chat template's '<s>' as plain text"):
        load_chat(entry(str(tmp_path)))
