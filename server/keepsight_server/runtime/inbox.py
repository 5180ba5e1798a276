"""The bounded queue of requests that wait for a session."""

import asyncio
import sys
from collections import deque
from collections.abc import Callable

from ..limits import MAX_IN_FLIGHT
from ..media.frames import EncodedFrame
from ..session.pending import Command
from .interface import Request

# A session that drops nothing reads ahead only enough to stay busy. One that keeps the latest
# frame has to see past its backlog.
_MAX_BYTES = 4 << 20
_MAX_BYTES_KEEPING_LATEST = 32 << 20


class Inbox:
    """The event loop puts, and any one thread takes. A full inbox leaves flow control to act."""

    def __init__(
        self, keeps_latest: bool, may_read_ahead: Callable[[], bool] = lambda: True
    ) -> None:
        self._requests: deque[Request] = deque()
        self._keeps_latest = keeps_latest
        self._may_read_ahead = may_read_ahead
        self._max_bytes = _MAX_BYTES_KEEPING_LATEST if keeps_latest else _MAX_BYTES
        # Keeping the latest takes two frames of any size: one to skip, and one to skip to.
        self._min_count = 2 if keeps_latest else 1
        self._room = asyncio.Event()
        # Two counters, so that each has one writer.
        self._bytes_put = 0
        self._bytes_taken = 0

    def __len__(self) -> int:
        return len(self._requests)

    def put(self, request: Request) -> None:
        self._bytes_put += _size_bytes(request)
        self._requests.append(request)

    def take(self) -> list[Request]:
        """Takes everything if only the latest frame counts; else one frame, or a run of others."""
        queue = self._requests
        taken = [queue.popleft()]
        for _ in range(len(queue)):
            at_frame = isinstance(taken[0], EncodedFrame) or isinstance(queue[0], EncodedFrame)
            if at_frame and not self._keeps_latest:
                break
            taken.append(queue.popleft())
        self._bytes_taken += sum(map(_size_bytes, taken))
        return taken

    @property
    def size_bytes(self) -> int:
        return self._bytes_put - self._bytes_taken

    @property
    def full(self) -> bool:
        count = len(self._requests)
        too_large = count >= self._min_count and self.size_bytes > self._max_bytes
        return too_large or count >= (MAX_IN_FLIGHT if self._may_read_ahead() else 1)

    def announce_room(self) -> None:
        self._room.set()

    async def wait_for_room(self) -> None:
        while self.full:
            self._room.clear()
            await self._room.wait()


def _size_bytes(request: Request) -> int:
    if isinstance(request, EncodedFrame):
        return len(request.data) + (request.batch.memory_bytes if request.batch else 0)
    if not isinstance(request, Command):
        return 0
    # A command's id and label have not been checked yet, and may be of any length.
    text_bytes = sys.getsizeof(request.target_id) + sys.getsizeof(request.label)
    return text_bytes + request.batch.memory_bytes
