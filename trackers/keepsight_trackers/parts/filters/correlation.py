"""The Fourier-domain pieces of correlation filters. Features are (rows, columns, channels)."""

from functools import lru_cache

import numpy as np
import scipy.fft

from keepsight_trackers.parts.arrays import Floats, Spectrum
from keepsight_trackers.parts.filters.running_mean import blend
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

Shape = tuple[int, int]


def spectrum(values: Floats) -> Spectrum:
    """The real FFT over the first two axes."""
    transformed: Spectrum = scipy.fft.rfft2(values, axes=(0, 1))
    return transformed


def spatial(transformed: Spectrum, shape: Shape) -> Floats:
    values: Floats = scipy.fft.irfft2(transformed, shape, axes=(0, 1))
    return values


def fast_size(cells: float, smallest: int = 4, largest: int = 128) -> int:
    """The next even length whose FFT is quick."""
    half = round(min(max(cells, smallest), largest) / 2)
    return 2 * int(scipy.fft.next_fast_len(half, real=True))


@lru_cache(maxsize=256)
def hann_window(shape: Shape) -> Floats:
    """A taper of shape (rows, columns, 1). It is shared: do not write to it."""
    rows, columns = (np.hanning(length + 2)[1:-1] for length in shape)
    return np.outer(rows, columns).astype(np.float32)[..., np.newaxis]


def gaussian_label(shape: Shape, sigma: float) -> Spectrum:
    """The spectrum of the wanted response: a peak of 1 at (rows // 2, columns // 2)."""
    rows, columns = (np.exp(-0.5 * ((np.arange(n) - n // 2) / sigma) ** 2) for n in shape)
    return spectrum(np.outer(rows, columns).astype(np.float32))


@kernel("c8[:,::1](c8[:,:,::1], c8[:,:,::1])")
def cross_spectrum(model: Spectrum, sample: Spectrum) -> Spectrum:
    """The sum over channels of conj(model) * sample."""
    rows, columns, channels = model.shape
    out = np.empty((rows, columns), np.complex64)
    for r in range(rows):
        for c in range(columns):
            total = np.complex64(0)
            for k in range(channels):
                total += np.conj(model[r, c, k]) * sample[r, c, k]
            out[r, c] = total
    return out


class LinearFilter(Stateful):
    """The multi-channel MOSSE filter, with its numerator and denominator averaged apart."""

    def __init__(self, sample: Spectrum, label: Spectrum, regularisation: float) -> None:
        self._label = label
        self._regularisation = regularisation
        # The numerator is the label times this mean, so the label is applied once, on responding.
        self._mean = sample.copy()
        self._energy = cross_spectrum(sample, sample)

    def learn(self, sample: Spectrum, rate: float) -> None:
        blend(self._mean, sample, rate)
        blend(self._energy, cross_spectrum(sample, sample), rate)

    def respond(self, sample: Spectrum) -> Spectrum:
        """The spectrum of the response: the label, moved as the sample has moved."""
        gain = self._label / (self._energy.real + np.float32(self._regularisation))
        return np.asarray(gain * cross_spectrum(self._mean, sample), np.complex64)
