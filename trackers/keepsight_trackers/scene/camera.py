"""What a camera's targets share about each frame."""

from collections.abc import Sequence

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.global_motion import GlobalMotion
from keepsight_trackers.scene.picture_state import PictureState


class Camera(Stateful):
    def __init__(self, watch_motion: bool) -> None:
        self.picture = PictureState()
        self._watch_motion = watch_motion
        self._motion: GlobalMotion | None = None

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        self.picture.observe(frame, elapsed, targets)
        if self._motion and self.picture.blank:
            self._motion.hold()
        elif self._motion:
            self._motion.observe(frame, elapsed, targets)
        elif self._watch_motion:
            self._motion = GlobalMotion(frame)

    def mark_target(self, box: Box) -> None:
        """Called when the caller boxes a target, which may have passed for background so far."""
        if self._motion:
            self._motion.mark_target(box)

    def skip_frames(self) -> None:
        """Called when frames were missed, so that the next one is not compared with the last."""
        if self._motion:
            self._motion.skip_frames()

    @property
    def still(self) -> bool:
        """Whether the camera stands still, so that `foreground` is known."""
        return self._motion is not None and self._motion.still

    def carry(self, box: Box) -> Box:
        """Where something at rest in `box` on the previous frame is now."""
        return self._motion.carry(box) if self._motion else box

    def foreground(self, frame: Frame, region: Box, size: tuple[int, int]) -> Pixels | None:
        """How far each point of the latest frame is from the empty scene of a still camera."""
        return self._motion.foreground(frame, region, size) if self._motion else None
