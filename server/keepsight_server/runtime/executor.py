"""Gives one job at a time the use of a session, so that a save sees it between two frames."""

import asyncio
from collections.abc import Callable

from ..session.session import Session
from .compute import ComputePool
from .crash_guard import CrashGuard
from .memory import MemoryAccount


class SessionExecutor:
    """Jobs wait for the session on the event loop, so a slow one takes up one thread only.

    After each job, what it has changed is booked in the session's memory account.
    """

    def __init__(
        self,
        session: Session,
        account: MemoryAccount,
        guard: CrashGuard,
        pool: ComputePool,
        principal: str,
    ) -> None:
        self._session = session
        self._account = account
        self._guard = guard
        self._pool = pool
        self._principal = principal
        self._in_use = asyncio.Lock()
        self._closed = False

    async def run_inline[T](self, job: Callable[[], T]) -> T:
        """For a job that takes less time than handing it to another thread."""
        await self._in_use.acquire()
        try:
            return job()
        finally:
            self._end_job()

    async def run_on_thread[T](self, job: Callable[[], T]) -> T:
        await self._in_use.acquire()
        self._account.begin_job()
        isolated = self._guard.needs_isolation
        # The job goes on if its caller is cancelled, so the session is let go only when it ends.
        return await self._pool.run(job, self._principal, isolated, on_done=self._end_job)

    async def close(self) -> None:
        """Gives back what the session holds, once the job in progress has ended."""
        async with self._in_use:
            self._closed = True
            self._session.close()
            self._account.close()

    def _end_job(self) -> None:
        if not self._closed:
            self._account.settle()
        self._in_use.release()
