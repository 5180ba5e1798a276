"""`Control` and `AsyncControl`: commands for a session that another client is feeding."""

from collections.abc import Iterable
from typing import SupportsIndex

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.frames import Detection
from keepsight_client.results import Receipt
from keepsight_client.streaming.connection import Timeouts
from keepsight_client.transport import tasks, threads
from keepsight_client.transport.endpoint import Endpoint
from keepsight_client.wire import calls, requests
from keepsight_client.wire.requests import BoxLike, SizeLike

_MAX_DETECTIONS = 10_000  # more than any server takes, so that the server's error states its limit


class BaseControl:
    """It holds no connection, so it needs no closing."""

    def __init__(self, endpoint: Endpoint, session_id: str, timeouts: Timeouts) -> None:
        self.session_id = session_id
        self._endpoint = endpoint
        self._timeouts = timeouts

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.session_id!r}>"

    def _calls(self, command: pb.Command) -> calls.UnaryCalls[Receipt]:
        return calls.control(self.session_id, command, self._timeouts.reconnect)


class Control(BaseControl):
    """The commands of `Session`, from `Client.control`, with the same arguments and errors.

    Each is retried through a restart or a crash of the server, and is never done twice. It raises
    SessionDetachedError if no client is feeding the session.
    """

    def add(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        label: str = "",
    ) -> Receipt:
        """Start a target at `box`. For a box drawn on a `Picture`, give its `frame_id` as `at`."""
        return self._send(requests.add_command(target_id, box, at, at_time, drawn_on, label))

    def correct(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        forget: bool = False,
    ) -> Receipt:
        """Move a target to `box`. With `forget`, its appearance is learned anew."""
        return self._send(requests.correct_command(target_id, box, at, at_time, drawn_on, forget))

    def detect(
        self,
        detections: Iterable[Detection],
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
    ) -> Receipt:
        """Give what a detector found in a recent frame, or in the next one."""
        return self._send(requests.detect_command(detections, at, at_time, _MAX_DETECTIONS))

    def pin(self, target_id: str) -> Receipt:
        """Keep a detector's target, so that missing detections never end it."""
        return self._send(requests.pin_command(target_id))

    def remove(self, target_id: str) -> Receipt:
        """Drop a target, and any box that is waiting for it."""
        return self._send(requests.remove_command(target_id))

    def _send(self, command: pb.Command) -> Receipt:
        return threads.run_calls(self._endpoint, self._calls(command), self._timeouts.answer)


class AsyncControl(BaseControl):
    """`Control` for asyncio: the same calls, awaited."""

    async def add(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        label: str = "",
    ) -> Receipt:
        """Start a target at `box`. For a box drawn on a `Picture`, give its `frame_id` as `at`."""
        return await self._send(requests.add_command(target_id, box, at, at_time, drawn_on, label))

    async def correct(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        forget: bool = False,
    ) -> Receipt:
        """Move a target to `box`. With `forget`, its appearance is learned anew."""
        command = requests.correct_command(target_id, box, at, at_time, drawn_on, forget)
        return await self._send(command)

    async def detect(
        self,
        detections: Iterable[Detection],
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
    ) -> Receipt:
        """Give what a detector found in a recent frame, or in the next one."""
        return await self._send(requests.detect_command(detections, at, at_time, _MAX_DETECTIONS))

    async def pin(self, target_id: str) -> Receipt:
        """Keep a detector's target, so that missing detections never end it."""
        return await self._send(requests.pin_command(target_id))

    async def remove(self, target_id: str) -> Receipt:
        """Drop a target, and any box that is waiting for it."""
        return await self._send(requests.remove_command(target_id))

    async def _send(self, command: pb.Command) -> Receipt:
        return await tasks.run_calls(self._endpoint, self._calls(command), self._timeouts.answer)
