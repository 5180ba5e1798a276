"""Pyramidal Lucas-Kanade flow for a few points of a small picture.

OpenCV's own would share even this little work among its threads, which then spin.
"""

import numpy as np

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel

_WINDOW = 8
_MOST_STEPS, _SMALL_STEP = 6, 0.03
_LEAST_TEXTURE = 0.1 * _WINDOW**2
"""The smaller eigenvalue of a window's structure tensor, under which it gives no flow."""
_BINOMIAL = 1, 4, 6, 4, 1


@kernel("u1[:,::1](u1[:,::1])")
def halved(grey: Pixels) -> Pixels:
    """The next level of a Gaussian pyramid, as `cv2.pyrDown` gives it."""
    height, width = grey.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.uint8)
    line = np.empty(width + 4, np.int32)
    for y in range(len(half)):
        line[:] = 0
        for tap in range(5):
            row = grey[height - 1 - abs(height - 1 - abs(2 * y + tap - 2))]
            weight, inner = np.int32(_BINOMIAL[tap]), line[2:]
            for x in range(width):
                inner[x] += weight * row[x]
        line[0], line[1], line[-2], line[-1] = line[4], line[3], line[-4], line[-5]
        for x in range(half.shape[1]):
            i = 2 * x
            total = line[i] + 4 * (line[i + 1] + line[i + 3]) + 6 * line[i + 2] + line[i + 4]
            half[y, x] = (total + 128) >> 8
    return half


@kernel("u1[:,::1](Array(u1, 2, 'A', readonly=True), i8, i8)")
def shrunk(shades: Pixels, width: int, height: int) -> Pixels:
    """A small picture of a large one, of which it reads only four pixels for each of its own."""
    picked, columns = np.empty((2 * height, 2 * width), np.uint8), np.empty(2 * width, np.uint64)
    for x in range(2 * width):
        columns[x] = (2 * x + 1) * shades.shape[1] // (4 * width)
    for y in range(2 * height):
        row = np.uint64((2 * y + 1) * shades.shape[0] // (4 * height))
        for x in range(2 * width):
            picked[y, x] = shades[row, columns[x]]
    return halved(picked)


@kernel("void(u1[:,::1], f8, f8, f4[:,::1])")
def _sample(grey: Pixels, x: float, y: float, window: Floats) -> None:
    """Fills a square window around a point, bilinearly. Edges repeat outward."""
    (height, width), side = grey.shape, len(window)
    left, top = np.floor(x - (side - 1) / 2), np.floor(y - (side - 1) / 2)
    across, down = np.float32(x - (side - 1) / 2 - left), np.float32(y - (side - 1) / 2 - top)
    for r in range(side):
        upper = grey[min(max(int(top) + r, 0), height - 1)]
        lower = grey[min(max(int(top) + r + 1, 0), height - 1)]
        first = np.uint64(min(max(int(left), 0), width - 1))
        before = np.float32(upper[first]) * (1 - down) + np.float32(lower[first]) * down
        for c in range(side):
            column = np.uint64(min(max(int(left) + c + 1, 0), width - 1))
            after = np.float32(upper[column]) * (1 - down) + np.float32(lower[column]) * down
            window[r, c], before = before + across * (after - before), after


@kernel("void(u1[:,::1], u1[:,::1], f4[:,::1], f8, f4[:,::1], u1[:,::1])")
def _refine(
    before: Pixels, after: Pixels, points: Floats, scale: float, moved: Floats, found: Pixels
) -> None:
    """Improves `moved` on one level, whose pixels are `scale` times those of the points."""
    old = np.empty((_WINDOW + 2, _WINDOW + 2), np.float32)
    new = np.empty((_WINDOW, _WINDOW), np.float32)
    dx, dy = np.empty_like(new), np.empty_like(new)
    for i in range(len(points)):
        _sample(before, points[i, 0] / scale, points[i, 1] / scale, old)
        xx = xy = yy = np.float32(0)
        for r in range(_WINDOW):
            for c in range(_WINDOW):
                dx[r, c] = np.float32(0.5) * (old[r + 1, c + 2] - old[r + 1, c])
                dy[r, c] = np.float32(0.5) * (old[r + 2, c + 1] - old[r, c + 1])
                xx, xy, yy = xx + dx[r, c] ** 2, xy + dx[r, c] * dy[r, c], yy + dy[r, c] ** 2
        found[i, 0] = (xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2 > _LEAST_TEXTURE
        x, y = moved[i, 0] / scale, moved[i, 1] / scale
        for _ in range(_MOST_STEPS * found[i, 0]):
            _sample(after, x, y, new)
            along_x = along_y = np.float32(0)
            for r in range(_WINDOW):
                for c in range(_WINDOW):
                    error = old[r + 1, c + 1] - new[r, c]
                    along_x, along_y = along_x + error * dx[r, c], along_y + error * dy[r, c]
            step_x = (yy * along_x - xy * along_y) / (xx * yy - xy * xy)
            step_y = (xx * along_y - xy * along_x) / (xx * yy - xy * xy)
            x, y = x + step_x, y + step_y
            if step_x**2 + step_y**2 < _SMALL_STEP**2:
                break
        moved[i, 0], moved[i, 1] = x * scale, y * scale


@kernel("u1[:,::1](u1[:,::1], u1[:,::1], f4[:,::1], f4[:,::1], i8)")
def follow_points(
    before: Pixels, after: Pixels, points: Floats, moved: Floats, levels: int
) -> Pixels:
    """Improves the guesses in `moved`, from coarse to fine. Returns which points had texture."""
    pyramid, found = [(before, after)], np.empty((len(points), 1), np.uint8)
    while len(pyramid) <= levels and min(pyramid[-1][0].shape) > 2 * _WINDOW:
        pyramid.append((halved(pyramid[-1][0]), halved(pyramid[-1][1])))
    for level in range(len(pyramid) - 1, -1, -1):
        _refine(pyramid[level][0], pyramid[level][1], points, 2.0**level, moved, found)
    return found
