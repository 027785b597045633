"""The real command, driver and worker in the test's process, since a new Python or Ray takes seconds."""

import gc
import io
import logging
import secrets
import signal
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners import driver
from unswayed.runners.cluster import scheduler, worker
from unswayed.runners.cluster.connection import Connection
from unswayed.runners.engines.progress import progress
from unswayed.scripts.cli.app import main


def command(*arguments, status=0, cwd="."):
    """Do as `commands.unswayed` does, and then undo what `main` sets for its process."""
    log, stdout, stderr = logging.getLogger("unswayed"), io.StringIO(), io.StringIO()
    with ExitStack() as undo:
        undo.callback(gc.set_threshold, *gc.get_threshold())
        undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        undo.callback(log.setLevel, log.level)
        undo.enter_context(patch.multiple(log, handlers=[], propagate=log.propagate))
        undo.enter_context(patch.object(sys, "argv", ["unswayed", *map(str, arguments)]))
        with chdir(cwd), redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as end:
            main()
    assert end.value.code == status, stderr.getvalue()
    return SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue())


def without_ray(monkeypatch, schedule=None):
    """Have the driver hand its queues to `schedule`, by default `work_through`."""

    def scheduled(cluster, queues, payloads, recorder, *_):
        return SimpleNamespace(run=lambda: (schedule or work_through)(queues, payloads, recorder))

    monkeypatch.setattr(sys, "path", list(sys.path))  # A function's folder is put on it.
    monkeypatch.setattr(Connection, "begin", lambda _: None)
    monkeypatch.setattr(Connection, "__call__", lambda _: None)
    monkeypatch.setattr(driver, "_fit_to_cluster", lambda *_: None)
    monkeypatch.setattr(scheduler, "Scheduler", scheduled)


def work_through(queues, payloads, recorder):
    one_at_a_time = threading.Lock()

    def post(news):
        with one_at_a_time:
            recorder.keep([news])
        (posted := Future()).set_result(None)
        return SimpleNamespace(future=lambda: posted)

    inbox = SimpleNamespace(post=SimpleNamespace(remote=post))
    for queue in queues:
        name, own = queue.model.name, worker.Worker({})
        try:
            stored = () if queue.recheck else recorder.answers.of(name)
            own.load(queue.model, payloads[name], 0, inbox, stored)
            if queue.recheck:
                queue.recheck, queue.confirmed = None, own.recheck(queue.recheck)
            while queue.waiting:
                job, ticket = queue.take().job, secrets.token_hex(6)
                recorder.add(job, result := own.run(job, ticket), ticket=ticket)
                queue.failure = result.stopped
        except ModelError as error:
            queue.failure = str(error)
        finally:
            progress.report_to(None, ())
        if queue.failure:
            recorder.fail(name, queue.failure)
