"""Counts a worker's Watch and StreamEvents calls, and ends them when the worker stops."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from ..errors import Reason, Refusal, shutting_down, too_many_watchers
from ..limits import MAX_STREAMS_PER_WORKER
from ..store import Key


class OpenStreams:
    def __init__(self, max_watchers: int) -> None:
        self._max_watchers = max_watchers
        self._counts: Counter[Key | str] = Counter()
        self._deadlines: set[asyncio.Timeout] = set()
        self._stopping = False

    async def run(
        self, serve: Callable[[], Awaitable[None]], principal: str, watched: Key | None = None
    ) -> None:
        """Raises a Refusal."""
        self._check_room(principal, watched)
        counted = Counter[Key | str]([principal, watched] if watched else [principal])
        self._counts += counted
        try:
            async with asyncio.timeout(None) as deadline:
                self._deadlines.add(deadline)
                await serve()
        except TimeoutError:
            raise shutting_down() from None
        finally:
            self._deadlines.remove(deadline)
            self._counts -= counted

    def stop(self) -> None:
        self._stopping = True
        for deadline in self._deadlines:
            deadline.reschedule(0)

    def _check_room(self, principal: str, watched: Key | None) -> None:
        if self._stopping:
            raise shutting_down()
        # The session's holder counts the watchers of all workers, but a detached one has no holder.
        if watched and self._counts[watched] >= self._max_watchers:
            raise too_many_watchers(watched.session_id, self._max_watchers)
        if self._counts[principal] >= MAX_STREAMS_PER_WORKER:
            message = (
                f"{principal!r} has its limit of {MAX_STREAMS_PER_WORKER} watches "
                "and streams of events on this worker"
            )
            raise Refusal(Reason.TOO_MANY_WATCHERS, message)
