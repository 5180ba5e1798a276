"""KCF: the kernelised correlation filter of Henriques et al. (2015)."""

from dataclasses import dataclass
from functools import partial

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.arrays import Spectrum
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import spatial
from keepsight_trackers.parts.filters.history import Calibration, Quality, ResponseHistory
from keepsight_trackers.parts.filters.kernel_filter import KernelFilter
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.filters.window import Window
from keepsight_trackers.result import State

_CELL = 4
_LABEL_SPREAD = 0.1
_REGULARISATION = 1e-4
_CALIBRATION = Calibration(-1.85, 0.85, 0.0, -2.05)


@dataclass(frozen=True)
class KcfParameters(Parameters):
    window: float = parameter(
        2.6, 1.5, 4.0, "The search window in box sizes. Larger follows faster motion, less exactly."
    )
    cells: int = parameter(24, 16, 48, "The side of the feature grid. More is finer and slower.")
    kernel_sigma: float = parameter(0.5, 0.1, 2.0, "The kernel's width. Wider is nearer to linear.")
    learning_rate: float = parameter(0.02, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")
    occlusion_share: float = parameter(
        0.45, 0.0, 1.0, "A peak under this share of its mean is flagged and not learned from."
    )


class Kcf(Algorithm[KcfParameters]):
    """Baseline: a kernelised correlation filter on HOG, with a box of fixed size."""

    parameter_type = KcfParameters

    def __init__(self, parameters: KcfParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._window = Window(box, *box.grown(parameters.window)[2:], parameters.cells)
        label = self._window.label(_LABEL_SPREAD)
        self._filter = KernelFilter(
            self._sample(frame, box), label, parameters.kernel_sigma, _REGULARISATION
        )
        self._history = ResponseHistory()

    def update(self, frame: Frame, context: Context) -> Sighting:
        sample = self._sample(frame, context.previous)
        response = spatial(self._filter.respond(sample), self._window.shape)
        peak = find_peak(response)
        box = self._window.moved(context.previous, peak)
        quality = Quality.of(peak.height, response)
        confidence = self._history.confidence(quality, _CALIBRATION)
        if not self._history.is_clear(quality, self.parameters.occlusion_share):
            return Sighting(box, confidence, State.OCCLUDED, learn=self._history.relax)
        return Sighting(box, confidence, learn=partial(self._learn, frame, box, quality))

    def correct(self, frame: Frame, box: Box) -> None:
        self._history.clear_doubt()

    def _learn(self, frame: Frame, box: Box, quality: Quality) -> None:
        self._history.record(quality)
        self._filter.learn(self._sample(frame, box), self.parameters.learning_rate)

    def _sample(self, frame: Frame, box: Box) -> Spectrum:
        return self._window.transform(hog(self._window.patch(frame, box, _CELL, grey=True), _CELL))


ALGORITHM = Kcf
