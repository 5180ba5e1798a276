"""Pairs each frame and command with its one answer. It does no I/O itself.

Whatever has to wait is a generator of `Steps`: it yields the longest that its driver may sleep,
and is resumed after that or as soon as the transport is woken.
"""

import copy
import dataclasses
import logging
import time
from collections.abc import Callable, Generator, Sized
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.connection import Connection, Transport, closed_error
from keepsight_client.errors import DeadlineError, InvalidFrameError, KeepsightError, from_result
from keepsight_client.frames import Frame, frame_request
from keepsight_client.journal import Journal, lost_command
from keepsight_client.ledger import Key, Packet
from keepsight_client.results import Reply, Resume, read_reply, read_resume

T = TypeVar("T")
Steps: TypeAlias = Generator[float, None, T]

_log = logging.getLogger("keepsight_client")

_FLUSH = pb.TrackRequest(flush=pb.Flush()).SerializeToString()
_VIDEO_CODECS = (pb.CODEC_H264, pb.CODEC_H265)
_GOOD_OUTCOMES = (pb.FRAME_OUTCOME_TRACKED, pb.FRAME_OUTCOME_NO_TARGETS)
_LONGEST_SLEEP_SECONDS = 1.0


@dataclass(frozen=True)
class Timeouts:
    """How long a call may wait, in seconds."""

    answer: float
    connect: float
    reconnect: float


