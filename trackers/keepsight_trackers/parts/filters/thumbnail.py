"""A target in a few coloured cells, which is cheap enough to match over much of a picture."""

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.filters.running_mean import blend
from keepsight_trackers.runtime.snapshot import Stateful

BOX_CELLS = 6
"""Along each side of the target's box."""
_CELLS = 9
"""With a margin, so that the target's outline counts."""
_TAPER = np.hanning(_CELLS + 2)[1:-1].astype(np.float32)
_TAPER /= _TAPER.sum()
_WEIGHTS = np.outer(_TAPER, _TAPER)
_OPPONENT = np.array([[0.33, 0.33, 0.33], [1, -0.5, -0.5], [0, -0.87, 0.87]], np.float32)
_MEAN_KEPT = 0.35
"""The share of a window's mean colour that counts. The rest may be a change of light."""


class Thumbnail(Stateful):
    def __init__(self, chroma: float) -> None:
        """A difference of hue counts `chroma` times as much as one of brightness."""
        self._to_opponent = _OPPONENT * np.array([[1], [chroma], [chroma]], np.float32)
        self._cells = np.zeros((_CELLS, _CELLS, 3), np.float32)

    def learn(self, frame: Frame, box: Box, rate: float) -> None:
        view = frame.patch(box.grown(_CELLS / BOX_CELLS), (_CELLS, _CELLS))
        blend(self._cells, self._opponent(view), rate)

    def likeness(self, patch: Pixels) -> Floats:
        """From -1 to 1 around each pixel of a patch in which the box spans `BOX_CELLS`.

        Unlike a correlation, it is low where the pattern is right but too faint or too strong.
        """
        scene = self._opponent(patch)
        scenery = np.array(cv2.mean(scene)[:3], np.float32)
        own = self._cells - scenery
        own_mean = np.tensordot(_WEIGHTS, own, 2)
        removed = 1 - _MEAN_KEPT**2
        taps = _WEIGHTS[..., None] * (own - removed * own_mean)
        shared = np.zeros(patch.shape[:2], np.float32)
        energy = np.full_like(shared, (taps * own).sum() + 1)
        for channel, plane in enumerate(cv2.split(scene)):
            plane = plane - scenery[channel]
            shared += cv2.filter2D(plane, -1, taps[..., channel])
            energy += _smoothed(plane * plane) - removed * _smoothed(plane) ** 2
        return 2 * shared / energy

    def _opponent(self, bgr: Pixels) -> Floats:
        return np.asarray(cv2.transform(bgr.astype(np.float32), self._to_opponent), np.float32)


def _smoothed(plane: Floats) -> Floats:
    return np.asarray(cv2.sepFilter2D(plane, -1, _TAPER, _TAPER), np.float32)
