"""One late box, followed from the frame that it was drawn on to the present."""

import secrets
from collections.abc import Iterator

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import State, TargetGroup

from ..media.frames import Size, size_message
from ..media.source import Replay, Source
from .targets import Note, Targets
from .timeline import Moment, Timeline
from .waiting import Waiting, box_message, frame_not_available, rescaled


class CatchUp:
    """Tracks the target in a group of its own, a frame at each step, and then hands it over."""

    def __init__(
        self, waiting: Waiting, targets: Targets, source: Source, timeline: Timeline
    ) -> None:
        assert waiting.drawn_at is not None
        self.waiting = waiting
        self.reached = self._last_seen = waiting.drawn_at
        self._box = waiting.box_on(self.reached.size)
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._replay: Replay | None = None
        self._group: TargetGroup | None = None

    @property
    def memory_bytes(self) -> int:
        replay, group = self._replay, self._group
        return (replay.memory_bytes if replay else 0) + (group.memory_bytes if group else 0)

    def report(self, size: Size) -> pb.Target:
        """What is known so far, in the pixels of a picture of that size."""
        return pb.Target(
            target_id=self.waiting.target_id,
            box=box_message(rescaled(self._box, self._last_seen.size, size)),
            state=pb.TARGET_STATE_OCCLUDED,
            occluded=True,
            last_seen_frame_id=self._last_seen.frame_id,
            last_seen_time_us=self._last_seen.time_us,
            catching_up=True,
        )

    def save(self, record: stored.Record, size: Size) -> None:
        """Saves the command or, once it has started, a hidden target that can be searched for."""
        if self._group is None:
            record.waiting.append(self.waiting.to_message())
            return
        target_id = self.waiting.target_id
        record.session.targets.append(self.report(size))
        record.size.CopyFrom(size_message(size))
        record.appearances[target_id] = secrets.randbits(64)
        details = record.details[target_id]
        details.portrait = self._group.portrait(target_id)
        details.visibility_seconds = self._timeline.clock.now - self._last_seen.seconds

    def steps(self) -> Iterator[None]:
        """Raises a Refusal if the box's own frame cannot be had. Nothing has changed then."""
        first, target_id = self.reached, self.waiting.target_id
        replay = self._replay = self._source.replay()
        picture = yield from replay.read(first.frame_id, 1)
        if picture is None:
            raise frame_not_available(f"frame {first.frame_id} is damaged, or no longer kept")
        group = self._group = self._targets.group.rewound(
            target_id, picture, self._box, first.seconds, self.waiting.learns
        )
        result = group.results[target_id]
        note = Note(result.state, first.frame_id, first.time_us, first.seconds)
        for moment in self._later_moments():
            picture = yield from replay.read(moment.frame_id, group.allowed_reduction())
            self.reached = moment
            if picture is not None:
                result = group.update(picture, moment.seconds)[target_id]
                note.observe(result, moment)
            if result.state is State.ENDED:
                self._targets.end(target_id, note, result, moment.size)
                return
            if picture is not None and result.state.seen:
                self._box, self._last_seen = result.box, moment
            if moment is not self._timeline.moments[-1]:
                yield
        self._targets.adopt(target_id, note, group, self.reached)
        replay.finish()

    def _later_moments(self) -> Iterator[Moment]:
        """More frames are answered between the steps, so the present moves on."""
        while moments := self._timeline.tracked_after(self.reached):
            yield from moments
