"""What the position filter sees of a crop: the directions of edges, shade and colour."""

import cv2
import numpy as np

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.features.hog import HOG_CHANNELS, hog
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.network.layout import CROP

CELL = 4
GRID = CROP // CELL
CHANNELS = 16

_SHADE = 13
"""The channels before this one hold shape, and the two after it colour."""
_SHAPE_GAIN, _SHADE_GAIN, _COLOUR_GAIN = 7.0, 0.5, 0.02
_QUIET_SHADE = 15.0


def filter_features(pixels: Pixels) -> Floats:
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
    colours = np.asarray(cv2.resize(pixels, (GRID, GRID)), np.uint8)
    # NumPy multiplies row by row here, so each product is too small for BLAS to start threads.
    features: Floats = hog(grey, CELL) @ _HARMONICS
    _add_colours_and_centre(features, colours)
    return features


def _harmonics() -> Floats:
    """Projects HOG onto its low harmonics in direction, which hold most of its variance."""
    angles = np.arange(18) * 2 * np.pi / 18
    basis = [np.r_[np.ones(27), np.full(4, 2.1)]]
    for order in (1, 2, 3, 4, 6, 8):
        for wave in (np.cos(order * angles), np.sin(order * angles)):
            basis.append(np.r_[wave, wave[:9] * (order % 2 == 0), np.zeros(4)])
    columns = np.transpose(basis)
    matrix = np.zeros((HOG_CHANNELS, CHANNELS), np.float32)
    matrix[:, :_SHADE] = _SHAPE_GAIN * columns / np.linalg.norm(columns, axis=0)
    return matrix


_HARMONICS = _harmonics()


@kernel("void(f4[:,:,::1], u1[:,:,::1])")
def _add_colours_and_centre(features: Floats, colours: Pixels) -> None:
    """Fills the last three channels. Shade is relative to the crop's contrast."""
    mean, squares = np.zeros(CHANNELS, np.float32), np.float32(0)
    for r in range(GRID):
        for c in range(GRID):
            blue, green = np.float32(colours[r, c, 0]), np.float32(colours[r, c, 1])
            red = np.float32(colours[r, c, 2])
            features[r, c, _SHADE] = green
            features[r, c, _SHADE + 1] = _COLOUR_GAIN * (red - green)
            features[r, c, _SHADE + 2] = _COLOUR_GAIN * (blue - (red + green) / 2)
            squares += green * green
            for k in range(CHANNELS):
                mean[k] += features[r, c, k] * np.float32(1 / GRID**2)
    gain = _SHADE_GAIN / (np.sqrt(abs(squares / GRID**2 - mean[_SHADE] ** 2)) + _QUIET_SHADE)
    for r in range(GRID):
        for c in range(GRID):
            for k in range(CHANNELS):
                features[r, c, k] -= mean[k]
            features[r, c, _SHADE] *= gain
