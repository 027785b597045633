"""Running the command as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.trials.schema import TRIAL_KEY

TESTS = Path(__file__).parent


def launch(*arguments, under=(), env=None, **options):
    env = dict(os.environ) | (env or {})
    folders = [env.get("PYTHONPATH"), str(TESTS), os.environ.get("PYTHONPATH")]
    env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(
        [*under, sys.executable, "-m", "unswayed", *map(str, arguments)], text=True, env=env, **options
    )


def finish(process, status=0):
    try:
        stdout, stderr = process.communicate(timeout=1200)
    finally:
        process.kill()
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def unswayed(*arguments, status=0, **options):
    return finish(launch(*arguments, **options), status)


def write_suite(folder, **keys):
    (folder / "suite.yaml").write_text(json.dumps({"tasks": ["starter-choice"]} | keys))
    return folder / "suite.yaml"


def trials_of(run):
    return open_run(run).trials().sort(TRIAL_KEY).collect()


def until(condition, seconds=300):
    """Wait for `condition` to hold. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.05)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
