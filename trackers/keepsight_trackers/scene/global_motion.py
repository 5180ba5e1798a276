"""Watches the whole picture in small: how the camera moves and, if it does not, what does."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.background import Background
from keepsight_trackers.scene.egomotion import AT_REST, estimate_motion, unchanged_share
from keepsight_trackers.scene.optical_flow import halved

_SMALL_AREA, _SHORTEST_SIDE, _LONGEST_SIDE = 5000, 32, 200
# Shares of the picture that must be unchanged. A crowd may come to cover most of a still scene.
_STILL_SHARE, _STAYS_STILL_SHARE = 0.3, 0.18
_TREMBLE_PIXELS = 1.0
_REFERENCE_SECONDS = 2.0
_SETTLING_SECONDS = 0.3
_SLOW_FRAME_SECONDS = 0.06
_TARGET_MARGIN = 1.2
_LEAST_ZOOM = 0.015
"""A smaller change of scale from one frame to the next is more likely an error than a zoom."""


class GlobalMotion(Stateful):
    """Motion is measured on a small grey picture, and foreground on one of twice its size."""

    def __init__(self, frame: Frame) -> None:
        shrink = math.sqrt(frame.width * frame.height / _SMALL_AREA)
        width, height = (
            min(max(round(side / shrink), _SHORTEST_SIDE), _LONGEST_SIDE)
            for side in (frame.width, frame.height)
        )
        self._size = width, height
        self._scale = width / frame.width, height / frame.height
        self._motion = AT_REST
        # A camera counts as fixed until it is seen to move, since the first frames teach the most.
        self._steady_for = _SETTLING_SECONDS
        picture, self._reference = self._shrunk(frame)
        self._previous: Pixels | None = self._reference
        self._background: Background | None = Background(picture)

    @property
    def still(self) -> bool:
        return self._background is not None

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        picture, small = self._shrunk(frame)
        movers = [box.rescaled(*self._scale) for box in targets]
        previous, self._previous, self._motion = self._previous, small, AT_REST
        # Against a view from a while ago, so that a slow pan does not pass for standing still.
        least = _STAYS_STILL_SHARE if self._steady_for > _SETTLING_SECONDS else _STILL_SHARE
        if unchanged_share(self._reference, small) < least and not self._only_trembles(
            small, movers
        ):
            if previous is not None:
                self._motion = estimate_motion(
                    previous, small, movers, elapsed > _SLOW_FRAME_SECONDS
                )
            self._reference, self._steady_for, self._background = small, 0.0, None
            return
        if self._steady_for % _REFERENCE_SECONDS + elapsed >= _REFERENCE_SECONDS:
            self._reference = small
        self._steady_for += elapsed
        if picture.ndim == 3 and not frame.damaged:
            self._background = self._background or Background(picture)
            covered = [box.grown(_TARGET_MARGIN).rescaled(2, 2) for box in movers]
            self._background.observe(picture, covered, elapsed)

    def mark_target(self, box: Box) -> None:
        if self._background is not None:
            self._background.mark_target(box.rescaled(*self._scale).rescaled(2, 2))

    def hold(self) -> None:
        """Called in place of `observe` for a frame that does not show the scene."""
        self._motion = AT_REST

    def skip_frames(self) -> None:
        self._previous, self._motion = None, AT_REST

    def carry(self, box: Box) -> Box:
        """Where something at rest in `box` on the previous frame is now."""
        if self._motion == AT_REST:
            return box
        a, b, dx, dy = self._motion
        (x, y), (fx, fy), zoom = box.centre, self._scale, math.hypot(a, b)
        x, y = x * fx, y * fy
        box = box.grown(zoom) if abs(zoom - 1) > _LEAST_ZOOM else box
        return box.centred_on(((a * x - b * y + dx) / fx, (b * x + a * y + dy) / fy))

    def foreground(self, region: Box, size: tuple[int, int]) -> Pixels | None:
        """How much each point of the region stands out; None unless the camera is still."""
        if self._background is None:
            return None
        mask = Frame((self._background.foreground,), *self._size)
        return mask.patch(region.rescaled(*self._scale), size, grey=True)

    def _shrunk(self, frame: Frame) -> tuple[Pixels, Pixels]:
        """The larger picture, in colour only if the background needs it, and the small one."""
        size = 2 * self._size[0], 2 * self._size[1]
        picture = frame.patch(frame.bounds, size, grey=self._steady_for < _SETTLING_SECONDS)
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        return picture, halved(np.asarray(grey, np.uint8))

    def _only_trembles(self, small: Pixels, movers: Sequence[Box]) -> bool:
        """Whether a camera that has stood still is off by too little to forget its scene."""
        if self._steady_for < 2 * _SETTLING_SECONDS:
            return False
        motion = estimate_motion(self._reference, small, movers)
        return motion != AT_REST and math.hypot(*motion[2:]) < _TREMBLE_PIXELS
