"""The relay of a cluster: each worker subscribes to a Redis channel of its own."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from ..telemetry.logs import log
from .base import MAX_BACKLOG_BYTES, Relay

_CHANNEL = "keepsight:relay:"
_HEARTBEAT = b""
_HEARTBEAT_SECONDS = 2.0
_SILENCE_SECONDS = 8.0  # with no heartbeat for this long, the connections are taken to be dead
_RETRY_SECONDS = 0.5
_START_SECONDS = 2.0
_CLOSE_SECONDS = 0.5


class RedisRelay(Relay):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._unsent: list[tuple[str | bytes, ...]] = []
        self._unsent_bytes = 0
        self._has_unsent = asyncio.Event()
        self._all_sent = asyncio.Event()
        self._subscribed = asyncio.Event()
        self._is_down = False
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self._task = asyncio.create_task(self._stay_connected())
        with suppress(TimeoutError):  # a worker starts even while the store is down
            await asyncio.wait_for(self._subscribed.wait(), _START_SECONDS)

    async def close(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._all_sent.wait(), _CLOSE_SECONDS)
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=_CLOSE_SECONDS)

    def _send_to_other(self, address: str, message: bytes) -> None:
        # A question that waited out an outage would be carried out after its caller had given up.
        if self._subscribed.is_set() and self._unsent_bytes < MAX_BACKLOG_BYTES:
            self._queue("PUBLISH", _CHANNEL + address, message)
            self._unsent_bytes += len(message)

    async def _stay_connected(self) -> None:
        """Uses bare connections, since the client's pool and timeouts cost more than a message."""
        pool: Any = redis.asyncio.ConnectionPool.from_url(self._url, protocol=2)
        pool.connection_kwargs |= {"socket_timeout": None, "retry": Retry(NoBackoff(), 0)}
        while True:
            incoming, outgoing = pool.make_connection(), pool.make_connection()
            try:
                async with (
                    asyncio.timeout(_SILENCE_SECONDS) as silence,
                    asyncio.TaskGroup() as jobs,
                ):
                    await outgoing.connect()
                    jobs.create_task(self._receive(incoming, silence))
                    jobs.create_task(self._publish(outgoing))
                    jobs.create_task(self._beat())
            except* (redis.RedisError, OSError) as errors:
                if not self._is_down:
                    log("relay is down", logging.WARNING, error=repr(errors.exceptions[0]))
                self._is_down = True
            finally:
                self._subscribed.clear()
                self._unsent, self._unsent_bytes = [], 0
                await incoming.disconnect(nowait=True)
                await outgoing.disconnect(nowait=True)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _receive(self, connection: Any, silence: asyncio.Timeout) -> None:
        await connection.send_command("SUBSCRIBE", _CHANNEL + self.address)
        await connection.read_response()
        self._subscribed.set()
        while True:
            *_, message = await connection.read_response()
            if message == _HEARTBEAT:
                self._is_down = False
                silence.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)
            else:
                self._deliver(message)

    async def _publish(self, connection: Any) -> None:
        while True:
            if not self._unsent:
                self._has_unsent.clear()
                self._all_sent.set()
                await self._has_unsent.wait()
            commands, self._unsent, self._unsent_bytes = self._unsent, [], 0
            await connection.send_packed_command(connection.pack_commands(commands))
            for _ in commands:
                await connection.read_response()

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            self._queue("PUBLISH", _CHANNEL + self.address, _HEARTBEAT)
            # A demoted primary still takes messages, and keeps them to itself. A write shows it.
            self._queue("DEL", _CHANNEL)

    def _queue(self, *command: str | bytes) -> None:
        self._unsent.append(command)
        self._has_unsent.set()
        self._all_sent.clear()
