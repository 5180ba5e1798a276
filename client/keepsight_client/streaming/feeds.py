"""The rules of the calls in which only the server streams: what to ask, and how to go on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.common.backoff import Retries
from keepsight_client.errors import KeepsightError, SessionNotFoundError
from keepsight_client.events import Event
from keepsight_client.results import Reply
from keepsight_client.streaming.connection import Timeouts
from keepsight_client.wire.calls import SERVICE
from keepsight_client.wire.responses import read_events, read_picture, read_reply

# gRPC would buffer megabytes for a slow watcher, who would then read ever older results. With
# a small window, they wait on the server, which skips ahead.
_RESULTS_WINDOW_BYTES = 4 << 10
_PREVIEWS_WINDOW_BYTES = 64 << 10


class Feed[T](ABC):
    """A transport sends `request()`, and passes responses to `read` and failures to `redial`."""

    method: ClassVar[str]

    def __init__(self, timeouts: Timeouts) -> None:
        self.has_ended = False
        self.channel_options: Mapping[str, int] = {}
        self._timeouts = timeouts
        self._retries: Retries | None = Retries(timeouts.connect)

    @abstractmethod
    def request(self) -> bytes:
        """Asks for what comes after all that has been read."""

    def read(self, response: bytes) -> list[T]:
        self._retries = None
        return self._read(response)

    def redial(self, error: KeepsightError) -> float:
        """Returns the seconds to wait before the next call. Raises the error if it is final."""
        self._retries = self._retries or Retries(self._timeouts.reconnect)
        return self._retries.delay_after(error)

    @abstractmethod
    def _read(self, response: bytes) -> list[T]: ...


class WatchFeed(Feed[Reply]):
    method = f"{SERVICE}/Watch"

    def __init__(self, request: pb.WatchRequest, timeouts: Timeouts) -> None:
        super().__init__(timeouts)
        window = _PREVIEWS_WINDOW_BYTES if request.HasField("previews") else _RESULTS_WINDOW_BYTES
        self.channel_options = {"grpc.http2.bdp_probe": 0, "grpc.http2.lookahead_bytes": window}
        self._request = request
        self._created_unix_us: int | None = None

    def request(self) -> bytes:
        return self._request.SerializeToString()

    def redial(self, error: KeepsightError) -> float:
        if self._created_unix_us is not None and isinstance(error, SessionNotFoundError):
            self.has_ended = True  # it ended while the connection was broken
            return 0.0
        return super().redial(error)

    def _read(self, response: bytes) -> list[Reply]:
        message = pb.WatchResponse.FromString(response)
        if message.HasField("watching"):
            watching = message.watching
            self.has_ended = self._created_unix_us not in (None, watching.created_unix_us)
            self._created_unix_us = watching.created_unix_us
            self._request.after_sequence = watching.sequence
        if not message.HasField("frame_result"):
            return []
        self._request.after_sequence = message.frame_result.timing.sequence
        picture = read_picture(message.picture) if message.HasField("picture") else None
        reply = read_reply(message.frame_result)
        return [replace(reply, picture=picture, missed=message.missed_count)]


class EventFeed(Feed[Event]):
    method = f"{SERVICE}/StreamEvents"

    def __init__(self, request: pb.StreamEventsRequest, timeouts: Timeouts) -> None:
        super().__init__(timeouts)
        self._request = request

    def request(self) -> bytes:
        return self._request.SerializeToString()

    def _read(self, response: bytes) -> list[Event]:
        message = pb.StreamEventsResponse.FromString(response)
        self._request.after = message.cursor
        return read_events(message.events)
