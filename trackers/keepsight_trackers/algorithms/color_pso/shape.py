"""The shape model: a MOSSE filter on HOG, and its response to any particle near a box."""

import math

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Spectrum
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import (
    LinearFilter,
    fast_size,
    gaussian_label,
    hann_window,
    spatial,
    spectrum,
)
from keepsight_trackers.parts.filters.focus import focus
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_GRID_LIMITS = 12, 48
_LEAST_SIGMA = 0.6
# Features are scaled to this length, but a flat patch is not blown up to it.
_FEATURE_NORM, _FLAT = 5, np.float32(0.1)
SIZE_STEP = 0.04
"""How far the scale and aspect of a particle may differ from its box, as a logarithm."""

_CELLS, _CELL = 24, 4
# In sides of the box: what the window adds to it, and the width of the wanted peak.
_PADDING, _SIGMA = 1.5, 0.07
_REGULARISATION = 1e-2
# In lengths of the box from its centre: where a cell's weight in learning is down to 1 / e.
_FOCUS = 0.65
# The sizes at which the filter is run, as steps of (scale, aspect).
_PROBES = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
# In cells.
_FIRST_SHIFTS = ((0.25, 0.25), (-0.25, 0.25), (0.25, -0.25), (-0.25, -0.25))


def resized(box: Box, scale: float, aspect: float) -> Box:
    """The box with a particle's scale and aspect."""
    return box.grown(math.exp(scale + aspect), math.exp(scale - aspect))


@kernel("f4(f4[:,::1], f8, f8)")
def _response_at(response: Floats, x: float, y: float) -> float:
    """The bicubic value at an offset in cells from the middle; 0 off the map."""
    rows, columns = response.shape
    x, y = x + columns // 2, y + rows // 2
    if not (1 <= x < columns - 2 and 1 <= y < rows - 2):
        return 0.0
    column, row = int(x), int(y)
    total = 0.0
    for r in range(row - 1, row + 3):
        for c in range(column - 1, column + 3):
            weight = 1.0
            for t in (abs(x - c), abs(y - r)):
                weight *= (1.25 * t - 2.25) * t * t + 1 if t < 1 else -0.75 * (t - 1) * (t - 2) ** 2
            total += weight * response[r, c]
    return total


@kernel("void(f4[:,:,::1], f4[:,::1], f8, f8, f4[::1])")
def _responses(
    maps: Floats, particles: Floats, across: float, down: float, responses: Floats
) -> None:
    """Between the probed sizes, a parabola in scale and another in aspect."""
    for n in range(len(particles)):
        x, y = particles[n, 0] * across, particles[n, 1] * down
        responses[n] = middle = _response_at(maps[0], x, y)
        for axis in range(2):
            fx = np.exp(SIZE_STEP)
            fy = 1 / fx if axis else fx
            below = _response_at(maps[1 + 2 * axis], x * fx, y * fy)
            above = _response_at(maps[2 + 2 * axis], x / fx, y / fy)
            t = particles[n, 2 + axis] / SIZE_STEP
            responses[n] += t * (above - below) / 2 + t * t * ((above + below) / 2 - middle)


class ShapeFilter(Stateful):
    def __init__(self, frame: Frame, box: Box) -> None:
        padding = _PADDING * box.side
        self.window = (1 + padding / box.width, 1 + padding / box.height)
        """The size of the filter's window, in widths and heights of the box."""
        window = box.grown(*self.window)
        cell = window.side / _CELLS
        self._grid = (
            fast_size(window.height / cell, *_GRID_LIMITS),
            fast_size(window.width / cell, *_GRID_LIMITS),
        )
        self._cells = self._grid[1] / self.window[0], self._grid[0] / self.window[1]
        label = gaussian_label(
            self._grid, max(_SIGMA * math.sqrt(math.prod(self._cells)), _LEAST_SIGMA)
        )
        self._taper = np.sqrt(hann_window(self._grid))
        self._focus = self._taper * focus(self._grid, self._cells[::-1], _FOCUS)
        self._filter = LinearFilter(self._sample(frame, box, self._focus), label, _REGULARISATION)
        for count, (dx, dy) in enumerate(_FIRST_SHIFTS, 2):
            self._filter.learn(self._shifted_sample(frame, box, dx, dy), 1 / count)

    def learn(self, frame: Frame, box: Box, rate: float) -> None:
        self._filter.learn(self._sample(frame, box, self._focus), rate)

    def probe(self, frame: Frame, box: Box) -> Floats:
        """The response maps around the box, one for each probed size."""
        sizes = (resized(box, SIZE_STEP * scale, SIZE_STEP * aspect) for scale, aspect in _PROBES)
        spectra = [self._filter.respond(self._sample(frame, size, self._taper)) for size in sizes]
        return np.ascontiguousarray(spatial(np.dstack(spectra), self._grid).transpose(2, 0, 1))

    def responses(self, maps: Floats, particles: Floats) -> Floats:
        responses = np.empty(len(particles), np.float32)
        _responses(maps, particles, *self._cells, responses)
        return responses

    def strongest(self, maps: Floats) -> tuple[float, float]:
        """The position of a particle on the highest cell."""
        row, column = divmod(int(maps[0].argmax()), self._grid[1])
        rows, columns = self._grid
        return (column - columns // 2) / self._cells[0], (row - rows // 2) / self._cells[1]

    def _sample(self, frame: Frame, box: Box, window: Floats) -> Spectrum:
        size = (_CELL * self._grid[1], _CELL * self._grid[0])
        features = hog(frame.patch(box.grown(*self.window), size, grey=True), _CELL)
        features -= features.mean(axis=(0, 1))
        # With the energy on the box fixed, no size wins by holding more edges than another.
        features *= window * (_FEATURE_NORM / (np.linalg.norm(features * self._focus) + _FLAT))
        return spectrum(features)

    def _shifted_sample(self, frame: Frame, box: Box, dx: float, dy: float) -> Spectrum:
        """A sample taken off centre by some cells. Its phase moves it back onto the label."""
        moved = box.shifted(dx * box.width / self._cells[0], dy * box.height / self._cells[1])
        rows, columns = self._grid
        turns = np.add.outer(np.fft.fftfreq(rows) * dy, np.fft.rfftfreq(columns) * dx)
        phase = np.exp(-2j * np.pi * turns).astype(np.complex64)
        return self._sample(frame, moved, self._focus) * phase[..., np.newaxis]
