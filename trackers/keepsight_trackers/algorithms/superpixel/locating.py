"""From matched superpixels to the target's centre. Lengths are in sides of the box."""

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.jit import kernel

_MOST_STEPS = 20


@kernel("void(f4[:,::1], f4[:,::1], f4[:,::1], f4, f4, i8[::1])")
def _mark(
    likeness: Floats,
    expected: Floats,
    places: Floats,
    least: float,
    reach: float,
    marked: NDArray[np.int64],
) -> None:
    for i in range(likeness.shape[0]):
        best = np.float32(0)
        for j in range(likeness.shape[1]):
            gap = (places[j, 0] - expected[i, 0]) ** 2 + (places[j, 1] - expected[i, 1]) ** 2
            merit = (likeness[i, j] - least) / (reach * reach + gap)
            if merit > best:
                best, marked[i] = merit, j


def mark(
    likeness: Floats, expected: Floats, places: Floats, least: float, reach: float
) -> NDArray[np.int64]:
    """Each model superpixel's best candidate, or -1. A match `reach` out of place counts half."""
    marked = np.full(len(expected), -1)
    _mark(likeness, expected, places, least, reach, marked)
    return marked


@kernel("UniTuple(f4, 3)(f4[:,::1], f4[::1], f4, f4, f4)")
def _window(
    points: Floats, weights: Floats, radius: float, x: float, y: float
) -> tuple[np.float32, np.float32, np.float32]:
    """The weight under a kernel at (x, y), and its moments."""
    mass = sum_x = sum_y = np.float32(0)
    for k in range(len(points)):
        gap = (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2
        weight = weights[k] * max(radius * radius - gap, np.float32(0))
        mass, sum_x, sum_y = (
            mass + weight,
            sum_x + weight * points[k, 0],
            sum_y + weight * points[k, 1],
        )
    return mass, sum_x, sum_y


@kernel("void(f4[:,::1], f4[::1], f4, f4, f4[::1])")
def _climb(
    points: Floats, weights: Floats, radius: float, tolerance: float, centre: Floats
) -> None:
    densest = np.float32(0)
    for k in range(len(points)):
        mass = _window(points, weights, radius, points[k, 0], points[k, 1])[0]
        if mass > densest:
            densest, centre[0], centre[1] = mass, points[k, 0], points[k, 1]
    for _ in range(_MOST_STEPS if densest > 0 else 0):
        mass, sum_x, sum_y = _window(points, weights, radius, centre[0], centre[1])
        step = np.hypot(sum_x / mass - centre[0], sum_y / mass - centre[1])
        centre[0], centre[1] = sum_x / mass, sum_y / mass
        if step < tolerance:
            break


def mean_shift(points: Floats, weights: Floats, radius: float, tolerance: float) -> Floats:
    """Climbs from the densest of the points to the mode of their density."""
    centre = np.zeros(2, np.float32)
    _climb(points, weights, radius, tolerance, centre)
    return centre


@kernel("void(f4[:,::1], f4[:,::1], f4[:,::1], f4, b1[::1], b1[::1])")
def _pair(
    likeness: Floats,
    expected: Floats,
    places: Floats,
    slack: float,
    found: NDArray[np.bool_],
    explained: NDArray[np.bool_],
) -> None:
    for i in range(likeness.shape[0]):
        for j in range(likeness.shape[1]):
            gap = (places[j, 0] - expected[i, 0]) ** 2 + (places[j, 1] - expected[i, 1]) ** 2
            if gap < slack * slack and likeness[i, j] > 0:
                found[i] = explained[j] = True


def in_place(
    likeness: Floats, expected: Floats, places: Floats, slack: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which superpixels of the model, and of the region, have a match within `slack` of them."""
    found, explained = np.zeros(len(expected), np.bool_), np.zeros(len(places), np.bool_)
    _pair(likeness, expected, places, slack, found, explained)
    return found, explained
