"""The real driver and worker in one process, for tests of many commands. Ray takes seconds for each."""

import secrets
import threading
from types import SimpleNamespace

from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners import driver
from unswayed.runners.cluster import scheduler, worker
from unswayed.runners.cluster.connection import Connection
from unswayed.runners.engines.progress import progress


def without_ray(monkeypatch, schedule=None):
    """Have the driver hand its queues to `schedule`, by default `work_through`."""

    def scheduled(cluster, queues, payloads, recorder, *_):
        return SimpleNamespace(run=lambda: (schedule or work_through)(queues, payloads, recorder))

    monkeypatch.setattr(Connection, "begin", lambda _: None)
    monkeypatch.setattr(Connection, "__call__", lambda _: None)
    monkeypatch.setattr(driver, "_fit_to_cluster", lambda *_: None)
    monkeypatch.setattr(scheduler, "Scheduler", scheduled)
    monkeypatch.setattr(worker, "ray", SimpleNamespace(get=lambda posted: posted))


def work_through(queues, payloads, recorder):
    one_at_a_time = threading.Lock()

    def post(news):
        with one_at_a_time:
            recorder.keep([news])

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
