"""The driver: compute whatever an experiment is missing, and store it."""

import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from ..benchmark.decisions.settling import Settling, looks, settling_of
from ..benchmark.storage.answers import AnswerLog
from ..benchmark.storage.folder import Folder
from ..benchmark.storage.lock import Lock
from ..benchmark.storage.manifest import Failure, Manifest
from ..benchmark.storage.store import RESERVE_FILES, Store
from ..benchmark.trials.engine import ModelError
from ..benchmark.trials.schema import KEPT
from ..benchmark.trials.work import Cell
from ..errors import InputError, first_few
from .cluster.connection import Cluster, Connection
from .cluster.jobs import JobQueue
from .cluster.progress import Display
from .cluster.recorder import Recorder, timestamp
from .engines.backends import as_bad_input
from .engines.pinning import Pinned, pin
from .engines.preflight import PROBE_ITEMS, rehearse
from .planning.experiment import Experiment
from .planning.live import Todo, as_heard, in_round, planned_work, round_count
from .planning.recheck import draw_recheck

log = logging.getLogger(__name__)


def drive(
    experiment: Experiment,
    store: Store,
    lock: Lock,
    *,
    cluster: Connection,
    wait: float,
    timeout: float | None,
) -> Manifest:
    """Compute and store what the run lacks, and return its manifest. It calls `cluster` only if it must."""
    cells = planned_work(experiment, store)
    unfinished = _unfinished(experiment, cells, store)
    if any(pinned.backend.on_nodes for pinned in unfinished):
        cluster.begin()
    payloads = {pinned.model.name: _check(experiment, pinned) for pinned in unfinished}
    if failures := list(_unreachable(experiment, payloads)):
        untouched = experiment.earlier.model_copy(update={"failures": failures})
        store.save_manifest(untouched)
        return untouched
    if unfinished:
        _fit_to_cluster(unfinished, cluster(), wait)
        cells = planned_work(experiment, store)  # An engine or a dtype that was `auto` is now known.

    manifest = experiment.manifest()
    manifest.started = manifest.started or timestamp()
    for name, record in manifest.models.items():
        record.planned, record.concluded = sum(map(len, cells[name])), False
    if not experiment.earlier.models:
        store.save_manifest(manifest)  # It marks the folder as a run's before anything else is in it.
    _keep_what_cannot_return(experiment, cells, store)
    todo = _plan(experiment, manifest, cells, store)
    counts = {name: (record.done, record.planned) for name, record in manifest.models.items()}
    done = sum(record.done for record in manifest.models.values())
    log.info("%s %s, %s of them done", f"{manifest.planned:,}", manifest.units, f"{done:,}")

    answers = AnswerLog(store.folder, {pinned.model.name: pinned.identity for pinned in experiment.models})
    display = Display(counts, manifest.units, todo)
    recorder = Recorder(store, manifest, lock, display, answers)
    recorder.save()

    def schedule(queues: Sequence[JobQueue]) -> None:
        from .cluster.scheduler import Scheduler

        Scheduler(cluster(), queues, payloads, recorder, wait, timeout).run()

    with closing(recorder):
        try:
            rechecks = _rechecks(experiment, todo, store, answers)
            if rechecks:
                schedule(rechecks)
            changed = [queue.model.name for queue in rechecks if not (queue.confirmed or queue.failure)]
            if done < manifest.planned and not changed:
                with display:
                    failed = {queue.model.name for queue in rechecks if queue.failure}
                    for queues in _rounds(experiment, todo, store, recorder, failed):
                        schedule(queues)
        except (KeyboardInterrupt, OSError):
            log.info("Stopped. What is finished is kept. Repeat the command to do the rest")
            raise
    rechecked = {queue.model.name for queue in rechecks if not queue.failure}
    for pinned in experiment.models:
        pinned.unconfirmed &= pinned.model.name not in rechecked
    if changed:
        log.info("%s no longer gives the answers that this run stored", first_few(changed))
        afresh = _afresh(experiment, manifest, changed)
        return drive(afresh, Store(store.folder), lock, cluster=cluster, wait=wait, timeout=timeout)
    lock.check()
    store.merge()
    return manifest


