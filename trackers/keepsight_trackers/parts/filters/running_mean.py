"""How every model follows its newest samples."""

import math

import numpy as np

from keepsight_trackers.parts.arrays import Floats, Spectrum
from keepsight_trackers.parts.jit import kernel


def blend(model: Floats | Spectrum, sample: Floats | Spectrum, rate: float) -> None:
    """Moves a contiguous `model` toward a `sample` of the same shape, in place."""
    _blend(model.reshape(-1).view(np.float32), sample.reshape(-1).view(np.float32), rate)


def blend_direction(model: Floats, sample: Floats, rate: float) -> None:
    """Like `blend`, for vectors of unit length."""
    blend(model, sample, rate)
    model /= math.sqrt(model @ model)


@kernel("void(f4[::1], f4[::1], f4)")
def _blend(model: Floats, sample: Floats, rate: float) -> None:
    for i in range(len(model)):
        model[i] += rate * (sample[i] - model[i])
