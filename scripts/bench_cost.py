"""What a benchmark costs in time and memory."""

import resource
import sys
import time


def peak_gigabytes() -> float:
    """The most main memory that this process has held so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


class Stopwatch:
    """It starts when it is made."""

    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def reading(self) -> str:
        wall, cpu = time.perf_counter() - self._wall, time.process_time() - self._cpu
        return f"{wall:.1f} s ({cpu:.1f} s of CPU time), {peak_gigabytes():.2f} GB of memory at the peak"
