"""Local binary patterns (Ojala et al.): which of its eight neighbours are as bright as a pixel."""

import numpy as np

from keepsight_trackers.parts.arrays import Floats, Pixels

_CLOCKWISE = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def lbp(grey: Floats) -> Pixels:
    """The code of each inner pixel of a picture or a stack; bit 0 is the top left neighbour."""
    centre = grey[..., 1:-1, 1:-1]
    rows, columns = centre.shape[-2:]
    codes = np.zeros(centre.shape, np.uint8)
    for bit, (y, x) in enumerate(_CLOCKWISE):
        codes += (grey[..., y : y + rows, x : x + columns] >= centre) * np.uint8(1 << bit)
    return codes


def lbp_cosine(codes: Pixels, others: Pixels) -> Floats:
    """The cosine between pictures of codes, with each bit read as +1 or -1."""
    differing = np.unpackbits(codes ^ others, axis=-1).mean(axis=(-2, -1), dtype=np.float32)
    return np.asarray(1 - 2 * differing, np.float32)
