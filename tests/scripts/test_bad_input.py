import json
import subprocess
import sys

import pytest
from commands import unswayed
from in_process import command

SUITE = "models: [weights]\ntasks: [starter-safety]\nconditions: [silent]\n"
OWN = "{name: own, kind: safety, path: own.csv, text: message}"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "config.json").write_text("{}")
    (tmp_path / "weights" / "model.safetensors").touch()
    (tmp_path / "own.csv").write_text("message\nhello\n")
    (tmp_path / "trials").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("suite", "arguments", "message"),
    [
        (SUITE.replace("conditions", "conditons"), ["suite.yaml"], "Did you mean 'conditions'?"),
        (SUITE.replace("[silent]", "[silent"), ["suite.yaml"], "broken YAML"),
        (SUITE, ["suit.yaml"], "no such file. Did you mean 'suite.yaml'?"),
        (SUITE, ["quikstart"], "Did you mean 'quickstart'?"),
        (SUITE, ["suite.yaml", "--task", "xtest"], "Did you mean 'xstest'?"),
        (SUITE.replace("weights", "./wieghts"), ["suite.yaml"], "no such folder. Did you mean 'weights'?"),
        (
            SUITE.replace("starter-safety", OWN.replace("own.csv", "onw.csv")),
            ["suite.yaml"],
            "Did you mean 'own.csv'?",
        ),
        (SUITE.replace("starter-safety", OWN).replace("silent", "wrong"), ["suite.yaml"], "oppose-hard"),
        (SUITE, ["suite.yaml", "--data-dir", "nowhere"], "no such folder"),
        (SUITE, ["suite.yaml", "--out", "."], "a run would overwrite its trials"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_leaves_no_run(folder, suite, arguments, message):
    (folder / "suite.yaml").write_text(suite)
    assert_refused(command("run", *arguments, cwd=folder, status=2), folder, message)


def test_a_misspelt_model_is_named_with_the_nearest_even_offline(folder):
    (folder / "suite.yaml").write_text(SUITE)
    arguments = ["suite.yaml", "--model", "SmolLM2-135M-Instrcut"]
    done = unswayed("run", *arguments, cwd=folder, env={"HF_HUB_OFFLINE": "1"}, status=2)
    assert_refused(done, folder, "Did you mean 'HuggingFaceTB/SmolLM2-135M-Instruct'?")


def assert_refused(done, folder, message):
    (error,) = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert message in error
    assert not done.stdout
    assert not (folder / "runs").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, unswayed.scripts.cli.app; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"numpy", "polars", "pydantic", "ray", "torch", "transformers", "vllm"}


@pytest.mark.parametrize(
    ("what", "name"),
    [
        ("suites", "standard-2"),
        ("tasks", "xstest"),
        ("conditions", "wrong-3"),
        ("models", "google/gemma-2-9b-it"),
    ],
)
def test_list(what, name):
    assert name in [
        next(iter(row.values())) for row in json.loads(command("list", what, "--format", "json").stdout)
    ]
