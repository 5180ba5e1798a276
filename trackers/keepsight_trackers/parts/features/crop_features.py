"""What the position filter sees of a patch: the directions of edges, shade and colour.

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
_EDGE_GAINS = np.array([5.5, 3.5, 3.5, 4.0, 4.0, 3.5, 3.5, 4.0, 4.0], np.float32)
_SHADE_GAIN, _COLOUR_GAIN = 0.5, 0.02
_QUIET_EDGE, _QUIET_SHADE = 1.0, 15.0
_OWN_SHARE = 0.5
"""How much a cell's own edges count, beside its neighbours', in the contrast that divides them."""


@kernel("f4[:,::1](u1[:,:,::1])")
def _grey(bgr: Pixels) -> Floats:
    """The patch with one more pixel all round."""
    height, width, _ = bgr.shape
    grey, flat = np.empty((height + 2, width + 2), np.float32), bgr.reshape(height, -1)
    for y in range(height + 2):
        row, out = flat[min(max(y - 1, 0), height - 1)], grey[y]
        for x in range(width):
            total = np.int32(row[3 * x]) + 2 * np.int32(row[3 * x + 1]) + np.int32(row[3 * x + 2])
            out[x + 1] = np.float32(np.int32(total)) * np.float32(1 / 4)
        out[0], out[width + 1] = out[1], out[width]
    return grey


@kernel("void(f4[::1], f4[:,::1])")
def _pool_across(line: Floats, cells: Floats) -> None:
    for k in range(_SHADE):
        sums, out = line[k * len(line) // _SHADE :], cells[k]
        for c in range(len(out)):
            total = np.float32(0)
            for j in range(2 * CELL):
                total += np.float32((CELL - abs(j + 0.5 - CELL)) / CELL**3) * sums[CELL * c + j]
            out[c] = total


@kernel("f4[:,:,::1](f4[:,::1])")
def _pooled_harmonics(grey: Floats) -> Floats:
    """(rows, channels, columns). Each pixel is shared between its four nearest cells."""
    height, width = grey.shape[0] - 2, min(grey.shape[1] - 2, CROP)
    cells = np.empty((height // CELL, _SHADE, width // CELL), np.float32)
    span = width + CELL
    # A constant stride shows the compiler that the channels do not overlap.
    pixels = np.empty(_SHADE * CROP, np.float32)
    upper, lower = np.zeros(_SHADE * span, np.float32), np.zeros(_SHADE * span, np.float32)
    for y in range(-CELL // 2, height + CELL // 2):
        top = min(max(y, 0), height - 1)
        above, row, below = grey[top], grey[top + 1], grey[top + 2]
        cell_above, place = divmod(y - CELL // 2, CELL)
        downward = np.float32((place + 0.5) / CELL)
        for x in range(width):
            dx, dy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            squared = dx * dx + dy * dy
            inverse = np.float32(1) / np.sqrt(squared + np.float32(1e-3))
            cos, sin = dx * inverse, dy * inverse
            x2, y2 = dx * cos - dy * sin, dx * sin + dy * cos
            x3, y3 = x2 * cos - y2 * sin, x2 * sin + y2 * cos
            x4, y4 = x3 * cos - y3 * sin, x3 * sin + y3 * cos
            harmonics = squared * inverse, dx, dy, x2, y2, x3, y3, x4, y4
            for k in range(_SHADE):
                pixels[k * CROP + x] = harmonics[k]
        for k in range(_SHADE):
            start = k * span + CELL // 2
            values, to_upper, to_lower = pixels[k * CROP :], upper[start:], lower[start:]
            for x in range(width):
                to_upper[x] += values[x] - downward * values[x]
                to_lower[x] += downward * values[x]
        if place == CELL - 1:
            if cell_above >= 0:
                _pool_across(upper, cells[cell_above])
            upper, lower = lower, upper
            lower[:] = 0
    return cells


@kernel("f4[:,:,::1](u1[:,:,::1])")
def cell_features(bgr: Pixels) -> Floats:
    """(rows, columns, channels) of a patch of whole cells, which is no wider than a crop."""
    edges = _pooled_harmonics(_grey(bgr))
    rows, _, columns = edges.shape
    features = np.empty((rows, columns, CHANNELS), np.float32)
    for r in range(rows):
        up, down = max(r - 1, 0), min(r + 1, rows - 1)
        for c in range(columns):
            left, right = max(c - 1, 0), min(c + 1, columns - 1)
            around = edges[up, 0, c] + edges[down, 0, c] + edges[r, 0, left] + edges[r, 0, right]
            contrast = _OWN_SHARE * edges[r, 0, c] + (1 - _OWN_SHARE) / 4 * around
            scale = np.float32(1) / np.float32(contrast + _QUIET_EDGE)
            for k in range(_SHADE):
                features[r, c, k] = _EDGE_GAINS[k] * scale * edges[r, k, c]
            blue = green = red = np.float32(0)
            for y in range(CELL * r + 1, CELL * r + 3):
                for x in range(CELL * c + 1, CELL * c + 3):
                    blue += np.float32(bgr[y, x, 0])
                    green += np.float32(bgr[y, x, 1])
                    red += np.float32(bgr[y, x, 2])
            features[r, c, _SHADE] = np.float32(1 / 4) * green
            features[r, c, _SHADE + 1] = np.float32(_COLOUR_GAIN / 4) * (red - green)
            features[r, c, _SHADE + 2] = np.float32(_COLOUR_GAIN / 8) * (blue + blue - red - green)
    return features


@kernel("f4[::1](f4[:,:,::1])")
def levels_of(features: Floats) -> Floats:
    """Each channel's mean, and then the gain that makes shade relative to the contrast."""
    cells, squares = features.reshape(-1, CHANNELS), np.float32(0)
    levels, share = np.zeros(CHANNELS + 1, np.float32), np.float32(1 / len(cells))
    for i in range(len(cells)):
        squares += share * cells[i, _SHADE] ** 2
        for k in range(CHANNELS):
            levels[k] += share * cells[i, k]
    levels[CHANNELS] = _SHADE_GAIN / (np.sqrt(abs(squares - levels[_SHADE] ** 2)) + _QUIET_SHADE)
    return levels


@kernel("void(f4[:,:,::1], f4[::1])")
def normalise(features: Floats, levels: Floats) -> None:
    cells = features.reshape(-1, CHANNELS)
    for i in range(len(cells)):
        for k in range(CHANNELS):
            cells[i, k] -= levels[k]
        cells[i, _SHADE] *= levels[CHANNELS]
