"""Watches the whole picture in small: how the camera moves and, if it does not, what does."""

import math
from collections.abc import Sequence

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.background import Background
from keepsight_trackers.scene.egomotion import AT_REST, estimate_motion, unchanged_share
from keepsight_trackers.scene.optical_flow import shrunk

_SMALL_AREA, _SHORTEST_SIDE, _LONGEST_SIDE = 5000, 32, 200
# Shares of the picture that must be unchanged. A crowd may come to cover most of a still scene.
_STILL_SHARE, _STAYS_STILL_SHARE = 0.3, 0.18
_TREMBLE_PIXELS = 1.0
_REFERENCE_SECONDS = 2.0
_SETTLING_SECONDS = 0.3
_SLOW_FRAME_SECONDS = 0.06
_BACKGROUND_SECONDS = 0.25
"""The background learns at least this often, and else only when the foreground is asked for."""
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
        self._reference = shrunk(frame.shades(), *self._size)
        self._previous: Pixels | None = self._reference
        self._background: Background | None = Background(self._in_colour(frame))
        self._targets: Sequence[Box] = ()
        self._unlearned = 0.0
        """The seconds since the last frame that the background was compared with."""

    @property
    def still(self) -> bool:
        return self._background is not None

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        small, self._targets = shrunk(frame.shades(), *self._size), targets
        previous, self._previous, self._motion = self._previous, small, AT_REST
        # Against a view from a while ago, so that a slow pan does not pass for standing still.
        least = _STAYS_STILL_SHARE if self._steady_for > _SETTLING_SECONDS else _STILL_SHARE
        if unchanged_share(self._reference, small) < least and not self._only_trembles(small):
            if previous is not None:
                far_apart = elapsed > _SLOW_FRAME_SECONDS
                self._motion = estimate_motion(previous, small, self._movers(), far_apart)
            self._reference, self._steady_for, self._background = small, 0.0, None
            return
        if self._steady_for % _REFERENCE_SECONDS + elapsed >= _REFERENCE_SECONDS:
            self._reference = small
        if self._background is None and self._steady_for >= _SETTLING_SECONDS and not frame.damaged:
            self._background, self._unlearned = Background(self._in_colour(frame)), 0.0
        self._steady_for += elapsed
        self._unlearned += elapsed
        if self._unlearned > _BACKGROUND_SECONDS:
            self._compare_with_background(frame)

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

    def foreground(self, frame: Frame, region: Box, size: tuple[int, int]) -> Pixels | None:
        """How much each point of the latest frame stands out; None unless the camera is still."""
        if self._background is None:
            return None
        self._compare_with_background(frame)
        mask = Frame((self._background.foreground,), *self._size)
        return mask.patch(region.rescaled(*self._scale), size, grey=True)

    def _compare_with_background(self, frame: Frame) -> None:
        if self._background and self._unlearned and not frame.damaged:
            covered = [box.grown(_TARGET_MARGIN).rescaled(2, 2) for box in self._movers()]
            self._background.observe(self._in_colour(frame), covered, self._unlearned)
            self._unlearned = 0.0

    def _in_colour(self, frame: Frame) -> Pixels:
        return frame.patch(frame.bounds, (2 * self._size[0], 2 * self._size[1]))

    def _movers(self) -> list[Box]:
        return [box.rescaled(*self._scale) for box in self._targets]

    def _only_trembles(self, small: Pixels) -> bool:
        """Whether a camera that has stood still is off by too little to forget its scene."""
        if self._steady_for < 2 * _SETTLING_SECONDS:
            return False
        motion = estimate_motion(self._reference, small, self._movers())
        return motion != AT_REST and math.hypot(*motion[2:]) < _TREMBLE_PIXELS
