"""Finds what moves near a small target while the camera moves too, from a view a moment ago."""

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry.window import FINE, NEIGHBOURS
from keepsight_trackers.arrays import Floats, Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.background import PERHAPS
from keepsight_trackers.scene.camera import Camera

_GAP = 0.25
_LEAST_MATCH = 0.3
_LONGEST_SLIP = 10
_NOISE, _EDGE_SLACK, _GAIN = 2.0, 0.15, 30.0
_BUSY, _QUIET = 95, 8
_FROM_NOW = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Trail(Stateful):
    """Around a small target the scenery is nearly flat, so one shift lines two views up."""

    def __init__(self) -> None:
        self._views: list[tuple[Floats, Box]] = []
        self._age = 0.0

    def advance(self, camera: Camera, elapsed: float) -> None:
        self._views = [(view, camera.carry(region)) for view, region in self._views]
        self._age += elapsed

    def keep(self, grey: Pixels, region: Box) -> None:
        if not self._views or self._age >= _GAP:
            self._views, self._age = [*self._views[-1:], (_fine(grey), region)], 0.0

    def foreground(self, grey: Pixels, region: Box) -> Pixels | None:
        """How much each point has changed; None if the scenery itself does not line up."""
        (view, then), now = self._views[0], _fine(grey)
        fx, fy = region.width / then.width, region.height / then.height
        left = (region.x - then.x) * FINE / then.width + (fx - 1) / 2
        top = (region.y - then.y) * FINE / then.height + (fy - 1) / 2
        to_view = np.array([[fx, 0, left], [0, fy, top]])
        old = cv2.warpAffine(view, to_view, now.shape, None, _FROM_NOW, cv2.BORDER_REPLICATE)
        (dx, dy), match = cv2.phaseCorrelate(now - cv2.mean(now)[0], old - cv2.mean(old)[0])
        if not (match > _LEAST_MATCH and abs(dx) < _LONGEST_SLIP > abs(dy)):
            return None
        to_view[:, 2] += dx * fx, dy * fy
        old = cv2.warpAffine(view, to_view, now.shape, None, _FROM_NOW, borderValue=(-1000,))
        edges = cv2.morphologyEx(old, cv2.MORPH_GRADIENT, NEIGHBOURS)
        change = (cv2.absdiff(now, old) - _EDGE_SLACK * edges - _NOISE) * (old > 0)
        moving: Pixels = np.clip(cv2.blur(change, (3, 3)) * _GAIN, PERHAPS, 255).astype(np.uint8)
        # Among many movers the shift may be theirs, and then the target seems to stand still.
        middle = cv2.mean(moving[3 * FINE // 8 : 5 * FINE // 8, 3 * FINE // 8 : 5 * FINE // 8])[0]
        return moving if cv2.mean(moving)[0] < min(_BUSY, middle + _QUIET) else None


def _fine(grey: Pixels) -> Floats:
    return cv2.resize(grey, (FINE, FINE), interpolation=cv2.INTER_AREA).astype(np.float32)
