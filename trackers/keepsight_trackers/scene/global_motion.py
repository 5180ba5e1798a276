"""Watches the whole picture in small: how the camera moves and, if it does not, what does."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.arrays import Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.background import Background
from keepsight_trackers.scene.egomotion import AT_REST, estimate_motion, is_same_view

_SMALL_AREA = 5000
_TREMBLE = 1.0
_REFERENCE_AGE = 2.0
_SETTLING_TIME = 0.3


class GlobalMotion(Stateful):
    """Motion is measured on a small grey picture, and foreground on one of twice its size."""

    def __init__(self, frame: Frame) -> None:
        shrink = math.sqrt(frame.width * frame.height / _SMALL_AREA)
        width, height = (min(max(round(n / shrink), 32), 200) for n in (frame.width, frame.height))
        self._size = width, height
        self._scale = width / frame.width, height / frame.height
        self._motion = AT_REST
        # A camera counts as fixed until it is seen to move, since the first frames teach the most.
        self._steady_for = _SETTLING_TIME
        picture, self._reference = self._look(frame)
        self._previous: Pixels | None = self._reference
        self._background: Background | None = Background(picture)

    @property
    def still(self) -> bool:
        return self._background is not None

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        picture, small = self._look(frame)
        movers = [box.rescaled(*self._scale) for box in targets]
        previous, self._previous, self._motion = self._previous, small, AT_REST
        # Against a view from a while ago, so that a slow pan does not pass for standing still.
        if not (is_same_view(self._reference, small) or self._only_trembles(small, movers)):
            if previous is not None:
                self._motion = estimate_motion(previous, small, movers)
            self._reference, self._steady_for, self._background = small, 0.0, None
            return
        if (self._steady_for + elapsed) // _REFERENCE_AGE > self._steady_for // _REFERENCE_AGE:
            self._reference = small
        self._steady_for += elapsed
        if picture.ndim == 3:
            self._background = self._background or Background(picture)
            covered = [box.grown(1.2).rescaled(2, 2) for box in movers]
            self._background.observe(picture, covered, elapsed)

    def mark_target(self, box: Box) -> None:
        if self._background is not None:
            self._background.mark_target(box.rescaled(*self._scale).rescaled(2, 2))

    def skip_frames(self) -> None:
        self._previous, self._motion = None, AT_REST

    def carry(self, box: Box) -> Box:
        """Where something at rest in `box` on the previous frame is now."""
        if self._motion == AT_REST:
            return box
        a, b, dx, dy = self._motion
        (x, y), (fx, fy) = box.centre, self._scale
        x, y = x * fx, y * fy
        return box.centred_on(((a * x - b * y + dx) / fx, (b * x + a * y + dy) / fy))

    def foreground(self, region: Box, size: tuple[int, int]) -> Pixels | None:
        """How much each point of the region stands out; None unless the camera is still."""
        if self._background is None:
            return None
        mask = Frame((self._background.foreground,), *self._size)
        return mask.patch(region.rescaled(*self._scale), size, grey=True)

    def _look(self, frame: Frame) -> tuple[Pixels, Pixels]:
        """The larger picture, in colour only if the background needs it, and the small one."""
        size = 2 * self._size[0], 2 * self._size[1]
        picture = frame.patch(frame.bounds, size, grey=self._steady_for < _SETTLING_TIME)
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        return picture, np.asarray(cv2.pyrDown(grey), np.uint8)

    def _only_trembles(self, small: Pixels, movers: Sequence[Box]) -> bool:
        """Whether a camera that has stood still is off by too little to forget its scene."""
        if self._steady_for < 2 * _SETTLING_TIME:
            return False
        motion = estimate_motion(self._reference, small, movers)
        return motion != AT_REST and math.hypot(*motion[2:]) < _TREMBLE
