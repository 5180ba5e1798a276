"""The colour model: frequency, mean, variance and a weight against the background for each bin.

A particle is a row (x, y, scale, aspect): a shift in widths and heights of a reference box,
and the logarithms of the changes to its size.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.features.histogram import Bins, colour_bins, histogram
from keepsight_trackers.parts.filters.running_mean import blend
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_BITS = 3
# In samples: the side of the box that is learned, the band around it, and a candidate's side.
_SIDE, _BAND, _CANDIDATE_SIDE = 28, 6, 12
_LARGEST_VIEW = 256
# Sensor noise, in grey levels squared: it keeps a flat colour from matching nothing but itself.
_LEAST_VARIANCE = np.float32(40)
_BAND_RATE = 0.1


class ColourView(NamedTuple):
    """The pixels around a reference box, which is `side` pixels square in them."""

    pixels: Pixels
    bins: Bins
    side: float

    @classmethod
    def around(cls, frame: Frame, box: Box, reach_x: float, reach_y: float) -> ColourView:
        """Covers every particle within these reaches."""
        across, down = 2 * reach_x + 1.2, 2 * reach_y + 1.2
        side = min(_SIDE, _LARGEST_VIEW / max(across, down))
        width, height = max(round(across * side), 1), max(round(down * side), 1)
        pixels = frame.patch(box.grown(width / side, height / side), (width, height))
        return cls(pixels, colour_bins(pixels, _BITS), side)


@kernel("i8(u1[:,:,::1], u2[:,::1], f4, f4[::1], i8, f4[:,::1], u2[::1])")
def _gather(
    pixels: Pixels,
    bins: Bins,
    side: float,
    particle: Floats,
    samples: int,
    moments: Floats,
    filled: NDArray[np.uint16],
) -> int:
    """Adds a grid of a particle's pixels to each bin's count, sums and sum of squares.

    Lists the bins that were empty before in `filled`, and returns how many there are.
    """
    rows, columns = bins.shape
    width, height = (
        side * np.exp(particle[2] + particle[3]),
        side * np.exp(particle[2] - particle[3]),
    )
    step_x, step_y = width / samples, height / samples
    left = columns / 2 + particle[0] * side - (width - step_x) / 2
    top = rows / 2 + particle[1] * side - (height - step_y) / 2
    count = 0
    for i in range(samples):
        y = np.uint64(min(max(int(top + i * step_y), 0), rows - 1))
        for j in range(samples):
            x = np.uint64(min(max(int(left + j * step_x), 0), columns - 1))
            u = bins[y, x]
            filled[count] = u
            count += moments[u, 0] == 0
            blue, green = np.float32(pixels[y, x, 0]), np.float32(pixels[y, x, 1])
            red = np.float32(pixels[y, x, 2])
            moments[u, 0] += np.float32(1)
            moments[u, 1] += blue
            moments[u, 2] += green
            moments[u, 3] += red
            moments[u, 4] += blue * blue + green * green + red * red
    return count


@kernel("UniTuple(f4, 4)(f4[:,::1], u2)")
def _gaussian(moments: Floats, u: int) -> tuple[float, float, float, float]:
    """A bin's mean blue, green and red, and its variance per channel."""
    share = np.float32(1) / moments[u, 0]
    blue, green, red = moments[u, 1] * share, moments[u, 2] * share, moments[u, 3] * share
    spread = moments[u, 4] * share - blue * blue - green * green - red * red
    return blue, green, red, spread * np.float32(1 / 3) + _LEAST_VARIANCE


@kernel("void(u1[:,:,::1], u2[:,::1], f4, f4[:,::1], f4[:,::1], f4[::1], f4[::1])")
def _distances(
    pixels: Pixels,
    bins: Bins,
    side: float,
    particles: Floats,
    model: Floats,
    weights: Floats,
    distances: Floats,
) -> None:
    moments = np.zeros(model.shape, np.float32)
    filled = np.empty(_CANDIDATE_SIDE**2 + 1, np.uint16)
    model_mass = np.float32(1e-9)
    for u in range(len(weights)):
        model_mass += weights[u] * model[u, 0]
    for n in range(len(particles)):
        shared = mass = np.float32(0)
        count = _gather(pixels, bins, side, particles[n], _CANDIDATE_SIDE, moments, filled)
        for i in range(count):
            u = filled[i]
            frequency = moments[u, 0] * np.float32(1 / _CANDIDATE_SIDE**2)
            mass += weights[u] * frequency
            if model[u, 0] > 1e-6:
                blue, green, red, variance = _gaussian(moments, u)
                own_blue, own_green, own_red, own_variance = _gaussian(model, u)
                gap = (blue - own_blue) ** 2 + (green - own_green) ** 2 + (red - own_red) ** 2
                both = variance + own_variance
                # The squared Bhattacharyya coefficient of two Gaussians, `gap / 3` being the
                # squared distance of their means in one channel.
                likeness = 2 * np.sqrt(variance * own_variance) / both * np.exp(-gap / (6 * both))
                shared += weights[u] * np.sqrt(frequency * model[u, 0] * likeness)
            for k in range(5):
                moments[u, k] = 0
        distances[n] = 1 - 2 * shared / (mass + model_mass)


class SuppressedColours(Stateful):
    """A target's colours, each counting for less the more of it there is around the box."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._moments, self._band = _measure(frame, box)
        self._weigh()

    def learn(self, frame: Frame, box: Box, rate: float) -> None:
        moments, band = _measure(frame, box)
        blend(self._moments, moments, rate)
        blend(self._band, band, _BAND_RATE)
        self._weigh()

    def distances(self, view: ColourView, particles: Floats) -> Floats:
        """For each particle, 0 for the target's own colours, up to 1 for none of them."""
        distances = np.empty(len(particles), np.float32)
        _distances(*view, particles, self._moments, self._weights, distances)
        return distances

    def _weigh(self) -> None:
        own = self._moments[:, 0] + np.float32(1e-3)
        self._weights = own / (own + self._band)


def _measure(frame: Frame, box: Box) -> tuple[Floats, Floats]:
    """The moments of each bin inside the box, and each bin's share of the band around it."""
    size = _SIDE + 2 * _BAND
    pixels = frame.patch(box.grown(size / _SIDE), (size, size))
    bins = colour_bins(pixels, _BITS)
    moments = np.zeros((8**_BITS, 5), np.float32)
    filled = np.empty(_SIDE**2 + 1, np.uint16)
    _gather(pixels, bins, _SIDE, np.zeros(4, np.float32), _SIDE, moments, filled)
    band = np.ones(bins.shape, np.float32)
    band[_BAND:-_BAND, _BAND:-_BAND] = 0
    moments /= _SIDE**2
    return moments, histogram(bins, band, 8**_BITS)
