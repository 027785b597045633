"""What a worker and its child processes print. Ray keeps it on the worker's node, where it outlives them."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MOST_BYTES = 4 << 20
_STYLE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_FAULT = re.compile(r"(?<![\w.])(?:[\w.]*(?:Error|Exception)|(?:Fatal Python )?error): .*")


class Log(NamedTuple):
    """A model's part of a file. A process may have served another model before."""

    path: Path
    start: int

    def read(self) -> str:
        """Read the end of it, on its own node. A busy Ray moves a dead worker's file into `old`."""
        for path in (self.path, self.path.parent / "old" / self.path.name):
            with suppress(OSError), path.open("rb") as file:
                file.seek(max(self.start, file.seek(0, os.SEEK_END) - _MOST_BYTES))
                return file.read().decode(errors="replace")
        return ""


def begin_log() -> Log:
    """In a worker, join both streams into one, and note where it stands."""
    from ray._private.worker import global_worker

    os.dup2(2, 1)
    return Log(Path(global_worker.get_err_file_path()), os.fstat(2).st_size)


def plain(text: str) -> str:
    return _STYLE.sub("", text)


def with_logged_cause(reason: str, text: str) -> str:
    """Add a log's last few errors, or else its last line: an engine may raise only "see root cause above"."""
    lines = [" ".join(line[:1000].split()) for line in plain(text).splitlines() if line.strip()]
    faults = [found[0] for found in map(_FAULT.search, lines) if found] or lines[-1:]
    news = [fault for fault in dict.fromkeys(faults) if fault.split(": ", 1)[-1] not in reason]
    return f"{reason.rstrip('.')}. Its log says: {'; '.join(news[-3:])}" if news else reason
