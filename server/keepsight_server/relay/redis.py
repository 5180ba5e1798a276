"""The relay of a cluster: each worker subscribes to a Redis channel of its own."""

import asyncio
from contextlib import suppress
from typing import Any

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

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
        self._unsent: list[tuple[str, bytes]] = []
        self._unsent_bytes = 0
        self._has_unsent = asyncio.Event()
        self._all_sent = asyncio.Event()
        self._subscribed = asyncio.Event()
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
            self._unsent.append((address, message))
            self._unsent_bytes += len(message)
            self._has_unsent.set()
            self._all_sent.clear()

    async def _stay_connected(self) -> None:
        while True:
            client = redis.asyncio.Redis.from_url(
                self._url, socket_timeout=_SILENCE_SECONDS, retry=Retry(NoBackoff(), 0)
            )
            try:
                async with client, client.pubsub() as channel, asyncio.TaskGroup() as tasks:
                    await channel.subscribe(_CHANNEL + self.address)
                    tasks.create_task(self._receive(channel))
                    tasks.create_task(self._publish(client))
                    tasks.create_task(self._beat(client))
            except* (redis.RedisError, OSError):
                pass  # the store's client logs the outage
            self._subscribed.clear()
            self._unsent, self._unsent_bytes = [], 0
            await asyncio.sleep(_RETRY_SECONDS)

    async def _receive(self, channel: Any) -> None:
        while message := await channel.get_message(timeout=_SILENCE_SECONDS):
            if message["type"] == "subscribe":
                self._subscribed.set()
            elif message["data"] != _HEARTBEAT:
                self._deliver(message["data"])
        raise TimeoutError

    async def _publish(self, client: Any) -> None:
        while True:
            if not self._unsent:
                self._has_unsent.clear()
                self._all_sent.set()
                await self._has_unsent.wait()
            pipeline = client.pipeline(transaction=False)
            for address, message in self._unsent:
                pipeline.publish(_CHANNEL + address, message)
            self._unsent, self._unsent_bytes = [], 0
            await pipeline.execute()

    async def _beat(self, client: Any) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            self._send_to_other(self.address, _HEARTBEAT)
            # A demoted primary still takes messages, and keeps them to itself. A write shows it.
            await client.delete(_CHANNEL)
