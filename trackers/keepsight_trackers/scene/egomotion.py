"""How the camera moved between two small grey pictures."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats, Pixels, Spectrum
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.scene.optical_flow import follow_points

Similarity = tuple[float, float, float, float]
"""(a, b, dx, dy), which takes (x, y) to (a x - b y + dx, b x + a y + dy)."""

AT_REST: Similarity = (1.0, 0.0, 0.0, 0.0)

_COLUMNS, _ROWS, _INSET = 7, 5, 0.75
_TILE = 8
_LEAST_TEXTURE = 6.0 * _TILE**2
_STILL_SHIFT = 0.45
_LEAST_POINTS = 8
_MARGIN = 2
_LEVELS, _NEAR_LEVELS, _FLOW_REACH = 3, 1, 4.0
_WINDOW_POWER = 0.5
_AGREEING_PIXELS, _AGREEING_SHARE, _MOST_ZOOM = 0.5, 0.35, 1.4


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


def estimate_motion(
    before: Pixels, after: Pixels, movers: Sequence[Box], far_apart: bool = False
) -> Similarity:
    """The motion of the scenery, which is all but `movers`; AT_REST if it cannot be told.

    Between pictures that are `far_apart` in time, a pan may be beyond the reach of optical flow,
    which is then given the rough shift to start from.
    """
    height, width = before.shape
    points = _grid_points(height, width, np.array(movers, np.float32).reshape(-1, 4))
    if len(points) < _LEAST_POINTS:
        return AT_REST
    motion = _from_flow(before, after, points, points.copy(), _LEVELS)
    if motion == AT_REST and far_apart:
        window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F) ** _WINDOW_POWER
        old, new = ((each - np.float32(each.mean())) * window for each in (before, after))
        shift, _ = cv2.phaseCorrelate(old, new)
        if math.hypot(*shift) > _FLOW_REACH:
            guesses = points + np.array(shift, np.float32)
            motion = _from_flow(before, after, points, guesses, _NEAR_LEVELS)
    return motion


def _from_flow(
    before: Pixels, after: Pixels, points: Floats, guesses: Floats, levels: int
) -> Similarity:
    found = follow_points(before, after, points, guesses, levels)
    turn, shift, agreeing = _consensus(points.view(np.complex64), guesses.view(np.complex64), found)
    enough = agreeing >= max(_LEAST_POINTS, _AGREEING_SHARE * len(points))
    plausible = 1 / _MOST_ZOOM < turn.real < _MOST_ZOOM
    return (turn.real, turn.imag, shift.real, shift.imag) if enough and plausible else AT_REST


@kernel("f4[:,::1](i8, i8, f4[:,::1])")
def _grid_points(height: int, width: int, boxes: Floats) -> Floats:
    """Points spread over the picture, but for those on the boxes."""
    points, count = np.empty((_COLUMNS * _ROWS, 2), np.float32), 0
    for i in range(len(points)):
        x = width * (i // _ROWS + _INSET) / (_COLUMNS - 1 + 2 * _INSET)
        y = height * (i % _ROWS + _INSET) / (_ROWS - 1 + 2 * _INSET)
        clear = True
        for j in range(len(boxes)):
            beside = not -_MARGIN <= x - boxes[j, 0] <= boxes[j, 2] + _MARGIN
            clear &= beside or not -_MARGIN <= y - boxes[j, 1] <= boxes[j, 3] + _MARGIN
        points[count, 0], points[count, 1] = x, y
        count += clear
    return points[:count]


@kernel("Tuple((c16, c16, i8))(c8[:,::1], c8[:,::1], u1[:,::1])")
def _consensus(starts: Spectrum, ends: Spectrum, found: Pixels) -> tuple[complex, complex, int]:
    """RANSAC for `end = turn * start + shift` on points as complex numbers, and its support."""
    count, most, best_turn, best_shift = len(starts), 0, 1 + 0j, 0j
    for trial in range(2 * count):
        i, j = trial % count, (trial + count // (2 + trial // count)) % count
        turn = complex((ends[j, 0] - ends[i, 0]) / (starts[j, 0] - starts[i, 0]))
        shift, agreeing = ends[i, 0] - turn * starts[i, 0], 0
        for k in range(count):
            error = turn * starts[k, 0] + shift - ends[k, 0]
            agreeing += found[k, 0] and error.real**2 + error.imag**2 < _AGREEING_PIXELS**2
        if agreeing > most:
            most, best_turn, best_shift = agreeing, turn, shift
    if most < _LEAST_POINTS:
        return best_turn, best_shift, most
    start = end = products = squares = 0j
    for k in range(count):
        a, b = complex(starts[k, 0]), complex(ends[k, 0])
        error = best_turn * a + best_shift - b
        if found[k, 0] and error.real**2 + error.imag**2 < _AGREEING_PIXELS**2:
            start, end = start + a / most, end + b / most
            products, squares = (
                products + b * a.conjugate() / most,
                squares + a * a.conjugate() / most,
            )
    turn = (products - end * start.conjugate()) / (squares - start * start.conjugate())
    return turn, end - turn * start, most
