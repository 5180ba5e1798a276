"""AMFKCF: multi-feature KCF with a scale pool and Kalman compensation (Wang, Chen and Wang)."""

import math
from dataclasses import dataclass
from functools import partial

from keepsight_trackers.algorithm import Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.arrays import Floats, Spectrum
from keepsight_trackers.parts.features.color_names import color_names
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import spatial
from keepsight_trackers.parts.filters.focus import focus
from keepsight_trackers.parts.filters.history import (
    Calibration,
    Candidate,
    Quality,
    ResponseHistory,
)
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.parts.filters.kernel_filter import KernelFilter
from keepsight_trackers.parts.filters.response import find_peak, ramp
from keepsight_trackers.parts.filters.scale import ScaleFilter
from keepsight_trackers.parts.filters.window import Window
from keepsight_trackers.parts.search.drift import DriftChecked
from keepsight_trackers.parts.search.spiral import spiral
from keepsight_trackers.result import State
from keepsight_trackers.tracks.target import PREDICTION_HORIZON

_CELL = 4
_LABEL_SPREAD = 0.08
_HOG_SIGMA = 0.5
_COLOUR_SIGMA = 0.3
_FOCUS = 0.7
"""In lengths of the box: how far from its centre the filters learn."""
_REGULARISATION = 1e-4
_FILTER_WEIGHT_WHEN_CLEAR = 0.99
_FILTER_WEIGHT_WHEN_OCCLUDED = 0.01
# In sides of the box: the noise of a measured centre, and of the velocity over a second.
_JITTER = 0.1
_AGILITY = 0.5
_FIRST_SPEED = 3.0
_LONGEST_STEP = 1.0
_NOISE_POWER = 3
"""A measurement's noise grows with this power of its peak's shortfall."""
# In sides of the box: the mean miss of the prediction, from a steady target to an erratic one;
# the miss that strays from a steady course; and the one that is a jump, which tells no velocity.
_STEADY, _ERRATIC, _ASTRAY, _JUMP = 0.05, 0.15, 0.1, 0.5
_STRICTNESS, _STRICT_SECONDS = 0.5, 1.5
"""How much higher the shares are for a peak that strays from a steady course, and for how long."""
# How far from the prediction a hidden target is sought, in sides: at first, more each second, and
# at most. A peak out there needs these shares of the mean peak and APCE.
_FIRST_REACH, _WIDENING, _WIDEST_REACH = 1.0, 2.0, 3.0
_FAR_SHARES = 0.7, 0.4
_SPIRAL_PLACES = 13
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
    learning_rate: float = parameter(0.02, 0.0, 1.0, "Higher adapts sooner, and drifts sooner.")
    scale_rate: float = parameter(
        0.025, 0.0, 1.0, "Higher adapts the scale filter sooner, and lets the size drift."
    )
    peak_share: float = parameter(
        0.45, 0.0, 1.0, "A peak under this share of its mean is an occlusion. Higher flags more."
    )
    apce_share: float = parameter(
        0.22, 0.0, 1.0, "An APCE under this share of its mean is an occlusion. Higher flags more."
    )


