"""Two readings of how the target's size has changed, which fail in different ways."""

from functools import cache

import numpy as np

from keepsight_trackers.algorithms.sentry.window import CELL, SHAPE_CHANNELS, Cells, harmonics
from keepsight_trackers.arrays import Floats, Spectrum
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import LinearFilter, gaussian_label, hann_window
from keepsight_trackers.parts.filters.response import vertex
from keepsight_trackers.parts.filters.scale import zoomed_views
from keepsight_trackers.runtime.snapshot import Stateful

_STEP = 1.045
_COUNT = 9
_MODEL_CELLS = 36
_CLEAR_RESPONSE = 0.3
_LADDER = (_STEP ** (np.arange(_COUNT) - _COUNT // 2)).astype(np.float32)
_ORDERS = np.arange(_COUNT // 2 + 1) / _COUNT
_RUNGS = np.linspace(-3, 3, 121)
_TO_RUNGS = np.exp(2j * np.pi * np.outer(_RUNGS + _COUNT // 2, _ORDERS)) * np.exp(
    -0.5 * (_RUNGS[:, np.newaxis] / 4) ** 2
)
_TRIO = np.array([1 / 1.05, 1, 1.05], np.float32)
_RELUCTANCE = 0.01


class ScaleLadder(Stateful):
    """A scale filter on nine sizes that learns from the same views that it measures on."""

    def __init__(self, frame: Frame, box: Box) -> None:
        columns = min(max(round((_MODEL_CELLS * box.width / box.height) ** 0.5), 3), 12)
        self._size = CELL * columns, CELL * max(round(_MODEL_CELLS / columns), 3)
        self._filter = LinearFilter(
            self._sample(frame, box), gaussian_label((1, _COUNT), 0.8), 0.01
        )

    def follow(self, frame: Frame, box: Box, gain: float, rate: float) -> Box:
        """The box, resized by the share `gain` of the measured change."""
        sample = self._sample(frame, box)
        response = (_TO_RUNGS @ self._filter.respond(sample)[0]).real
        clarity = min(max(float(response.max()), 0) / _CLEAR_RESPONSE, 1) ** 2
        rung = float(_RUNGS[response.argmax()]) * gain * clarity
        sample *= np.exp(2j * np.pi * rung * _ORDERS).astype(np.complex64)[:, np.newaxis]
        self._filter.learn(sample, min(rate, 1))
        return box.grown(_STEP**rung)

    def _sample(self, frame: Frame, box: Box) -> Spectrum:
        features = hog(zoomed_views(frame, box, self._size, _LADDER, _LADDER)).reshape(_COUNT, -1)
        return (features.T @ _transform()).view(np.complex64).reshape(1, len(_ORDERS), -1)


def best_fit(frame: Frame, box: Box, cells: Cells, taps: Floats) -> float:
    """The growth of the box at which the position filter, which ignores scenery, fits best."""
    rows, columns = taps.shape[0] + 2, taps.shape[1] + 2
    region = box.grown(columns / cells[1], rows / cells[0])
    views = zoomed_views(frame, region, (CELL * columns, CELL * rows), _TRIO, _TRIO)
    weights = taps[..., :SHAPE_CHANNELS].reshape(-1, SHAPE_CHANNELS) @ harmonics().T
    smaller, same, larger = (hog(views)[:, 1:-1, 1:-1].reshape(3, -1) @ weights.ravel()).tolist()
    same += _RELUCTANCE
    peaked = 2 * same > smaller + larger
    step = vertex(smaller, same, larger) if peaked else np.sign(larger - smaller)
    return float(_TRIO[2] ** min(max(step, -1), 1))


@cache
def _transform() -> Floats:
    """Removes what all sizes have in common, tapers and takes the DFT, in real and imaginary."""
    dft = np.exp(-2j * np.pi * np.outer(_ORDERS, np.arange(_COUNT)))
    dft *= hann_window((1, _COUNT)).ravel()
    dft -= dft.mean(axis=1, keepdims=True)
    return np.stack([dft.real, dft.imag], axis=2).astype(np.float32)
