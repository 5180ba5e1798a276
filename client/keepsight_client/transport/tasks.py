"""The I/O of `AsyncClient` and `AsyncSession`, on asyncio."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import grpc

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.streaming.connection import Connection, Steps
from keepsight_client.streaming.feeds import Feed
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire.calls import TRACK_METHOD, UnaryCalls, advance
from keepsight_client.wire.statuses import CallStatus, error_from_call, read_status

_END: Any = object()


async def run_calls[T](endpoint: Endpoint, calls: UnaryCalls[T], timeout: float) -> T:
    """Make an operation's unary calls on a new connection, and return its result."""
    try:
        step = next(calls)
        while True:
            async with endpoint.channel(grpc.aio) as channel:
                while isinstance(step, tuple):
                    call = channel.unary_unary(step[0])
                    try:
                        answer = await call(step[1], timeout=timeout, metadata=endpoint.metadata)
                    except grpc.RpcError as error:
                        answer = error_from_call(error, endpoint.address)
                    step = advance(calls, answer)
            await asyncio.sleep(step)
            step = next(calls)
    except StopIteration as finished:
        return cast(T, finished.value)


async def read_feed[T](endpoint: Endpoint, feed: Feed[T]) -> AsyncGenerator[T]:
    """Yield a feed's items, and redial when its call breaks."""
    while not feed.has_ended:
        async with endpoint.channel(grpc.aio, feed.channel_options) as channel:
            call = channel.unary_stream(feed.method)(feed.request(), metadata=endpoint.metadata)
            try:
                while not feed.has_ended and isinstance(response := await call.read(), bytes):
                    for item in feed.read(response):
                        yield item
                return
            except grpc.RpcError as error:
                failure = error_from_call(error, endpoint.address)
            finally:
                call.cancel()
        await asyncio.sleep(feed.redial(failure))


async def iterate_off_loop[T](items: Iterable[T]) -> AsyncIterator[T]:
    """Read an iterable that may block, such as a camera, without blocking the event loop."""
    if isinstance(items, Sequence):
        for item in items:
            yield item
        return
    # It gets a thread of its own, since a few stalled cameras would use up the loop's shared pool.
    reader = ThreadPoolExecutor(1, "keepsight")
    loop, unread = asyncio.get_running_loop(), iter(items)
    try:
        while (item := await loop.run_in_executor(reader, next, unread, _END)) is not _END:
            yield item
    finally:
        reader.shutdown(wait=False)


class TaskTransport:
    """The `Transport` of one `AsyncSession`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._call_tasks: set[asyncio.Task[None]] = set()
        self._waiters: set[asyncio.Future[None]] = set()

    def dial(self, connection: Connection, delay: float) -> _TaskCall:
        call = _TaskCall(self.endpoint, connection, delay)
        self._call_tasks.add(call.task)
        call.task.add_done_callback(self._call_tasks.discard)
        return call

    def wake(self) -> None:
        for waiter in self._waiters:
            _resolve(waiter)

    async def run[T](self, steps: Steps[T]) -> T:
        """Run an operation to its end."""
        try:
            while True:
                await self._sleep(next(steps))
        except StopIteration as finished:
            return cast(T, finished.value)
        finally:
            steps.close()

    async def wait_closed(self) -> None:
        """Wait until the calls of a stopped session have closed their channels."""
        await asyncio.gather(*self._call_tasks, return_exceptions=True)

    async def _sleep(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        self._waiters.add(waiter)
        timer = loop.call_later(seconds, _resolve, waiter)
        try:
            await waiter
        finally:
            timer.cancel()
            self._waiters.discard(waiter)


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class _TaskCall:
    """A `TrackCall` whose responses are read by a task of its own."""

    def __init__(self, endpoint: Endpoint, connection: Connection, delay: float) -> None:
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.task = asyncio.create_task(self._run(endpoint, connection, delay))

    def send(self, message: bytes | None) -> None:
        self._outbox.put_nowait(message)

    def cancel(self) -> None:
        self.task.cancel()

    async def _run(self, endpoint: Endpoint, connection: Connection, delay: float) -> None:
        await asyncio.sleep(delay)
        status = CallStatus(grpc.StatusCode.OK)
        async with endpoint.channel(grpc.aio) as channel:
            track = channel.stream_stream(TRACK_METHOD, None, pb.TrackResponse.FromString)
            call = track(metadata=endpoint.metadata)
            writer = asyncio.create_task(self._write(call))
            try:
                while isinstance(response := await call.read(), pb.TrackResponse):
                    connection.on_response(self, response)
            except grpc.RpcError as error:
                status = read_status(error)
            finally:
                writer.cancel()
        connection.on_call_ended(self, status)

    async def _write(self, call: Any) -> None:
        # The reader learns why a write failed, from the call's status.
        with contextlib.suppress(grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            while (message := await self._outbox.get()) is not None:
                await call.write(message)
            await call.done_writing()
