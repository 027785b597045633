"""How workers reach the driver in the middle of a job. Ray's calls only go the other way."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class News(NamedTuple):
    """A worker's sign of life, with any answers that it has got for the job whose ticket is `job`."""

    worker: int
    model: str
    job: str
    answers: Sequence[str]
    served_as: Sequence[str]
    rate_limited: bool = False


class _Letterbox:
    def __init__(self) -> None:
        self._posted = asyncio.Queue[tuple[News, asyncio.Event]]()
        self._taken: list[tuple[News, asyncio.Event]] = []

    async def post(self, news: News) -> None:
        """Return only once the driver has dealt with it, so that no more is paid for than can be kept."""
        self._posted.put_nowait((news, dealt_with := asyncio.Event()))
        await dealt_with.wait()

    async def take(self) -> list[News]:
        for _, dealt_with in self._taken:
            dealt_with.set()
        self._taken = [await self._posted.get()]
        while not self._posted.empty():
            self._taken.append(self._posted.get_nowait())
        return [news for news, _ in self._taken]


_Actor: Any = ray.remote(_Letterbox)
_OPTIONS = {"num_cpus": 0, "max_concurrency": 100_000, "max_restarts": -1, "max_task_retries": -1}


class Inbox:
    """The driver's end. Workers post to `address`, and `arrival` is ready when there is news."""

    def __init__(self) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        self.address = _Actor.options(scheduling_strategy=here, **_OPTIONS).remote()
        self.arrival = self.address.take.remote()

    def news(self) -> list[News]:
        return ray.get(self.arrival)

    def acknowledge(self) -> None:
        """Let those who posted the last news go on."""
        self.arrival = self.address.take.remote()

    def close(self) -> None:
        ray.cancel(self.arrival)  # Ray would otherwise try it again, and say so.
        ray.wait([self.arrival], timeout=1)
        ray.kill(self.address)