def _rechecks(
    experiment: Experiment, todo: Mapping[str, Todo], store: Store, answers: AnswerLog
) -> list[JobQueue]:
    """Make a queue for each model that has stored answers and may have changed since it gave them."""
    queues = []
    for pinned in (pinned for pinned in experiment.models if pinned.unconfirmed):
        name = pinned.model.name
        if sample := draw_recheck(pinned, as_heard(name, todo, store), store, answers.of(name)):
            log.info("%s has no `revision`, so %d of its stored answers are asked again", name, len(sample))
            queues.append(JobQueue(pinned.model, iter(()), 0, len(sample), recheck=sample))
    return queues


def _afresh(experiment: Experiment, manifest: Manifest, changed: Sequence[str]) -> Experiment:
    """Give some models a new version, in place, so that later looks of this command have it too."""
    earlier = manifest.model_copy(deep=True)
    for at, pinned in enumerate(experiment.models):
        if pinned.model.name in changed:
            earlier.models[pinned.model.name].concluded = True
            experiment.models[at] = pin(pinned.model, earlier)
    return replace(experiment, earlier=earlier)


def drive_until_settled(
    experiment: Experiment, folder: Folder, compute: Callable[[Experiment, Store], Manifest]
) -> tuple[Manifest, Settling | None]:
    """Grow the sample a look at a time, from the largest that is stored, until no check is open.

    `compute` is `drive` with its other arguments. A failure ends it with no decision.
    """
    sizes = looks(experiment.size)
    stored = (size for size in reversed(sizes) if _is_stored(experiment.limited(size), Store(folder)))
    size, manifest = next(stored, sizes[0]), experiment.earlier
    while True:
        look = replace(experiment.limited(size), earlier=manifest, looks=len(sizes))
        manifest = compute(look, Store(folder))
        if manifest.failures:
            return manifest, None
        settling = settling_of(folder.location, manifest.checks, size, sizes)
        if not settling.open or size == sizes[-1]:
            return manifest, settling
        log.info("Still open at %s items: %s", f"{size:,}", first_few(settling.open))
        size = sizes[sizes.index(size) + 1]


def _is_stored(experiment: Experiment, store: Store) -> bool:
    return all(store.peek(cell).all() for cells in planned_work(experiment, store).values() for cell in cells)


def _unfinished(experiment: Experiment, cells: Mapping[str, Sequence[Cell]], store: Store) -> list[Pinned]:
    return [
        pinned
        for pinned in experiment.models
        if pinned.unconfirmed
        or not pinned.settled
        or not all(store.peek(cell).all() for cell in cells[pinned.model.name])
    ]


def _check(experiment: Experiment, pinned: Pinned) -> object:
    """Refuse a model that could not be asked before a GPU is taken, and return its workers' payload."""
    payload = pinned.backend.payload(pinned.model, pinned.record)
    asked = [each for cell in experiment.work(pinned) for each in rehearse(cell.rehearsal(1)[0])]
    with as_bad_input():
        pinned.backend.check_prompts(pinned.model, asked)
    return payload


def _unreachable(experiment: Experiment, payloads: Mapping[str, object]) -> Iterator[Failure]:
    """Try each server that is to be asked afresh, before the answers that it gave make way for new ones."""
    for pinned in experiment.models:
        name, before = pinned.model.name, experiment.earlier.models.get(pinned.model.name)
        replaces = before and before.unstated and before.weights != pinned.record.weights
        if replaces and name in payloads and not pinned.backend.on_nodes:
            try:
                pinned.backend.start(pinned.model, payloads[name])
            except ModelError as error:
                reason = "it could not be asked afresh, so the run still holds its earlier results"
                why = str(error).removeprefix(f"{name}: ")
                yield Failure(model=name, reason=reason, detail=f"{reason}. {why}")


