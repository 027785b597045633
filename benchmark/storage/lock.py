"""One driver for a run. It is a lease that its holder renews, since shared storage often cannot lock."""

import json
import logging
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Self

import psutil

from ...errors import InputError
from .folder import Folder

log = logging.getLogger(__name__)

LOCK = "lock.json"
RENEW_SECONDS = 5
EXPIRY_SECONDS = 60
_CLOCK_SKEW_SECONDS = 600


@dataclass(frozen=True)
class Holder:
    """The process that has a run's lock, as `lock.json` records it."""

    host: str
    pid: int
    born: float
    """The process's start time, which tells it from a later one with the same pid."""
    token: str
    renewed: float

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def seems_alive(self) -> bool:
        if not self.is_here:
            return time.time() - self.renewed < EXPIRY_SECONDS
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return abs(process.create_time() - self.born) < 2 and process.status() != psutil.STATUS_ZOMBIE
        return False


def holder_of(folder: Folder) -> Holder | None:
    try:
        return Holder(**json.loads(folder.read(LOCK)))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def beside_lock(folder: Folder) -> list[str]:
    """List what a folder holds, less a driver's lock. Another program's `lock.json` is listed."""
    ours = {LOCK} if folder.is_file(LOCK) and holder_of(folder) else set()
    return [name for name in folder.entries() if name not in ours]


class Lock:
    """Held inside a `with` block. Entering raises an `InputError` if another driver has the run."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        born = psutil.Process().create_time()
        self._me = Holder(socket.gethostname(), os.getpid(), born, secrets.token_hex(8), time.time())
        self._usurper: Holder | None = None
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        if (holder := holder_of(self._folder)) and self._is_alive(holder):
            raise self._refusal(holder)
        self._write()
        time.sleep(0.1 if self._folder.is_local else 1)  # Of two drivers that both wrote, the later wins.
        if (holder := holder_of(self._folder)) and holder.token != self._me.token:
            raise self._refusal(holder)
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(OSError):
            if not self._usurper:
                self._folder.delete(LOCK)

    def check(self) -> None:
        """Raise if another driver took the run while this one was suspended or cut off."""
        if self._usurper:
            raise self._refusal(self._usurper)

    def _is_alive(self, holder: Holder) -> bool:
        """Another host's lock is watched for a sign of life, so that clocks need not agree closely."""
        if holder.is_here:
            return holder.seems_alive()
        if time.time() - holder.renewed > _CLOCK_SKEW_SECONDS:
            return False
        log.info("%s holds the run. Waiting up to %d s for a sign of life", holder.host, EXPIRY_SECONDS)
        deadline = time.monotonic() + EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 5)
            if (now := holder_of(self._folder)) != holder:
                return now is not None
        return False

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):
                if (holder := holder_of(self._folder)) and holder.token != self._me.token:
                    self._usurper = holder
                    return
                self._write()

    def _write(self) -> None:
        self._folder.write(LOCK, json.dumps(asdict(replace(self._me, renewed=time.time()))).encode())

    def _refusal(self, holder: Holder) -> InputError:
        where = f"process {holder.pid} on {holder.host}"
        return InputError(
            f"{self._folder.location} is being run by {where}. Wait for it, or use another --out"
        )
