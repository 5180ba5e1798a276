"""Runs decoding and tracking off the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

MAX_THREADS = 8
_SHARED_THREADS = 4  # the others are for principals that have no job running
_SLOW_SECONDS = 0.025  # a job that takes longer than this gets the others a further thread


class _Job(NamedTuple):
    work: Callable[[], Any]
    future: asyncio.Future[Any]
    principal: str
    on_done: Callable[[], None]


class _FairQueue:
    """Decides which job is next: principals take turns, and each one's jobs go in order."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[_Job]] = {}  # the longest unserved comes first
        self._isolated: deque[_Job] = deque()
        self._running: list[str] = []
        self._isolating = False

    def add(self, job: _Job, isolated: bool) -> None:
        queue = self._isolated if isolated else self._queues.setdefault(job.principal, deque())
        queue.append(job)

    def start_next(self) -> _Job | None:
        """Returns None if every waiting job has to wait for a running one."""
        job = self._next_isolated() if self._isolated or self._isolating else self._next_in_turn()
        if job:
            self._running.append(job.principal)
        return job

    def finish(self, principal: str) -> None:
        self._running.remove(principal)
        self._isolating = False

    def _next_isolated(self) -> _Job | None:
        if self._running:
            return None
        self._isolating = True
        return self._isolated.popleft()

    def _next_in_turn(self) -> _Job | None:
        principal = min(self._queues, key=self._running.count)
        if principal in self._running and len(self._running) >= _SHARED_THREADS:
            return None
        queue = self._queues.pop(principal)
        if len(queue) > 1:
            self._queues[principal] = queue
        return queue.popleft()


class ComputePool:
    """A worker has one core, where a second thread only adds contention for the GIL.

    So there is one thread, and another starts only while a slow job keeps the rest waiting.
    """

    def __init__(self, name: str = "compute", max_threads: int = MAX_THREADS) -> None:
        self._loop = asyncio.get_running_loop()
        self._max_threads = max_threads
        self._executor = ThreadPoolExecutor(max_threads, name)
        self._lock = threading.Lock()
        self._queue = _FairQueue()
        # Each waiting job has a ticket, here or among the deferred. False ends a thread.
        self._tickets: SimpleQueue[bool] = SimpleQueue()
        self._deferred_tickets = 0
        self._threads = 0
        self._last_start = 0.0
        self._watching = False
        self._closed = False
        self._outstanding = 0
        self._busy_since = 0.0
        self._busy_seconds = 0.0
        self._add_thread()

    def run[T](
        self,
        work: Callable[[], T],
        principal: str = "",
        isolated: bool = False,
        on_done: Callable[[], None] = lambda: None,
    ) -> asyncio.Future[T]:
        """An isolated job runs while no other does, so that a crash can be blamed on it.

        Cancelling the future does not stop the job. `on_done` is called on the event loop when the
        job has ended, in either case.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        self._outstanding += 1
        if self._outstanding == 1:
            self._busy_since = monotonic()
        else:
            self._start_watching()
        with self._lock:
            self._queue.add(_Job(work, future, principal, on_done), isolated)
        self._tickets.put(True)
        return future

    def busy_seconds(self) -> float:
        """For how long, in all, there have been jobs."""
        return self._busy_seconds + (monotonic() - self._busy_since if self._outstanding else 0)

    def close(self) -> None:
        self._closed = True
        for _ in range(self._max_threads):
            self._tickets.put(False)
        self._executor.shutdown()

    def _start_watching(self) -> None:
        if not self._watching:
            self._watching = True
            self._loop.call_later(_SLOW_SECONDS, self._watch)

    def _watch(self) -> None:
        self._watching = False
        if self._closed or self._outstanding <= 1:
            return
        if not self._tickets.empty() and monotonic() - self._last_start >= _SLOW_SECONDS:
            self._add_thread()
        self._start_watching()

    def _add_thread(self) -> None:
        with self._lock:
            if self._threads < self._max_threads:
                self._threads += 1
                self._executor.submit(self._run_jobs)

    def _run_jobs(self) -> None:
        while self._tickets.get():
            with self._lock:
                job = self._queue.start_next()
                if job is None:
                    self._deferred_tickets += 1
                    continue
            started = self._last_start = monotonic()
            try:
                self._loop.call_soon_threadsafe(self._deliver, job, job.work(), None)
            except Exception as error:
                self._loop.call_soon_threadsafe(self._deliver, job, None, error)
            principal = job.principal
            del job  # an idle thread must not keep a closed session alive
            if self._end_job(principal, monotonic() - started):
                return

    def _end_job(self, principal: str, seconds: float) -> bool:
        """Returns True if this thread is no longer needed."""
        with self._lock:
            self._queue.finish(principal)
            while self._deferred_tickets:
                self._deferred_tickets -= 1
                self._tickets.put(True)
            spare = self._threads > 1 and (seconds >= _SLOW_SECONDS or self._outstanding <= 1)
            self._threads -= spare
            return spare

    def _deliver(self, job: _Job, result: object, error: Exception | None) -> None:
        self._outstanding -= 1
        if not self._outstanding:
            self._busy_seconds += monotonic() - self._busy_since
        if not job.future.cancelled():
            if error:
                job.future.set_exception(error)
            else:
                job.future.set_result(result)
        job.on_done()