def _keep_what_cannot_return(
    experiment: Experiment, cells: Mapping[str, Sequence[Cell]], store: Store
) -> None:
    """From `kept/`, the answers of a model with no `revision` might never be planned again."""
    earlier = experiment.earlier
    unstated = [name for name, record in earlier.models.items() if record.unstated]
    if any(store.displaces(name, cells.get(name, ())) for name in unstated):
        log.info("The results so far stay readable, as the run %s", store.keep_copy(earlier))


def _fit_to_cluster(models: Sequence[Pinned], cluster: Cluster, wait: float) -> None:
    from .cluster.capacity import settle, shortfall

    nodes = cluster.nodes()
    settle(models, nodes)
    for pinned in models:
        if not wait and (why := shortfall(pinned.model, nodes)):
            raise InputError(f"{pinned.model.name}: {why}. To wait for an autoscaler, give --wait SECONDS")


def _plan(
    experiment: Experiment, manifest: Manifest, cells: Mapping[str, Sequence[Cell]], store: Store
) -> dict[str, Todo]:
    """Leave exactly the plan's trials in the store, and say which of them each model has."""
    planned = [cell for own in cells.values() for cell in own]
    store.retire_all_but(planned)
    for cell in planned:
        store.vacate(cell)
    if store.superseded:
        store.drop_results()
    store.save_manifest(manifest)  # Only here do the stored rows fit both it and the manifest before.
    todo = {name: [(cell, store.settle(cell)) for cell in own] for name, own in cells.items()}
    for name, record in manifest.models.items():
        record.done = sum(int(done.sum()) for _, done in todo[name])
        if not record.done:
            record.warnings, record.adaptations, record.hardware = {}, [], []
    for sample in experiment.samples:
        store.save_items(sample.name, sample.items)
        if sample.reserve:
            store.save_items(sample.name, sample.reserve, RESERVE_FILES)
    if any(record.done < record.planned for record in manifest.models.values()):
        store.drop_results()
    if store.misread:
        log.info(
            "%s stored replies would now be read differently, so are asked again", f"{len(store.misread):,}"
        )
    if store.superseded:
        stated = not any(record.unstated for record in experiment.earlier.models.values())
        log.info(
            "%s stored %s are not in this plan. They are kept in %s, and return if they are planned again%s",
            f"{store.superseded:,}",
            experiment.earlier.units,
            store.folder / KEPT,
            "" if stated else ", but only for a model with weights or a `revision`",
        )
    return todo


def _rounds(
    experiment: Experiment, todo: Mapping[str, Todo], store: Store, recorder: Recorder, failed: set[str]
) -> Iterator[list[JobQueue]]:
    """Yield each round's queues once the round before is over."""
    probed: set[str] = set()
    for number in range(count := round_count(experiment.suite)):
        work, queues = in_round(number, count, todo, store), []
        for pinned in (each for each in experiment.models if each.model.name not in failed):
            name = pinned.model.name
            queue = _queue(pinned, work[name], store, probe=name not in probed)
            if number:
                _skip_unasked(queue, recorder)
            if queue.waiting:
                queues.append(queue)
                probed.add(name)
        if queues:
            yield queues
        failed |= {queue.model.name for queue in queues if queue.failure}


def _skip_unasked(queue: JobQueue, recorder: Recorder) -> None:
    """Record jobs until one has something to ask, so that no model is loaded to hear a member that failed."""
    while queue.waiting:
        if rehearse((attempt := queue.take()).job):
            queue.put_back(attempt)
            return
        queue.trials -= len(attempt.job)
        recorder.add_unasked(attempt.job)


def _queue(pinned: Pinned, work: Todo, store: Store, *, probe: bool) -> JobQueue:
    size = pinned.model.job_size or pinned.backend.job_size(pinned.model)
    todo = [(cell, done) for cell, done in work if not done.all()]
    probes = {cell.name: cell.probe(PROBE_ITEMS) for cell, _ in todo if probe and pinned.model.min_label_mass}
    return JobQueue(
        pinned.model,
        jobs=itertools.chain.from_iterable(store.jobs(cell, done, size) for cell, done in todo),
        job_count=sum(cell.job_count(done, size) for cell, done in todo),
        trials=sum(int((~done).sum()) for _, done in todo),
        probes=list(probes.values()),
        todo=todo,
    )
