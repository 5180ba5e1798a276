"""Add, correct and remove: checked at once, and applied to the frame that they mean."""

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame, InvalidBoxError, Result

from .. import metrics
from ..decoding import MAX_SIDE
from ..errors import Refusal
from ..limits import MAX_IN_FLIGHT, check_name
from .frames import Size
from .recent import Recent
from .source import Source
from .targets import Note, Targets
from .timeline import Moment, Timeline
from .waiting import Waiting

_WAITING_PER_TARGET = 4


class Commands:
    def __init__(
        self,
        targets: Targets,
        source: Source,
        timeline: Timeline,
        max_targets: int,
        meter: metrics.Meter,
    ) -> None:
        self.waiting: list[Waiting] = []
        self.results: Recent[pb.CommandResult] = Recent()
        self.last_id = 0
        self.resumed_at: tuple[range, float] | None = None
        """The ids of the frames that were recent at a resume, and the clock then."""
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._max_targets = max_targets
        self._meter = meter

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
            result.error.CopyFrom(_describe(error))
        self._meter.add(metrics.COMMANDS, "refused" if result.HasField("error") else "accepted")
        if command.command_id > self.last_id:
            self.last_id = command.command_id
            self.results.keep(command.command_id, result)
        return result

    def bind(self, frame_id: int) -> None:
        """A frame has arrived: the commands that were waiting for the next one now mean it."""
        for waiting in self.waiting:
            if not (waiting.bound or waiting.due) and waiting.frame_id <= frame_id:
                waiting.frame_id, waiting.bound = frame_id, True

    def reach(self, frame_id: int) -> bool:
        """A frame's turn has come. Returns whether a command means this very frame."""
        reached = [each for each in self.waiting if each.bound and each.frame_id == frame_id]
        for waiting in reached:
            waiting.due = True
        return bool(reached)

    def apply(
        self, picture: Frame, moment: Moment, results: dict[str, Result]
    ) -> list[pb.CommandResult]:
        """Applies what is due, after the update that gave `results`. Returns the failures."""
        due = [waiting for waiting in self.waiting if waiting.due]
        self.waiting = [waiting for waiting in self.waiting if not waiting.due]
        failures = []
        for waiting in due:
            command = waiting.command
            try:
                results[command.target_id] = self._apply(waiting, picture, moment)
            except (Refusal, InvalidBoxError) as error:
                failures.append(
                    pb.CommandResult(
                        command_id=command.command_id,
                        target_id=command.target_id,
                        error=_describe(error),
                    )
                )
        return failures

    def _apply(self, waiting: Waiting, picture: Frame, moment: Moment) -> Result:
        target_id, box = waiting.command.target_id, waiting.box_on(moment.size)
        if waiting.adds:
            return self._targets.add(target_id, picture, box, moment)
        if target_id not in self._targets:
            raise _unknown_target(target_id)
        at = waiting.drawn_at.seconds if waiting.drawn_at else None
        forget = waiting.command.correct.forget_appearance
        return self._targets.correct(target_id, picture, box, moment, at, forget)

    def _accept(self, command: pb.Command, next_frame_id: int, size: Size | None) -> bool:
        """Carries a command out, or sets it waiting and returns True."""
        self._check(command)
        if command.HasField("remove"):
            self._remove(command.target_id)
            return False
        waiting = Waiting(command, next_frame_id)
        if command.HasField("at_frame_id") and self._aim(waiting, next_frame_id):
            return False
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
        known = {*self._targets.notes, *(w.command.target_id for w in self.waiting if w.adds)}
        if action != "add" and target_id not in known:
            raise _unknown_target(target_id)
        if action == "add" and target_id in known:
            message = f"there is already a target {target_id!r}; correct it, or remove it first"
            raise Refusal(pb.ERROR_REASON_DUPLICATE_TARGET, message)
        if action == "add" and len(known) >= self._max_targets:
            message = f"the session has its limit of {self._max_targets} targets; remove one"
            raise Refusal(pb.ERROR_REASON_TOO_MANY_TARGETS, message)
        most_waiting = MAX_IN_FLIGHT + _WAITING_PER_TARGET * self._max_targets
        if action != "remove" and len(self.waiting) >= most_waiting:
            message = f"{most_waiting} commands are waiting already; send a frame"
            raise Refusal(pb.ERROR_REASON_TOO_MANY_TARGETS, message)

    def _remove(self, target_id: str) -> None:
        self.waiting = [each for each in self.waiting if each.command.target_id != target_id]
        if target_id in self._targets.notes:
            self._targets.remove(target_id)

    def _aim(self, waiting: Waiting, next_frame_id: int) -> bool:
        """Points a command at the frame that it names. Returns True if that carried it out."""
        at = waiting.command.at_frame_id
        moments = self._timeline.since(at)
        if moments and not waiting.adds:
            waiting.drawn_at, waiting.due = moments[0], True
        elif moments and self._add_late(waiting, moments):
            return True
        elif at in self._source.held:
            waiting.frame_id, waiting.bound = at, True
        elif at >= next_frame_id or self._lost_to_resume(at):
            waiting.frame_id = at
        else:
            raise Refusal(
                pb.ERROR_REASON_FRAME_NOT_AVAILABLE,
                f"frame {at} is not among the good frames kept from the last "
                f"{self._timeline.span_seconds:g} s; draw the box on a newer one",
            )
        return False

    def _lost_to_resume(self, frame_id: int) -> bool:
        if self.resumed_at is None:
            return False
        frame_ids, seconds = self.resumed_at
        return frame_id in frame_ids and self._timeline.now - seconds <= self._timeline.span_seconds

    def _add_late(self, waiting: Waiting, moments: list[Moment]) -> bool:
        """Starts a target on an earlier frame and tracks it to the present, if pixels remain."""
        first, target_id = moments[0], waiting.command.target_id
        box = waiting.box_on(first.size)
        group = self._targets.group.empty_like()
        tracked = [first, *(moment for moment in moments[1:] if not moment.skipped)]
        replay = self._source.replay(tracked, lambda: group.allowed_reduction() if group else 1)
        seen = last = first
        for last, picture in replay:
            if last is first:
                group.add(target_id, picture, box, first.seconds)
            elif not group:
                return False
            elif group.update(picture, last.seconds)[target_id].state.seen:
                seen = last
        if not group:
            return False
        if not self._targets.group:
            self._targets.size, self._targets.frame_id = last.size, last.frame_id
        self._targets.group.adopt(group)
        note = Note(group.results[target_id].state, seen.frame_id, seen.time_us)
        self._targets.enrol(target_id, note)
        return True


def _unknown_target(target_id: str) -> Refusal:
    message = f"there is no target {target_id!r}: it ended, was removed or was never added"
    return Refusal(pb.ERROR_REASON_UNKNOWN_TARGET, message)


def _describe(error: Refusal | InvalidBoxError) -> pb.Error:
    if isinstance(error, InvalidBoxError):
        error = Refusal(pb.ERROR_REASON_INVALID_BOX, str(error))
    return error.to_message()
