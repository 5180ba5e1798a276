"""`Client` and `Session`: the shared steps, run on threads."""

import functools
import queue
import threading
from collections.abc import Callable, Generator, Iterable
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

# How long leaving `stream` waits for a source that is in the middle of reading a frame.
_FEEDER_GRACE_SECONDS = 1.0


class _Threads:
    """A session's lock, which is held whenever its state is touched."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.changed = threading.Condition()
        self.wake = self.changed.notify_all

    def dial(self, connection: Connection, delay: float) -> "_ThreadLink":
        return _ThreadLink(self, connection, delay)

    def run(self, steps: Steps[T]) -> T:
        with self.changed:
            try:
                while True:
                    self.changed.wait(next(steps))
            except StopIteration as finished:
                return cast(T, finished.value)
            finally:
                steps.close()


class _ThreadLink:
    def __init__(self, threads: _Threads, connection: Connection, delay: float) -> None:
        self._threads = threads
        self._connection = connection
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._call: Any = None
        threading.Thread(target=self._run, args=(delay,), name="keepsight", daemon=True).start()

    def send(self, message: bytes | None) -> None:
        self._outbox.put(message)

    def cancel(self) -> None:
        self._cancelled.set()
        if self._call is not None:
            self._call.cancel()
        self._outbox.put(None)

    def _run(self, delay: float) -> None:
        if self._cancelled.wait(delay):
            return
        status = Status(grpc.StatusCode.OK)
        with self._threads.endpoint.channel(grpc) as channel:
            try:
                self._read(channel)
            except grpc.RpcError as error:
                status = read_status(error)
            with self._threads.changed:
                self._connection.ended(self, status)

    def _read(self, channel: Any) -> None:
        track = channel.stream_stream(f"{SERVICE}/Track", None, pb.TrackResponse.FromString)
        with self._threads.changed:
            if self._cancelled.is_set():
                return
            requests = iter(self._outbox.get, None)
            self._call = track(requests, metadata=self._threads.endpoint.metadata)
        for response in self._call:
            with self._threads.changed:
                self._connection.received(self, response)


def _session_method(
    steps: Callable[Concatenate[SessionBase, P], Steps[T]],
) -> Callable[Concatenate["Session", P], T]:
    @functools.wraps(steps)
    def method(self: "Session", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._threads.run(steps(self, *args, **kwargs))

    return method


class Session(SessionBase):
    """One camera's stream. Any thread may call it, also while another runs `stream`."""

    def __init__(self, endpoint: Endpoint, request: pb.Open, timeouts: Timeouts) -> None:
        self._threads = _Threads(endpoint)
        super().__init__(self._threads, endpoint.address, request, timeouts)
        self._threads.run(self._open())

    add = _session_method(SessionBase._add)
    correct = _session_method(SessionBase._correct)
    remove = _session_method(SessionBase._remove)
    track = _session_method(SessionBase._track)
    close = _session_method(SessionBase._close)
    detach = _session_method(SessionBase._detach)

    def stream(
        self, frames: Iterable[FrameLike], *, window: int | None = None
    ) -> Generator[Reply, None, None]:
        """Yield one reply per frame, in display order, sending up to `window` frames ahead.

        A bad frame's reply has `error` set. `frames` is read on a thread of its own, so that a
        reply never waits for the camera's next frame.
        """
        pipeline = self._pipeline(frames, window)
        feeder = threading.Thread(target=self._feed, args=(pipeline, frames), daemon=True)
        feeder.start()
        try:
            while (reply := self._threads.run(pipeline.take())) is not None:
                yield reply
        finally:
            with self._threads.changed:
                pipeline.abandon()
            feeder.join(_FEEDER_GRACE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._threads.run(self._exit(interrupted=kind is not None))

    def _feed(self, pipeline: Pipeline, frames: Iterable[FrameLike]) -> None:
        failure = None
        try:
            for frame in frames:
                if not self._threads.run(pipeline.feed(frame)):
                    break
        except BaseException as error:
            failure = error
        with self._threads.changed:
            pipeline.finish(failure)


def _client_method(
    calls: Callable[Concatenate[ClientBase[Any], P], Calls[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(calls)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(calls(self, *args, **kwargs))

    return method


class Client(ClientBase[Session]):
    """Opens sessions on a Keepsight server. Threads may share it."""

    health = _client_method(ClientBase._health)
    list_trackers = _client_method(ClientBase._list_trackers)
    list_sessions = _client_method(ClientBase._list_sessions)
    get_session = _client_method(ClientBase._get_session)
    delete_session = _client_method(ClientBase._delete_session)

    def close(self) -> None:
        """Leave the sessions that are still open. Those that you named are kept for a resume."""
        for session in self._take_sessions():
            session._threads.run(session._exit(interrupted=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_session(self, request: pb.Open) -> Session:
        return Session(self._endpoint, request, self._timeouts)

    def _run(self, calls: Calls[T]) -> T:
        options = {"timeout": self._timeouts.answer, "metadata": self._endpoint.metadata}
        with self._endpoint.channel(grpc) as channel:
            try:
                path, request = next(calls)
                while True:
                    path, request = calls.send(channel.unary_unary(path)(request, **options))
            except StopIteration as finished:
                return cast(T, finished.value)
            except grpc.RpcError as error:
                raise from_status(read_status(error), self.address) from None
