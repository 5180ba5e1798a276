"""The Fourier shortcuts against ridge regression written out over every cyclic shift."""

import numpy as np
import pytest

from keepsight_trackers.parts.filters.correlation import gaussian_label, spatial, spectrum
from keepsight_trackers.parts.filters.kernel_filter import KernelFilter, gaussian_correlation

SHAPE, SIGMA, REGULARISATION = (5, 8), 0.7, 1e-2
FIRST, SECOND, THIRD = np.random.default_rng(0).random((3, *SHAPE, 3), np.float32)


def shifts(features):
    return np.array(
        [np.roll(features, np.negative(by), (0, 1)).ravel() for by in np.ndindex(SHAPE)]
    )


def gram(left, right):
    squared = ((shifts(left)[:, np.newaxis] - shifts(right)) ** 2).mean(axis=2, dtype=float)
    return np.exp(-squared / SIGMA**2)


def coefficients(features, label):
    system = gram(features, features) + REGULARISATION * np.eye(label.size)
    return np.linalg.solve(system, label.ravel())


@pytest.mark.parametrize("same", [False, True])
def test_the_correlation_is_a_row_of_the_kernel_matrix(same):
    model = spectrum(FIRST)
    correlation = gaussian_correlation(model, model if same else spectrum(SECOND), SHAPE, SIGMA)
    expected = gram(FIRST, FIRST if same else SECOND)[0]
    assert spatial(correlation, SHAPE).ravel() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_the_response_is_that_of_the_explicit_solution(rate):
    label = gaussian_label(SHAPE, 1.0)
    wanted = spatial(label, SHAPE)
    learner = KernelFilter(spectrum(FIRST), label, SIGMA, REGULARISATION)
    learner.learn(spectrum(SECOND), rate)
    alpha = (1 - rate) * coefficients(FIRST, wanted) + rate * coefficients(SECOND, wanted)
    expected = gram(THIRD, (1 - rate) * FIRST + rate * SECOND) @ alpha
    response = learner.respond(spectrum(THIRD))
    assert response.dtype == np.complex64
    assert spatial(response, SHAPE).ravel() == pytest.approx(expected, abs=1e-3)
