"""How the camera moved between two small grey pictures."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel

Similarity = tuple[float, float, float, float]
"""(a, b, dx, dy), which takes (x, y) to (a x - b y + dx, b x + a y + dy)."""

AT_REST: Similarity = (1.0, 0.0, 0.0, 0.0)

_GRID = (np.indices((7, 5)).reshape(2, -1).T + 0.75) / (7.5, 5.5)
_TILE = 8
_LEAST_TEXTURE = 6.0 * _TILE**2
_STILL_SHIFT = 0.45
_LEAST_POINTS = 8
_MARGIN = 2
_FLOW_WINDOW, _LEVELS, _NEAR_LEVELS, _FLOW_REACH = (8, 8), 3, 1, 4.0
_WINDOW_POWER = 0.5
_AGREEING_PIXELS, _AGREEING_SHARE, _TRIALS, _MOST_ZOOM = 0.5, 0.35, 50, 1.4
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03)


@kernel("f8(u1[:,::1], u1[:,::1])")
def unchanged_share(before: Pixels, after: Pixels) -> float:
    """The share of the textured tiles that have not moved; 1 if none has texture."""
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
    return unchanged / textured if textured else 1.0


def estimate_motion(before: Pixels, after: Pixels, movers: Sequence[Box]) -> Similarity:
    """The motion of the scenery, which is all but `movers`; AT_REST if it cannot be told."""
    points = np.ascontiguousarray(_GRID * before.shape[::-1], np.float32)
    if movers:
        points = points[_clear_of(points, np.array(movers, np.float32))]
    if len(points) < _LEAST_POINTS:
        return AT_REST
    motion = _fitted(before, after, points, points.copy())
    if motion is None:
        # A quick pan on a slow camera is beyond the reach of optical flow, unless that is given
        # the rough shift to start from.
        window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F) ** _WINDOW_POWER
        old, new = ((each - np.float32(each.mean())) * window for each in (before, after))
        shift, _ = cv2.phaseCorrelate(old, new)
        if math.hypot(*shift) > _FLOW_REACH:
            motion = _fitted(
                before, after, points, points + np.array(shift, np.float32), _NEAR_LEVELS
            )
    return motion or AT_REST


def _fitted(
    before: Pixels, after: Pixels, points: Floats, guesses: Floats, levels: int = _LEVELS
) -> Similarity | None:
    flags = cv2.OPTFLOW_USE_INITIAL_FLOW
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, guesses, None, None, _FLOW_WINDOW, levels, _STOP, flags
    )
    found = status.ravel() > 0
    if np.count_nonzero(found) < _LEAST_POINTS:
        return None
    fit, agree = cv2.estimateAffinePartial2D(
        points[found], moved[found], None, cv2.RANSAC, _AGREEING_PIXELS, _TRIALS, refineIters=1
    )
    enough = max(_LEAST_POINTS, _AGREEING_SHARE * len(points))
    if (
        fit is None
        or np.count_nonzero(agree) < enough
        or not 1 / _MOST_ZOOM < fit[0, 0] < _MOST_ZOOM
    ):
        return None
    return fit.item(0, 0), fit.item(1, 0), fit.item(0, 2), fit.item(1, 2)


@kernel("b1[::1](f4[:,::1], f4[:,::1])")
def _clear_of(points: Floats, boxes: Floats) -> NDArray[np.bool_]:
    clear = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        for j in range(len(boxes)):
            across, down = points[i, 0] - boxes[j, 0], points[i, 1] - boxes[j, 1]
            beside = not -_MARGIN <= across <= boxes[j, 2] + _MARGIN
            clear[i] &= beside or not -_MARGIN <= down <= boxes[j, 3] + _MARGIN
    return clear
