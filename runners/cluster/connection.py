"""The driver joins a Ray cluster, or starts a private one: on loopback, behind a token, and quiet."""

import logging
import os
import secrets
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

from ...errors import InputError
from .policy import Node

ACCELERATOR = "accelerator_type:"
"""Begins the name of the resource with which Ray marks a node's kind of GPU."""
_SOCKET_ROOM = 40
"""Ray's socket paths add some 65 characters to its folder's, and the system allows 107."""

QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite the name, this keeps every socket on loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # Otherwise a head reports that reporting is off.
    "RAY_process_group_cleanup_enabled": "true",  # A dead worker's children would keep its GPU.
}


@dataclass(frozen=True)
class Cluster:
    """The Ray that this process has joined."""

    home: str | None
    """The user's home, if workers start in a scratch one and must go back to it for the model cache."""

    def nodes(self) -> list[Node]:
        import ray

        return [_node(info["NodeID"], info["Resources"]) for info in ray.nodes() if info["Alive"]]


class Connection(ExitStack):
    """Joins the cluster at `address` when it is first called, since a finished run needs no Ray.

    With no address, it uses the program's own Ray if there is one, or starts one.
    """

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address
        self._head: Head | None = None
        self._cluster: Cluster | None = None

    def begin(self) -> None:
        """Let a private Ray start while the caller does other work."""
        # Under `uv run`, Ray would ship the working directory and have each worker resolve its packages.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        if not (self._address or self._head or _joined()):
            self._head = self.enter_context(embedded_ray())

    def __call__(self) -> Cluster:
        self.begin()
        self._cluster = self._cluster or self._join()
        return self._cluster

    def _join(self) -> Cluster:
        address = self._address
        if joined := _joined():
            if address not in (None, "auto", joined):
                raise InputError(f"this program has joined Ray at {joined}, so it cannot run on {address}")
            return Cluster(home=None)
        if self._head:
            self.enter_context(ray_settings(self._head.settings))
        import ray
        from ray.exceptions import RayError

        target = self._head.address() if self._head else _reachable(str(address))
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(target, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RayError) as error:
            raise InputError(f"cannot join Ray at {target}: {' '.join(str(error).split())}") from None
        self.callback(ray.shutdown)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        return Cluster(home=None if address else os.environ.get("HOME"))


@contextmanager
def connect(address: str | None) -> Iterator[Cluster]:
    with Connection(address) as connection:
        yield connection()


def _joined() -> str | None:
    """Give the address of the Ray that this program has joined, if any."""
    ray = sys.modules.get("ray")
    return ray.get_runtime_context().gcs_address if ray and ray.is_initialized() else None


def _reachable(address: str) -> str:
    """Ray would keep trying a wrong address for minutes."""
    if address.startswith("ray://"):
        raise InputError("Ray Client is not supported. Run on a node of the cluster, or use `ray job submit`")
    if address != "auto":
        try:
            parts = urlsplit(f"//{address}")
            if not parts.hostname or parts.port is None:
                raise ValueError("expected HOST:PORT, or auto")
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach Ray at {address}: {error}") from None
    return address


def _node(id: str, resources: dict[str, float]) -> Node:
    kinds = [name.removeprefix(ACCELERATOR) for name in resources if name.startswith(ACCELERATOR)]
    return Node(id, int(resources.get("GPU", 0)), resources.get("CPU", 0), kinds[0] if kinds else None)


def scratch_home(folder: Path) -> dict[str, str]:
    """A Ray head queries cloud metadata addresses unless its home holds this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}


@dataclass(frozen=True)
class Head:
    """The first process of a private Ray. To join it, a process needs its `settings`."""

    process: subprocess.Popen[str]
    log: TextIO
    settings: Mapping[str, str]

    def address(self) -> str:
        """Wait until it has started."""
        if not (address := self.process.stdout and self.process.stdout.readline().strip()):
            self.log.seek(0)
            last_words = "\n".join(self.log.read().strip().splitlines()[-5:])
            raise OSError(f"Ray did not start: {last_words}")
        return address


@contextmanager
def embedded_ray() -> Iterator[Head]:
    """Start a head, without waiting for it. It ends with the block."""
    roomy = len(tempfile.gettempdir()) + len("/unswayed-12345678") <= _SOCKET_ROOM
    scratch = Path(tempfile.mkdtemp(prefix="unswayed-", dir=None if roomy else "/tmp"))
    settings = QUIET | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with (scratch / "head.log").open("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.head", scratch],
            env=dict(os.environ) | settings | scratch_home(scratch),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
        try:
            yield Head(process, log, settings)
        finally:
            process.communicate()


@contextmanager
def ray_settings(settings: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a block, in a way that Ray notices."""
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    _reread_environment()
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        _reread_environment()


def _reread_environment() -> None:
    """Ray reads these once, on import, and a program may use it before or after a run."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader, Config  # pyright: ignore

    on_network = ray_constants.env_bool("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", sys.platform == "linux")
    ray_constants.ENABLE_RAY_CLUSTER = on_network
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
