"""What sentry sees of the region around a box."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from keepsight_trackers.arrays import Floats, Pixels, Spectrum
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.features.color_names import color_names
from keepsight_trackers.parts.features.histogram import colour_bins
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import cross_spectrum, hann_window, spectrum
from keepsight_trackers.parts.jit import kernel

GRID = 32
"""Feature cells along each side of a window."""
FINE = 2 * GRID
"""Points along each side of a window's maps: responses, colour and foreground."""
CELL = 4
COLOUR_BITS = 4
SHAPE_CHANNELS = 13
CHANNELS = 24
"""Shape, then ten Color Names, then shade."""

NEIGHBOURS = np.ones((3, 3), np.uint8)

_TARGET_CELLS = 8.5
_SCENERY_WEIGHT = 0.25
_SHAPE_GAIN, _COLOUR_GAIN, _SHADE_GAIN = 7.0, 2.5, 0.7

Cells = tuple[float, float]
Spotter = Callable[[Pixels, Box], Pixels | None]
"""From a region's grey picture and place, a fine map of what moves there, if that is known."""


def footprint(box: Box) -> Cells:
    """How many cells (rows, columns) a target spans. A tiny one gets a wider view around it."""
    side = max(_TARGET_CELLS * min(1, (box.side / 20) ** 0.5), 6)
    stretch = min(max((box.height / box.width) ** 0.4, 0.55), 1.8)
    return side * stretch, side / stretch


class Window:
    """Features of a region in which `box`, whatever its size, spans `cells`."""

    def __init__(
        self,
        frame: Frame,
        box: Box,
        cells: Cells,
        spotter: Spotter | None = None,
        prominence: float = 1.0,
    ) -> None:
        self.box, self.bounds = box, frame.bounds
        self.region = region = box.grown(GRID / cells[1], GRID / cells[0])
        left, top = -region.x * FINE / region.width, -region.y * FINE / region.height
        self.picture = Box(
            left, top, frame.width * FINE / region.width, frame.height * FINE / region.height
        )
        """Where the frame lies on the fine grid; beyond it there is nothing to see."""
        patch = frame.patch(region, (GRID * CELL, GRID * CELL))
        half = np.asarray(cv2.resize(patch, (FINE, FINE), interpolation=cv2.INTER_AREA), np.uint8)
        self.grey = grey = np.asarray(cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), np.uint8)
        self.bins = colour_bins(half, COLOUR_BITS)
        self.foreground = spotter(grey, region) if spotter else None
        shape = hog(grey, CELL).reshape(GRID * GRID, -1) @ harmonics()
        self.features = _stack(shape, color_names(half, 2), half)
        taper = hann_window((GRID, GRID))
        if self.foreground is not None:
            # Scenery in and around the box would hold the filter back as the target leaves.
            spread = cv2.resize(
                cv2.dilate(self.foreground, NEIGHBOURS), (GRID, GRID), interpolation=cv2.INTER_AREA
            )
            share = spread * np.float32(1 / (255 * prominence))
            taper = taper * np.maximum(np.minimum(share, 1), _SCENERY_WEIGHT)[..., np.newaxis]
        self.spectrum = spectrum(_tapered(self.features, taper, *self.picture))

    def respond(self, weights: Spectrum) -> Floats:
        """A filter's response, interpolated to the fine grid."""
        down, across = _interpolators()
        response: Floats = (down @ cross_spectrum(weights, self.spectrum)).view(np.float32) @ across
        return response

    def box_at(self, dx: float, dy: float) -> Box:
        """The window's box, moved by an offset on the fine grid."""
        return self.box.shifted(dx * self.region.width / FINE, dy * self.region.height / FINE)


@cache
def harmonics() -> Floats:
    """Projects HOG onto its low harmonics in direction, which hold most of its variance."""
    angles = np.arange(18) * 2 * np.pi / 18
    basis = [np.r_[np.ones(27), np.full(4, 2.1)]]
    for order in (1, 2, 3, 4, 6, 8):
        for wave in (np.cos(order * angles), np.sin(order * angles)):
            basis.append(np.r_[wave, wave[:9] * (order % 2 == 0), np.zeros(4)])
    columns = np.transpose(basis)
    return np.ascontiguousarray(_SHAPE_GAIN * columns / np.linalg.norm(columns, axis=0), np.float32)


@cache
def _interpolators() -> tuple[Spectrum, Floats]:
    """An inverse DFT onto the fine grid, as two matrices."""
    places = np.arange(FINE) / 2
    down = np.exp(2j * np.pi * np.outer(places, np.fft.fftfreq(GRID))) / GRID
    across = 2 * np.exp(-2j * np.pi * np.outer(places, np.fft.rfftfreq(GRID))) / GRID
    across[:, 0] /= 2
    down[:, GRID // 2] = across[:, -1] = 0
    return down.astype(np.complex64), across.astype(np.complex64).view(np.float32).T.copy()


@kernel("f4[:,:,::1](f4[:,::1], f4[:,:,::1], u1[:,:,::1])")
def _stack(shape: Floats, names: Floats, half: Pixels) -> Floats:
    """Joins shape, colour and shade, the last relative to the window's mean and contrast."""
    features = np.empty((GRID, GRID, CHANNELS), np.float32)
    total = squares = np.float32(0)
    for r in range(GRID):
        for c in range(GRID):
            for k in range(SHAPE_CHANNELS):
                features[r, c, k] = shape[r * GRID + c, k]
            for k in range(CHANNELS - SHAPE_CHANNELS - 1):
                features[r, c, SHAPE_CHANNELS + k] = np.float32(_COLOUR_GAIN) * names[r, c, k]
            shade = np.float32(half[2 * r, 2 * c, 1]) + np.float32(half[2 * r + 1, 2 * c + 1, 1])
            features[r, c, CHANNELS - 1] = shade
            total, squares = total + shade, squares + shade * shade
    mean = total / GRID**2
    gain = _SHADE_GAIN / (np.sqrt(abs(squares / GRID**2 - mean * mean)) + 20)
    for r in range(GRID):
        for c in range(GRID):
            features[r, c, CHANNELS - 1] = (features[r, c, CHANNELS - 1] - mean) * gain
    return features


@kernel("f4[:,:,::1](f4[:,:,::1], f4[:,:,::1], f4, f4, f4, f4)")
def _tapered(
    features: Floats, taper: Floats, left: float, top: float, width: float, height: float
) -> Floats:
    """Centres each channel and fades it out toward the window's edge and beyond the picture's."""
    mean = np.zeros(CHANNELS, np.float32)
    for r in range(GRID):
        for c in range(GRID):
            for k in range(CHANNELS):
                mean[k] += features[r, c, k] * np.float32(1 / GRID**2)
    out = np.empty_like(features)
    for r in range(GRID):
        down = min(max(min(2 * r + 2 - top, top + height - 2 * r) / 2, 0), 1)
        for c in range(GRID):
            across = min(max(min(2 * c + 2 - left, left + width - 2 * c) / 2, 0), 1)
            weight = np.float32(taper[r, c, 0] * down * across)
            for k in range(CHANNELS):
                out[r, c, k] = (features[r, c, k] - mean[k]) * weight
    return out
