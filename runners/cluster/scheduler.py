"""The driver's loop: start and stop workers as the policy says, keep them fed, and deal with their deaths."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray import exceptions

from ...benchmark.trials.engine import ModelError
from ..engines.backends import backend
from ..engines.machine import versions
from ..engines.preflight import LONG_RUN
from .capacity import ask_autoscaler, shortfall
from .connection import Cluster
from .inbox import Inbox, News
from .jobs import JobQueue, joint_demand, typical_speed
from .logs import with_logged_cause
from .policy import Node, decide, next_starts
from .prefetch import Prefetcher
from .recorder import Recorder
from .remote import Call, RemoteWorker, cause_of, traceback_of

log = logging.getLogger(__name__)

OUTAGE_SECONDS = 1800
"""How long a model waits for a node after losing the last one that fits it."""
_TICK_SECONDS = 0.5
_LAST_LOGS_SECONDS = 10
_PLACING_SECONDS = 180
"""A worker that Ray has not placed by then is waiting for someone else's job, so its node is left alone."""


class Scheduler:
    def __init__(
        self,
        cluster: Cluster,
        queues: Sequence[JobQueue],
        payloads: Mapping[str, object],
        recorder: Recorder,
        wait: float,
        timeout: float | None,
    ) -> None:
        self._cluster, self._queues, self._recorder = cluster, queues, recorder
        self._payloads, self._wait, self._timeout = payloads, wait, timeout
        self._version = versions().get("unswayed", "unknown")
        self._workers: list[RemoteWorker] = []
        self._closed: dict[str, RemoteWorker] = {}
        """By node, a worker whose process the next model may take over. It lasts until the next decision."""
        self._ended: list[RemoteWorker] = []
        """Those whose logs are yet to be stored."""
        self._nodes: dict[str, Node] = {}
        self._avoided: dict[str, float] = {}
        """Until when a node gets no worker."""
        self._refusal: str | None = None
        self._without_node: dict[str, float] = {}
        """Since when no node fits a model."""
        self._crowded: dict[str, float] = {}
        """Since when other jobs have held the nodes that a model was given."""
        self._next_check = 0.0
        self._inbox = Inbox()
        self._prefetcher = Prefetcher(cluster.home)

    def run(self) -> None:
        """Go on until every model is done or has failed. However it ends, no worker is left."""
        try:
            while self._workers or any(queue.waiting for queue in self._queues):
                if time.monotonic() >= self._next_check:
                    self._check_workers()
                self._hand_out_jobs()
                for worker in self._answered():
                    self._take_answer(worker)
                self._recorder.tick(self._workers)
        finally:
            for worker in [*self._workers, *self._closed.values()]:
                worker.kill()
            self._prefetcher.close()
            self._inbox.close()
            if self._wait:
                ask_autoscaler([])
            self._keep_last_logs()

    def _keep_last_logs(self) -> None:
        self._ended += [worker for worker in self._workers if worker.output]
        outputs = [worker.output for worker in self._ended]
        ray.wait(outputs, num_returns=len(outputs), timeout=_LAST_LOGS_SECONDS)
        with suppress(OSError):  # A full disk may be what stopped the run.
            for worker in list(self._ended):
                self._keep_log(worker)

    def _keep_log(self, worker: RemoteWorker) -> str | None:
        """Store an ended worker's log, and say where, unless it is empty."""
        self._ended.remove(worker)
        text = worker.printed()
        return self._recorder.keep_log(worker.queue.model.name, worker.id, text) if text.strip() else None

    def _check_workers(self) -> None:
        now = time.monotonic()
        self._next_check = now + _TICK_SECONDS
        self._nodes = {node.id: node for node in self._cluster.nodes()}
        for worker in list(self._workers):
            if worker.death:
                survived = worker.node.id in self._nodes and worker.node_survived()
                if survived is not None or now - worker.since > _PLACING_SECONDS:
                    self._reassign_jobs_of(worker, now, lost=not survived)
            elif worker.pending and now - worker.since > self._patience(worker):
                self._give_up_on(worker)
        for worker in [worker for worker in self._ended if worker.node_survived() is not None]:
            self._keep_log(worker)
        self._rebalance([node for node in self._nodes.values() if self._avoided.get(node.id, 0) < now])
        self._watch_for_nodes(now)

    def _rebalance(self, nodes: list[Node]) -> None:
        waiting: dict[str, list[JobQueue]] = defaultdict(list)
        for queue in (queue for queue in self._queues if queue.waiting):
            if queue.on_nodes:
                waiting[queue.load].append(queue)
            elif not any(worker.queue is queue for worker in self._workers):
                self._start(queue, ray.get_runtime_context().get_node_id())
        local = [worker for worker in self._workers if worker.queue.on_nodes]
        busy = Counter(w.queue.load for w in local if w.step == "run" and not w.stopping)
        guess = typical_speed(self._queues)
        demands = [joint_demand(queues, busy[load], guess) for load, queues in waiting.items()]
        decision = decide(nodes, demands, [worker.replica(guess) for worker in local])
        for worker in local:
            worker.stopping |= worker.id in decision.stop
        for load, node in decision.start:
            self._start(waiting[load][0], node)
        while self._closed:
            self._closed.popitem()[1].kill()

        local = [worker for worker in self._workers if worker.queue.on_nodes]
        loading = {worker.node.id for worker in local if not worker.loaded}  # They need the bandwidth.
        for load, node in next_starts(nodes, demands, [worker.replica(guess) for worker in local]):
            if node not in loading:
                self._prefetcher.fetch(waiting[load][0], node)

    def _start(self, queue: JobQueue, node: str) -> None:
        after = self._closed.pop(node, None) if queue.shares_process else None
        self._workers.append(RemoteWorker(queue, self._nodes[node], self._cluster.home, after))

    def _watch_for_nodes(self, now: float) -> None:
        usable = [node for node in self._nodes.values() if self._avoided.get(node.id) != math.inf]
        lacking = {q: why for q in self._queues if q.waiting and (why := shortfall(q.model, usable))}
        before = self._without_node
        self._without_node = {q.model.name: before.get(q.model.name, now) for q in lacking}
        if self._wait and before.keys() != self._without_node.keys():
            ask_autoscaler([queue.model for queue in lacking])
        for queue, why in lacking.items():
            name, patience = queue.model.name, self._wait or OUTAGE_SECONDS
            if self._refusal and not shortfall(queue.model, list(self._nodes.values())):
                self._fail(queue, self._refusal)
            elif now - self._without_node[name] > patience:
                self._fail(queue, f"{why}, after waiting {patience:.0f} s")
            elif name not in before:
                log.warning("%s: %s. Waiting up to %d s for a node", name, why, patience)

    def _hand_out_jobs(self) -> None:
        alive = [worker for worker in self._workers if worker.death is None]
        replicas = Counter(worker.queue for worker in alive)
        probing = {worker.queue for worker in alive if worker.step in ("probe", "recheck")}
        for worker in alive:
            queue = worker.queue
            if worker.stopping or not queue.waiting:
                self._release(worker)
            elif worker.loaded and not (queue.probes or queue.recheck):
                while queue.can_spare(worker.in_hand, worker.room, replicas[queue]):
                    worker.run(queue.take())
            elif worker.loaded and queue not in probing:
                worker.call("recheck" if queue.recheck else "probe", queue.recheck or queue.probes)
                probing.add(queue)

    def _release(self, worker: RemoteWorker) -> None:
        heirs = [] if worker.stopping else self._sharing(worker.queue)
        if worker.step is None and heirs:
            self._workers[self._workers.index(worker)] = worker.hand_over(heirs[0])
            self._ended.append(worker)
        elif worker.step is None:
            worker.stopping = True
            worker.call("close")
        elif not (worker.loaded or heirs) or (worker.queue.failure and worker.step != "close"):
            self._remove(worker)

    def _sharing(self, queue: JobQueue) -> list[JobQueue]:
        """List the other entries that have jobs waiting and could use its weights."""
        return [each for each in self._queues if each.load == queue.load and each.waiting and each != queue]

    def _answered(self) -> list[RemoteWorker]:
        by_ref = {w.pending[0].ref: w for w in self._workers if w.pending and w.death is None}
        awaited = [*by_ref, self._inbox.arrival]
        ray.wait(awaited, timeout=max(0.0, self._next_check - time.monotonic()))
        ready, _ = ray.wait(awaited, num_returns=len(awaited), timeout=0)
        if self._inbox.arrival in ready:
            self._take_news(self._inbox.news())
            self._inbox.acknowledge()
        return [by_ref[ref] for ref in ready if ref in by_ref]

    def _take_news(self, news: Sequence[News]) -> None:
        self._recorder.keep(news)
        alive = {each.worker for each in news}
        for worker in self._workers:
            if worker.id in alive and worker.death is None:
                worker.since = time.monotonic()

    def _take_answer(self, worker: RemoteWorker) -> None:
        try:
            call, value = worker.collect()
        except exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, ModelError) and not self._may_load_again(worker):
                self._fail(worker.queue, str(cause).removeprefix(f"{worker.queue.model.name}: "))
            worker.mark_dead(cause_of(error), traceback_of(error))
        else:
            self._next_step(worker, call, value)

    def _may_load_again(self, worker: RemoteWorker) -> bool:
        """A missing mount or a broken cache on one node looks just like a broken model."""
        if worker.shares and not worker.loaded:
            return True
        model, others = worker.queue.model, [n for n in self._nodes.values() if n.id != worker.node.id]
        return worker.step == "load" and worker.queue.on_nodes and not shortfall(model, others)

    def _next_step(self, worker: RemoteWorker, call: Call, value: Any) -> None:
        queue, model = worker.queue, worker.queue.model
        if call.attempt:
            queue.finish(call.attempt, worker.node.id, value.seconds)
            self._recorder.add(call.attempt.job, value, worker.gpus, call.ticket)
            if value.stopped:
                self._fail(queue, value.stopped)
        elif call.step == "version" and value == self._version:
            self._crowded.pop(model.name, None)
            worker.call("log")
        elif call.step == "version":
            self._refusal = f"a node has Unswayed {value}, and the driver has {self._version}"
            log.warning("%s. It gets no work", self._refusal)
            self._avoided[worker.node.id] = math.inf
            self._remove(worker)
        elif call.step == "log":
            worker.log = value
            self._load(worker)
        elif call.step == "load":
            worker.loaded, worker.room = True, value.room or worker.room
            if not worker.follows:
                queue.load_seconds.append(time.monotonic() - worker.born)
            self._recorder.note_load(model.name, value)
        elif call.step == "recheck":
            queue.recheck, queue.confirmed = None, value
        elif call.step == "probe":
            if value and queue.trials >= LONG_RUN:
                self._fail(queue, "; ".join(value.values()))
            else:
                self._recorder.note_preflight(model.name, queue.probes, value)
            queue.probes = ()
        else:
            self._remove(worker, keep=queue.shares_process and not queue.failure)

    def _load(self, worker: RemoteWorker) -> None:
        queue, model = worker.queue, worker.queue.model
        served = [queue, *self._sharing(queue)]
        worker.shares |= len(served) > 1
        tokens = sum(each.tokens for each in served) / sum(w.queue.load == queue.load for w in self._workers)
        payload = backend(model.engine).tuned(self._payloads[model.name], [q.model for q in served], tokens)
        stored = () if queue.recheck else self._recorder.answers.of(model.name)
        worker.call("load", model, payload, worker.id, self._inbox.address, stored, worker.follows)

    def _patience(self, worker: RemoteWorker) -> float:
        if worker.step in ("version", "close"):
            return _PLACING_SECONDS
        return self._timeout or worker.queue.patience(worker.pending[0].attempt if worker.pending else None)

    def _give_up_on(self, worker: RemoteWorker) -> None:
        if worker.step != "version":
            worker.mark_dead(f"it made no progress in {self._patience(worker):.0f} s (see --timeout)")
            return
        queue, now, why = worker.queue, time.monotonic(), "other jobs hold the resources that it needs"
        self._avoided[worker.node.id] = now + _PLACING_SECONDS / 3
        self._remove(worker)
        waited = now - self._crowded.setdefault(queue.model.name, worker.born)
        works_elsewhere = any(other.queue is queue and other.loaded for other in self._workers)
        if waited > (self._wait or OUTAGE_SECONDS) and not works_elsewhere:
            self._fail(queue, f"{why}, after waiting {waited:.0f} s")
        else:
            log.warning("%s: on one node, %s", queue.model.name, why)

    def _reassign_jobs_of(self, worker: RemoteWorker, now: float, *, lost: bool) -> None:
        """Hand a dead worker's jobs back. If its node was `lost`, the death counts against nothing."""
        queue, reason, name = worker.queue, worker.death or "", worker.queue.model.name
        self._remove(worker)
        if worker.shares and not (worker.loaded or lost):
            log.info("%s gets a load of its own", name)
            queue.load = name
            return
        if file := self._keep_log(worker):
            log.warning("%s: a worker's log is in %s", name, file)
        if worker.step == "load":  # A later log could quote items.
            reason = with_logged_cause(reason, worker.printed())
        if queue.failure or worker.step == "close":
            if reason != worker.death:
                log.warning("%s: %s", name, reason)
            return
        log.warning("%s: %s", name, "a node was lost" if lost else f"a worker failed: {reason}")
        if lost:
            for attempt in worker.in_hand:
                queue.put_back(attempt)
        elif worker.in_hand:
            if isolated := queue.worker_died(worker.in_hand, worker.node.id, reason, worker.born, now):
                self._recorder.isolate(isolated, reason)
        elif worker.step == "probe" and queue.probe_failed():
            log.warning("%s: going on without a preflight", name)
        elif worker.step != "probe":
            queue.start_failed(worker.node.id, reason, worker.born, now)
        if queue.failure:
            self._fail(queue, queue.failure)

    def _fail(self, queue: JobQueue, reason: str) -> None:
        queue.failure = reason
        self._recorder.fail(queue.model.name, reason)

    def _remove(self, worker: RemoteWorker, *, keep: bool = False) -> None:
        if keep:
            self._closed[worker.node.id] = worker
        else:
            worker.kill()
        self._workers.remove(worker)
        if worker.output:
            self._ended.append(worker)
        self._next_check = 0
