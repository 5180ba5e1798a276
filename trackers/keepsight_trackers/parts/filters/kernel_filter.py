"""Kernel ridge regression over every cyclic shift of a sample (Henriques et al., 2015)."""

import numpy as np

from keepsight_trackers.parts.arrays import Spectrum
from keepsight_trackers.parts.filters.correlation import (
    Shape,
    cross_spectrum,
    spatial,
    spectrum,
)
from keepsight_trackers.parts.filters.running_mean import blend
from keepsight_trackers.runtime.snapshot import Stateful


def gaussian_correlation(model: Spectrum, sample: Spectrum, shape: Shape, sigma: float) -> Spectrum:
    """The spectrum of the Gaussian kernel between `model` and each shift of `sample`."""
    cells = shape[0] * shape[1]
    products = spatial(cross_spectrum(model, sample), shape)
    if sample is model:
        energies = 2 * products.item(0)
    else:
        energies = (_energy(model) + _energy(sample)) / cells
    closeness = np.minimum(2 * products - energies, 0)
    return spectrum(np.exp(closeness / (sigma**2 * cells * model.shape[2])))


def _energy(half: Spectrum) -> float:
    """The sum of squares of a whole spectrum of even width, from the half that a real FFT keeps."""
    unpaired = half[:, :: half.shape[1] - 1].ravel()
    return float(2 * np.vdot(half, half).real - np.vdot(unpaired, unpaired).real)


class KernelFilter(Stateful):
    """A correlation filter with a Gaussian kernel of width `sigma`, on a grid of even width."""

    def __init__(
        self, sample: Spectrum, label: Spectrum, sigma: float, regularisation: float
    ) -> None:
        self._shape = label.shape[0], 2 * (label.shape[1] - 1)
        self._label = label
        self._sigma = sigma
        self._regularisation = regularisation
        self._model = sample.copy()
        self._coefficients = self._solve(sample)

    def learn(self, sample: Spectrum, rate: float) -> None:
        blend(self._model, sample, rate)
        blend(self._coefficients, self._solve(sample), rate)

    def respond(self, sample: Spectrum) -> Spectrum:
        """The spectrum of the response: the label, moved as the sample has moved."""
        likeness = gaussian_correlation(self._model, sample, self._shape, self._sigma)
        return likeness * self._coefficients

    def _solve(self, sample: Spectrum) -> Spectrum:
        # The kernel matrix's eigenvalues are real and not negative, but for rounding.
        eigenvalues = gaussian_correlation(sample, sample, self._shape, self._sigma).real
        return np.asarray(
            self._label / (np.maximum(eigenvalues, 0) + self._regularisation), np.complex64
        )
