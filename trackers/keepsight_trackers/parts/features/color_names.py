"""Color Names: how much a colour is each of the eleven basic colour terms, in ten channels."""

from functools import cache

import cv2
import numpy as np
from scipy.linalg import helmert

from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.products import product

COLOR_NAME_CHANNELS = 10

# A few shades (R, G, B) of each term, from vivid to as dull as a camera usually shows it.
_SHADES = {
    "black": [(0, 0, 0), (28, 28, 30)],
    "blue": [(20, 50, 210), (25, 35, 85), (70, 105, 160), (130, 185, 235), (0, 190, 220)],
    "brown": [(120, 70, 25), (70, 45, 28), (150, 115, 80)],
    "grey": [(90, 90, 92), (130, 130, 130), (175, 175, 175)],
    "green": [(30, 170, 40), (35, 70, 35), (105, 135, 75), (140, 220, 130), (30, 140, 120)],
    "orange": [(250, 135, 10), (215, 120, 55)],
    "pink": [(250, 100, 180), (230, 165, 175)],
    "purple": [(135, 40, 175), (70, 35, 85), (155, 120, 190)],
    "red": [(220, 20, 25), (125, 25, 30), (190, 70, 70)],
    "white": [(255, 255, 255), (225, 225, 225)],
    "yellow": [(250, 230, 25), (200, 180, 60), (235, 225, 150)],
}
_SOFTNESS = 13.0
_LIGHTNESS_WEIGHT = 0.8


@cache
def color_name_table() -> Floats:
    """A row of ten channels for each colour, at r // 8 + 32 * (g // 8) + 1024 * (b // 8)."""
    blue, green, red = np.indices((32, 32, 32)).reshape(3, -1) * 8 + 4
    colours = _lab(np.column_stack([red, green, blue]))
    distances = np.column_stack(
        [
            np.min([((colours - shade) ** 2).sum(axis=1) for shade in _lab(np.array(shades))], 0)
            for shades in _SHADES.values()
        ]
    )
    likeness = np.exp((distances.min(axis=1, keepdims=True) - distances) / (2 * _SOFTNESS**2))
    shares = likeness / likeness.sum(axis=1, keepdims=True)
    # Eleven shares that sum to one lie in a plane of ten dimensions.
    return np.ascontiguousarray(product(shares, helmert(len(_SHADES)).T), np.float32)


def color_names(bgr: Pixels, cell: int = 4) -> Floats:
    """Features (rows, columns, 10): the mean over each cell."""
    rows, columns = bgr.shape[0] // cell, bgr.shape[1] // cell
    # Four look-ups a cell tell as much as one for every pixel.
    across = min(cell, 2)
    cropped = bgr[: rows * cell, : columns * cell]
    small = cv2.resize(cropped, (columns * across, rows * across), interpolation=cv2.INTER_AREA)
    return _look_up(np.asarray(small, np.uint8), across, color_name_table())


def _lab(rgb: np.ndarray) -> Floats:
    lab = cv2.cvtColor((rgb[np.newaxis] / 255).astype(np.float32), cv2.COLOR_RGB2Lab)[0]
    return np.asarray(lab * np.array([_LIGHTNESS_WEIGHT, 1, 1]), np.float32)


@kernel("f4[:,:,::1](u1[:,:,::1], i8, f4[:,::1])")
def _look_up(bgr: Pixels, cell: int, table: Floats) -> Floats:
    rows, columns = bgr.shape[0] // cell, bgr.shape[1] // cell
    features = np.zeros((rows, columns, COLOR_NAME_CHANNELS), np.float32)
    share = np.float32(1 / cell**2)
    for y in range(rows * cell):
        out = features[y // cell]
        for c in range(columns):
            for x in range(c * cell, (c + 1) * cell):
                row = (bgr[y, x, 2] >> 3) + 32 * (bgr[y, x, 1] >> 3) + 1024 * (bgr[y, x, 0] >> 3)
                for channel in range(COLOR_NAME_CHANNELS):
                    out[c, channel] += share * table[row, channel]
    return features