class Amfkcf(DriftChecked[AmfkcfParameters]):
    """Kernel filters on HOG and Color Names, with scale, and a Kalman filter for occlusions."""

    parameter_type = AmfkcfParameters
    drift_limit = -1.2

    def __init__(self, parameters: AmfkcfParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        padding = parameters.padding * box.side
        self._window = Window(box, box.width + padding, box.height + padding, parameters.cells)
        label = self._window.label(_LABEL_SPREAD)
        self._focus = focus(self._window.shape, self._window.target_cells, _FOCUS)
        shape, colour = self._samples(frame, box, self._focus)
        self._shape = KernelFilter(shape, label, _HOG_SIGMA, _REGULARISATION)
        self._colour = KernelFilter(colour, label, _COLOUR_SIGMA, _REGULARISATION)
        self._scale = ScaleFilter(frame, box)
        self._history = ResponseHistory()
        self._motion = ConstantVelocity(box.centre, _JITTER * box.side, _FIRST_SPEED * box.side)
        self._last_peak = self._last_seen = box
        self._frames_seen, self._searches = 1, 0
        self._usual_miss = 0.0
        self._drag = 0.0, 0.0
        """From the Kalman filter's position to the last box that was seen."""

    def track(self, frame: Frame, context: Context) -> Sighting:
        predicted = self._predict(context)
        quality, box = best = self._follow(frame, context, predicted)
        confidence = self._history.confidence(quality, _CALIBRATION)
        if self._is_occluded(best, context.unseen):
            if not context.unseen:
                # The obstacle has been dragging the box for some frames before the test fails.
                predicted = predicted.shifted(*(-self._steadiness * step for step in self._drag))
            box = predicted.toward(box, _FILTER_WEIGHT_WHEN_OCCLUDED)
            return Sighting(box, confidence, State.OCCLUDED, learn=self._history.relax)
        box = predicted.toward(box, _FILTER_WEIGHT_WHEN_CLEAR)
        return Sighting(box, confidence, learn=partial(self._learn, frame, context, box, quality))

    def correct(self, frame: Frame, box: Box) -> None:
        super().correct(frame, box)
        self._history.clear_doubt()
        self._motion.position, self._drag = box.centre, (0.0, 0.0)

    def _predict(self, context: Context) -> Box:
        """The last box, moved on at the Kalman filter's velocity until the target is lost."""
        box = context.previous
        if context.unseen > PREDICTION_HORIZON:
            self._motion.velocity = 0.0, 0.0
        elapsed = min(context.elapsed, _LONGEST_STEP)
        self._motion.predict(elapsed, _AGILITY * box.side)
        vx, vy = self._motion.velocity
        return box.shifted(vx * elapsed, vy * elapsed)

    @property
    def _steadiness(self) -> float:
        """1 for a target that keeps to its predictions, down to 0 for an erratic one."""
        return 1 - ramp(self._usual_miss, _STEADY, _ERRATIC)

    def _miss(self, box: Box) -> float:
        return math.dist(box.centre, self._motion.position) / box.side

    def _is_occluded(self, best: Candidate, unseen: float) -> bool:
        """A weak peak that leaves a steady course is more likely a passer-by than the target."""
        astray = self._miss(best.box) > _ASTRAY
        course = self._steadiness * (1 - ramp(unseen, 0, _STRICT_SECONDS))
        factor = 1 + _STRICTNESS * astray * course
        shares = factor * self.parameters.peak_share, factor * self.parameters.apce_share
        return not self._history.is_clear(best.quality, *shares)

    def _follow(self, frame: Frame, context: Context, predicted: Box) -> Candidate:
        """Looks at the prediction. While occluded, also at the last peak and at one more place."""
        best = self._look(frame, predicted)
        if not context.unseen:
            self._last_peak, self._last_seen = best.box, context.previous
            return best
        followed = self._look(frame, self._last_peak)
        self._last_peak, best = followed.box, max(best, followed)
        self._searches += 1
        reach = predicted.side * min(_FIRST_REACH + _WIDENING * context.unseen, _WIDEST_REACH)
        place = reach * spiral(_SPIRAL_PLACES, self._searches // _SPIRAL_PLACES)
        middle = predicted if self._searches % 2 else self._last_seen
        far = self._look(frame, middle.shifted(*place[self._searches % _SPIRAL_PLACES]))
        if far > followed:
            far = self._look(frame, far.box)
        return max(best, far) if self._history.is_clear(far.quality, *_FAR_SHARES) else best

    def _look(self, frame: Frame, box: Box) -> Candidate:
        shape, colour = self._samples(frame, box)
        weight = self.parameters.colour_weight
        fused = (1 - weight) * self._shape.respond(shape) + weight * self._colour.respond(colour)
        response = spatial(fused, self._window.shape)
        peak = find_peak(response)
        return Candidate(Quality.of(peak.height, response), self._window.moved(box, peak))

    def _learn(self, frame: Frame, context: Context, box: Box, quality: Quality) -> Box:
        self._measure(context, box, quality)
        self._history.record(quality)
        box = box.grown(self._scale.follow(frame, box, self.parameters.scale_rate))
        shape, colour = self._samples(frame, box, self._focus)
        self._shape.learn(shape, self.parameters.learning_rate)
        self._colour.learn(colour, self.parameters.learning_rate)
        return box

    def _measure(self, context: Context, box: Box, quality: Quality) -> None:
        """Corrects the Kalman filter, and keeps its mean miss over about a second."""
        if not context.unseen:
            rate = max(1 / self._frames_seen, min(context.elapsed, 1))
            self._usual_miss += rate * (self._miss(box) - self._usual_miss)
        elif self._miss(box) > _JUMP:
            self._motion.position = box.centre
        self._frames_seen += 1
        trust = min(self._history.relative(quality).peak, 1) ** _NOISE_POWER
        self._motion.measure(box.centre, _JITTER * box.side / trust)
        (x, y), (smooth_x, smooth_y) = box.centre, self._motion.position
        self._drag = x - smooth_x, y - smooth_y

    def _samples(
        self, frame: Frame, box: Box, weights: Floats | None = None
    ) -> tuple[Spectrum, Spectrum]:
        shape = hog(self._window.patch(frame, box, _CELL, grey=True), _CELL)
        colour = color_names(self._window.patch(frame, box, _CELL // 2), _CELL // 2)
        for features in (shape, colour):
            # With their mean left in, the weights' own outline would be learned as an object.
            features -= features.mean(axis=(0, 1))
            if weights is not None:
                features *= weights
        return self._window.transform(shape), self._window.transform(colour)


ALGORITHM = Amfkcf
