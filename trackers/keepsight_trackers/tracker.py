"""The library's front door: one tracker for one target."""

import copy
from collections.abc import Iterable
from typing import SupportsFloat

from keepsight_trackers.errors import TrackerError
from keepsight_trackers.frame import Frame
from keepsight_trackers.group import DEFAULT_LOST_TIMEOUT, TargetGroup
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.result import Result
from keepsight_trackers.runtime.registry import DEFAULT_TRACKER

_ID = "target"


class Tracker:
    """Follows one target. For several in one video, a `TargetGroup` shares work between them."""

    def __init__(self, group: TargetGroup) -> None:
        self._group = group

    def init(
        self, frame: Frame | Pixels, box: Iterable[SupportsFloat], time: float | None = None
    ) -> Result:
        """Starts on the target in `box` (x, y, width, height), forgetting any earlier one."""
        group = copy.copy(self._group)  # A bad box must leave the present target as it is.
        group.clear()
        result = group.add(_ID, frame, box, time)
        self._group = group
        return result

    def update(self, frame: Frame | Pixels, time: float | None = None) -> Result:
        """Tracks into the next frame. `time` is in seconds; without it, 30 fps is assumed."""
        return self._started().update(frame, time)[_ID]

    def correct(
        self,
        frame: Frame | Pixels,
        box: Iterable[SupportsFloat],
        at: float | None = None,
        forget: bool = False,
    ) -> Result:
        """Moves the box on the latest frame, as `TargetGroup.correct` does."""
        return self._started().correct(_ID, frame, box, at, forget)

    def snapshot(self) -> bytes:
        return self._group.snapshot()

    @classmethod
    def restore(cls, data: bytes) -> Tracker:
        return cls(TargetGroup.restore(data))

    def _started(self) -> TargetGroup:
        if _ID not in self._group:
            raise TrackerError("the tracker has no target: call init with a frame and a box first")
        return self._group


def create(
    name: str = DEFAULT_TRACKER,
    *,
    lost_timeout: float = DEFAULT_LOST_TIMEOUT,
    end_on_exit: bool = False,
    **parameters: object,
) -> Tracker:
    """A tracker by name. It reports ENDED while its target is unseen past `lost_timeout`."""
    group = TargetGroup(name, parameters, lost_timeout, end_on_exit=end_on_exit, drop_ended=False)
    return Tracker(group)
