"""Numbers a session's frames and commands, and pairs each with its one answer."""

import dataclasses
import logging
from collections.abc import Callable, Iterable
from typing import SupportsIndex

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import InvalidDetectionError, InvalidFrameError, InvalidRequestError
from keepsight_client.frames import Detection, Frame, FrameLike
from keepsight_client.results import Receipt, Reply, Resume
from keepsight_client.streaming.command_log import CommandLog
from keepsight_client.streaming.connection import Connection, Steps, Timeouts, Transport
from keepsight_client.streaming.resend_buffer import MessageKey, ResendBuffer
from keepsight_client.wire.detections import detections_message
from keepsight_client.wire.frames import frame_request
from keepsight_client.wire.requests import detect_command
from keepsight_client.wire.responses import read_receipt, read_reply, read_resume
from keepsight_client.wire.statuses import error_from_result

type ReplyCallback = Callable[[Reply], None]

_log = logging.getLogger("keepsight_client")

_FLUSH = pb.TrackRequest(flush=pb.Flush()).SerializeToString()
_VIDEO_CODECS = (pb.CODEC_H264, pb.CODEC_H265)
# Only results with these outcomes say where the targets are, so only they can seed a resume.
_RESUMABLE_OUTCOMES = (pb.FRAME_OUTCOME_TRACKED, pb.FRAME_OUTCOME_NO_TARGETS)


