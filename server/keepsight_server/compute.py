"""Runs decoding and tracking off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")

_SLOW_SECONDS = 0.025
_MAX_LANES = 4


class ComputePool:
    """Runs jobs first come, first served, so that sessions take turns.

    A worker has one core, where a second thread only adds contention for the GIL. So there is one
    lane, and another opens only while a slow job keeps the rest waiting.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._jobs = SimpleQueue()
        self._threads = ThreadPoolExecutor(_MAX_LANES, "compute")
        self._lanes_lock = threading.Lock()
        self._lanes = 0
        self._last_start = 0.0
        self._watching = False
        self._closed = False
        self._outstanding = 0
        self._busy_since = 0.0
        self._busy_seconds = 0.0
        self._open_lane()

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()
        self._outstanding += 1
        if self._outstanding == 1:
            self._busy_since = monotonic()
        elif not self._watching:
            self._watching = True
            self._loop.call_later(_SLOW_SECONDS, self._watch)
        self._jobs.put((job, future))
        return future

    def busy_seconds(self) -> float:
        """For how long, in all, there have been jobs."""
        return self._busy_seconds + (monotonic() - self._busy_since if self._outstanding else 0)

    def close(self) -> None:
        self._closed = True
        for _ in range(_MAX_LANES):
            self._jobs.put(None)
        self._threads.shutdown()

    def _watch(self) -> None:
        self._watching = not (self._closed or self._jobs.empty())
        if self._watching:
            if monotonic() - self._last_start >= _SLOW_SECONDS:
                self._open_lane()
            self._loop.call_later(_SLOW_SECONDS, self._watch)

    def _open_lane(self) -> None:
        with self._lanes_lock:
            if self._lanes < _MAX_LANES:
                self._lanes += 1
                self._threads.submit(self._run_lane)

    def _run_lane(self) -> None:
        while entry := self._jobs.get():
            started = self._last_start = monotonic()
            try:
                self._loop.call_soon_threadsafe(self._finish, entry[1], entry[0](), None)
            except Exception as error:
                self._loop.call_soon_threadsafe(self._finish, entry[1], None, error)
            del entry  # an idle lane must not keep a closed session alive
            if self._lanes > 1 and self._give_up_lane(monotonic() - started):
                return

    def _give_up_lane(self, job_seconds: float) -> bool:
        with self._lanes_lock:
            spare = self._lanes > 1 and (job_seconds >= _SLOW_SECONDS or self._outstanding <= 1)
            self._lanes -= spare
            return spare

    def _finish(self, future: asyncio.Future[T], result: T, error: Exception | None) -> None:
        self._outstanding -= 1
        if not self._outstanding:
            self._busy_seconds += monotonic() - self._busy_since
        if future.cancelled():
            return
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)
