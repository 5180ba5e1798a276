"""The I/O of `Client` and `Session`, on threads."""

import queue
import threading
import time
from typing import Any, cast

import grpc

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.streaming.connection import Connection, Steps
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire.calls import TRACK_METHOD, UnaryCalls, advance
from keepsight_client.wire.statuses import CallStatus, error_from_call, read_status


def run_calls[T](endpoint: Endpoint, calls: UnaryCalls[T], timeout: float) -> T:
    """Make an operation's unary calls on a new connection, and return its result."""
    try:
        step = next(calls)
        while True:
            with endpoint.channel(grpc) as channel:
                while isinstance(step, tuple):
                    call = channel.unary_unary(step[0])
                    try:
                        answer = call(step[1], timeout=timeout, metadata=endpoint.metadata)
                    except grpc.RpcError as error:
                        answer = error_from_call(error, endpoint.address)
                    step = advance(calls, answer)
            time.sleep(step)
            step = next(calls)
    except StopIteration as finished:
        return cast(T, finished.value)


class ThreadTransport:
    """The `Transport` of one `Session`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.lock = threading.Condition()
        """Held whenever the session's state is read or changed."""
        self.wake = self.lock.notify_all

    def dial(self, connection: Connection, delay: float) -> _ThreadCall:
        return _ThreadCall(self, connection, delay)

    def run[T](self, steps: Steps[T]) -> T:
        """Run an operation to its end. The lock is released while it waits."""
        with self.lock:
            try:
                while True:
                    self.lock.wait(next(steps))
            except StopIteration as finished:
                return cast(T, finished.value)
            finally:
                steps.close()


class _ThreadCall:
    """A `TrackCall` whose responses are read on a thread of its own."""

    def __init__(self, transport: ThreadTransport, connection: Connection, delay: float) -> None:
        self._transport = transport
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
        status = CallStatus(grpc.StatusCode.OK)
        with self._transport.endpoint.channel(grpc) as channel:
            try:
                self._read(channel)
            except grpc.RpcError as error:
                status = read_status(error)
            with self._transport.lock:
                self._connection.on_call_ended(self, status)

    def _read(self, channel: Any) -> None:
        track = channel.stream_stream(TRACK_METHOD, None, pb.TrackResponse.FromString)
        with self._transport.lock:
            if self._cancelled.is_set():
                return
            requests = iter(self._outbox.get, None)
            self._call = track(requests, metadata=self._transport.endpoint.metadata)
        for response in self._call:
            with self._transport.lock:
                self._connection.on_response(self, response)
