"""Compares what lies under a box with remembered views of the target."""

import numpy as np

from keepsight_trackers.algorithms.sentry.window import FINE, GRID, SHAPE_CHANNELS
from keepsight_trackers.arrays import Floats
from keepsight_trackers.parts.features.histogram import Bins
from keepsight_trackers.parts.jit import kernel


@kernel("f4[:,:,::1](f4[:,:,::1], f4, f4, i8, i8)")
def view_at(features: Floats, dx: float, dy: float, rows: int, columns: int) -> Floats:
    """The shape channels under a box at an offset on the fine grid, interpolated."""
    top = min(max((GRID - rows + dy) / 2, 0), GRID - rows - 1.001)
    left = min(max((GRID - columns + dx) / 2, 0), GRID - columns - 1.001)
    down, right = np.float32(top % 1), np.float32(left % 1)
    view = np.empty((rows, columns, SHAPE_CHANNELS), np.float32)
    for r in range(rows):
        for c in range(columns):
            y, x = int(top) + r, int(left) + c
            for k in range(SHAPE_CHANNELS):
                upper = features[y, x, k] + right * (features[y, x + 1, k] - features[y, x, k])
                lower = features[y + 1, x, k] + right * (
                    features[y + 1, x + 1, k] - features[y + 1, x, k]
                )
                view[r, c, k] = upper + down * (lower - upper)
    return view


@kernel("UniTuple(f8, 3)(f4[:,:,::1], f4[:,:,::1])")
def compare_views(view: Floats, remembered: Floats) -> tuple[float, float, float]:
    """The cosine between two shapes: in all, in the worst half and in the best half."""
    rows, columns, _ = view.shape
    # Top, bottom, left, right, whole. Channel 0, the amount of texture, is alike everywhere.
    sums = np.zeros((5, 3), np.float32)
    for r in range(rows):
        for c in range(columns):
            both = own = other = np.float32(0)
            for k in range(1, SHAPE_CHANNELS):
                a, b = view[r, c, k], remembered[r, c, k]
                both, own, other = both + a * b, own + a * a, other + b * b
            for part in (4, 2 * r // rows, 2 + 2 * c // columns):
                sums[part, 0] += both
                sums[part, 1] += own
                sums[part, 2] += other
    worst, best, cosine = 1.0, -1.0, 0.0
    for part in range(5):
        cosine = sums[part, 0] / np.sqrt(sums[part, 1] * sums[part, 2] + 1e-6)
        worst, best = min(worst, cosine), max(best, cosine)
    return cosine, worst, best


@kernel("f4[::1](u2[:,::1], f4[:,::1], f4, f4, f4, f4)")
def halves_histogram(
    bins: Bins, likely: Floats, dx: float, dy: float, rows: float, columns: float
) -> Floats:
    """Coarse colour histograms of a box's upper and lower halves, which together sum to 1.

    Each point counts by how `likely` it is to be the target's.
    """
    shares = np.zeros(1024, np.float32)
    x0, y0, total = GRID + dx - 0.5, GRID + dy - 0.5, np.float32(1e-9)
    for y in range(max(int(y0 - rows), 0), min(int(y0 + rows) + 2, FINE)):
        for x in range(max(int(x0 - columns), 0), min(int(x0 + columns) + 2, FINE)):
            central = max(1 - ((y - y0) / rows) ** 2, 0) * max(1 - ((x - x0) / columns) ** 2, 0)
            weight = np.float32(central) * likely[y, x]
            fine = bins[y, x]
            coarse = (fine >> 3 & 0o700) | (fine >> 2 & 0o70) | (fine >> 1 & 0o7)
            shares[coarse + 512 * (y > y0)] += weight
            total += weight
    for i in range(len(shares)):
        shares[i] /= total
    return shares


@kernel("f8(f4[::1], f4[::1])")
def overlap(first: Floats, second: Floats) -> float:
    """The Bhattacharyya coefficient of two histograms."""
    total = np.float32(0)
    for i in range(len(first)):
        total += np.sqrt(abs(first[i] * second[i]))
    return float(total)
