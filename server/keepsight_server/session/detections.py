"""Gives a detector's boxes to the targets, within the session's limits."""

from collections.abc import Sequence

from keepsight_trackers import Detection, Frame

from ..media.frames import DetectionBatch
from ..media.source import FrameSource, ReserveMemory
from ..telemetry import metrics
from .commands import Commands
from .pending import PendingCommand
from .targets import Targets
from .timeline import FrameStamp, Timeline


class Detections:
    """It holds none: they wait on their frame, or as commands in the schedule."""

    def __init__(
        self,
        targets: Targets,
        commands: Commands,
        source: FrameSource,
        timeline: Timeline,
        meter: metrics.Meter,
        reserve_memory: ReserveMemory,
    ) -> None:
        self._targets = targets
        self._commands = commands
        self._source = source
        self._timeline = timeline
        self._meter = meter
        self._reserve_memory = reserve_memory

    def account_for(self, batch: DetectionBatch, used: bool) -> None:
        """Counts a frame's own detections, and reports them if they were refused."""
        if batch.error:
            self._commands.report_failure(batch.error)
        outcome = "refused" if batch.error else "on_time" if used else "dropped"
        self._meter.add(metrics.DETECTION_BATCHES, outcome)

    def make_room(self, detections: Sequence[Detection]) -> None:
        """Tells the targets how many these may start."""
        room = max(self._commands.room, 0)
        wanted = granted = min(len(detections), room)
        while granted and not self._reserve_memory(granted * self._targets.bytes_per_target):
            granted //= 2
        self._targets.allow_new(room if granted == wanted else granted)

    def match(
        self,
        due: Sequence[PendingCommand],
        own: Sequence[Detection] | None,
        picture: Frame,
        stamp: FrameStamp,
    ) -> None:
        """Matches the commands' detections, oldest frame first, and then the frame's own."""
        for pending in sorted(due, key=lambda each: (each.drawn_at or stamp).seconds):
            detections, at = pending.command.batch.detections, pending.drawn_at
            earlier = self._earlier_picture(at, detections) if at and detections else None
            late_seconds = stamp.seconds - (at or stamp).seconds
            self._source.expect_detections(round(late_seconds / self._timeline.interval_seconds))
            self.make_room(detections)
            self._targets.detect(picture, detections, stamp, at, earlier)
            self._meter.add(metrics.DETECTION_BATCHES, "late" if at else "on_time")
        if own is not None:
            self.make_room(own)
            self._targets.detect(picture, own, stamp)

    def _earlier_picture(self, at: FrameStamp, detections: Sequence[Detection]) -> Frame | None:
        reduction = self._targets.allowed_reduction(detections)
        return self._source.earlier_picture(at.frame_id, reduction)
