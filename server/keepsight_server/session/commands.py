"""A caller's commands: checked and answered at once, and applied to the frame they mean."""

from typing import NamedTuple

from keepsight_trackers import MAX_LABEL_LENGTH, Frame, InvalidBoxError, Origin

from ..errors import Failure, Reason, Refusal, unknown_target
from ..limits import MAX_IN_FLIGHT, check_name
from ..media.decoding import MAX_SIDE
from ..media.source import FrameSource, ReserveMemory
from ..telemetry import metrics
from .events import Announcer
from .late_boxes import LateBoxes
from .pending import Action, Command, CommandState, PendingCommand, SavedCommand, command_failure
from .result_cache import ControlResult, ControlResults, ResultCache
from .results import CommandResult
from .schedule import CommandSchedule
from .targets import Targets
from .timeline import FrameStamp, Timeline

_MAX_PENDING_PER_TARGET = 4
_NEW_TARGET_BYTES = 4 << 20  # reserved for a target until its tracker exists and can be measured


class SavedCommands(NamedTuple):
    pending: tuple[SavedCommand, ...]
    last_id: int
    results: tuple[CommandResult, ...]
    failures: tuple[CommandResult, ...]
    control_results: tuple[ControlResult, ...]


class Commands:
    """A box on time waits in `schedule`, and one on an answered frame goes to `late_boxes`."""

    def __init__(
        self,
        targets: Targets,
        source: FrameSource,
        timeline: Timeline,
        announcer: Announcer,
        max_targets: int,
        meter: metrics.Meter,
        reserve_memory: ReserveMemory,
    ) -> None:
        self._failures: list[CommandResult] = []
        """Pending commands that have failed. The next frame's result reports them."""
        self.schedule = CommandSchedule(source, timeline, self._failures.append)
        self.late_boxes = LateBoxes(targets, source, timeline, self._failures.append)
        self._results: ResultCache[CommandResult] = ResultCache()
        self._control_results = ControlResults()
        self._last_id = 0
        self._announcer = announcer
        self._targets = targets
        self._timeline = timeline
        self._max_targets = max_targets
        self._meter = meter
        self._reserve_memory = reserve_memory

    @property
    def memory_bytes(self) -> int:
        """What pending commands hold, or are about to. Any thread may read it."""
        waiting = [each.command for each in self.schedule.pending]
        # A crowd that is restarted after a crash fitted before, and is measured a frame later.
        add_count = sum(each.adds and each.origin is Origin.CALLER for each in waiting)
        new_target_count = add_count + len(self.late_boxes.catching_up)
        held_bytes = self.late_boxes.memory_bytes + sum(each.batch.memory_bytes for each in waiting)
        return new_target_count * _NEW_TARGET_BYTES + held_bytes

    @property
    def room(self) -> int:
        """How many more targets the session may have, beside those that have been promised."""
        return self._max_targets - len(self.known_ids())

    def known_ids(self) -> set[str]:
        """The targets, with those that have been added and are not tracked yet."""
        known = {*self._targets.ids, *(each.target_id for each in self.late_boxes.catching_up)}
        known.update(each.target_id for each in self.schedule.pending if each.command.adds)
        return known

    def handle(self, command: Command, next_frame_id: int) -> CommandResult:
        cached = self._results.get(command.command_id)
        if cached is not None and cached.target_id in ("", command.target_id):
            return cached
        target_id = ""  # an id that is too long is not sent back
        try:
            check_name("the target id", command.target_id)
            target_id = command.target_id
            pending = self._accept(command, next_frame_id)
            if command.adds:
                self._announcer.on_added(command)
            result = CommandResult(command.command_id, target_id, pending=pending)
        except (Refusal, InvalidBoxError) as error:
            result = CommandResult(command.command_id, target_id, command_failure(error))
        if not command.detects:
            self._meter.add(metrics.COMMANDS, "refused" if result.error else "accepted")
        elif result.error:
            self._meter.add(metrics.DETECTION_BATCHES, "refused")
        if command.command_id > self._last_id:
            self._last_id = command.command_id
            self._results.keep(command.command_id, result)
        return result

    def handle_control(self, command: Command, checksum: int, next_frame_id: int) -> CommandResult:
        """For a command that has a request id in place of a command id."""
        result = self._control_results.get(command.request_id, checksum)
        if result is None:
            result = self.handle(command, next_frame_id)._replace(request_id=command.request_id)
            self._control_results.keep(result, checksum)
        return result

    def take_due(self) -> tuple[list[PendingCommand], list[PendingCommand]]:
        """Hands over the boxes, and the detections, that apply to this frame."""
        due = self.late_boxes.take_shifts() + self.schedule.take_due()
        if not due:
            return [], []
        boxes = [each for each in due if not each.command.detects]
        return boxes, [each for each in due if each.command.detects]

    def apply(self, boxes: list[PendingCommand], picture: Frame, stamp: FrameStamp) -> None:
        """Carries out adds and corrections, once the targets are tracked into this picture."""
        for pending in boxes:
            try:
                self._apply(pending, picture, stamp)
            except (Refusal, InvalidBoxError) as error:
                self._failures.append(pending.failed(error))

    def report_failure(self, failure: Failure) -> None:
        """For a frame's own detections, which are no command and have no id."""
        self._failures.append(CommandResult(0, "", failure))

    def take_failures(self) -> tuple[CommandResult, ...]:
        if not self._failures:
            return ()
        failures = tuple(self._failures)
        self._failures.clear()
        return failures

    def save(self) -> SavedCommands:
        pending = *self.late_boxes.save_commands(), *(each.save() for each in self.schedule.pending)
        results, failures = tuple(self._results.values()), tuple(self._failures)
        control_results = self._control_results.save()
        return SavedCommands(pending, self._last_id, results, failures, control_results)

    def restore(self, saved: SavedCommands) -> None:
        self._last_id = saved.last_id
        for result in saved.results:
            self._results.keep(result.command_id, result)
        self._failures.extend(saved.failures)
        self._control_results.restore(saved.control_results)
        for pending in map(PendingCommand.restore, saved.pending):
            if pending.drawn_at and not pending.command.detects:
                self.late_boxes.restore(pending)
            else:
                self.schedule.add(pending)

    def _accept(self, command: Command, next_frame_id: int) -> bool:
        """Carries a command out, or leaves it pending and returns True."""
        self._check_form(command)
        if command.detects:
            return self._accept_detections(command, next_frame_id)
        self._check_target(command)
        if command.action is Action.PIN:
            self.schedule.pin(command.target_id)
            self._targets.pin(command.target_id)
            return False
        if command.action is Action.REMOVE:
            self.schedule.cancel(command.target_id)
            self.late_boxes.cancel(command.target_id)
            self._targets.remove(command.target_id)
            self._announcer.on_removed(command.target_id)
            return False
        self._check_room(command)
        pending = self.schedule.locate(command, next_frame_id)
        if command.adds:
            self._targets.reserve_id(command.target_id)
        if pending.state is CommandState.CATCHING_UP:
            return self.late_boxes.accept(pending)
        # Checking the box against the last picture refuses most bad ones now, and not later.
        pending.box_on(self._timeline.picture_size or (MAX_SIDE, MAX_SIDE))
        self.schedule.add(pending)
        return True

    def _accept_detections(self, command: Command, next_frame_id: int) -> bool:
        self._check_room(command)
        pending = self.schedule.locate(command, next_frame_id)
        # An empty scene's empty lists change nothing, and are not worth decoding a picture for.
        is_idle = not (self._targets.need_frames or self.schedule.pending)
        if is_idle and not command.batch.detections and pending.frame_id <= next_frame_id:
            self._meter.add(metrics.DETECTION_BATCHES, "late" if pending.drawn_at else "on_time")
            return False
        self.schedule.add(pending)
        return True

    def _check_form(self, command: Command) -> None:
        if 0 < command.command_id <= self._last_id:
            message = f"command ids must rise, but {command.command_id} came after {self._last_id}"
            raise Refusal(Reason.OUT_OF_ORDER, message)
        if command.action is None or bool(command.target_id) == command.detects:
            message = (
                "a command needs a target id and one of add, correct, remove and pin, "
                "or else detections and no target id"
            )
            raise Refusal(Reason.INVALID_REQUEST, message)
        if command.batch.error:
            raise Refusal(*command.batch.error)
        if len(command.label) > MAX_LABEL_LENGTH:
            message = f"the label is longer than {MAX_LABEL_LENGTH} characters"
            raise Refusal(Reason.INVALID_REQUEST, message)
        if command.at_frame_id is not None and command.at_time_us is not None:
            message = "a command names its frame by id or by time, not by both"
            raise Refusal(Reason.INVALID_REQUEST, message)

    def _check_target(self, command: Command) -> None:
        target_id, known = command.target_id, self.known_ids()
        if not command.adds and target_id not in known:
            raise unknown_target(target_id)
        if command.adds and target_id in known:
            message = f"there is already a target {target_id!r}; correct it, or remove it first"
            raise Refusal(Reason.DUPLICATE_TARGET, message)
        if command.adds and len(known) >= self._max_targets:
            message = f"the session has its limit of {self._max_targets} targets; remove one"
            raise Refusal(Reason.TOO_MANY_TARGETS, message)

    def _check_room(self, command: Command) -> None:
        limit = MAX_IN_FLIGHT + _MAX_PENDING_PER_TARGET * self._max_targets
        if len(self.schedule.pending) + len(self.late_boxes.pending) + len(self._failures) >= limit:
            message = f"{limit} commands are waiting already; send a frame"
            raise Refusal(Reason.TOO_MANY_TARGETS, message)
        batches = (each for each in self.schedule.pending if each.command.detects)
        if command.detects and sum(1 for _ in batches) >= MAX_IN_FLIGHT:
            message = f"{MAX_IN_FLIGHT} lists of detections are waiting already; send a frame"
            raise Refusal(Reason.TOO_MANY_TARGETS, message)
        if command.adds and not self._reserve_memory(_NEW_TARGET_BYTES):
            message = "the worker has no memory left for another target"
            raise Refusal(Reason.TOO_MANY_TARGETS, message)

    def _apply(self, pending: PendingCommand, picture: Frame, stamp: FrameStamp) -> None:
        target_id, box = pending.target_id, pending.box_on(stamp.size)
        has_tracker = self._targets.has_tracker(target_id)
        if pending.state is CommandState.SHIFT:
            if not has_tracker:
                raise unknown_target(target_id)
            self._targets.correct(pending, picture, box, stamp)
            return
        if self.late_boxes.is_catching_up(target_id):
            self.late_boxes.cancel(target_id)  # this box is newer than any that is catching up
        elif not (pending.command.adds or target_id in self._targets.ids):
            raise unknown_target(target_id)
        if pending.command.adds or not has_tracker:
            self._targets.add(pending.command, picture, box, stamp)
        else:
            self._targets.correct(pending, picture, box, stamp)
