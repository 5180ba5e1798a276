"""The targets of one camera, and what they share: the frame, the clock and the camera's motion."""

import copy
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import SupportsFloat, cast

from keepsight_trackers.box import Box
from keepsight_trackers.detection import (
    Detection,
    MatchingSettings,
    checked_detections,
    checked_label,
    reaches,
)
from keepsight_trackers.errors import (
    DuplicateTargetError,
    InvalidBoxError,
    SnapshotError,
    UnknownTargetError,
)
from keepsight_trackers.frame import Frame, as_frame
from keepsight_trackers.parameters import build
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.result import Origin, Result, State
from keepsight_trackers.runtime import snapshot
from keepsight_trackers.runtime.arguments import checked_box, checked_time, checked_timeout
from keepsight_trackers.runtime.registry import DEFAULT_TRACKER, load_algorithm
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera
from keepsight_trackers.scene.clock import Clock
from keepsight_trackers.scene.coordinates import Coordinates, Size
from keepsight_trackers.tracks.association import Batch, Found
from keepsight_trackers.tracks.conflicts import Conflicts
from keepsight_trackers.tracks.matcher import Matcher
from keepsight_trackers.tracks.stages import match_afterward, track
from keepsight_trackers.tracks.target import Step, Target, TargetSettings

DEFAULT_LOST_TIMEOUT = 60.0

_REDUCTIONS = 1, 2, 4, 8
_NO_PICTURE = 1, 1


