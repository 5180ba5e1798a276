"""Places that cover a disc evenly. Random ones would leave holes in it."""

import math

import numpy as np

from keepsight_trackers.parts.arrays import Doubles

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_RADIUS_POWER = 0.55
"""Over one half, so that places lie a little closer together near the middle."""


def spiral(count: int, turn: float) -> Doubles:
    """Rows of x and y that fill the unit disc like a sunflower's seeds, turned by some radians."""
    order = np.arange(count)
    radii, angles = (order / count) ** _RADIUS_POWER, _GOLDEN_ANGLE * order + turn
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
