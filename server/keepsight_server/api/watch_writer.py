"""Writes to one watcher, as fast as it reads."""

import asyncio
from collections.abc import Generator
from typing import Any

from .access import Context
from .watch_backlog import WatchBacklog


class WatchWriter:
    """It steps through each write from callbacks, as a task would.

    A task would be woken twice for every result, which is a third of what a watcher costs.
    """

    def __init__(self, context: Context, backlog: WatchBacklog) -> None:
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Once it is done, or cancelled, no further write begins."""
        self._context = context
        self._backlog = backlog
        self._write: Generator[Any] | None = None
        self._is_closing = False

    def begin(self, response: bytes) -> None:
        """Writes the call's first message."""
        self._start(response)

    def flush(self) -> None:
        """Call it when the backlog has grown."""
        if self._write or self.ended.done():
            return
        if self._backlog:
            self._start(self._backlog.take())
        elif self._is_closing:
            self.ended.set_result(None)

    def close(self) -> None:
        """Ends once the backlog has been written."""
        self._is_closing = True
        self.flush()

    def fail(self, error: BaseException) -> None:
        if not self.ended.done():
            self.ended.set_exception(error)

    def _start(self, response: bytes) -> None:
        self._write = self._context.write(response).__await__()
        self._step()

    def _step(self, _: object = None) -> None:
        assert self._write is not None
        try:
            next(self._write).add_done_callback(self._step)
        except StopIteration:
            self._write = None
            self.flush()
        except Exception as error:
            self.fail(error)