class TargetGroup(Stateful):
    """On each frame call `update` first, then any of `add`, `correct` and `remove`.

    No frame is kept after a call returns, so its buffer can be reused.
    """

    _targets: dict[str, Target]
    _conflicts: Conflicts
    _coordinates: Coordinates
    _camera: Camera
    _clock: Clock
    _time: float
    """Of the latest frame, on the caller's clock."""

    def __init__(
        self,
        tracker: str = DEFAULT_TRACKER,
        parameters: Mapping[str, object] | None = None,
        lost_timeout: float = DEFAULT_LOST_TIMEOUT,
        *,
        end_on_exit: bool = False,
        drop_ended: bool = True,
        matching: Mapping[str, object] | None = None,
    ) -> None:
        checked = build(load_algorithm(tracker).parameter_type, parameters or {})
        lost_timeout = checked_timeout(lost_timeout)
        self._settings = TargetSettings(tracker, checked, lost_timeout, bool(end_on_exit))
        self._drop_ended = drop_ended
        self._matcher = Matcher(build(MatchingSettings, matching or {}), self._settings)
        self.left_out = 0
        """How many new objects of the latest `update` or `detect` were past the limit."""
        self.clear()

    def __len__(self) -> int:
        return sum(target.support.confirmed for target in self._targets.values())

    def __contains__(self, target_id: object) -> bool:
        target = self._targets.get(cast(str, target_id))
        return target is not None and target.support.confirmed

    @property
    def results(self) -> dict[str, Result]:
        """Each target's latest result, in the pixels of the latest frame."""
        outward = self._coordinates.outward
        return {
            target_id: outward(target.result)
            for target_id, target in self._targets.items()
            if target.support.confirmed
        }

    @property
    def idle(self) -> bool:
        """Whether frames may be skipped: there is no target, not even an unconfirmed one."""
        return not self._targets

    @property
    def bytes_per_target(self) -> int:
        return self._settings.algorithm.memory_bytes

    @property
    def memory_bytes(self) -> int:
        """About how much memory the targets hold. The camera counts as one more."""
        count = len(self._targets)
        return (count + 1) * self.bytes_per_target if count else 0

    def update(
        self,
        frame: Frame | Pixels,
        time: float | None = None,
        detections: Iterable[Detection] | None = None,
    ) -> dict[str, Result]:
        """Tracks every target into the next frame, captured at `time` seconds."""
        picture, time = as_frame(frame), checked_time(time)
        found = None if detections is None else checked_detections(detections)
        elapsed = self._clock.advance(time)
        self._time = self._time + elapsed if time is None else time
        self._matcher.advance(elapsed)
        self.left_out = 0
        if not self._targets:
            return {} if found is None else self.detect(picture, found)
        view = self._coordinates.view(picture)
        self._camera.observe(view, elapsed, [t.result.box for t in self._targets.values()])
        step = self._step(view, elapsed)
        batch = None if found is None else Batch(self._found(found), step, 0.0, view)
        self.left_out = track(self._targets, self._conflicts, self._matcher, step, batch)
        return self._report()

    def detect(
        self,
        frame: Frame | Pixels,
        detections: Iterable[Detection],
        at: float | None = None,
        earlier: Frame | Pixels | None = None,
        size: Size | None = None,
    ) -> dict[str, Result]:
        """Takes detections after `update`, whose frame is `frame`, and returns all results anew.

        If they are of an older frame, `at` is its time, and `earlier` the frame itself if it is
        at hand. Without it, `size` is its size, if that was another.
        """
        picture, at, found = as_frame(frame), checked_time(at), checked_detections(detections)
        own_frame = None if earlier is None else as_frame(earlier)
        if not self._targets:
            self._watch((picture.width, picture.height), picture if found else None)
        step = self._step(self._coordinates.view(picture), 0.0)
        late = 0.0 if at is None or self._is_now(at) else max(self._time - at, 0.0)
        if own_frame:
            size = own_frame.width, own_frame.height
            own_frame = own_frame.resized(*self._coordinates.inner)
        batch = Batch(self._found(found, size), step, late, own_frame if late else step.frame)
        self.left_out = match_afterward(self._targets, self._matcher, batch)
        return self._report()

    def pin(self, target_id: str) -> Result:
        """Makes a detector's target the caller's own, so that missing detections never end it."""
        target = self._target(target_id)
        if target.result.origin is Origin.DETECTOR:
            target.tag(target.result.label, Origin.PINNED)
        return self._coordinates.outward(target.result)

    def limit_targets(self, count: int) -> None:
        """From now on detections start no target beyond `count`, nor beyond `max_targets`."""
        self._matcher.limit = min(count, self._matcher.settings.max_targets)

    def use_id_prefix(self, prefix: str) -> None:
        """Begins the ids of new targets with `prefix`. A stale snapshot needs an unused one."""
        self._matcher.ids.prefix = prefix
        for target_id in self._targets:
            self._matcher.ids.skip(target_id)

    def add(
        self,
        target_id: str,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        time: float | None = None,
        *,
        label: str = "",
        origin: Origin = Origin.CALLER,
    ) -> Result:
        """Starts a target on the frame last given to `update`, or on any frame if it is alone."""
        self._check_new(target_id)
        picture, drawn = checked_box(frame, box)
        time, label = checked_time(time), checked_label(label, target_id)
        if not self._targets:
            self._begin((picture.width, picture.height), time, picture)
        view = self._coordinates.view(picture)
        target = Target(self._settings, view, self._coordinates.inward(drawn), self._time)
        target.tag(label, origin)
        return self._keep(target_id, target, target.result.box, self._time)

    def add_unseen(
        self,
        target_id: str,
        portrait: bytes,
        box: Iterable[SupportsFloat],
        size: Size,
        unseen_seconds: float = 0.0,
        *,
        label: str = "",
        origin: Origin = Origin.CALLER,
    ) -> Result:
        """Starts a hidden target from a `portrait`, last known at `box` in a picture of `size`."""
        self._check_new(target_id)
        last_known, label = Box.checked(box, *size), checked_label(label, target_id)
        coordinates = self._coordinates if self._targets else Coordinates(size, size)
        bounds = Box(0, 0, *coordinates.inner)
        seconds = min(max(unseen_seconds, self._clock.interval), self._settings.lost_timeout)
        inward = coordinates.inward(last_known, size)
        target = Target.unseen(self._settings, portrait, inward, bounds, seconds)
        if not self._targets:
            self._begin(size, None)
        target.tag(label, origin)
        self._matcher.ids.skip(target_id)
        self._targets[target_id] = target
        return self._coordinates.outward(target.result)

    def correct(
        self,
        target_id: str,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        at: float | None = None,
        forget: bool = False,
    ) -> Result:
        """Moves a target on the frame last given to `update`, and revives it if it is lost.

        `at` is the time of an earlier frame that the box was drawn on. If the box is on what was
        reported there, the target moves by its offset. If not, the target is hidden and searched
        for from the box; `rewound` does better. `forget` drops the learned appearance.
        """
        target = self._target(target_id)
        picture, drawn = checked_box(frame, box)
        at = checked_time(at)
        view = self._coordinates.view(picture)
        drawn = self._coordinates.inward(drawn)
        if at is None or self._is_now(at):
            target.correct(view, drawn, self._time, forget)
            return self._keep(target_id, target, drawn, self._time)
        target.correct_late(view, drawn, at, self._time, forget)
        return self._keep(target_id, target, drawn, at)

    def carried_forward(
        self, target_id: str, box: Iterable[SupportsFloat], at: float, size: Size | None = None
    ) -> Box | None:
        """Where a box drawn at time `at`, on a picture of `size`, lies on the latest frame.

        None means that it is on another object than the one that was reported then.
        """
        drawn = Box.checked(box, *(size or self._coordinates.outer))
        drawn, bounds = self._coordinates.inward(drawn, size), Box(0, 0, *self._coordinates.inner)
        moved = self._target(target_id).carried_forward(drawn, at, bounds)
        return moved and self._coordinates.outward_box(moved)

    def rewound(
        self,
        target_id: str,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        time: float | None = None,
        forget: bool = False,
        *,
        label: str = "",
    ) -> TargetGroup:
        """A separate group of one target, new or known, that starts at `box` on an earlier frame.

        Update it with the frames since then, and pass it to `adopt`.
        """
        picture, drawn = checked_box(frame, box)
        size = self._coordinates.inner if self._targets else (picture.width, picture.height)
        group = copy.copy(self)
        group._matcher = copy.copy(self._matcher)  # Its time must not pass twice.
        group._begin(size, checked_time(time), picture)
        view, drawn = group._coordinates.view(picture), group._coordinates.inward(drawn)
        if forget or target_id not in self:
            target = Target(self._settings, view, drawn, group._time)
            if known := self.results.get(target_id):
                target.tag(known.label, known.origin)
            else:
                target.tag(checked_label(label, target_id), Origin.CALLER)
        else:
            target = copy.deepcopy(self._targets[target_id])
            target.restart(drawn, group._time)
            target.correct(view, drawn, group._time, forget=False)
        group._keep(target_id, target, drawn, group._time)
        return group

    def adopt(self, other: TargetGroup) -> None:
        """Takes the target of a `rewound` group that has caught up, in place of its namesake."""
        if not self._targets:
            self._coordinates, self._camera = other._coordinates, other._camera
            self._clock, self._time = other._clock, other._time
            self._targets = other._targets
            for target_id in self._targets:
                self._matcher.ids.skip(target_id)
            return
        for target_id, target in other._targets.items():
            if other._coordinates.inner != self._coordinates.inner:
                target.place(self._coordinates.inward(target.result.box, other._coordinates.inner))
            self._keep(target_id, target, target.result.box, self._time)

    def portrait(self, target_id: str) -> bytes:
        """A few kilobytes from which `add_unseen` can start the target under any later version."""
        return self._target(target_id).portrait

    def place(self, target_id: str, box: Iterable[SupportsFloat]) -> None:
        """Sets a target's position with no frame, as after restoring a snapshot that is stale."""
        target = self._target(target_id)
        target.place(self._coordinates.inward(Box.checked(box, *self._coordinates.outer)))
        self._camera.skip_frames()
        self._clock.restart()

    def remove(self, target_id: str) -> None:
        self._target(target_id)
        self._drop(target_id)

    def clear(self) -> None:
        """Removes every target; the next may be in another video."""
        self._begin(_NO_PICTURE, None)

    def allowed_reduction(self, detections: Iterable[Detection] = ()) -> int:
        """By how much (1, 2, 4 or 8) the next frame may be shrunk at no cost to any target."""
        detail = self._settings.algorithm.detail
        boxes = [self._coordinates.outward_box(t.result.box) for t in self._targets.values()]
        boxes += [Box(*detection.box) for detection in detections]
        spare = min((box.side / detail for box in boxes), default=8)
        return max(reduction for reduction in _REDUCTIONS if reduction <= max(spare, 1))

    def snapshot(self) -> bytes:
        """The whole state: a restored group gives the very same results from here on."""
        return snapshot.dump(self)

    @classmethod
    def restore(cls, data: bytes) -> TargetGroup:
        group = snapshot.load(data)
        if not isinstance(group, cls):
            raise SnapshotError("the snapshot is not of a target group")
        return group

    def _step(self, view: Frame, elapsed: float) -> Step:
        return Step(view, self._camera, self._time, elapsed, self._clock.interval)

    def _found(self, detections: list[Detection], size: Size | None = None) -> list[Found]:
        """The detections that count, in the targets' coordinates."""
        settings, found = self._matcher.settings, []
        for box, score, label in detections:
            # Detectors do give slivers, and boxes beyond the edge.
            with suppress(InvalidBoxError):
                inside = Box.checked(box, *(size or self._coordinates.outer))
                inward = self._coordinates.inward(inside, size)
                strong = reaches(score, settings.start_score)
                if strong or reaches(score, settings.keep_score):
                    found.append(Found(inward, score, label, strong))
        return found

    def _report(self) -> dict[str, Result]:
        results = self.results
        for target_id, target in list(self._targets.items()):
            dropped = self._drop_ended or target.result.origin is Origin.DETECTOR
            if target.result.state is State.ENDED and dropped:
                self._drop(target_id)
        return results

    def _drop(self, target_id: str) -> None:
        del self._targets[target_id]
        self._conflicts.forget(target_id)

    def _is_now(self, time: float) -> bool:
        return math.isclose(time, self._time, rel_tol=0, abs_tol=self._clock.interval / 2)

    def _begin(self, size: Size, time: float | None, picture: Frame | None = None) -> None:
        """Starts afresh, with no targets, in the coordinates of a picture of `size`."""
        self._targets = {}
        self._conflicts = Conflicts()
        self._clock, self._time = Clock(last_time=time), time or 0.0
        self._watch(size, picture)

    def _watch(self, size: Size, picture: Frame | None) -> None:
        self._coordinates = Coordinates(size, size)
        self._camera = Camera(self._settings.algorithm.watches_camera)
        if picture is not None:
            self._camera.observe(self._coordinates.view(picture), 0.0, [])

    def _keep(self, target_id: str, target: Target, drawn: Box, at: float) -> Result:
        """Takes in a target that the caller has boxed at `drawn` on the frame at time `at`."""
        self._targets[target_id] = target
        self._matcher.ids.skip(target_id)
        seen = {key: t.box_at(at) for key, t in self._targets.items() if not t.result.occluded}
        self._conflicts.note_drawn(target_id, drawn, seen)
        self._camera.mark_target(target.result.box)
        return self._coordinates.outward(target.result)

    def _target(self, target_id: str) -> Target:
        if target_id not in self:
            raise UnknownTargetError(f"there is no target {target_id!r:.80}")
        return self._targets[target_id]

    def _check_new(self, target_id: str) -> None:
        if target_id in self:
            raise DuplicateTargetError(f"there is already a target {target_id!r:.80}")
