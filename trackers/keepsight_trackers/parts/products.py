"""Matrix products that stay on the calling thread, whatever the host program has set for BLAS."""

import numpy as np

from keepsight_trackers.parts.arrays import Floats

_MOST_MULTIPLICATIONS = 2**18
"""OpenBLAS shares a larger product among threads, which then spin, and round it differently."""


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right` for matrices or stacks of them, worked out a few rows at a time."""
    rows, (inner, columns) = left.shape[-2], right.shape[-2:]
    step = max(_MOST_MULTIPLICATIONS // max(inner * columns, 1), 1)
    if rows <= step:
        return left @ right
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    result = np.empty((*stack, rows, columns), np.result_type(left, right))
    for first in range(0, rows, step):
        block = slice(first, first + step)
        np.matmul(left[..., block, :], right, out=result[..., block, :])
    return result
