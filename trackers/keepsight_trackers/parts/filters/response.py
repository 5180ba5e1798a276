"""Reads a response map: where its peak is, and how far to trust it."""

import math
from typing import NamedTuple

import numpy as np

from keepsight_trackers.parts.arrays import Floats


class Peak(NamedTuple):
    """The offset in cells from (rows // 2, columns // 2), finer than a cell, and the height."""

    dx: float
    dy: float
    height: float


def find_peak(response: Floats) -> Peak:
    rows, columns = response.shape
    row, column = divmod(int(response.argmax()), columns)
    height = response.item(row, column)
    if height == response.item(rows // 2, columns // 2):
        row, column = rows // 2, columns // 2  # A flat map must not drag the box to a corner.
    left, right = response.item(row, column - 1), response.item(row, (column + 1) % columns)
    above, below = response.item(row - 1, column), response.item((row + 1) % rows, column)
    dx = column - columns // 2 + vertex(left, height, right)
    return Peak(dx, row - rows // 2 + vertex(above, height, below), height)


def apce(response: Floats) -> float:
    """Average peak-to-correlation energy: high for one sharp peak, low for a rough map."""
    raised = (response - response.min()).ravel()
    return float(raised.max() ** 2 / (np.dot(raised, raised) / raised.size + 1e-12))


def logistic(evidence: float) -> float:
    """Turns log-odds into a chance."""
    return 0.5 + 0.5 * math.tanh(evidence / 2)


def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high`, and a straight line between."""
    return clamp((value - low) / (high - low), 0.0, 1.0)


def vertex(before: float, top: float, after: float) -> float:
    """The offset of the top of the parabola through three equally spaced values."""
    curvature = 2 * top - before - after
    return (after - before) / (2 * curvature) if curvature > 1e-12 else 0.0
