"""How the camera moved between two small grey pictures."""

from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.arrays import Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.parts.jit import kernel

Similarity = tuple[float, float, float, float]
"""(a, b, dx, dy), which takes (x, y) to (a x - b y + dx, b x + a y + dy)."""

AT_REST: Similarity = (1.0, 0.0, 0.0, 0.0)

_GRID = (np.indices((7, 5)).reshape(2, -1).T + 0.75) / (7.5, 5.5)
_TILE = 8
_LEAST_TEXTURE = 6.0 * _TILE**2
_STILL_SHIFT = 0.45
_STILL_SHARE = 0.3
_LEAST_POINTS = 8
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03)


@kernel("b1(u1[:,::1], u1[:,::1])")
def is_same_view(before: Pixels, after: Pixels) -> bool:
    """Whether enough textured tiles are unchanged. A crowd may cover all the others."""
    textured = unchanged = 0
    for top in range(0, before.shape[0] - _TILE, _TILE):
        for left in range(0, before.shape[1] - _TILE, _TILE):
            across = down = change = 0
            for y in range(top, top + _TILE):
                for x in range(left, left + _TILE):
                    shade = np.int32(before[y, x])
                    across += (before[y, x + 1] - shade) ** 2
                    down += (before[y + 1, x] - shade) ** 2
                    change += (after[y, x] - shade) ** 2
            if min(across, down) > _LEAST_TEXTURE:
                textured += 1
                unchanged += change < _STILL_SHIFT**2 * min(across, down)
    return unchanged >= _STILL_SHARE * textured


def estimate_motion(before: Pixels, after: Pixels, movers: Sequence[Box]) -> Similarity:
    """The motion of the scenery, which is all but `movers`; AT_REST if it cannot be told."""
    points = (_GRID * before.shape[::-1]).astype(np.float32)
    for box in movers:
        points = points[(np.abs(points - box.centre) > np.divide(box[2:], 2) + 2).any(axis=1)]
    if len(points) < _LEAST_POINTS:
        return AT_REST
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(8, 8), maxLevel=3, criteria=_STOP
    )
    found = status.ravel() > 0
    if found.sum() < _LEAST_POINTS:
        return AT_REST
    fit, agree = cv2.estimateAffinePartial2D(
        points[found], moved[found], ransacReprojThreshold=0.5, maxIters=50, refineIters=1
    )
    if (
        fit is None
        or agree.sum() < max(_LEAST_POINTS, 0.35 * len(points))
        or not 0.7 < fit[0, 0] < 1.4
    ):
        return AT_REST
    return fit.item(0, 0), fit.item(1, 0), fit.item(0, 2), fit.item(1, 2)
