"""Histograms of oriented gradients, in the 31-channel form of Felzenszwalb et al. (2010)."""

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel

HOG_CHANNELS = 31
_DIRECTIONS = 18
_CLIP = np.float32(0.2)
_QUIET = np.float32(1.0)
# The borders between the directions of one quadrant: 10, 30, 50 and 70 degrees.
_T1, _T2, _T3, _T4 = np.tan(np.radians([10, 30, 50, 70])).astype(np.float32)


def hog(grey: Pixels, cell: int = 4) -> Floats:
    """Features (rows, columns, 31) of a grey patch, or (n, rows, columns, 31) of a stack of them.

    A cell has 18 signed directions, 9 unsigned ones and 4 measures of texture.
    """
    stack = np.ascontiguousarray(grey).reshape(-1, *grey.shape[-2:])
    cells = (grey.shape[-2] // cell, grey.shape[-1] // cell)
    features = np.empty((len(stack), *cells, HOG_CHANNELS), np.float32)
    _fill(stack, cell, features)
    return features if grey.ndim == 3 else features[0]


@kernel("void(u1[:,::1], i8, f4[::1], f4[::1], u4[::1])")
def _row_gradients(
    grey: Pixels, y: int, dx: Floats, strength: Floats, direction: NDArray[np.uint32]
) -> None:
    height, width = grey.shape
    above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
    for x in range(width - 2):
        dx[x + 1] = np.float32(row[x + 2]) - np.float32(row[x])
    dx[0] = np.float32(row[min(1, width - 1)]) - np.float32(row[0])
    dx[width - 1] = np.float32(row[width - 1]) - np.float32(row[max(width - 2, 0)])
    for x in range(width):
        gx, gy = dx[x], np.float32(below[x]) - np.float32(above[x])
        across, down = abs(gx), abs(gy)
        step = np.float32(down > _T1 * across) + np.float32(down > _T2 * across)
        step += np.float32(down > _T3 * across) + np.float32(down > _T4 * across)
        step = np.float32(9) - step if gx < 0 else step
        step = np.float32(18) - step if (gy < 0) & (step > 0) else step
        direction[x] = np.int32(step)
        strength[x] = np.sqrt(gx * gx + gy * gy)


@kernel("void(u1[:,::1], i8, f4[:,:,::1])")
def _vote(grey: Pixels, cell: int, votes: Floats) -> None:
    """Shares each pixel between its four nearest cells; `votes` has a spare cell all round."""
    width = (votes.shape[1] - 2) * cell
    dx, strength = np.empty(grey.shape[1], np.float32), np.empty(grey.shape[1], np.float32)
    direction, first = np.empty(grey.shape[1], np.uint32), np.empty(width, np.uint32)
    rightward = np.empty(width, np.float32)
    for x in range(width):
        place = (x + 0.5) / cell + 0.5
        first[x], rightward[x] = int(place) * _DIRECTIONS, place - int(place)
    flat = votes.reshape(votes.shape[0], -1)
    flat[:] = 0
    for y in range((votes.shape[0] - 2) * cell):
        _row_gradients(grey, y, dx, strength, direction)
        place = (y + 0.5) / cell + 0.5
        upper, lower, downward = flat[int(place)], flat[int(place) + 1], np.float32(place % 1)
        upward = np.float32(1) - downward
        for x in range(width):
            # Unsigned indices spare Numba's test for negative ones.
            left = np.uint64(first[x] + direction[x])
            right = left + np.uint64(_DIRECTIONS)
            to_right = strength[x] * rightward[x]
            to_left = strength[x] - to_right
            upper[left] += to_left * upward
            upper[right] += to_right * upward
            lower[left] += to_left * downward
            lower[right] += to_right * downward


@kernel("f4[:,::1](f4[:,:,::1])")
def _block_gains(votes: Floats) -> Floats:
    """One over the gradient energy of each block of 2x2 cells; edge cells repeat outward."""
    rows, columns = votes.shape[0] - 2, votes.shape[1] - 2
    energy = np.empty((rows, columns), np.float32)
    for r in range(rows):
        for c in range(columns):
            total = np.float32(0)
            for d in range(9):
                both = votes[r + 1, c + 1, d] + votes[r + 1, c + 1, d + 9]
                total += both * both
            energy[r, c] = total
    gains = np.empty((rows + 1, columns + 1), np.float32)
    for r in range(rows + 1):
        upper, lower = energy[max(r - 1, 0)], energy[min(r, rows - 1)]
        for c in range(columns + 1):
            left, right = max(c - 1, 0), min(c, columns - 1)
            block = upper[left] + upper[right] + lower[left] + lower[right]
            gains[r, c] = np.float32(1) / np.sqrt(block + _QUIET)
    return gains


@kernel("void(u1[:,:,::1], i8, f4[:,:,:,::1])")
def _fill(stack: Pixels, cell: int, features: Floats) -> None:
    count, rows, columns, _ = features.shape
    if rows == 0 or columns == 0:
        return
    votes = np.empty((rows + 2, columns + 2, _DIRECTIONS), np.float32)
    half, texture = np.float32(0.5), np.float32(1 / np.sqrt(_DIRECTIONS))
    for n in range(count):
        _vote(stack[n], cell, votes)
        gains = _block_gains(votes)
        out = features[n]
        for r in range(rows):
            for c in range(columns):
                g0, g1, g2, g3 = gains[r, c], gains[r, c + 1], gains[r + 1, c], gains[r + 1, c + 1]
                t0 = t1 = t2 = t3 = np.float32(0)
                for d in range(_DIRECTIONS):
                    v = votes[r + 1, c + 1, d]
                    v0, v1 = min(v * g0, _CLIP), min(v * g1, _CLIP)
                    v2, v3 = min(v * g2, _CLIP), min(v * g3, _CLIP)
                    out[r, c, d] = half * (v0 + v1 + v2 + v3)
                    t0, t1, t2, t3 = t0 + v0, t1 + v1, t2 + v2, t3 + v3
                for d in range(9):
                    v = votes[r + 1, c + 1, d] + votes[r + 1, c + 1, d + 9]
                    clipped = min(v * g0, _CLIP) + min(v * g1, _CLIP)
                    out[r, c, 18 + d] = half * (clipped + min(v * g2, _CLIP) + min(v * g3, _CLIP))
                out[r, c, 27], out[r, c, 28] = texture * t0, texture * t1
                out[r, c, 29], out[r, c, 30] = texture * t2, texture * t3
