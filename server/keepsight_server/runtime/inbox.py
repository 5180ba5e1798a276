"""The bounded queue between a stream's reader and its session."""

import asyncio
from collections import deque
from collections.abc import Callable

from ..limits import MAX_IN_FLIGHT
from ..media.frames import Incoming
from ..session.session import Request

# Waiting needs only enough to stay busy. Keeping the latest frame has to see past the backlog.
_WAITING_BYTES = 4 << 20
_LATEST_BYTES = 32 << 20


class Inbox:
    """The event loop puts, and any one thread takes. A full inbox leaves flow control to act."""

    def __init__(
        self, keeps_latest: bool, may_read_ahead: Callable[[], bool] = lambda: True
    ) -> None:
        self.requests: deque[Request] = deque()
        self._keeps_latest = keeps_latest
        self._may_read_ahead = may_read_ahead
        self._max_bytes = _LATEST_BYTES if keeps_latest else _WAITING_BYTES
        self._room = asyncio.Event()
        # Two counters, so that each has one writer.
        self._bytes_put = 0
        self._bytes_taken = 0

    def put(self, request: Request) -> None:
        self._bytes_put += _weight(request)
        self.requests.append(request)

    def take(self) -> list[Request]:
        """All that is there, to keep the latest; or else one frame, or a run of other requests."""
        taken = [self.requests.popleft()]
        for _ in range(len(self.requests)):
            frames = isinstance(taken[0], Incoming) or isinstance(self.requests[0], Incoming)
            if frames and not self._keeps_latest:
                break
            taken.append(self.requests.popleft())
        self._bytes_taken += sum(map(_weight, taken))
        return taken

    @property
    def size_bytes(self) -> int:
        return self._bytes_put - self._bytes_taken

    @property
    def full(self) -> bool:
        count = len(self.requests)
        heavy = count > self._keeps_latest and self.size_bytes > self._max_bytes
        return heavy or count >= (MAX_IN_FLIGHT if self._may_read_ahead() else 1)

    def announce_room(self) -> None:
        self._room.set()

    async def wait_for_room(self) -> None:
        while self.full:
            self._room.clear()
            await self._room.wait()


def _weight(request: Request) -> int:
    if isinstance(request, Incoming):
        return len(request.data)
    return 0 if isinstance(request, Exception) else request.ByteSize()
