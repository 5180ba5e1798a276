"""What a session can do, written once for both clients."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import SupportsIndex

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import messages
from keepsight_client.connection import Transport
from keepsight_client.errors import InvalidFrameError, InvalidRequestError, from_result
from keepsight_client.exchange import Exchange, Steps, Timeouts
from keepsight_client.frames import Frame, FrameLike
from keepsight_client.messages import BoxLike, SizeLike
from keepsight_client.pipeline import Pipeline
from keepsight_client.results import Receipt, Reply, Resume, Target, read_targets

# Leaving never fails: a session that cannot be told so in this long expires by itself.
_LEAVING_SECONDS = 10.0
_LEAVING_WHILE_BROKEN_SECONDS = 2.0


class SessionBase:
    """The state of a session, and its calls as steps for a client to run."""

    def __init__(
        self, transport: Transport, address: str, request: pb.Open, timeouts: Timeouts
    ) -> None:
        self._exchange = Exchange(transport, address, request, timeouts)
        self._wake = transport.wake
        self._named = bool(request.session_id)

    @property
    def id(self) -> str:
        """The name to resume the session by."""
        return self._exchange.opened.session_id

    @property
    def tracker(self) -> str:
        """The name of the tracker in use."""
        return self._exchange.opened.settings.tracker

    @property
    def worker(self) -> str:
        """The server process that holds the session, as HOST:PID."""
        return self._exchange.opened.worker

    @property
    def resumed(self) -> Resume:
        """How much of the session came back when it was last opened or reconnected."""
        return self._exchange.resumed

    @property
    def resumed_targets(self) -> Mapping[str, Target]:
        """The targets that the session had at that moment."""
        return read_targets(self._exchange.opened.targets)

    @property
    def next_frame_id(self) -> int:
        """The id that the next frame sent will get. Ids count up by one."""
        return self._exchange.next_frame_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    def _open(self) -> Steps[None]:
        return self._exchange.open()

    def _add(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
    ) -> Steps[Receipt]:
        """Start a target on the next frame sent, or `at` the id of a recent frame.

        `at_time` names the frame by its capture time instead. `drawn_on` is the (width, height) of
        the picture that the box was drawn on, if that was scaled from the frame.
        """
        command = self._box_command(target_id, at, at_time)
        messages.place_box(command.add, box, drawn_on)
        return self._command(command)

    def _correct(
        self,
        target_id: str,
        box: BoxLike,
        *,
        at: SupportsIndex | None = None,
        at_time: float | None = None,
        drawn_on: SizeLike | None = None,
        forget: bool = False,
    ) -> Steps[Receipt]:
        """Move a target to a box, given as for `add`. With `forget`, it is learned anew."""
        command = self._box_command(target_id, at, at_time)
        messages.place_box(command.correct, box, drawn_on)
        command.correct.forget_appearance = bool(forget)
        return self._command(command)

    def _remove(self, target_id: str) -> Steps[Receipt]:
        """Drop a target."""
        command = messages.command_message(target_id)
        command.remove.SetInParent()
        return self._command(command)

    def _track(self, frame: FrameLike, *, time: float | None = None) -> Steps[Reply]:
        """Send one frame, captured at `time` seconds, and wait for its reply.

        Raises for a bad frame, or a pending box that has failed. The session stays usable.
        """
        exchange = self._exchange
        if not isinstance(frame, Frame):
            frame = Frame(frame, time)
        elif time is not None:
            frame = replace(frame, time=time)
        if frame.decode_only:
            raise InvalidFrameError("a decode-only packet gets no reply; send it with `stream`")
        replies: list[Reply] = []
        if not exchange.held:
            yield from exchange.send_frame(frame, replies.append)
            yield from exchange.wait(lambda: bool(replies or exchange.held))
        if not replies:
            raise InvalidFrameError(
                "this video has B-frames, so a reply waits for later packets; use `stream`"
            )
        reply = replies[0]
        for error in filter(None, (reply.error, *reply.failed_commands)):
            error.reply = reply
            raise error
        return reply

    def _close(self) -> Steps[None]:
        """End the session and delete it from the server."""
        return self._leave(keep=False)

    def _detach(self) -> Steps[None]:
        """Let go of the session, which can be resumed by its id until it expires."""
        return self._leave(keep=True)

    def _exit(self, interrupted: bool) -> Steps[None]:
        # Whoever named a session may come back for it after a failure or a restart.
        return self._leave(keep=interrupted and self._named)

    def _pipeline(self, frames: object, window: int | None) -> Pipeline:
        if isinstance(frames, str | bytes) or not (
            isinstance(frames, Iterable) or hasattr(frames, "__aiter__")
        ):
            raise InvalidFrameError("`stream` takes an iterable of frames; for one, use `track`")
        return Pipeline(self._exchange, window, self._wake)

    def _box_command(
        self, target_id: str, at: SupportsIndex | None, at_time: float | None
    ) -> pb.Command:
        # An older server would pass over the time, and put the box on the next frame.
        if at_time is not None and not self._exchange.opened.limits.takes_capture_times:
            raise InvalidRequestError("this server is too old for `at_time`; use `at`")
        return messages.command_message(target_id, at, at_time)

    def _command(self, command: pb.Command) -> Steps[Receipt]:
        result = yield from self._exchange.command(command)
        if result.HasField("error"):
            raise from_result(result.error, result.target_id)
        return Receipt(result.durable, result.pending)

    def _leave(self, keep: bool) -> Steps[None]:
        connection = self._exchange.connection
        if connection.opened is None:
            connection.stop()
        connection.leave(keep)
        deadline = time.monotonic() + _LEAVING_SECONDS
        try:
            while connection.failure is None and time.monotonic() < deadline:
                if not connection.connected and connection.broken_since is not None:
                    last_try = connection.broken_since + _LEAVING_WHILE_BROKEN_SECONDS
                    if keep or time.monotonic() > last_try:
                        break
                yield 0.2
        finally:
            connection.stop()
