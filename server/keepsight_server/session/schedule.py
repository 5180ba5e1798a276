"""Finds the frame that each box means, and holds the box until that frame's turn."""

from collections.abc import Callable, Sequence

from ..errors import frame_not_available
from ..media.frames import EncodedFrame
from ..media.source import FrameSource
from .pending import Command, CommandState, PendingCommand
from .results import CommandResult
from .timeline import MAX_PAUSE_US, FrameStamp, Timeline

# How many frames with no picture a box is carried over, if it names its frame and if it does not.
_MAX_BAD_FRAMES_NAMED = 5
_MAX_BAD_FRAMES_UNNAMED = 300


class CommandSchedule:
    """The boxes and detections that wait for a frame to be tracked, in the order sent."""

    def __init__(
        self,
        source: FrameSource,
        timeline: Timeline,
        report_failure: Callable[[CommandResult], None],
    ) -> None:
        self._source = source
        self._timeline = timeline
        self._report_failure = report_failure
        self._pending: list[PendingCommand] = []

    @property
    def pending(self) -> Sequence[PendingCommand]:
        return self._pending

    @property
    def due(self) -> list[PendingCommand]:
        return [each for each in self._pending if each.state is CommandState.DUE]

    @property
    def needs_pictures(self) -> bool:
        """Whether a frame that has arrived may be the one that a box means."""
        return any(each.state is not CommandState.AWAITING_FRAME for each in self._pending)

    def locate(self, command: Command, next_frame_id: int) -> PendingCommand:
        """Gives a command its first state. Raises a Refusal if its frame is out of reach."""
        if command.at_frame_id is not None:
            return self._locate_by_id(command, command.at_frame_id, next_frame_id)
        if command.at_time_us is not None:
            return self._locate_by_time(command, command.at_time_us, next_frame_id)
        return PendingCommand(command, CommandState.AWAITING_FRAME, next_frame_id)

    def add(self, pending: PendingCommand) -> None:
        self._pending.append(pending)

    def pin(self, target_id: str) -> None:
        for pending in self._pending:
            if pending.target_id == target_id:
                pending.pin()

    def cancel(self, target_id: str) -> None:
        self._pending = [each for each in self._pending if each.target_id != target_id]

    def on_frame_arrived(self, frame_id: int) -> None:
        for pending in list(self._pending):
            if pending.state is not CommandState.AWAITING_FRAME or pending.frame_id > frame_id:
                continue
            if pending.frame_id == frame_id or not pending.command.names_frame:
                pending.mark_arrived(frame_id)
            elif pending.command.detects and (stamp := self._timeline.estimate(pending.frame_id)):
                pending.mark_late(stamp)
            else:
                self._fail(pending, f"frame {pending.frame_id} was lost in a resume, or never sent")

    def on_frame_ready(self, frame: EncodedFrame) -> bool:
        """Makes the commands due that mean this frame. Returns whether there are any."""
        any_meant = False
        for pending in list(self._pending):
            if pending.state is CommandState.AWAITING_TIME:
                meant = self._is_at_time(pending, frame)
            else:
                arrived = pending.state is CommandState.FRAME_ARRIVED
                meant = arrived and pending.frame_id == frame.frame_id
            if meant:
                pending.mark_due(frame.frame_id)
                any_meant = True
        return any_meant

    def on_bad_frame(self) -> None:
        """A frame had no picture. The commands that are due wait for the next, but not for ever."""
        for pending in self.due:
            named = pending.command.names_frame
            limit = _MAX_BAD_FRAMES_NAMED if named else _MAX_BAD_FRAMES_UNNAMED
            if pending.count_bad_frame() > limit:
                self._fail(pending, f"the box's frame and the {limit} after it gave no picture")

    def take_due(self) -> list[PendingCommand]:
        if not self._pending:
            return []
        due = self.due
        self._pending = [each for each in self._pending if each.state is not CommandState.DUE]
        return due

    def _locate_by_id(self, command: Command, frame_id: int, next_frame_id: int) -> PendingCommand:
        if stamp := self._timeline.find(frame_id):
            return _late(command, stamp)
        if frame_id in self._source.held_ids:
            return PendingCommand(command, CommandState.FRAME_ARRIVED, frame_id)
        if frame_id < next_frame_id:
            if command.detects and (stamp := self._timeline.estimate(frame_id)):
                return _late(command, stamp)
            raise self._timeline.out_of_reach(f"frame {frame_id}")
        return PendingCommand(command, CommandState.AWAITING_FRAME, frame_id)

    def _locate_by_time(self, command: Command, time_us: int, next_frame_id: int) -> PendingCommand:
        if stamp := self._timeline.nearest(time_us):
            return _late(command, stamp)
        if command.detects and (stamp := self._timeline.estimate_by_time(time_us)):
            return _late(command, stamp)
        if newest := self._timeline.newest:
            if newest.time_us is None:
                problem = "the frames have no capture times; name the frame by its id"
                raise frame_not_available(problem)
            if not self._timeline.is_ahead(time_us):
                time = f"time {time_us / 1e6:f} s (the newest is {newest.time_us / 1e6:f} s)"
                raise self._timeline.out_of_reach(time)
        return PendingCommand(command, CommandState.AWAITING_TIME, next_frame_id)

    def _is_at_time(self, pending: PendingCommand, frame: EncodedFrame) -> bool:
        """Also fails the command if the frames have passed its time by, or will never reach it."""
        time_us = pending.command.at_time_us
        assert time_us is not None
        ahead_us = None if frame.time_us is None else time_us - frame.time_us
        if ahead_us is not None and -self._timeline.tolerance_us <= ahead_us <= MAX_PAUSE_US:
            return ahead_us <= self._timeline.half_interval_us
        may_be_misstamped = ahead_us is not None and abs(ahead_us) > MAX_PAUSE_US
        if not may_be_misstamped or pending.count_bad_frame() > _MAX_BAD_FRAMES_NAMED:
            self._fail(pending, f"no frame was captured near time {time_us / 1e6:f} s")
        return False

    def _fail(self, pending: PendingCommand, cause: str) -> None:
        self._pending.remove(pending)
        self._report_failure(pending.failed(frame_not_available(cause)))


def _late(command: Command, drawn_at: FrameStamp) -> PendingCommand:
    """Late detections need no catching up: they are matched against the targets' past boxes."""
    state = CommandState.DUE if command.detects else CommandState.CATCHING_UP
    return PendingCommand(command, state, drawn_at.frame_id, drawn_at)
