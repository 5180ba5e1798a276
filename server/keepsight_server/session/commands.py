"""Add, correct and remove: checked at once, and applied to the frame that they mean."""

from collections.abc import Callable
from dataclasses import replace

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame, InvalidBoxError, Result

from ..errors import Refusal
from ..limits import MAX_IN_FLIGHT, check_name
from ..media.decoding import MAX_SIDE
from ..media.frames import Incoming, Size
from ..media.source import Source
from ..telemetry import metrics
from .late import LateBoxes
from .recent import Recent
from .targets import Targets
from .timeline import Moment, Timeline
from .waiting import Waiting, describe, frame_not_available, unknown_target

_WAITING_PER_TARGET = 4
# How many frames with no picture a box is carried over, if it names its frame and if it does not.
_MAX_BAD_FRAMES_NAMED = 5
_MAX_BAD_FRAMES_UNNAMED = 300
_MAX_AHEAD_US = 10_000_000  # a capture time further ahead is taken to be on another clock
_NEW_TARGET_BYTES = 4 << 20


class Commands:
    def __init__(
        self,
        targets: Targets,
        source: Source,
        timeline: Timeline,
        max_targets: int,
        meter: metrics.Meter,
        reserve_memory: Callable[[int], bool],
    ) -> None:
        self.waiting: list[Waiting] = []
        """Those whose frame has not been tracked yet."""
        self.failures: list[pb.CommandResult] = []
        """Pending commands that have failed. The next frame's result reports them."""
        self.late = LateBoxes(targets, source, timeline, self.failures)
        self.results: Recent[pb.CommandResult] = Recent()
        self.last_id = 0
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._max_targets = max_targets
        self._meter = meter
        self._reserve_memory = reserve_memory

    @property
    def memory_bytes(self) -> int:
        """What pending commands hold, or are about to. Any thread may read it."""
        add_count = sum(each.adds for each in self.waiting) + len(self.late.queue)
        return add_count * _NEW_TARGET_BYTES + self.late.memory_bytes

    def handle(
        self, command: pb.Command, next_frame_id: int, size: Size | None
    ) -> pb.CommandResult:
        """Answers a command. `size` is that of the last picture, if there has been one."""
        cached = self.results.get(command.command_id)
        if cached is not None and cached.target_id in ("", command.target_id):
            return cached
        result = pb.CommandResult(command_id=command.command_id)
        try:
            check_name("the target id", command.target_id)
            result.target_id = command.target_id
            result.pending = self._accept(command, next_frame_id, size)
        except (Refusal, InvalidBoxError) as error:
            result.error.CopyFrom(describe(error))
        self._meter.add(metrics.COMMANDS, "refused" if result.HasField("error") else "accepted")
        if command.command_id > self.last_id:
            self.last_id = command.command_id
            self.results.keep(command.command_id, result)
        return result

    def bind(self, frame_id: int) -> None:
        """A frame has arrived: the commands that were waiting for it now mean it."""
        for waiting in list(self.waiting):
            if waiting.bound or waiting.due or waiting.awaits_time or waiting.frame_id > frame_id:
                continue
            if waiting.names_frame and waiting.frame_id != frame_id:
                self._fail(waiting, f"frame {waiting.frame_id} was lost in a resume, or never sent")
            else:
                waiting.frame_id, waiting.bound = frame_id, True

    def reach(self, frame: Incoming) -> bool:
        """A frame's turn has come. Returns whether a command means this very frame."""
        reached = [each for each in list(self.waiting) if self._means(each, frame)]
        for waiting in reached:
            waiting.frame_id, waiting.due = frame.frame_id, True
        return bool(reached)

    def miss(self) -> None:
        """A frame had no picture. The commands that are due wait for the next, but not for ever."""
        for waiting in [each for each in self.waiting if each.due]:
            waiting.bad_frame_count += 1
            limit = _MAX_BAD_FRAMES_NAMED if waiting.names_frame else _MAX_BAD_FRAMES_UNNAMED
            if waiting.bad_frame_count > limit:
                self._fail(waiting, f"the box's frame and the {limit} after it gave no picture")

    def apply(self, picture: Frame, moment: Moment, results: dict[str, Result]) -> None:
        """Applies what is due, after the update that gave `results`."""
        due = self.late.offsets + [waiting for waiting in self.waiting if waiting.due]
        self.late.offsets = []
        self.waiting = [waiting for waiting in self.waiting if not waiting.due]
        for waiting in due:
            try:
                result = self._apply(waiting, picture, moment)
            except (Refusal, InvalidBoxError) as error:
                self.failures.append(waiting.failure(error))
                continue
            if (tracked := results.get(waiting.target_id)) and tracked.found_again:
                result = replace(result, found_again=True)
            results[waiting.target_id] = result

    def save(self, record: stored.Record) -> None:
        self.late.save(record)
        record.waiting.extend(waiting.to_message() for waiting in self.waiting)
        record.last_command_id = self.last_id
        record.command_results.extend(self.results.values())
        record.failed_commands.extend(self.failures)

    def restore(self, record: stored.Record, pending: list[Waiting]) -> None:
        self.last_id = record.last_command_id
        for result in record.command_results:
            self.results.keep(result.command_id, result)
        self.failures.extend(record.failed_commands)
        for waiting in pending:
            if waiting.drawn_at:
                self.late.restore(waiting)
            else:
                self.waiting.append(waiting)

    def _apply(self, waiting: Waiting, picture: Frame, moment: Moment) -> Result:
        target_id, box = waiting.target_id, waiting.box_on(moment.size)
        catching_up = any(each.waiting.target_id == target_id for each in self.late.queue)
        at = waiting.drawn_at.seconds if waiting.drawn_at else None
        startable = waiting.adds or catching_up or target_id in self._targets.notes
        if not (startable if at is None else target_id in self._targets.group):
            raise unknown_target(target_id)
        if at is None and catching_up:
            self.late.cancel(target_id)  # this box is newer than any that is catching up
        if at is None and (waiting.adds or target_id not in self._targets.group):
            return self._targets.add(target_id, picture, box, moment)
        return self._targets.correct(target_id, picture, box, moment, at, waiting.learns)

    def _accept(self, command: pb.Command, next_frame_id: int, size: Size | None) -> bool:
        """Carries a command out, or leaves it pending and returns True."""
        self._check(command)
        if command.HasField("remove"):
            self._remove(command.target_id)
            return False
        waiting = Waiting(command, next_frame_id)
        if command.HasField("at_frame_id"):
            self._aim_at_frame(waiting, next_frame_id)
        elif command.HasField("at_time_us"):
            self._aim_at_time(waiting)
        if waiting.drawn_at:
            waiting.frame_id = waiting.drawn_at.frame_id
            return self.late.accept(waiting)
        waiting.box_on(size or (MAX_SIDE, MAX_SIDE))
        self.waiting.append(waiting)
        return True

    def _check(self, command: pb.Command) -> None:
        target_id, action = command.target_id, command.WhichOneof("action")
        if 0 < command.command_id <= self.last_id:
            message = f"command ids must rise, but {command.command_id} came after {self.last_id}"
            raise Refusal(pb.ERROR_REASON_OUT_OF_ORDER, message)
        if not target_id or action is None:
            message = "a command needs a target id and one of add, correct and remove"
            raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, message)
        if command.HasField("at_frame_id") and command.HasField("at_time_us"):
            message = "a command names its frame by id or by time, not by both"
            raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, message)
        pending = self.waiting + self.late.pending
        known = {*self._targets.notes, *(each.waiting.target_id for each in self.late.queue)}
        known.update(each.target_id for each in self.waiting if each.adds)
        if action != "add" and target_id not in known:
            raise unknown_target(target_id)
        if action == "add" and target_id in known:
            message = f"there is already a target {target_id!r}; correct it, or remove it first"
            raise Refusal(pb.ERROR_REASON_DUPLICATE_TARGET, message)
        if action == "add" and len(known) >= self._max_targets:
            message = f"the session has its limit of {self._max_targets} targets; remove one"
            raise Refusal(pb.ERROR_REASON_TOO_MANY_TARGETS, message)
        most_waiting = MAX_IN_FLIGHT + _WAITING_PER_TARGET * self._max_targets
        if action != "remove" and len(pending) + len(self.failures) >= most_waiting:
            message = f"{most_waiting} commands are waiting already; send a frame"
            raise Refusal(pb.ERROR_REASON_TOO_MANY_TARGETS, message)
        if action == "add" and not self._reserve_memory(_NEW_TARGET_BYTES):
            message = "the worker has no memory left for another target"
            raise Refusal(pb.ERROR_REASON_TOO_MANY_TARGETS, message)

    def _remove(self, target_id: str) -> None:
        self.waiting = [each for each in self.waiting if each.target_id != target_id]
        self.late.cancel(target_id)
        self._targets.remove(target_id)

    def _aim_at_frame(self, waiting: Waiting, next_frame_id: int) -> None:
        at = waiting.frame_id = waiting.command.at_frame_id
        waiting.drawn_at = self._timeline.find(at)
        waiting.bound = at in self._source.held
        if not (waiting.drawn_at or waiting.bound or at >= next_frame_id):
            raise self._out_of_reach(f"frame {at}")

    def _aim_at_time(self, waiting: Waiting) -> None:
        at, moments = waiting.command.at_time_us, self._timeline.moments
        waiting.drawn_at = self._timeline.nearest(at)
        if waiting.drawn_at or not moments:
            return
        newest = moments[-1].time_us
        if newest is None:
            raise frame_not_available("the frames have no capture times; name the frame by its id")
        if not 0 < at - newest <= _MAX_AHEAD_US:
            raise self._out_of_reach(f"time {at / 1e6:f} s (the newest is {newest / 1e6:f} s)")

    def _means(self, waiting: Waiting, frame: Incoming) -> bool:
        """Whether this is the command's frame. Fails one whose time the frames have passed by."""
        if not waiting.awaits_time:
            return waiting.bound and waiting.frame_id == frame.frame_id
        at = waiting.command.at_time_us
        ahead = None if frame.time_us is None else at - frame.time_us
        if ahead is not None and -self._timeline.near_us <= ahead <= _MAX_AHEAD_US:
            return ahead <= self._timeline.half_interval_us
        self._fail(waiting, f"no frame was captured near time {at / 1e6:f} s")
        return False

    def _out_of_reach(self, frame: str) -> Refusal:
        span = self._timeline.span_seconds
        return frame_not_available(f"{frame} is not among the good frames of the last {span:g} s")

    def _fail(self, waiting: Waiting, cause: str) -> None:
        self.waiting.remove(waiting)
        self.failures.append(waiting.failure(frame_not_available(cause)))
