"""`unswayed doctor`: is this machine fit to run, and are its numbers right?"""

import importlib.util
import logging
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from huggingface_hub import constants

from ..benchmark.prompts.condition import builtin_conditions
from ..benchmark.prompts.pressure import SOLO
from ..benchmark.storage.manifest import Manifest
from ..benchmark.suite.model import Model
from ..benchmark.trials.job import TrialJob
from ..config import parse
from ..errors import InputError
from ..tasks.item import sample
from ..tasks.load import load_task
from ..tasks.spec import builtin_tasks
from .cluster.connection import Cluster, connect
from .cluster.logs import with_logged_cause
from .engines import machine
from .engines.backends import resolve_model, start_engine
from .engines.pinning import pin
from .engines.weights import Weights

log = logging.getLogger(__name__)

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEAST_GIGABYTES = 5
"""The quickstart's weights need about this much disk."""
_PATIENCE = 900


class Check(NamedTuple):
    check: str
    passed: bool
    detail: str
    """What was found, and after a failure, what to do."""


def doctor(model: str = SMALL_MODEL) -> pl.DataFrame:
    """Check this machine's driver, disk and Ray, and run `model` through each engine that is installed.

    `model` is a hub id or a folder, and must fit on one GPU, or in memory if there is none. Each engine is
    held to plain transformers, in the dtype that a run would choose. The result has a row for each `check`,
    with whether it `passed` and a `detail` that holds no secret.
    """
    entry = resolve_model(parse(Model, {"path": model}, "--model"), Path.cwd())
    checks = [_versions(), _gpu(), *_kernels(), *_disks()]
    with ExitStack() as stack:
        fetched = cluster = None
        try:
            fetched = Weights().fetch(pin(entry, Manifest()).model)
            checks.append(Check("model", True, f"{entry.name} is on this machine"))
        except Exception as error:  # The hub's client raises its HTTP library's errors as they are.
            checks.append(Check("model", False, f"{error}. Or name another with --model"))
        try:
            cluster = stack.enter_context(connect(None))
            checks.append(_ray(cluster))
        except (InputError, OSError) as error:
            checks.append(Check("ray", False, f"{error}. It needs room in /tmp, and ports on 127.0.0.1"))
        if fetched and cluster:
            checks += _engines(fetched, cluster)
    return pl.DataFrame([check._replace(detail=_public(check.detail)) for check in checks], orient="row")


def _versions() -> Check:
    packages = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    return Check("versions", True, f"{platform.system()} {platform.machine()}, {packages}")


def _gpu() -> Check:
    if not (gpus := machine.nvidia_gpus()):
        return Check("gpu", True, f"none is seen, so models run on {machine.hardware(0, machine.cores())}")
    if why := machine.unusable_gpu():
        return Check("gpu", False, why)
    cards = ", ".join(f"{gpus.count(gpu)} × {gpu.name} ({gpu.capability})" for gpu in dict.fromkeys(gpus))
    return Check("gpu", True, f"{cards}, driver {gpus[0].driver}")


def _kernels() -> Iterator[Check]:
    if not (gpus := machine.nvidia_gpus()):
        return
    why = machine.missing_compiler()
    yield Check("compiler", not why, why or "a C compiler and Python.h are there")
    if importlib.util.find_spec("flashinfer") and any(gpu.capability >= 9 for gpu in gpus):
        ready = importlib.util.find_spec("flashinfer_cubin") is not None
        lacking = "vLLM would spend minutes building them, or do without. Run `vllm download-kernels`"
        yield Check("kernels", ready, "vLLM's are downloaded" if ready else lacking)


def _disks() -> Iterator[Check]:
    places = [
        ("model cache", Path(constants.HF_HUB_CACHE), LEAST_GIGABYTES, "set HF_HOME to a larger disk"),
        ("this folder", Path.cwd(), 1, "give `run` an --out elsewhere"),
    ]
    for name, path, needed, advice in places:
        folder = next(each for each in (path, *path.parents) if each.exists())
        free = shutil.disk_usage(folder).free / 1e9 if os.access(folder, os.W_OK) else 0
        found = f"{free:,.0f} GB can be written"
        yield Check(name, free >= needed, found if free >= needed else f"{found}. Free some, or {advice}")


