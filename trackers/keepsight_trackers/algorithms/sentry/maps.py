"""Arithmetic on a window's fine maps. Offsets count from the window's middle."""

from functools import lru_cache

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry.window import FINE, GRID
from keepsight_trackers.arrays import Floats
from keepsight_trackers.parts.jit import kernel


@kernel("void(f4[:,::1], f4, f4, f4, f4, f4)")
def fill_outside(
    values: Floats, fill: float, left: float, top: float, width: float, height: float
) -> None:
    for y in range(FINE):
        beyond = not top < y + 0.5 < top + height
        for x in range(FINE):
            if beyond or not left < x + 0.5 < left + width:
                values[y, x] = fill


@lru_cache(maxsize=128)
def bell(spread: int) -> Floats:
    """A Gaussian of height 1 on the window's middle. It is shared: do not write to it."""
    curve = np.exp(-0.5 * ((np.arange(FINE) - GRID) / max(spread, 1)) ** 2)
    return np.outer(curve, curve).astype(np.float32)


def box_means(values: Floats, rows: float, columns: float) -> Floats:
    """For each point, the mean under a box around it with these half sides."""
    size = 2 * round(columns - 0.5) + 1, 2 * round(rows - 0.5) + 1
    return np.asarray(cv2.blur(values, size), np.float32)


@kernel("f8(f4[:,::1], f4, f4, f4, f4)")
def mean_under(values: Floats, dx: float, dy: float, rows: float, columns: float) -> float:
    """The mean under a box whose half sides are `rows` and `columns`."""
    total, count = np.float32(0), 0
    for y in range(max(round(GRID + dy - rows), 0), min(round(GRID + dy + rows), FINE)):
        for x in range(max(round(GRID + dx - columns), 0), min(round(GRID + dx + columns), FINE)):
            total += values[y, x]
            count += 1
    return float(total / max(count, 1))


@kernel("UniTuple(f4[:,::1], 2)(f4, f4, f4, f4)")
def object_and_surround(dx: float, dy: float, rows: float, columns: float) -> tuple[Floats, Floats]:
    """Weights for a box, highest in its middle, and for the band around it."""
    inside, outside = np.empty((FINE, FINE), np.float32), np.empty((FINE, FINE), np.float32)
    band, one, zero = np.float32(1.5) * np.sqrt(rows * columns), np.float32(1), np.float32(0)
    for y in range(FINE):
        v = abs(np.float32(y - GRID + 0.5) - dy)
        for x in range(FINE):
            u = abs(np.float32(x - GRID + 0.5) - dx)
            inside[y, x] = max(one - (v / rows) ** 2, zero) * max(one - (u / columns) ** 2, zero)
            outside[y, x] = (inside[y, x] == 0) & (u < columns + band) & (v < rows + band)
    return inside, outside
