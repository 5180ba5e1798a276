"""AMFKCF: multi-feature KCF with a scale pool and Kalman compensation (Wang, Chen and Wang)."""

from dataclasses import dataclass
from functools import partial

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.arrays import Spectrum
from keepsight_trackers.parts.features.color_names import color_names
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import spatial
from keepsight_trackers.parts.filters.history import (
    Calibration,
    Candidate,
    Quality,
    ResponseHistory,
)
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.parts.filters.kernel_filter import KernelFilter
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.filters.scale import ScaleFilter
from keepsight_trackers.parts.filters.window import Window
from keepsight_trackers.result import State
from keepsight_trackers.tracks.target import PREDICTION_HORIZON

_CELL = 4
_LABEL_SPREAD = 0.08
_HOG_SIGMA = 0.5
_COLOUR_SIGMA = 0.2
_REGULARISATION = 1e-4
_FILTER_WEIGHT_WHEN_CLEAR = 0.99
_FILTER_WEIGHT_WHEN_OCCLUDED = 0.01
# In sides of the box: the noise of a measured centre, and of the velocity over a second.
_JITTER = 0.1
_AGILITY = 0.5
_FIRST_SPEED = 3.0
_LONGEST_STEP = 1.0
_CALIBRATION = Calibration(2.5, 0.0, 1.55, -1.55)


@dataclass(frozen=True)
class AmfkcfParameters(Parameters):
    padding: float = parameter(
        1.5, 0.5, 3.0, "Box sides added to the window. More follows faster motion, less exactly."
    )
    cells: int = parameter(30, 16, 48, "The side of the feature grid. More is finer and slower.")
    colour_weight: float = parameter(
        0.5, 0.0, 1.0, "Colour's share of the response. More suits targets that change shape."
    )
    learning_rate: float = parameter(0.025, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")
    scale_rate: float = parameter(
        0.025, 0.0, 1.0, "Higher adapts the scale filter sooner, and lets the size drift."
    )
    peak_share: float = parameter(
        0.5, 0.0, 1.0, "A peak under this share of its mean is an occlusion. Higher flags more."
    )
    apce_share: float = parameter(
        0.25, 0.0, 1.0, "An APCE under this share of its mean is an occlusion. Higher flags more."
    )


class Amfkcf(Algorithm[AmfkcfParameters]):
    """Kernel filters on HOG and Color Names, with scale, and a Kalman filter for occlusions."""

    parameter_type = AmfkcfParameters

    def __init__(self, parameters: AmfkcfParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        padding = parameters.padding * box.side
        self._window = Window(box, box.width + padding, box.height + padding, parameters.cells)
        label = self._window.label(_LABEL_SPREAD)
        shape, colour = self._samples(frame, box)
        self._shape = KernelFilter(shape, label, _HOG_SIGMA, _REGULARISATION)
        self._colour = KernelFilter(colour, label, _COLOUR_SIGMA, _REGULARISATION)
        self._scale = ScaleFilter(frame, box)
        self._history = ResponseHistory()
        self._motion = ConstantVelocity(box.centre, _JITTER * box.side, _FIRST_SPEED * box.side)
        self._last_peak = box

    def update(self, frame: Frame, context: Context) -> Sighting:
        predicted = self._predict(context)
        quality, box = self._follow(frame, context, predicted)
        confidence = self._history.confidence(quality, _CALIBRATION)
        if not self._history.is_clear(
            quality, self.parameters.peak_share, self.parameters.apce_share
        ):
            box = predicted.toward(box, _FILTER_WEIGHT_WHEN_OCCLUDED)
            return Sighting(box, confidence, State.OCCLUDED, learn=self._history.relax)
        box = predicted.toward(box, _FILTER_WEIGHT_WHEN_CLEAR)
        return Sighting(box, confidence, learn=partial(self._learn, frame, box, quality))

    def correct(self, frame: Frame, box: Box) -> None:
        self._history.clear_doubt()
        self._motion.position = box.centre

    def _predict(self, context: Context) -> Box:
        """The last box, moved on at the Kalman filter's velocity until the target is lost."""
        box = context.previous
        if context.unseen > PREDICTION_HORIZON:
            self._motion.velocity = 0.0, 0.0
        elapsed = min(context.elapsed, _LONGEST_STEP)
        self._motion.predict(elapsed, _AGILITY * box.side)
        vx, vy = self._motion.velocity
        return box.shifted(vx * elapsed, vy * elapsed)

    def _follow(self, frame: Frame, context: Context, predicted: Box) -> Candidate:
        """Looks at the prediction and, while occluded, also where the filters last pointed."""
        candidates = [self._look(frame, predicted)]
        if context.unseen:
            candidates.append(self._look(frame, self._last_peak))
        self._last_peak = candidates[-1].box
        return max(candidates)

    def _look(self, frame: Frame, box: Box) -> Candidate:
        shape, colour = self._samples(frame, box)
        weight = self.parameters.colour_weight
        fused = (1 - weight) * self._shape.respond(shape) + weight * self._colour.respond(colour)
        response = spatial(fused, self._window.shape)
        peak = find_peak(response)
        return Candidate(Quality.of(peak.height, response), self._window.moved(box, peak))

    def _learn(self, frame: Frame, box: Box, quality: Quality) -> Box:
        self._history.record(quality)
        self._motion.measure(box.centre, _JITTER * box.side)
        box = box.grown(self._scale.follow(frame, box, self.parameters.scale_rate))
        shape, colour = self._samples(frame, box)
        self._shape.learn(shape, self.parameters.learning_rate)
        self._colour.learn(colour, self.parameters.learning_rate)
        return box

    def _samples(self, frame: Frame, box: Box) -> tuple[Spectrum, Spectrum]:
        shape = hog(self._window.patch(frame, box, _CELL, grey=True), _CELL)
        colour = color_names(self._window.patch(frame, box, _CELL // 2), _CELL // 2)
        return self._window.transform(shape), self._window.transform(colour)


ALGORITHM = Amfkcf
