"""Staple: the complementary learners of Bertinetto et al. (2016)."""

from dataclasses import dataclass
from functools import partial

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import parameter
from keepsight_trackers.parts.filters.complementary import ComplementaryLearners, LearnerParameters
from keepsight_trackers.parts.filters.history import Calibration, Quality, ResponseHistory
from keepsight_trackers.result import State

_CALIBRATION = Calibration(3.0, 0.1, 0.0, -5.8)


@dataclass(frozen=True)
class StapleParameters(LearnerParameters):
    colour_weight: float = parameter(
        0.3, 0.0, 1.0, "Colour's share of the response. More suits targets that change shape."
    )
    occlusion_share: float = parameter(
        0.45, 0.0, 1.0, "A peak under this share of its mean is flagged and not learned from."
    )


class Staple(Algorithm[StapleParameters]):
    """Baseline: a HOG correlation filter and a colour histogram, with a scale filter."""

    parameter_type = StapleParameters

    def __init__(self, parameters: StapleParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._learners = ComplementaryLearners(parameters, frame, box)
        self._history = ResponseHistory()

    def update(self, frame: Frame, context: Context) -> Sighting:
        responses = self._learners.respond(frame, context.previous)
        box = self._learners.locate(responses, self.parameters.colour_weight)
        quality = responses.quality
        confidence = self._history.confidence(quality, _CALIBRATION)
        if not self._history.is_clear(quality, self.parameters.occlusion_share):
            return Sighting(box, confidence, State.OCCLUDED, learn=self._history.relax)
        return Sighting(box, confidence, learn=partial(self._learn, frame, box, quality))

    def correct(self, frame: Frame, box: Box) -> None:
        self._history.clear_doubt()

    def _learn(self, frame: Frame, box: Box, quality: Quality) -> Box:
        self._history.record(quality)
        return self._learners.resize_and_learn(frame, box)


ALGORITHM = Staple
