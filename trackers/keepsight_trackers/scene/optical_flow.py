"""Pyramidal Lucas-Kanade flow for a few points of a small picture.

OpenCV's own would share even this little work among its threads, which then spin.
"""

import numpy as np

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel

_WINDOW = 8
_BORDER = _WINDOW
_MOST_STEPS, _SMALL_STEP, _SMALL_COARSE_STEP = 6, 0.05, 0.25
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


@kernel("f4[:,::1](u1[:,::1])")
def _padded(grey: Pixels) -> Floats:
    """The picture with its edges repeated outward, as far as a window can reach."""
    height, width = grey.shape
    padded = np.empty((height + 2 * _BORDER, width + 2 * _BORDER), np.float32)
    for y in range(len(padded)):
        row, out = grey[min(max(y - _BORDER, 0), height - 1)], padded[y, _BORDER:]
        for x in range(width):
            out[x] = row[x]
        for x in range(_BORDER):
            padded[y, x], padded[y, _BORDER + width + x] = row[0], row[width - 1]
    return padded


@kernel("void(f4[:,::1], f8, f8, f4[:,::1])")
def _sample(padded: Floats, x: float, y: float, window: Floats) -> None:
    """Fills a square window around a point, bilinearly."""
    (height, width), side, one = padded.shape, len(window), np.uint64(1)
    x = min(max(x + _BORDER - (side - 1) / 2, 0), width - side - 1)
    y = min(max(y + _BORDER - (side - 1) / 2, 0), height - side - 1)
    left, top = np.uint64(x), np.uint64(y)
    right, down = np.float32(x - left), np.float32(y - top)
    for r in range(np.uint64(side)):
        for c in range(np.uint64(side)):
            i, j = top + r, left + c
            upper = padded[i, j] + right * (padded[i, j + one] - padded[i, j])
            lower = padded[i + one, j] + right * (padded[i + one, j + one] - padded[i + one, j])
            window[r, c] = upper + down * (lower - upper)


@kernel("void(f4[:,::1], f4[:,::1], f4[:,::1], f8, f4[:,::1], u1[:,::1])")
def _refine(
    before: Floats, after: Floats, points: Floats, scale: float, moved: Floats, found: Pixels
) -> None:
    """Improves `moved` on one level, whose pixels are `scale` times those of the points."""
    around = np.empty((_WINDOW + 2, _WINDOW + 2), np.float32)
    window = np.empty((_WINDOW, _WINDOW), np.float32)
    new = window.ravel()
    old, dx, dy = np.empty_like(new), np.empty_like(new), np.empty_like(new)
    for i in range(len(points)):
        _sample(before, points[i, 0] / scale, points[i, 1] / scale, around)
        for r in range(_WINDOW):
            for c in range(_WINDOW):
                old[r * _WINDOW + c] = around[r + 1, c + 1]
                dx[r * _WINDOW + c] = np.float32(0.5) * (around[r + 1, c + 2] - around[r + 1, c])
                dy[r * _WINDOW + c] = np.float32(0.5) * (around[r + 2, c + 1] - around[r, c + 1])
        xx = xy = yy = np.float32(0)
        for k in range(len(new)):
            xx, xy, yy = xx + dx[k] * dx[k], xy + dx[k] * dy[k], yy + dy[k] * dy[k]
        found[i, 0] = (xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2 > _LEAST_TEXTURE
        x, y = moved[i, 0] / scale, moved[i, 1] / scale
        for _ in range(_MOST_STEPS * found[i, 0]):
            _sample(after, x, y, window)
            along_x = along_y = np.float32(0)
            for k in range(len(new)):
                error = old[k] - new[k]
                along_x, along_y = along_x + error * dx[k], along_y + error * dy[k]
            step_x = (yy * along_x - xy * along_y) / (xx * yy - xy * xy)
            step_y = (xx * along_y - xy * along_x) / (xx * yy - xy * xy)
            x, y = x + step_x, y + step_y
            if step_x**2 + step_y**2 < (_SMALL_STEP if scale == 1 else _SMALL_COARSE_STEP) ** 2:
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
        old, new = pyramid[level]
        _refine(_padded(old), _padded(new), points, 2.0**level, moved, found)
    return found
