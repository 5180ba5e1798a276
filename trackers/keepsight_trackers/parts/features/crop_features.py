"""What the position filter sees of a crop: the directions of edges, shade and colour.

A cell's edges are the low harmonics of their directions. Those hold most of what a histogram of
the directions does, and need no binning, so the loops are vectorised.
"""

import numpy as np

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.network.layout import CROP

CELL = 4
GRID = CROP // CELL
CHANNELS = 12

_SHADE = 9
"""The channels before this one hold edges, and the two after it colour."""
_STRENGTH_GAIN, _ODD_GAIN, _EVEN_GAIN, _SHADE_GAIN, _COLOUR_GAIN = 5.5, 3.5, 4.0, 0.5, 0.02
_QUIET_EDGE, _QUIET_SHADE = 1.0, 15.0
_OWN_SHARE = 0.5
"""How much a cell's own edges count, beside its neighbours', in the contrast that divides them."""
_PADDED = CROP + CELL


@kernel("f4[:,::1](u1[:,:,::1])")
def _grey(bgr: Pixels) -> Floats:
    """The crop with one more pixel all round."""
    grey, flat = np.empty((CROP + 2, CROP + 2), np.float32), bgr.reshape(CROP, 3 * CROP)
    for y in range(CROP + 2):
        row, out = flat[min(max(y - 1, 0), CROP - 1)], grey[y]
        for x in range(CROP):
            total = np.int32(row[3 * x]) + 2 * np.int32(row[3 * x + 1]) + np.int32(row[3 * x + 2])
            out[x + 1] = np.float32(np.int32(total)) * np.float32(1 / 4)
        out[0], out[CROP + 1] = out[1], out[CROP]
    return grey


@kernel("f4[:,:,::1](f4[:,::1])")
def _pooled_harmonics(grey: Floats) -> Floats:
    """(rows, channels, columns). Each pixel is shared between its four nearest cells."""
    cells = np.empty((GRID, _SHADE, GRID), np.float32)
    line = np.zeros(_SHADE * _PADDED + CELL, np.float32)
    upper, lower = np.zeros_like(line), np.zeros_like(line)
    for y in range(-CELL // 2, CROP + CELL // 2):
        top = min(max(y, 0), CROP - 1)
        above, row, below = grey[top], grey[top + 1], grey[top + 2]
        for x in range(CROP):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            squared = dx * dx + dy * dy
            inverse = np.float32(1) / np.sqrt(squared + np.float32(1e-3))
            cos, sin = dx * inverse, dy * inverse
            x2, y2 = dx * cos - dy * sin, dx * sin + dy * cos
            x3, y3 = x2 * cos - y2 * sin, x2 * sin + y2 * cos
            x4, y4 = x3 * cos - y3 * sin, x3 * sin + y3 * cos
            harmonics = squared * inverse, dx, dy, x2, y2, x3, y3, x4, y4
            for k in range(_SHADE):
                line[k * _PADDED + CELL // 2 + x] = harmonics[k]
        finished, place = divmod(y - CELL // 2, CELL)
        downward = np.float32((place + 0.5) / CELL)
        for i in range(len(line)):
            upper[i] += line[i] - downward * line[i]
            lower[i] += downward * line[i]
        if place == CELL - 1:
            for k in range(_SHADE * (finished >= 0)):
                sums, out = upper[k * _PADDED :], cells[finished, k]
                for c in range(GRID):
                    total = np.float32(0)
                    for j in range(2 * CELL):
                        weight = (CELL - abs(j + 0.5 - CELL)) / CELL**3
                        total += np.float32(weight) * sums[CELL * c + j]
                    out[c] = total
            upper, lower = lower, upper
            lower[:] = 0
    return cells


@kernel("f4[:,:,::1](u1[:,:,::1])")
def filter_features(bgr: Pixels) -> Floats:
    """(rows, columns, channels), each with a mean of 0."""
    cells = _pooled_harmonics(_grey(bgr))
    features = np.empty((GRID, GRID, CHANNELS), np.float32)
    mean, squares = np.zeros(CHANNELS, np.float32), np.float32(0)
    gains = np.full(_SHADE, _EVEN_GAIN, np.float32)
    gains[0], gains[1:3], gains[5:7] = _STRENGTH_GAIN, _ODD_GAIN, _ODD_GAIN
    for r in range(GRID):
        up, down = max(r - 1, 0), min(r + 1, GRID - 1)
        for c in range(GRID):
            left, right = max(c - 1, 0), min(c + 1, GRID - 1)
            around = cells[up, 0, c] + cells[down, 0, c] + cells[r, 0, left] + cells[r, 0, right]
            contrast = _OWN_SHARE * cells[r, 0, c] + (1 - _OWN_SHARE) / 4 * around
            scale = np.float32(1) / np.float32(contrast + _QUIET_EDGE)
            for k in range(_SHADE):
                features[r, c, k] = gains[k] * scale * cells[r, k, c]
            blue = green = red = np.float32(0)
            for y in range(CELL * r + 1, CELL * r + 3):
                for x in range(CELL * c + 1, CELL * c + 3):
                    blue += np.float32(bgr[y, x, 0])
                    green += np.float32(bgr[y, x, 1])
                    red += np.float32(bgr[y, x, 2])
            features[r, c, _SHADE] = shade = green * np.float32(1 / 4)
            features[r, c, _SHADE + 1] = np.float32(_COLOUR_GAIN / 4) * (red - green)
            features[r, c, _SHADE + 2] = np.float32(_COLOUR_GAIN / 8) * (blue + blue - red - green)
            squares += shade * shade
            for k in range(CHANNELS):
                mean[k] += features[r, c, k] * np.float32(1 / GRID**2)
    gain = _SHADE_GAIN / (np.sqrt(abs(squares / GRID**2 - mean[_SHADE] ** 2)) + _QUIET_SHADE)
    for r in range(GRID):
        for c in range(GRID):
            for k in range(CHANNELS):
                features[r, c, k] -= mean[k]
            features[r, c, _SHADE] *= gain
    return features
