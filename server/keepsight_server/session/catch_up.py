"""One late box, followed from the frame that it was drawn on to the present."""

from collections.abc import Iterator

from keepsight_trackers import State, TargetGroup

from ..errors import frame_not_available
from ..media.frames import Size
from ..media.source import FrameSource, Replay
from .pending import PendingCommand, rescaled
from .results import TargetResult, TargetState
from .target_record import SavedTarget, TargetRecord, new_appearance_id
from .targets import Targets
from .timeline import FrameStamp, Timeline


class CatchUp:
    """Tracks the target in a group of its own, a frame at each step, and then hands it over."""

    def __init__(
        self, pending: PendingCommand, targets: Targets, source: FrameSource, timeline: Timeline
    ) -> None:
        """Raises InvalidBoxError."""
        assert pending.drawn_at is not None
        self.pending = pending
        self.target_id = pending.target_id
        self.reached = self._last_seen = pending.drawn_at
        self._box = pending.box_on(self.reached.size)
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._replay: Replay | None = None
        self._group: TargetGroup | None = None

    @property
    def memory_bytes(self) -> int:
        replay, group = self._replay, self._group
        return (replay.memory_bytes if replay else 0) + (group.memory_bytes if group else 0)

    @property
    def has_started(self) -> bool:
        return self._group is not None

    def report(self, size: Size) -> TargetResult:
        """What is known so far, in the pixels of a picture of that size."""
        label, origin = self._targets.label_and_origin(self.pending.command)
        return TargetResult(
            self.target_id,
            rescaled(self._box, self._last_seen.size, size),
            confidence=0.0,
            state=TargetState.OCCLUDED,
            occluded=True,
            last_seen_frame_id=self._last_seen.frame_id,
            last_seen_time_us=self._last_seen.time_us,
            catching_up=True,
            label=label,
            origin=origin,
        )

    def save_target(self) -> SavedTarget | None:
        """Once it has started, it is saved as a hidden target that can be searched for."""
        if self._group is None:
            return None
        size, hidden_seconds = self._last_seen.size, self._timeline.now - self._last_seen.seconds
        portrait = self._group.portrait(self.target_id)
        return SavedTarget(self.report(size), size, new_appearance_id(), hidden_seconds, portrait)

    def steps(self) -> Iterator[None]:
        """Raises a Refusal if the box's own frame cannot be had. Nothing has changed then."""
        first, target_id = self.reached, self.target_id
        replay = self._replay = self._source.replay()
        picture = yield from replay.read(first.frame_id, reduction=1)
        if picture is None:
            raise frame_not_available(f"frame {first.frame_id} is damaged, or no longer kept")
        group = self._group = self._targets.rewound(self.pending.command, picture, self._box, first)
        record = TargetRecord.start(group.results[target_id], first)
        for stamp in self._later_frames():
            picture = yield from replay.read(stamp.frame_id, group.allowed_reduction())
            self.reached = stamp
            if picture is not None:
                record.observe(group.update(picture, stamp.seconds)[target_id], stamp)
                if record.result.state is State.ENDED:
                    self._targets.adopt_ended(target_id, record, stamp)
                    return
                if record.result.state.seen:
                    self._box, self._last_seen = record.result.box, stamp
            if stamp is not self._timeline.newest:
                yield
        self._targets.adopt(target_id, record, group, self.reached)
        replay.finish()

    def _later_frames(self) -> Iterator[FrameStamp]:
        """More frames are answered between the steps, so the present moves on."""
        while stamps := self._timeline.tracked_after(self.reached):
            yield from stamps
