"""The default tracker."""

from dataclasses import dataclass

import numpy as np

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.arrays import Spectrum
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.color_names import color_names
from keepsight_trackers.parts.correlation import (
    LinearFilter,
    gaussian_label,
    hann_window,
    spatial,
    spectrum,
)
from keepsight_trackers.parts.hog import hog
from keepsight_trackers.parts.response import find_peak, logistic
from keepsight_trackers.parts.scale import ScaleFilter
from keepsight_trackers.result import State

_GRID = (24, 24)
_WINDOW = 2.5


@dataclass(frozen=True)
class SentryParameters(Parameters):
    learning_rate: float = parameter(0.02, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")


class Sentry(Algorithm[SentryParameters]):
    """A correlation filter on shape and colour that knows when the target is hidden."""

    parameter_type = SentryParameters

    def __init__(self, parameters: SentryParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._filter = LinearFilter(self._sample(frame, box), gaussian_label(_GRID, 0.8), 1e-2)
        self._scale = ScaleFilter(frame, box, 17, 1.03)

    def update(self, frame: Frame, context: Context) -> Sighting:
        box = context.predicted
        peak = find_peak(spatial(self._filter.respond(self._sample(frame, box)), _GRID))
        confidence = logistic(20 * (peak.height - 0.25))
        if confidence < 0.5:
            return Sighting(box, confidence, State.OCCLUDED)
        cell = _WINDOW / _GRID[0]
        box = box.shifted(peak.dx * cell * box.width, peak.dy * cell * box.height)
        box = box.grown(self._scale.estimate(frame, box))
        self._filter.learn(self._sample(frame, box), self.parameters.learning_rate)
        self._scale.learn(frame, box)
        return Sighting(box, confidence)

    def _sample(self, frame: Frame, box: Box) -> Spectrum:
        region, size = box.grown(_WINDOW), (4 * _GRID[1], 4 * _GRID[0])
        shape = hog(frame.patch(region, size, grey=True))
        features = np.concatenate([shape, color_names(frame.patch(region, size))], axis=2)
        return spectrum(features * hann_window(_GRID))


ALGORITHM = Sentry
