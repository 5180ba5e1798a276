"""`Subscription`: what `Client.watch` and `Client.events` return."""

import sys
import threading
from collections import deque
from typing import Any, Self

import grpc

from keepsight_client.streaming.feeds import Feed
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire.statuses import error_from_call


class Subscription[T]:
    """An iterator that has begun by the time you get it, and redials when its call breaks.

    Any thread may close it, which ends the loop that reads it. So does dropping it.
    """

    def __init__(self, endpoint: Endpoint, feed: Feed[T]) -> None:
        self._endpoint = endpoint
        self._feed = feed
        self._items: deque[T] = deque()
        self._closed = threading.Event()
        self._lock = threading.RLock()
        self._channel: Any = None
        self._call: Any = None
        self._receive()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        while not (self._items or self._closed.is_set()):
            self._receive()
        if self._closed.is_set():
            raise StopIteration
        return self._items.popleft()

    def close(self) -> None:
        self._closed.set()
        self._hang_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self._hang_up()

    def _receive(self) -> None:
        """Reads one response, or else closes."""
        try:
            response = self._next_response()
            self._items += [] if response is None else self._feed.read(response)
        except Exception:
            self.close()
            raise
        if response is None or self._feed.has_ended:
            self.close()

    def _next_response(self) -> bytes | None:
        while call := self._open_call():
            try:
                response: bytes | None = next(call, None)
                return response
            except grpc.RpcError as error:
                failure = error_from_call(error, self._endpoint.address)
            self._hang_up()
            if not self._closed.is_set():
                self._closed.wait(self._feed.redial(failure))
        return None

    def _open_call(self) -> Any:
        """Returns None once there is no more to read."""
        with self._lock:
            if self._closed.is_set() or self._feed.has_ended:
                return None
            if self._call is None:
                self._channel = self._endpoint.channel(grpc, self._feed.channel_options)
                method = self._channel.unary_stream(self._feed.method)
                self._call = method(self._feed.request(), metadata=self._endpoint.metadata)
            return self._call

    def _hang_up(self) -> None:
        with self._lock:
            if self._channel is not None:
                self._channel.close()
            self._channel = self._call = None
