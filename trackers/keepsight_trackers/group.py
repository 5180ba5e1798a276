"""The targets of one camera, and what they share: the frame, the clock and the camera's motion."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import SupportsFloat

from keepsight_trackers import snapshot
from keepsight_trackers.arrays import Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.camera import Camera
from keepsight_trackers.errors import (
    DuplicateTargetError,
    InvalidFrameError,
    InvalidParameterError,
    SnapshotError,
    UnknownTargetError,
)
from keepsight_trackers.frame import Frame, as_frame
from keepsight_trackers.parameters import build
from keepsight_trackers.registry import DEFAULT_TRACKER, load_algorithm
from keepsight_trackers.result import Result, State
from keepsight_trackers.snapshot import Stateful
from keepsight_trackers.target import Target

DEFAULT_LOST_TIMEOUT = 60.0
_USUAL_INTERVAL = 1 / 30


class TargetGroup(Stateful):
    """On each frame call `update` first, then any of `add`, `correct` and `remove`.

    No frame is kept after a call returns, so its buffer can be reused.
    """

    def __init__(
        self,
        tracker: str = DEFAULT_TRACKER,
        parameters: Mapping[str, object] | None = None,
        lost_timeout: float = DEFAULT_LOST_TIMEOUT,
        *,
        drop_ended: bool = True,
    ) -> None:
        self._tracker = tracker
        self._parameters = build(load_algorithm(tracker).parameter_type, parameters or {})
        if not (_is_number(lost_timeout) and lost_timeout > 0):
            raise InvalidParameterError(
                f"lost_timeout must be a positive number of seconds, not {lost_timeout!r:.80}"
            )
        self._lost_timeout = float(lost_timeout)
        self._drop_ended = drop_ended
        self._targets: dict[str, Target] = {}
        self._camera: Camera | None = None
        self._time: float | None = None
        self._interval = _USUAL_INTERVAL
        self._picture_size = (0, 0)
        self._fixed_size: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self._targets)

    def __contains__(self, target_id: object) -> bool:
        return target_id in self._targets

    @property
    def results(self) -> dict[str, Result]:
        """Each target's latest result, in the pixels of the latest frame."""
        return {name: self._shown(target.result) for name, target in self._targets.items()}

    def update(self, frame: Frame | Pixels, time: float | None = None) -> dict[str, Result]:
        """Tracks every target into the next frame, captured at `time` seconds."""
        picture = as_frame(frame)
        elapsed = self._advance_clock(_checked_time(time))
        if self._camera is None or not self._targets:
            return {}
        view = self._view(picture, self._camera)
        self._camera.observe(view, elapsed, [t.result.box for t in self._targets.values()])
        for target in self._targets.values():
            neighbours = [other.result.box for other in self._rivals(target)]
            target.update(view, self._camera, neighbours, self._now, elapsed)
        self._part_merged_targets()
        results = self.results
        for name, result in results.items():
            if result.state is State.ENDED and self._drop_ended:
                del self._targets[name]
        return results

    def add(
        self,
        target_id: str,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        time: float | None = None,
    ) -> Result:
        """Starts a target on the frame last given to `update`, or on any frame if it is alone."""
        if target_id in self._targets:
            raise DuplicateTargetError(f"there is already a target {target_id!r:.80}")
        picture = as_frame(frame)
        first_box = Box.checked(box, picture.width, picture.height)
        time = _checked_time(time)
        algorithm = load_algorithm(self._tracker)
        if self._camera is None or not self._targets:
            size, self._fixed_size = self._fixed_size or (picture.width, picture.height), None
            self._camera = Camera(picture.resized(*size), algorithm.watches_camera)
            self._time, self._interval = time, _USUAL_INTERVAL
        view = self._view(picture, self._camera)
        target = Target(
            algorithm, self._parameters, view, self._held(first_box), self._now, self._lost_timeout
        )
        self._targets[target_id] = target
        self._camera.claim(target.result.box)
        return self._shown(target.result)

    def correct(
        self,
        target_id: str,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        at: float | None = None,
        forget: bool = False,
    ) -> Result:
        """Moves a target on the frame last given to `update`, and revives it if it is lost.

        `at` is the time of an earlier frame that the box was drawn on: the target then moves by
        the box's offset from what was reported there. `forget` drops the learned appearance.
        """
        target = self._target(target_id)
        picture = as_frame(frame)
        checked = Box.checked(box, picture.width, picture.height)
        at = _checked_time(at)
        assert self._camera is not None
        view = self._view(picture, self._camera)
        target.correct(view, self._held(checked), self._now, at, forget)
        self._camera.claim(target.result.box)
        return self._shown(target.result)

    def place(self, target_id: str, box: Iterable[SupportsFloat]) -> None:
        """Sets a target's position with no frame, as after restoring a snapshot that is stale."""
        target = self._target(target_id)
        target.place(self._held(Box.checked(box, *self._picture_size)))
        assert self._camera is not None
        self._camera.lose_track()
        self._time = None

    def remove(self, target_id: str) -> None:
        self._target(target_id)
        del self._targets[target_id]

    def empty_like(self) -> TargetGroup:
        """A group with the same settings and coordinates, and no targets."""
        group = copy.copy(self)
        group.clear()
        if self._camera and self._targets:
            group._fixed_size = self._camera.size
        return group

    def clear(self) -> None:
        """Removes every target; the next may be in another video."""
        self._targets, self._camera, self._fixed_size = {}, None, None

    def adopt(self, other: TargetGroup) -> None:
        """Takes over the targets of an `empty_like` group that has caught up with this one."""
        for name in other._targets.keys() & self._targets.keys():
            raise DuplicateTargetError(f"there is already a target {name!r:.80}")
        if not self._targets:
            vars(self).update(vars(other))
        elif self._camera is not None:
            self._targets.update(other._targets)
            for target in other._targets.values():
                self._camera.claim(target.result.box)

    def allowed_reduction(self) -> int:
        """By how much (1, 2, 4 or 8) the next frame may be shrunk at no cost to any target."""
        spare = min(
            (
                self._shown(target.result).box.side / target.algorithm.detail
                for target in self._targets.values()
            ),
            default=8,
        )
        return max(reduction for reduction in (1, 2, 4, 8) if reduction <= max(spare, 1))

    def snapshot(self) -> bytes:
        """The whole state: a restored group gives the very same results from here on."""
        return snapshot.dump(self)

    @classmethod
    def restore(cls, data: bytes) -> TargetGroup:
        group = snapshot.load(data)
        if not isinstance(group, cls):
            raise SnapshotError("the snapshot is not of a target group")
        return group

    @property
    def _now(self) -> float:
        return self._time or 0.0

    def _advance_clock(self, time: float | None) -> float:
        """Returns the seconds since the last frame; the last interval if the clock cannot say."""
        if time is not None and self._time is not None and time > self._time:
            self._interval = time - self._time
        self._time = self._now + self._interval if time is None else time
        return self._interval

    def _target(self, target_id: str) -> Target:
        if target_id not in self._targets:
            raise UnknownTargetError(f"there is no target {target_id!r:.80}")
        return self._targets[target_id]

    def _rivals(self, target: Target) -> list[Target]:
        return [t for t in self._targets.values() if t is not target and t.result.state.seen]

    def _part_merged_targets(self) -> None:
        """Of two targets that began apart and are now seen on one object, hides the weaker."""
        for target in self._targets.values():
            for rival in self._rivals(target):
                if target.result.state.seen and target.has_merged_into(rival):
                    target.give_way()

    # Targets keep the coordinates of the first frame, so a new resolution changes nothing for them.

    def _view(self, picture: Frame, camera: Camera) -> Frame:
        self._picture_size = picture.width, picture.height
        return picture if self._picture_size == camera.size else picture.resized(*camera.size)

    def _zoom(self) -> tuple[float, float]:
        width, height = self._camera.size if self._camera else self._picture_size
        return self._picture_size[0] / width, self._picture_size[1] / height

    def _held(self, box: Box) -> Box:
        fx, fy = self._zoom()
        return box.rescaled(1 / fx, 1 / fy)

    def _shown(self, result: Result) -> Result:
        zoom = self._zoom()
        return result if zoom == (1, 1) else replace(result, box=result.box.rescaled(*zoom))


def _checked_time(time: float | None) -> float | None:
    if time is not None and not (_is_number(time) and math.isfinite(time)):
        raise InvalidFrameError(f"a frame's time is a number of seconds, not {time!r:.80}")
    return None if time is None else float(time)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)
