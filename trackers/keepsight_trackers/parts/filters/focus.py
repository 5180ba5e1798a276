"""Weights for learning that fall off outside the box, or a filter would follow the ground."""

import numpy as np

from keepsight_trackers.parts.arrays import Floats

_FEWEST_CELLS = 3


def focus(shape: tuple[int, int], box_cells: tuple[float, float], reach: float) -> Floats:
    """Weights (rows, columns, 1) that are down to 1 / e at `reach` box lengths from the middle."""
    offsets = (
        (np.arange(length) - (length - 1) / 2) / (reach * max(cells, _FEWEST_CELLS))
        for length, cells in zip(shape, box_cells, strict=True)
    )
    down, across = (np.exp(-(offset**4)) for offset in offsets)
    return np.outer(down, across).astype(np.float32)[..., np.newaxis]