class SessionProtocol:
    """The client's side of one session. `Session` and `AsyncSession` run its operations."""

    def __init__(
        self, transport: Transport, address: str, request: pb.Open, timeouts: Timeouts
    ) -> None:
        self.connection = Connection(transport, self, address, request, timeouts)
        self.opened = pb.Opened()
        """The server's latest `Opened`. Until the first, its limits allow nothing to be sent."""
        self.resumed = Resume.CREATED
        self.next_frame_id = 0
        self.reorder_depth = 0
        """How many replies the server's video decoder may hold back, as it does for B-frames."""
        self._is_video = False
        self._gap_before_next_frame = False
        self._last_command_id = 0
        self._last_result: pb.FrameResult | None = None
        self._unanswered_frames: dict[int, ReplyCallback] = {}
        self._unanswered_commands: dict[int, Callable[[pb.CommandResult], None]] = {}
        self._unanswered_flushes: list[MessageKey] = []
        self._resend_buffer = ResendBuffer()
        self._command_log = CommandLog()

    def track(
        self, item: FrameLike, time: float | None, detections: Iterable[Detection] | None
    ) -> Steps[Reply]:
        """Send one frame and wait for its reply. Raises the first error that the reply holds."""
        if not isinstance(item, Frame):
            frame = Frame(item, time, detections=detections)
        else:
            frame = item if time is None else dataclasses.replace(item, time=time)
            if detections is not None:
                frame = dataclasses.replace(frame, detections=detections)
        if frame.decode_only:
            raise InvalidFrameError("a decode-only packet gets no reply; send it with `stream`")
        replies: list[Reply] = []
        if not self.reorder_depth:
            yield from self.send_frame(frame, replies.append)
            yield from self.connection.wait(lambda: bool(replies or self.reorder_depth))
        if not replies:
            raise InvalidFrameError(
                "this video has B-frames, so a reply waits for later packets; use `stream`"
            )
        reply = replies[0]
        for error in filter(None, (reply.error, *reply.failed_commands)):
            error.reply = reply
            raise error
        return reply

    def send_frame(self, frame: Frame, on_reply: ReplyCallback) -> Steps[None]:
        """Send a frame once the server has room for it, without waiting for its reply."""
        yield from self.connection.wait_to_send(
            lambda: len(self._unanswered_frames) < self.opened.limits.max_in_flight
        )
        if self._gap_before_next_frame:
            frame = dataclasses.replace(frame, gap=True)
        frame_id, max_bytes = self.next_frame_id, self.opened.limits.max_message_bytes
        request = frame_request(frame, frame_id, self._is_video)
        if frame.detections is not None:
            try:
                batch = detections_message(frame.detections, self._max_detections("detections"))
                request.frame.detections.CopyFrom(batch)
            except InvalidDetectionError as error:  # the frame is tracked without them
                on_reply = _with_failure(on_reply, error.with_traceback(None))
        message = request.SerializeToString()
        self._gap_before_next_frame = too_large = len(message) > max_bytes
        if too_large:
            # It would end the stream. An empty frame takes its place, so replies keep their order.
            on_reply = _failing_as_too_large(on_reply, len(message), max_bytes)
            request.frame.ClearField("payload")
            message = request.SerializeToString()
        self.next_frame_id += 1
        key: MessageKey = ("frame", frame_id)
        packet = request.frame.packet if self._is_video and not too_large else None
        self._resend_buffer.add(key, message, packet)
        if frame.decode_only:
            self._resend_buffer.acknowledge(key)
        else:
            self._unanswered_frames[frame_id] = on_reply
        self.connection.send(message)

    def detect(
        self, detections: Iterable[Detection], at: SupportsIndex | None, at_time: float | None
    ) -> Steps[Receipt]:
        yield from self.connection.wait_to_send(lambda: self.opened.limits.max_in_flight > 0)
        max_count = self._max_detections("detections")
        return (yield from self.command(detect_command(detections, at, at_time, max_count)))

    def command(self, command: pb.Command) -> Steps[Receipt]:
        """Send a command and wait for its result. Raises if the server refuses it."""
        yield from self.connection.wait_to_send(
            lambda: len(self._unanswered_commands) < self.opened.limits.max_in_flight
        )
        # An older server would ignore the time, and put the box on the next frame.
        if command.HasField("at_time_us") and not self.opened.limits.takes_capture_times:
            raise InvalidRequestError("this server is too old for `at_time`; use `at`")
        if command.HasField("pin") or command.add.label:
            self._max_detections("`pin` and `label`")
        self._last_command_id += 1
        command.command_id = self._last_command_id
        results: list[pb.CommandResult] = []
        next_frame_id = self.next_frame_id

        # The log is written here, since a result may still come after its caller has timed out.
        def on_result(result: pb.CommandResult) -> None:
            if not result.HasField("error"):
                self._command_log.add(command, next_frame_id)
            results.append(result)

        self._unanswered_commands[command.command_id] = on_result
        message = pb.TrackRequest(command=command).SerializeToString()
        self._resend_buffer.add(("command", command.command_id), message)
        self.connection.send(message)
        yield from self.connection.wait(lambda: bool(results))
        return read_receipt(results[0])

    def flush(self) -> None:
        """Ask for the replies that the video decoder holds back."""
        if self._is_video and self._unanswered_frames:
            key: MessageKey = ("flush", self.next_frame_id)
            self._unanswered_flushes.append(key)
            self._resend_buffer.add(key, _FLUSH)
            self.connection.send(_FLUSH)

    def mark_gap(self) -> None:
        """Tell the server, with the next frame, that a frame before it was never sent."""
        self._gap_before_next_frame = True

    def fill_open(self, request: pb.Open) -> None:
        request.keyframe_lost = self._resend_buffer.keyframe_lost
        if self._last_result is not None:
            request.last_result.CopyFrom(self._last_result)

    def on_response(self, kind: str | None, response: pb.TrackResponse) -> None:
        match kind:
            case "frame_result":
                self._on_frame_result(response.frame_result)
            case "command_result":
                self._on_command_result(response.command_result)
            case "held":
                self.reorder_depth = max(self.reorder_depth, response.held.frame_count)
            case "opened":
                self._on_opened(response.opened)
                # What was resent may break the stream again, so only an answer ends the outage.
                if len(self._unanswered_frames) > self.reorder_depth or self._unanswered_commands:
                    return
            case "error":
                _log.warning("the server refused a message: %s", error_from_result(response.error))
        self.connection.mark_healthy()

    def on_stopped(self) -> None:
        self._resend_buffer = ResendBuffer()

    def _max_detections(self, wanted_for: str) -> int:
        """Raises for an older server, which would drop the fields that it does not know."""
        if not self.opened.limits.max_detections:
            raise InvalidRequestError(f"this server is too old for {wanted_for}; upgrade it")
        return self.opened.limits.max_detections

    def _on_opened(self, opened: pb.Opened) -> None:
        self.opened, self.resumed = opened, read_resume(opened)
        self._is_video = opened.settings.codec in _VIDEO_CODECS
        self._resend_buffer.set_history(opened.limits.history_seconds)
        if opened.HasField("last_frame_id"):
            self.next_frame_id = max(self.next_frame_id, opened.last_frame_id + 1)
        self._last_command_id = max(self._last_command_id, opened.last_command_id)

        recovery = self._command_log.recover(opened, self._last_result, self._unanswered_frames)
        if (recovery.commands or recovery.errors) and self.resumed is Resume.EXACT:
            self.resumed = Resume.FROM_SNAPSHOT
        # Command ids have to rise, so the lost commands go ahead of the unanswered ones.
        for command in recovery.commands:
            self.connection.send(pb.TrackRequest(command=command).SerializeToString())
        for message in self._resend_buffer.messages():
            self.connection.send(message)

    def _on_frame_result(self, result: pb.FrameResult) -> None:
        on_reply = self._unanswered_frames.pop(result.frame_id, None)
        if on_reply is None:
            return
        self._resend_buffer.acknowledge(("frame", result.frame_id))
        if self._unanswered_flushes:
            self._acknowledge_flushes()
        if result.outcome in _RESUMABLE_OUTCOMES:
            self._last_result = result
        reply = read_reply(result)
        for failed in result.failed_commands:
            self._command_log.discard(failed.command_id)
        if self._command_log.unreported_errors:
            errors = (*self._command_log.take_errors(), *reply.failed_commands)
            reply = dataclasses.replace(reply, failed_commands=errors)
        on_reply(reply)

    def _acknowledge_flushes(self) -> None:
        """A flush has no answer of its own. It is done once the frames before it are answered."""
        first_unanswered_id = next(iter(self._unanswered_frames), self.next_frame_id)
        flushes = self._unanswered_flushes
        while flushes and flushes[0][1] <= first_unanswered_id:
            self._resend_buffer.acknowledge(flushes.pop(0))

    def _on_command_result(self, result: pb.CommandResult) -> None:
        if on_result := self._unanswered_commands.pop(result.command_id, None):
            self._resend_buffer.acknowledge(("command", result.command_id))
            on_result(result)
        else:
            self._command_log.on_resent_result(result)


def _with_failure(on_reply: ReplyCallback, error: InvalidDetectionError) -> ReplyCallback:
    """Wrap a callback, so that detections refused here are reported as the server's would be."""
    return lambda reply: on_reply(
        dataclasses.replace(reply, failed_commands=(*reply.failed_commands, error))
    )


def _failing_as_too_large(on_reply: ReplyCallback, size: int, limit: int) -> ReplyCallback:
    """Wrap a callback, so that the reply to an empty placeholder frame names the real cause."""
    error = InvalidFrameError(
        f"the frame is {size} bytes and the server takes {limit}; send it as a JPEG, or smaller"
    )
    error.reason = "FRAME_TOO_LARGE"
    return lambda reply: on_reply(dataclasses.replace(reply, error=error))
