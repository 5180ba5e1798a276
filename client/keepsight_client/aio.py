"""`AsyncClient` and `AsyncSession`: the shared steps, run on asyncio."""

import asyncio
import contextlib
import functools
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import grpc

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.client import Calls, ClientBase
from keepsight_client.connection import Connection
from keepsight_client.endpoint import SERVICE, Endpoint, read_status
from keepsight_client.errors import Status, from_status
from keepsight_client.exchange import Steps, Timeouts
from keepsight_client.frames import FrameLike
from keepsight_client.pipeline import Pipeline
from keepsight_client.results import Reply
from keepsight_client.session import SessionBase

P = ParamSpec("P")
T = TypeVar("T")
Frames = Iterable[FrameLike] | AsyncIterable[FrameLike]

_END: Any = object()


class _Tasks:
    """A session's links, and the calls that sleep until its state changes."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.links: set[asyncio.Task[None]] = set()
        self._sleepers: set[asyncio.Future[None]] = set()

    def dial(self, connection: Connection, delay: float) -> "_TaskLink":
        link = _TaskLink(self.endpoint, connection, delay)
        self.links.add(link.task)
        link.task.add_done_callback(self.links.discard)
        return link

    def wake(self) -> None:
        for sleeper in self._sleepers:
            _rouse(sleeper)

    async def run(self, steps: Steps[T]) -> T:
        try:
            while True:
                await self._sleep(next(steps))
        except StopIteration as finished:
            return cast(T, finished.value)
        finally:
            steps.close()

    async def _sleep(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        sleeper = loop.create_future()
        self._sleepers.add(sleeper)
        timer = loop.call_later(seconds, _rouse, sleeper)
        try:
            await sleeper
        finally:
            timer.cancel()
            self._sleepers.discard(sleeper)


def _rouse(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)


class _TaskLink:
    def __init__(self, endpoint: Endpoint, connection: Connection, delay: float) -> None:
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.task = asyncio.create_task(self._run(endpoint, connection, delay))

    def send(self, message: bytes | None) -> None:
        self._outbox.put_nowait(message)

    def cancel(self) -> None:
        self.task.cancel()

    async def _run(self, endpoint: Endpoint, connection: Connection, delay: float) -> None:
        await asyncio.sleep(delay)
        status = Status(grpc.StatusCode.OK)
        async with endpoint.channel(grpc.aio) as channel:
            track = channel.stream_stream(f"{SERVICE}/Track", None, pb.TrackResponse.FromString)
            call = track(metadata=endpoint.metadata)
            writer = asyncio.create_task(self._write(call))
            try:
                while isinstance(response := await call.read(), pb.TrackResponse):
                    connection.received(self, response)
            except grpc.RpcError as error:
                status = read_status(error)
            finally:
                writer.cancel()
        connection.ended(self, status)

    async def _write(self, call: Any) -> None:
        # The reader learns why a write failed, from the call's status.
        with contextlib.suppress(grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            while (message := await self._outbox.get()) is not None:
                await call.write(message)
            await call.done_writing()


def _session_method(
    steps: Callable[Concatenate[SessionBase, P], Steps[T]],
) -> Callable[Concatenate["AsyncSession", P], Coroutine[Any, Any, T]]:
    @functools.wraps(steps)
    async def method(self: "AsyncSession", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._tasks.run(steps(self, *args, **kwargs))

    return method


class AsyncSession(SessionBase):
    """One camera's stream. Open it with `async with` or `await`. Any task may then call it."""

    def __init__(self, endpoint: Endpoint, request: pb.Open, timeouts: Timeouts) -> None:
        self._tasks = _Tasks(endpoint)
        super().__init__(self._tasks, endpoint.address, request, timeouts)

    add = _session_method(SessionBase._add)
    correct = _session_method(SessionBase._correct)
    remove = _session_method(SessionBase._remove)
    track = _session_method(SessionBase._track)
    close = _session_method(SessionBase._close)
    detach = _session_method(SessionBase._detach)

    async def stream(
        self, frames: Frames, *, window: int | None = None
    ) -> AsyncGenerator[Reply, None]:
        """As `Session.stream`. A plain iterator may block, so it is read on a thread."""
        pipeline = self._pipeline(frames, window)
        feeder = asyncio.create_task(self._feed(pipeline, frames))
        try:
            while (reply := await self._tasks.run(pipeline.take())) is not None:
                yield reply
        finally:
            pipeline.abandon()
            feeder.cancel()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._tasks.run(self._open())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._shut(interrupted=kind is not None)

    async def _shut(self, interrupted: bool) -> None:
        await self._tasks.run(self._exit(interrupted))
        await asyncio.gather(*self._tasks.links, return_exceptions=True)

    async def _feed(self, pipeline: Pipeline, frames: Frames) -> None:
        failure = None
        try:
            async for frame in frames if isinstance(frames, AsyncIterable) else _read(frames):
                if not await self._tasks.run(pipeline.feed(frame)):
                    break
        except (Exception, asyncio.CancelledError) as error:
            failure = error
        pipeline.finish(failure)


async def _read(frames: Iterable[FrameLike]) -> AsyncIterator[FrameLike]:
    if isinstance(frames, Sequence):
        for frame in frames:
            yield frame
        return
    # Its own thread, since a few stalled cameras would use up the loop's shared pool.
    reader = ThreadPoolExecutor(1, "keepsight")
    loop, unread = asyncio.get_running_loop(), iter(frames)
    try:
        while (frame := await loop.run_in_executor(reader, next, unread, _END)) is not _END:
            yield frame
    finally:
        reader.shutdown(wait=False)


def _client_method(
    calls: Callable[Concatenate[ClientBase[Any], P], Calls[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(calls)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(calls(self, *args, **kwargs))

    return method


class AsyncClient(ClientBase[AsyncSession]):
    """`Client` for asyncio: the same calls, awaited."""

    health = _client_method(ClientBase._health)
    list_trackers = _client_method(ClientBase._list_trackers)
    list_sessions = _client_method(ClientBase._list_sessions)
    get_session = _client_method(ClientBase._get_session)
    delete_session = _client_method(ClientBase._delete_session)

    async def close(self) -> None:
        """Leave the sessions that are still open. Those that you named are kept for a resume."""
        await asyncio.gather(*(each._shut(interrupted=True) for each in self._take_sessions()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _new_session(self, request: pb.Open) -> AsyncSession:
        return AsyncSession(self._endpoint, request, self._timeouts)

    async def _run(self, calls: Calls[T]) -> T:
        options = {"timeout": self._timeouts.answer, "metadata": self._endpoint.metadata}
        async with self._endpoint.channel(grpc.aio) as channel:
            try:
                path, request = next(calls)
                while True:
                    path, request = calls.send(await channel.unary_unary(path)(request, **options))
            except StopIteration as finished:
                return cast(T, finished.value)
            except grpc.RpcError as error:
                raise from_status(read_status(error), self.address) from None
