"""A session's targets: one record for each, and the group of trackers behind them."""

import secrets
from collections.abc import KeysView, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from keepsight_trackers import (
    Box,
    Detection,
    Frame,
    InvalidBoxError,
    Origin,
    Result,
    SnapshotError,
    State,
    TargetGroup,
    TrackerError,
)

from ..media.frames import Size
from ..telemetry import metrics
from .options import SessionOptions
from .pending import Action, Command, PendingCommand, rescaled
from .results import TargetResult, TargetState
from .target_record import SavedTarget, TargetRecord
from .timeline import FrameStamp

_ID_PREFIX = "auto-"
_ID_TAG_BYTES = 4


class SavedTargets(NamedTuple):
    targets: tuple[SavedTarget, ...]
    size: Size | None
    """The size of the picture that all their boxes lie on."""
    frame_id: int | None
    """The frame that they were last tracked on."""


class Targets:
    """Every target has a record. It also has a tracker, unless it is dormant or has ended."""

    def __init__(self, options: SessionOptions, meter: metrics.Meter) -> None:
        self.has_changed = False
        """Something has been learned since the last snapshot."""
        self.has_new_appearance = False
        """The last snapshot would be of no use to some target."""
        self._records: dict[str, TargetRecord] = {}
        self._group = options.new_group()
        self._size: Size | None = None
        self._frame_id: int | None = None
        self._left_out_count = 0
        self._lost_timeout = options.lost_timeout_seconds
        self._meter = meter

    @property
    def need_frames(self) -> bool:
        """A detection that is not confirmed yet has no record, and is tracked all the same."""
        return bool(self._records) or not self._group.idle

    @property
    def ids(self) -> KeysView[str]:
        return self._records.keys()

    @property
    def memory_bytes(self) -> int:
        return self._group.memory_bytes

    @property
    def bytes_per_target(self) -> int:
        return self._group.bytes_per_target

    def has_tracker(self, target_id: str) -> bool:
        return target_id in self._group

    def allowed_reduction(self, detections: Sequence[Detection]) -> int:
        return self._group.allowed_reduction(detections)

    def label_and_origin(self, command: Command) -> tuple[str, Origin]:
        """Of a command's target, which keeps both when it is started again."""
        record = self._records.get(command.target_id)
        source = record.result if record else command
        return source.label, source.origin

    def reserve_id(self, target_id: str) -> None:
        """Makes sure that detections never start a target under this id of the caller's."""
        if target_id.startswith(_ID_PREFIX):
            self._use_new_ids()

    def allow_new(self, count: int) -> None:
        """Lets detections start that many more targets."""
        self._group.limit_targets(len(self._group) + count)

    def pin(self, target_id: str) -> None:
        if target_id in self._group:
            self._group.pin(target_id)
        if record := self._records.get(target_id):
            record.pin()
        self.has_changed = True

    # One frame: `update`, then any of `add`, `correct` and `detect`, then `report` and the rest.

    def update(
        self, picture: Frame, stamp: FrameStamp, detections: Sequence[Detection] | None = None
    ) -> None:
        results = self._group.update(picture, stamp.seconds, detections)
        for target_id, record in self._records.items():
            self._follow(record, results.get(target_id) or self._aged(record.result, stamp), stamp)
        self._take_new(results, stamp)
        self._size, self._frame_id, self.has_changed = stamp.size, stamp.frame_id, True

    def detect(
        self,
        picture: Frame,
        detections: Sequence[Detection],
        stamp: FrameStamp,
        at: FrameStamp | None = None,
        earlier: Frame | None = None,
    ) -> None:
        """Matches the detections of this frame, or those of the `earlier` picture of frame `at`."""
        seconds, size = (at.seconds, at.size) if at else (None, None)
        results = self._group.detect(picture, detections, seconds, earlier, size)
        for target_id, result in results.items():
            if record := self._records.get(target_id):
                if record.result.found_again and result.state.seen:
                    result = replace(result, found_again=True)
                self._follow(record, result, stamp)
        self._take_new(results, stamp)

    def add(self, command: Command, picture: Frame, box: Box, stamp: FrameStamp) -> None:
        """Starts a command's target, in place of any of that id."""
        target_id, (label, origin) = command.target_id, self.label_and_origin(command)
        former = self._records.get(target_id)
        found_again = former is not None and (former.reported_hidden or former.result.found_again)
        self.remove(target_id)
        result = self._group.add(target_id, picture, box, stamp.seconds, label=label, origin=origin)
        self._put(target_id, TargetRecord.start(replace(result, found_again=found_again), stamp))

    def correct(self, pending: PendingCommand, picture: Frame, box: Box, stamp: FrameStamp) -> None:
        record, forget = self._records[pending.target_id], pending.command.learns_appearance
        at = pending.drawn_at.seconds if pending.drawn_at else None
        result = self._group.correct(pending.target_id, picture, box, at, forget)
        found_again = result.found_again or record.result.found_again
        self._observe(record, replace(result, found_again=found_again), stamp)
        if forget:
            record.renew_appearance()
            self.has_new_appearance = True

    def report(self) -> list[TargetResult]:
        return [record.report(target_id) for target_id, record in self._records.items()]

    def take_left_out_count(self) -> int:
        """How many new objects there was no room for, since this was last called."""
        count, self._left_out_count = self._left_out_count, 0
        return count

    def drop_ended(self) -> None:
        """Call it after a frame's result has been made, since an end is reported once."""
        ended = [key for key, record in self._records.items() if record.result.state is State.ENDED]
        for target_id in ended:
            self.remove(target_id)

    def remove(self, target_id: str) -> None:
        """Drops the target of that id, if there is one."""
        if target_id in self._group:
            self._group.remove(target_id)
        if record := self._records.pop(target_id, None):
            self._count(record, -1)
        self.has_changed = True

    def clear(self) -> None:
        for target_id in list(self._records):
            self.remove(target_id)

    # Late boxes.

    def carried_forward(self, late: PendingCommand) -> Box | None:
        """Where a late box lies now, if the track was on it then and has been seen ever since."""
        at, record = late.drawn_at, self._records.get(late.target_id)
        if not (at and record) or record.result.occluded or record.visibility_since > at.seconds:
            return None
        return self._group.carried_forward(
            late.target_id, late.box_on(at.size), at.seconds, at.size
        )

    def rewound(self, command: Command, picture: Frame, box: Box, at: FrameStamp) -> TargetGroup:
        """A separate group, in which the command's target starts at `box` on an earlier frame."""
        forget, (label, _) = command.learns_appearance, self.label_and_origin(command)
        return self._group.rewound(command.target_id, picture, box, at.seconds, forget, label=label)

    def adopt(
        self, target_id: str, record: TargetRecord, caught_up: TargetGroup, stamp: FrameStamp
    ) -> None:
        """Takes over a target that has caught up, in place of any of that id."""
        if not self._group:
            self._size, self._frame_id = stamp.size, stamp.frame_id
        former = self._records.get(target_id)
        if former and former.reported_hidden:
            record.mark_found_between_frames()
        self._group.adopt(caught_up)
        record.move(self._group.results[target_id].box)
        self._put(target_id, record)
        if former and former.result.origin is Origin.PINNED:  # perhaps while it was catching up
            self.pin(target_id)

    def adopt_ended(self, target_id: str, record: TargetRecord, stamp: FrameStamp) -> None:
        """Takes over a target that ended as it caught up, so that the next result says so."""
        self.remove(target_id)
        self._size = self._size or stamp.size
        record.move(rescaled(record.result.box, stamp.size, self._size))
        self._put(target_id, record)

    # Saving and restoring.

    def save(self, now: float, catching_up: SavedTarget | None) -> SavedTargets:
        """A target that is `catching_up` is saved in place of its old track."""
        size = self._size or (catching_up.size if catching_up else None)
        if size is None:
            return SavedTargets((), None, self._frame_id)
        saved = {
            target_id: record.save(target_id, size, now, self._portrait(target_id))
            for target_id, record in self._records.items()
        }
        if catching_up:
            result = catching_up.result
            result = result._replace(box=rescaled(result.box, catching_up.size, size))
            saved[result.target_id] = catching_up._replace(result=result, size=size)
        return SavedTargets(tuple(saved.values()), size, self._frame_id)

    def snapshot(self) -> bytes:
        """All that the trackers have learned."""
        self.has_changed = self.has_new_appearance = False
        return self._group.snapshot()

    def restore(self, saved: SavedTargets, snapshot: bytes, now: float) -> bool:
        """Returns False, with nothing changed, if this release cannot read the snapshot."""
        try:
            self._group = TargetGroup.restore(snapshot)
        except SnapshotError:
            return False
        self._size, self._frame_id = saved.size, saved.frame_id
        results = self._group.results
        for target in saved.targets:
            target_id = target.result.target_id
            if target_id in results and not target.result.catching_up:
                self._put(target_id, TargetRecord.restore(target, results[target_id], now))
            elif target.result.state is not TargetState.ENDED:
                self._add_hidden(target, now)
        self.has_changed = self.has_new_appearance = False
        return True

    def recover(
        self, latest: Sequence[SavedTarget], frame_id: int | None, now: float
    ) -> list[Command]:
        """After a crash, makes the targets those in `latest`, with any trackers that still fit.

        Returns the commands that restart the others, since that takes a picture.
        """
        self._frame_id = frame_id
        self._use_new_ids()
        appearances = {target.result.target_id: target.appearance_id for target in latest}
        for target_id, record in list(self._records.items()):
            if record.dormant or record.appearance_id != appearances.get(target_id):
                self.remove(target_id)
        return [command for target in latest if (command := self._recover_one(target, now))]

    def _recover_one(self, target: SavedTarget, now: float) -> Command | None:
        last, target_id = target.result, target.result.target_id
        record = self._records.get(target_id)
        if record is None and last.occluded:
            self._add_hidden(target, now)
            return None
        if record is None or self._size is None:
            restart = Command(0, target_id, Action.ADD, last.box, drawn_on=target.size)
            return restart._replace(label=last.label, origin=last.origin)
        if last.origin is Origin.PINNED:
            self.pin(target_id)
        box = record.result.box  # the snapshot's own box is better than an invalid one
        with suppress(InvalidBoxError):
            latest_box = rescaled(last.box, target.size, self._size)
            self._group.place(target_id, latest_box)
            box = latest_box
        record.move(box, (last.last_seen_frame_id, last.last_seen_time_us))
        if record.result.occluded and not last.occluded:  # it was found after the snapshot
            return Command(0, target_id, Action.CORRECT, last.box, drawn_on=target.size)
        return None

    def _add_hidden(self, target: SavedTarget, now: float) -> None:
        """Searches for a target from its portrait. With none, the target is dormant.

        Starting it from its box would learn whatever hides it, and call that found.
        """
        target_id, unseen_seconds = target.result.target_id, target.visibility_seconds
        label, origin = target.result.label, target.result.origin
        size = self._size = self._size or target.size
        box = rescaled(target.result.box, target.size, size)
        self.remove(target_id)
        try:
            result = self._group.add_unseen(
                target_id, target.portrait, box, size, unseen_seconds, label=label, origin=origin
            )
        except TrackerError:
            result = Result(box, 0.0, State.LOST, now - unseen_seconds, label=label, origin=origin)
        relearned = target._replace(appearance_id=None)
        dormant = target_id not in self._group
        self._put(target_id, TargetRecord.restore(relearned, result, now, dormant))

    def _portrait(self, target_id: str) -> bytes:
        return self._group.portrait(target_id) if target_id in self._group else b""

    def _aged(self, result: Result, stamp: FrameStamp) -> Result:
        """The result on this frame of a target that has no tracker, and that nothing can match."""
        timed_out = stamp.seconds - result.last_seen > self._lost_timeout
        ends = timed_out or result.origin is Origin.DETECTOR
        box = rescaled(result.box, self._size or stamp.size, stamp.size)
        return replace(result, box=box, state=State.ENDED if ends else result.state)

    def _put(self, target_id: str, record: TargetRecord) -> None:
        if former := self._records.get(target_id):
            self._count(former, -1)
        self._records[target_id] = record
        self._count(record, 1)
        self.has_changed = True
        # A busy scene starts targets all the time, and a crash can restart those from their boxes.
        self.has_new_appearance |= record.result.origin is not Origin.DETECTOR

    def _use_new_ids(self) -> None:
        """A random tag keeps new ids apart from all earlier ones, with no write to the store."""
        self._group.use_id_prefix(f"{_ID_PREFIX}{secrets.token_hex(_ID_TAG_BYTES)}-")

    def _take_new(self, results: Mapping[str, Result], stamp: FrameStamp) -> None:
        """Makes records for the targets that detections have just started."""
        for target_id, result in results.items():
            if target_id not in self._records:
                self._put(target_id, TargetRecord.start(result, stamp))
                self._meter.add(metrics.DETECTOR_TARGETS)
        if left_out := self._group.left_out:
            self._left_out_count += left_out
            self._meter.add(metrics.LEFT_OUT, amount=left_out)

    def _follow(self, record: TargetRecord, result: Result, stamp: FrameStamp) -> None:
        before = record.result.state
        if result.state is not before and result.state.seen != before.seen:
            self._meter.add(metrics.RECOVERIES if result.state.seen else metrics.OCCLUSIONS)
        self._observe(record, result, stamp)

    def _observe(self, record: TargetRecord, result: Result, stamp: FrameStamp) -> None:
        state_changes = result.state is not record.result.state
        if state_changes:
            self._count(record, -1)
        record.observe(result, stamp)
        if state_changes:
            self._count(record, 1)

    def _count(self, record: TargetRecord, change: int) -> None:
        """Keeps the gauge of targets by state."""
        if record.state is not TargetState.ENDED:
            self._meter.add(metrics.TARGETS, record.state, change)
