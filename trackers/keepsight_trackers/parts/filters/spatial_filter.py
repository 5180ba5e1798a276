"""A correlation filter that is as small as the target, and learns against its real background.

It is trained by steepest descent in the picture's own domain, after DiMP (Bhat et al., 2019).
For a filter this small that is quicker than FFTs, and nothing wraps around the edges.
"""

import numpy as np

from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_LABEL_SPREAD = 0.08
"""In sides of the filter."""
_PEAK_WEIGHT = 6.0
"""How much more an error at the target counts than one on the background."""
_REGULARISATION = 0.05


class SpatialFilter(Stateful):
    """Features are (rows, columns, channels). Offsets count in cells from their middle."""

    def __init__(self, rows: int, columns: int, channels: int) -> None:
        self._taps = np.zeros((rows, columns, channels), np.float32)
        self._spread = _LABEL_SPREAD * (rows * columns) ** 0.5

    def respond(self, features: Floats) -> Floats:
        """The score of each place where the whole filter fits: 1 for the target, 0 for the rest."""
        return _correlate(features, self._taps)

    def learn(self, features: Floats, response: Floats, dx: float, dy: float, rate: float) -> None:
        """Goes the share `rate` of one step toward a peak at that offset. Updates `response`."""
        _descend(self._taps, features, response, dx, dy, self._spread, rate)


@kernel("f4[:,::1](f4[:,:,::1], f4[:,:,::1])")
def _correlate(features: Floats, taps: Floats) -> Floats:
    channels, length = taps.shape[2], taps.shape[1] * taps.shape[2]
    rows, columns = features.shape[0] - taps.shape[0] + 1, features.shape[1] - taps.shape[1] + 1
    flat, weights = features.reshape(len(features), -1), taps.reshape(len(taps), -1)
    response = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for r in range(len(taps)):
            for column in range(columns):
                # Unsigned indices spare Numba's test for negative ones, so the loop is vectorised.
                start, total = np.uint64(column * channels), np.float32(0)
                for i in range(np.uint64(length)):
                    total += flat[row + r, start + i] * weights[r, i]
                response[row, column] += total
    return response


@kernel("void(f4[:,:,::1], f4[:,:,::1], f4[:,::1], f4, f4, f4, f4)")
def _descend(
    taps: Floats,
    features: Floats,
    response: Floats,
    dx: float,
    dy: float,
    spread: float,
    rate: float,
) -> None:
    (rows, columns), channels = response.shape, taps.shape[2]
    gradient, importance = np.zeros_like(taps), np.zeros_like(response)
    flat, slopes = features.reshape(len(features), -1), gradient.reshape(len(taps), -1)
    for row in range(rows):
        for column in range(columns):
            y, x = row - (rows - 1) / 2 - dy, column - (columns - 1) / 2 - dx
            label = np.exp(-0.5 * (x * x + y * y) / spread**2)
            if label < 0.01 and response[row, column] < 0:
                continue  # The background may score as low as it likes.
            importance[row, column] = 1 + _PEAK_WEIGHT * label
            error = np.float32(importance[row, column] * (response[row, column] - label))
            start = np.uint64(column * channels)
            for r in range(len(taps)):
                for i in range(np.uint64(slopes.shape[1])):
                    slopes[r, i] += error * flat[row + r, start + i]
    change, steepness = _correlate(features, gradient), np.float32(0)
    for slope in gradient.ravel():
        steepness += slope * slope
    curvature = _REGULARISATION * steepness + 1e-12
    for row in range(rows):
        for column in range(columns):
            curvature += importance[row, column] * change[row, column] ** 2
    step, weights = np.float32(rate * steepness / curvature), taps.reshape(len(taps), -1)
    for r in range(len(taps)):
        for i in range(slopes.shape[1]):
            weights[r, i] -= step * slopes[r, i]
    for row in range(rows):
        for column in range(columns):
            response[row, column] -= step * change[row, column]