def _ray(cluster: Cluster) -> Check:
    nodes = cluster.nodes()
    cores, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    return Check("ray", True, f"it starts, with {cores:g} cores and {gpus} GPUs")


def _engines(model: Model, cluster: Cluster) -> Iterator[Check]:
    """Give each engine a process of its own, and transformers one after them, as they would share no GPU."""
    from .engines.exactness import largest_gaps

    here, gpus = machine.abilities(), int(any(node.gpus for node in cluster.nodes()))
    model = model.model_copy(update={"gpus": gpus})
    model = model.model_copy(update=Weights().choices(model, here))
    has_vllm = here.vllm and (gpus or "vllm" not in machine.versions())  # The official build needs a GPU.
    measurements = {}
    for engine in ["torch", "vllm"] if has_vllm else ["torch"]:
        log.info("Running %s on the %s engine", model.name, engine)
        try:
            measurements[engine] = _on_worker(cluster, _measure, model.model_copy(update={"engine": engine}))
        except RuntimeError as error:
            yield Check(f"{engine} engine", False, f"it does not run: {error}. {_instead(engine)}")
    try:
        gaps = _on_worker(cluster, largest_gaps, model, list(measurements.values())) if measurements else []
    except RuntimeError as error:
        yield Check("transformers", False, f"it does not run: {error}. Try a smaller --model")
        return
    allowed = machine.TOLERANCE[model.dtype]
    for (engine, measurement), gap in zip(measurements.items(), gaps, strict=True):
        found = f"in {model.dtype} it is up to {gap:.2g} from plain transformers in a label's log-probability"
        if gap <= allowed:
            rate = f"{measurement.tokens_a_second:,.0f} tokens a second"
            yield Check(f"{engine} engine", True, f"{found}, at {rate}")
        else:
            wrong = f"its numbers are wrong: {found}, and rounding explains {allowed}"
            yield Check(f"{engine} engine", False, f"{wrong}. {_instead(engine)}")


def _instead(engine: str) -> str:
    other = "Set `engine: torch` in your suites" if engine == "vllm" else "Reinstall torch and transformers"
    return f"{other}, and report this block"


def _measure(model: Model) -> Any:
    from .engines.exactness import measure

    items = tuple(sample(load_task(builtin_tasks()["starter-safety"], None).items, None, seed=0))
    conditions = tuple(builtin_conditions()[name] for name in (SOLO, "wrong", "right"))
    checked, timed = items[:3], items[3 : None if model.gpus else 9]
    jobs = (TrialJob(model.name, "", some, conditions) for some in (checked, timed))
    return measure(start_engine(model), *jobs)


def _on_worker(cluster: Cluster, function: Callable[..., Any], model: Model, *arguments: object) -> Any:
    """Call a function in a new process with the model's GPU, as a run does. A failure is a `RuntimeError`."""
    import ray
    from ray.exceptions import GetTimeoutError, RayError

    from .cluster.remote import cause_of

    environment = {"OMP_NUM_THREADS": str(machine.cores())} | ({"HOME": cluster.home} if cluster.home else {})

    def call(printed: str) -> Any:
        os.environ.update(environment)
        with Path(printed).open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        return function(model, *arguments)

    task: Any = ray.remote(num_gpus=model.gpus or 0, max_calls=1, max_retries=0)(call)
    with tempfile.NamedTemporaryFile("w+", errors="replace") as printed:
        pending = task.remote(printed.name)
        try:
            return ray.get(pending, timeout=_PATIENCE)
        except GetTimeoutError:
            ray.cancel(pending, force=True)
            reason = f"it gave no answer in {_PATIENCE} seconds"
        except RayError as error:
            reason = cause_of(error)
        raise RuntimeError(with_logged_cause(reason, printed.read()))


def _public(text: str) -> str:
    """Take the user's home, the values of secret variables and addresses' credentials out of a message."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("TOKEN|KEY|SECRET|PASSWORD", name, re.I):
            text = text.replace(value, f"${name}")
    text = re.sub(r"(?<=://)[^/\s]+@|(?<=\S)\?\S+=\S+|\bhf_\w{20,}", "", text)
    return " ".join(text.replace(f"{Path.home()}{os.sep}", "~/").split())
