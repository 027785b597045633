"""The embedded Ray's head, a process of its own. It lives until its standard input closes.

That happens however the driver ends, SIGKILL included, so no worker outlives a run.
Its one argument is a scratch folder, which it removes.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

import psutil
import ray

_OBJECT_STORE_BYTES = 256 << 20


def main(scratch: str) -> None:
    sys.tracebacklimit = 0  # The driver quotes the end of this process's output.
    reply = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        ray.init(
            address="local",
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=scratch,
        )
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        print(ray.get_runtime_context().gcs_address, file=reply, flush=True)
        sys.stdin.read()
    finally:
        _kill_the_rest()
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _kill_the_rest() -> None:
    """Kill all else in this session, even a worker's orphans, which are no longer descendants."""
    while others := [process for process in psutil.process_iter() if _is_ours(process)]:
        for process in others:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(others, timeout=0.05)


def _is_ours(process: psutil.Process) -> bool:
    with suppress(OSError, psutil.Error):
        return os.getsid(process.pid) == os.getpid() != process.pid and process.status() != "zombie"
    return False


if __name__ == "__main__":
    main(sys.argv[1])
