"""The relay of one machine: a Unix socket for each worker, in a folder for its owner alone."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..telemetry.logs import log
from .base import MAX_BACKLOG_BYTES, Relay

# The folders are not beside the database, since a socket's path may have only about 100 bytes.
_MAX_PARENT_BYTES = 75
_SHORT_FOLDER = Path("/tmp")
_FOLDER_PREFIX = "keepsight-"
_SOCKET = "relay"
_OWNER_ONLY = 0o600
_LENGTH_BYTES = 4


class SocketRelay(Relay):
    """An address is the socket's path. Each connection carries messages one way."""

    def __init__(self) -> None:
        super().__init__()
        self._links: dict[str, _Link] = {}
        self._incoming: set[asyncio.BaseTransport] = set()
        self._cleanup = ExitStack()

    async def start(self) -> None:
        try:
            await self._listen()
        except OSError as error:  # a full disk must not keep the server from starting
            log("calls on other workers cannot reach this one", logging.WARNING, error=str(error))

    async def _listen(self) -> None:
        parent = Path(tempfile.gettempdir())
        if len(bytes(parent)) > _MAX_PARENT_BYTES:
            parent = _SHORT_FOLDER
        _remove_abandoned_folders(parent)
        own = tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX, dir=parent)
        folder = Path(self._cleanup.enter_context(own))
        self._cleanup.callback(os.close, _lock(folder))
        path = folder / _SOCKET
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: _Receiver(self._deliver, self._incoming), str(path)
        )
        self._cleanup.callback(server.close)
        path.chmod(_OWNER_ONLY)
        self.address = str(path)

    async def close(self) -> None:
        self._cleanup.close()
        for transport in list(self._incoming):
            transport.close()
        tasks = [each.task for each in self._links.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _send_to_other(self, address: str, message: bytes) -> None:
        if address not in self._links:
            link = self._links[address] = _Link(address)
            link.task.add_done_callback(lambda _: self._links.pop(address))
        self._links[address].send(len(message).to_bytes(_LENGTH_BYTES) + message)


class _Receiver(asyncio.Protocol):
    """A connection from another worker. A stream would wake a task for every message."""

    def __init__(
        self, deliver: Callable[[bytes], None], connections: set[asyncio.BaseTransport]
    ) -> None:
        self._deliver = deliver
        self._connections = connections
        self._unread = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._connections.add(transport)

    def connection_lost(self, _: Exception | None) -> None:
        self._connections.remove(self._transport)

    def data_received(self, data: bytes) -> None:
        unread = self._unread
        unread += data
        while (end := _LENGTH_BYTES + int.from_bytes(unread[:_LENGTH_BYTES])) <= len(unread):
            self._deliver(bytes(unread[_LENGTH_BYTES:end]))
            del unread[:end]


class _Link:
    """A connection to another worker. Its task ends when that worker is gone."""

    def __init__(self, path: str) -> None:
        self._unsent = bytearray()
        self._writer: asyncio.StreamWriter | None = None
        self.task = asyncio.create_task(self._run(path))

    def send(self, data: bytes) -> None:
        writer = self._writer
        if writer is None:
            if len(self._unsent) < MAX_BACKLOG_BYTES:
                self._unsent += data
        elif (
            not writer.is_closing() and writer.transport.get_write_buffer_size() < MAX_BACKLOG_BYTES
        ):
            writer.write(data)

    async def _run(self, path: str) -> None:
        with suppress(OSError):
            reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                writer.write(bytes(self._unsent))
                self._writer = writer
                self._unsent.clear()
                await reader.read()


def _lock(folder: Path) -> int:
    """A worker keeps its folder locked for life. Raises OSError if another has the lock."""
    import fcntl  # an embedded server needs no sockets, and may run where there is no fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove_abandoned_folders(parent: Path) -> None:
    """A worker that was killed leaves its folder behind."""
    for path in parent.glob(f"{_FOLDER_PREFIX}*/{_SOCKET}"):
        with suppress(OSError):
            os.close(_lock(path.parent))
            if path.is_socket() and path.parent.stat().st_uid == os.getuid():
                path.unlink()
                path.parent.rmdir()