class Exchange:
    """Numbers what is sent, and hands each answer to whoever asked for it."""

    def __init__(
        self, transport: Transport, address: str, request: pb.Open, timeouts: Timeouts
    ) -> None:
        patience = max(timeouts.connect, timeouts.reconnect)
        self.connection = Connection(transport, address, request, patience, self._receive)
        self.opened = pb.Opened()
        self.resumed = Resume.CREATED
        self.next_frame_id = 0
        self.held = 0
        """How many replies the server's video decoder may hold back."""
        self.gap_ahead = False
        """A frame was read from its source and never sent."""
        self._timeouts = timeouts
        self._last_command_id = 0
        self._frames: dict[int, Callable[[Reply], None]] = {}
        self._commands: dict[int, Callable[[pb.CommandResult], None]] = {}
        self._journal = Journal()
        self._repairs: dict[int, pb.Command] = {}
        self._lost_commands: list[KeepsightError] = []
        """To be reported with the next reply."""
        self._flushes: list[Key] = []
        self._last_answer_time = 0.0

    @property
    def video(self) -> bool:
        return self.opened.settings.codec in _VIDEO_CODECS

    def open(self) -> Steps[None]:
        try:
            yield from self.wait(lambda: self.connection.connected)
        except BaseException:
            self.connection.stop()
            raise

    def send_frame(self, frame: Frame, deliver: Callable[[Reply], None]) -> Steps[None]:
        """Send a frame once the server has room. Its reply goes to `deliver`."""
        yield from self._wait_to_send(self._frames)
        limits = self.opened.limits
        if self.gap_ahead:
            frame = dataclasses.replace(frame, gap=True)
        frame_id, video = self.next_frame_id, self.video
        request = frame_request(frame, frame_id, video)
        message = request.SerializeToString()
        self.gap_ahead = len(message) > limits.max_message_bytes
        if self.gap_ahead:
            # It would end the stream. An empty frame takes its place, so replies keep their order.
            deliver = _refusing_size(deliver, len(message), limits.max_message_bytes)
            request.frame.ClearField("payload")
            message, video = request.SerializeToString(), False
        self.next_frame_id += 1
        packet = None
        if video:
            packet = Packet(bool(frame.keyframe), request.frame.packet.presentation_time_us / 1e6)
        self.connection.ledger.record(("frame", frame_id), message, packet)
        if frame.decode_only:
            self.connection.ledger.settle(("frame", frame_id))
        else:
            self._frames[frame_id] = deliver
        self.connection.send(message)

    def command(self, command: pb.Command) -> Steps[pb.CommandResult]:
        """Send a command and wait for its result."""
        yield from self._wait_to_send(self._commands)
        self._last_command_id += 1
        command.command_id = self._last_command_id
        results: list[pb.CommandResult] = []
        next_frame_id = self.next_frame_id

        def deliver(result: pb.CommandResult) -> None:
            if not result.HasField("error"):
                self._journal.record(command, next_frame_id)
            results.append(result)

        self._commands[command.command_id] = deliver
        message = pb.TrackRequest(command=command).SerializeToString()
        self.connection.ledger.record(("command", command.command_id), message)
        self.connection.send(message)
        yield from self.wait(lambda: bool(results))
        return results[0]

    def flush(self) -> None:
        """Ask for the replies that the video decoder holds back."""
        if self.video and self._frames:
            key: Key = ("flush", self.next_frame_id)
            self._flushes.append(key)
            self.connection.ledger.record(key, _FLUSH)
            self.connection.send(_FLUSH)

    def wait(
        self, done: Callable[[], bool], owed: Callable[[], bool] = lambda: True
    ) -> Steps[None]:
        """Wait until `done`. The timeouts run only while the server `owed` us something."""
        started = time.monotonic()
        while not done():
            if self.connection.failure is not None:
                raise copy.copy(self.connection.failure)
            now = time.monotonic()
            if not owed():
                started = now
                yield _LONGEST_SLEEP_SECONDS
                continue
            yield min(self._time_left(started, now), _LONGEST_SLEEP_SECONDS)

    def _wait_to_send(self, unanswered: Sized) -> Steps[None]:
        connection = self.connection
        yield from self.wait(
            lambda: (
                connection.failure is None and len(unanswered) < self.opened.limits.max_in_flight
            )
        )
        if connection.leaving:
            raise closed_error()

    def _time_left(self, started: float, now: float) -> float:
        connection, timeouts = self.connection, self._timeouts
        if connection.broken_since is None and connection.connected:
            left = max(started, self._last_answer_time) + timeouts.answer - now
            if left <= 0:
                raise DeadlineError(
                    f"no answer in {timeouts.answer:g} s; check the server's load, or raise the "
                    "timeout. What was sent may still take effect"
                )
            return left
        patience = timeouts.reconnect if connection.opened else timeouts.connect
        left = max(started, self._last_answer_time, connection.broken_since or 0.0) + patience - now
        if left <= 0:
            raise copy.copy(connection.trouble)
        connection.ensure_dialling()
        return left

    def _receive(self, response: pb.TrackResponse) -> None:
        match response.WhichOneof("kind"):
            case "frame_result":
                self._frame_answered(response.frame_result)
            case "command_result":
                self._command_answered(response.command_result)
            case "held":
                self.held = max(self.held, response.held.frame_count)
            case "opened":
                self._adopt(response.opened)
                if len(self._frames) > self.held or self._commands:
                    return
            case "error":
                _log.warning("the server refused a message: %s", from_result(response.error))
        self._last_answer_time = time.monotonic()
        self.connection.mark_healthy()

    def _adopt(self, opened: pb.Opened) -> None:
        self.opened, self.resumed = opened, read_resume(opened)
        if opened.HasField("last_frame_id"):
            self.next_frame_id = max(self.next_frame_id, opened.last_frame_id + 1)
        self._last_command_id = max(self._last_command_id, opened.last_command_id)
        self._repairs.clear()
        for repair in self._journal.repairs(opened, self.connection.last_result, self._frames):
            if self.resumed is Resume.EXACT:
                self.resumed = Resume.FROM_SNAPSHOT
            if isinstance(repair, KeepsightError):
                self._lost_commands.append(repair)
            else:
                self._repairs[repair.command_id] = repair
                self.connection.send(pb.TrackRequest(command=repair).SerializeToString())

    def _frame_answered(self, result: pb.FrameResult) -> None:
        deliver = self._frames.pop(result.frame_id, None)
        if deliver is None:
            return
        ledger = self.connection.ledger
        ledger.settle(("frame", result.frame_id))
        while self._flushes and self._flushes[0][1] <= next(iter(self._frames), self.next_frame_id):
            ledger.settle(self._flushes.pop(0))
        if result.outcome in _GOOD_OUTCOMES:
            self.connection.last_result = result
        reply = read_reply(result)
        if self._lost_commands:
            failed, self._lost_commands = (*self._lost_commands, *reply.failed_commands), []
            reply = dataclasses.replace(reply, failed_commands=failed)
        deliver(reply)

    def _command_answered(self, result: pb.CommandResult) -> None:
        if deliver := self._commands.pop(result.command_id, None):
            self.connection.ledger.settle(("command", result.command_id))
            deliver(result)
        elif (repair := self._repairs.pop(result.command_id, None)) and result.HasField("error"):
            self._journal.forget(repair)
            self._lost_commands.append(lost_command(repair.target_id, result.error.message))


def _refusing_size(
    deliver: Callable[[Reply], None], size: int, limit: int
) -> Callable[[Reply], None]:
    error: KeepsightError = InvalidFrameError(
        f"the frame is {size} bytes and the server takes {limit}; send it as a JPEG, or smaller"
    )
    error.reason = "FRAME_TOO_LARGE"
    return lambda reply: deliver(dataclasses.replace(reply, error=error))
