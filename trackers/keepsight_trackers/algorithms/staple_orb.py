"""Staple with an occlusion test on its response, and multi-level relocation by ORB points."""

from dataclasses import dataclass
from functools import partial

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import parameter, switch
from keepsight_trackers.parts.filters.complementary import ComplementaryLearners, LearnerParameters
from keepsight_trackers.parts.filters.history import (
    Calibration,
    Candidate,
    Quality,
    ResponseHistory,
)
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.search.relocation import Relocator
from keepsight_trackers.result import State

_GREATEST_GAMMA = 0.6
# An obstacle covers a target over several frames, so the fall is taken over as many.
_OCCLUSION_FRAMES = 10
_FRAMES_PER_VIEW = 10
_SECONDS_BEFORE_SWEEP = 0.5
# How much a hidden target's size may change: at once, and with each second.
_SIZE_SLACK, _SIZE_RATE = 0.03, 0.4
# In sides of the box, and one more each second: farther relocations need twice the matches.
_NEAR = 0.7
# With this many times the matches needed, a relocation stands even if the response is weak.
_DECISIVE, _DECISIVE_AT_ONSET = 3, 5
_ONSET_SECONDS = 0.1
_NEARLY_AS_GOOD = 0.9
_CALIBRATION = Calibration(-1.6, 1.2, 0.5, -2.1)


@dataclass(frozen=True)
class StapleOrbParameters(LearnerParameters):
    gamma_weighs_colour: bool = switch(
        True, "Whether the adaptive weight is colour's; if false it is the template's."
    )
    clear_peak_share: float = parameter(
        0.8, 0.0, 1.0, "Learns, or ends an occlusion, only above this share of the mean peak."
    )
    clear_apce_share: float = parameter(
        0.5, 0.0, 1.0, "Learns, or ends an occlusion, only above this share of the mean APCE."
    )
    occlusion_peak_share: float = parameter(
        0.72, 0.0, 1.0, "Hidden only under this share of the mean peak. Higher flags more."
    )
    occlusion_apce_share: float = parameter(
        0.45, 0.0, 1.0, "Hidden only under this share of the mean APCE. Higher flags more."
    )
    jump: float = parameter(
        3.0, 0.0, 20.0, "A fall of this many mean changes is a jump. Higher flags less."
    )
    views: int = parameter(
        8, 1, 24, "Stored views of the target. More remembers more poses, and searches slower."
    )
    distance_ratio: float = parameter(
        0.8, 0.3, 1.0, "A match must be this much nearer than the runner-up. Lower keeps fewer."
    )
    least_matches: int = parameter(
        3, 2, 50, "Points that must agree on a relocation. Higher finds later, and errs less."
    )
    point_size_weight: float = parameter(
        0.0, 0.0, 1.0, "How far the points' size corrects the scale filter's on ordinary frames."
    )


class StapleOrb(Algorithm[StapleOrbParameters]):
    """Staple that stops learning when the target is hidden, and finds it again by ORB points."""

    parameter_type = StapleOrbParameters

    def __init__(self, parameters: StapleOrbParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._learners = ComplementaryLearners(parameters, frame, box)
        self._relocator = Relocator(frame, box, parameters.views, parameters.distance_ratio)
        self._history = ResponseHistory()
        self._last_peak = box
        self._frames_learned = 0

    def update(self, frame: Frame, context: Context) -> Sighting:
        best = self._follow(frame, context)
        hidden = not self._is_clear(best) if context.unseen else self._is_occluded(best)
        relocated = self._relocate(frame, context, best) if hidden else None
        quality, box = best = relocated or best
        confidence = self._history.confidence(quality, _CALIBRATION)
        if hidden and not relocated:
            return Sighting(
                context.predicted, confidence, State.OCCLUDED, learn=self._history.relax
            )
        state = State.PARTIALLY_OCCLUDED if self._is_occluded(best) else State.TRACKING
        reliable = relocated is not None or self._is_reliable(best)
        return Sighting(box, confidence, state, learn=partial(self._learn, frame, best, reliable))

    def correct(self, frame: Frame, box: Box) -> None:
        self._history.clear_doubt()

    def _follow(self, frame: Frame, context: Context) -> Candidate:
        """Looks where the learners last pointed and, if that is poor, where the motion leads."""
        best = self._look(frame, self._last_peak if context.unseen else context.previous)
        self._last_peak = best.box
        if context.unseen or not self._is_reliable(best):
            best = max(best, self._look(frame, context.predicted))
        return best

    def _look(self, frame: Frame, box: Box) -> Candidate:
        responses = self._learners.respond(frame, box)
        quality = responses.quality
        gamma = _GREATEST_GAMMA * logistic(self._history.relative(quality).apce - 1)
        colour_weight = gamma if self.parameters.gamma_weighs_colour else 1 - gamma
        return Candidate(quality, self._learners.locate(responses, colour_weight))

    def _is_clear(self, candidate: Candidate) -> bool:
        shares = self.parameters.clear_peak_share, self.parameters.clear_apce_share
        return self._history.relative(candidate.quality).exceeds(*shares)

    def _is_reliable(self, candidate: Candidate) -> bool:
        steady = self._history.fall(candidate.quality).apce < self.parameters.jump
        return steady and self._is_clear(candidate)

    def _is_occluded(self, candidate: Candidate) -> bool:
        parameters, quality = self.parameters, candidate.quality
        shares = Quality(parameters.occlusion_peak_share, parameters.occlusion_apce_share)
        fall = self._history.fall(quality, _OCCLUSION_FRAMES)
        return min(fall) > parameters.jump and shares.exceeds(*self._history.relative(quality))

    def _relocate(self, frame: Frame, context: Context, best: Candidate) -> Candidate | None:
        expected, unseen = context.predicted, context.unseen
        found = self._relocator.search(frame, expected, anywhere=unseen > _SECONDS_BEFORE_SWEEP)
        if found is None:
            return None
        far = found.box.distance(expected) > (_NEAR + unseen) * expected.side
        strength = found.support / (self.parameters.least_matches * (2 if far else 1))
        if strength < 1:
            return None
        limit = 1 + _SIZE_SLACK + _SIZE_RATE * unseen
        growth = min(max(found.box.side / expected.side, 1 / limit), limit)
        candidate = self._look(frame, expected.grown(growth).centred_on(found.box.centre))
        # As an obstacle moves in, the part that still shows matches well: more is asked then.
        decisive = strength > (_DECISIVE if unseen > _ONSET_SECONDS else _DECISIVE_AT_ONSET)
        no_worse = candidate.quality.peak > _NEARLY_AS_GOOD * best.quality.peak
        return candidate if self._is_clear(candidate) or (decisive and no_worse) else None

    def _learn(self, frame: Frame, best: Candidate, reliable: bool) -> Box:
        """Always follows the size, but trains the learners only on a reliable response."""
        self._history.record(best.quality)
        if not reliable:
            return self._learners.resize(frame, best.box)
        box = self._learners.resize_and_learn(frame, best.box)
        self._frames_learned += 1
        if self._frames_learned % _FRAMES_PER_VIEW == 0:
            box = self._sized_by_points(frame, box)
            self._relocator.remember(frame, box)
        return box

    def _sized_by_points(self, frame: Frame, box: Box) -> Box:
        weight = self.parameters.point_size_weight
        found = self._relocator.measure(frame, box) if weight else None
        if found is None or found.support <= 2 * self.parameters.least_matches:
            return box
        return box.grown((found.box.side / box.side) ** weight)


ALGORITHM = StapleOrb
