"""A correlation filter that is as small as the target and learns against its real background.

It follows STRCF (Li et al., 2018): each frame changes the filter as little as fits the new
sample, so it needs no store of samples.
"""

from functools import lru_cache

import numpy as np

from keepsight_trackers.arrays import Floats, Spectrum
from keepsight_trackers.parts.filters.correlation import Shape
from keepsight_trackers.parts.jit import kernel

# A high second penalty keeps the filter inside its support; outside, it locks onto the scenery.
_FIRST_PENALTY, _SECOND_PENALTY = 1.0, 60.0


@lru_cache(maxsize=64)
def _partial_transforms(grid: int, support: Shape) -> tuple[Spectrum, ...]:
    """DFT matrices to and from the support alone: far less work than whole FFTs."""
    rows, columns = (np.arange(n) - n // 2 for n in support)
    down = np.exp(2j * np.pi * np.outer(rows, np.arange(grid)) / grid)
    across = np.exp(2j * np.pi * np.outer(columns, np.arange(grid // 2 + 1)) / grid)
    twice = np.full(grid // 2 + 1, 2.0)
    twice[[0, -1]] = 1
    matrices = down / grid, across * twice / grid, across.conj().T, down.conj().T
    return tuple(np.ascontiguousarray(matrix, np.complex64) for matrix in matrices)


def taps(weights: Spectrum, support: Shape) -> Floats:
    """The filter's values inside its support, of shape (*support, channels)."""
    grid, _, channels = weights.shape
    down, across, _, _ = _partial_transforms(grid, support)
    rows = (down @ weights.reshape(grid, -1)).reshape(support[0], -1, channels)
    return np.ascontiguousarray((across @ rows).real)


def from_taps(values: Floats, grid: int) -> Spectrum:
    _, _, across, down = _partial_transforms(grid, values.shape[:2])
    rows = across @ values.astype(np.complex64)
    return (down @ rows.reshape(len(values), -1)).reshape(grid, -1, values.shape[2])


@kernel("void(c8[:,:,::1], c8[:,:,::1], c8[:,::1], f4)")
def _fit(weights: Spectrum, sample: Spectrum, label: Spectrum, stiffness: float) -> None:
    """Minimises |response - label|^2 + stiffness |change of weights|^2 at each frequency."""
    rows, columns, channels = weights.shape
    for r in range(rows):
        for c in range(columns):
            response, energy = np.complex64(0), np.float32(0)
            for k in range(channels):
                x = sample[r, c, k]
                response += np.conj(weights[r, c, k]) * x
                energy += x.real * x.real + x.imag * x.imag
            step = np.conj(label[r, c] - response) * (np.float32(1) / (energy + stiffness))
            for k in range(channels):
                weights[r, c, k] += step * sample[r, c, k]


@kernel("void(f4[::1], f4, f4[::1], f4, f4[::1], f4)")
def _mix(first: Floats, a: float, second: Floats, b: float, third: Floats, c: float) -> None:
    for i in range(len(first)):
        first[i] = a * first[i] + b * second[i] + c * third[i]


def train(
    weights: Spectrum, sample: Spectrum, label: Spectrum, support: Shape, inertia: float
) -> Floats:
    """Two ADMM steps, in place; higher `inertia` changes the filter less. Returns its taps."""
    grid = len(weights)
    loose = weights * np.float32(inertia / (inertia + _FIRST_PENALTY))
    _fit(loose, sample, label, grid**2 * (inertia + _FIRST_PENALTY))
    inside = taps(loose, support)
    masked = from_taps(inside, grid)
    total = inertia + _SECOND_PENALTY
    pull, push = (_FIRST_PENALTY + _SECOND_PENALTY) / total, -_FIRST_PENALTY / total
    flat = [array.reshape(-1).view(np.float32) for array in (weights, masked, loose)]
    _mix(flat[0], inertia / total, flat[1], pull, flat[2], push)
    _fit(weights, sample, label, grid**2 * total)
    return inside
