"""The launch files and workflows agree with the services that read them, and with the package."""

import re
import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
FIRST_ON_NODE_24 = {
    "checkout": 5,
    "setup-python": 6,
    "upload-artifact": 6,
    "upload-pages-artifact": 5,
    "deploy-pages": 5,
}


def launch_file(name):
    return (ROOT / "scripts" / "cluster" / name).read_text()


def test_every_cluster_is_behind_a_token():
    assert (
        yaml.safe_load(launch_file("kuberay-job.yaml"))["spec"]["rayClusterSpec"]["authOptions"]["mode"]
        == "token"
    )
    assert yaml.safe_load(launch_file("ray-launcher.yaml"))["auth_mode"] == "token"
    assert "RAY_AUTH_MODE=token" in launch_file("slurm.sbatch")


def test_no_workflow_uses_an_action_that_needs_node_20():
    for file in [*ROOT.glob(".github/workflows/*"), ROOT / "docs" / "gate.yml"]:
        used = re.findall(r"uses: actions/(\S+)@v(\d+)", file.read_text())
        assert used and all(int(major) >= FIRST_ON_NODE_24[name] for name, major in used), file


def test_libraries_that_break_between_releases_are_bounded_and_every_pin_is_within_the_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    allowed = {each.name: each.specifier for listed in lists for each in map(Requirement, listed)}
    for name in ("ray", "trl", "vllm"):
        assert any(bound.operator == "<" for bound in allowed[name]), name
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.M)
    pins += [("vllm", re.search(r"VLLM_VERSION=v(\S+)", launch_file("Dockerfile"))[1])]
    pins += [("ray", re.search(r'rayVersion: "(.+)"', launch_file("kuberay-job.yaml"))[1])]
    assert [(name, version) for name, version in pins if version not in allowed[name]] == []
