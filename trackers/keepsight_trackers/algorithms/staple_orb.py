"""Staple with an occlusion test on its response, and multi-level relocation by ORB points."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from keepsight_trackers.algorithm import Context, Sighting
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
from keepsight_trackers.parts.search.drift import DriftChecked
from keepsight_trackers.parts.search.relocation import Relocator
from keepsight_trackers.result import State

_GREATEST_GAMMA = 0.6
# The pursuer's peak and colour score, as shares of the target's usual ones: it learns above the
# first, its box is reported above the second, and it replaces the learners above the third.
_PURSUED, _FOLLOWED, _ADOPTED = (0.45, 0.0), (0.45, 0.75), (0.7, 0.85)
_SECONDS_BEFORE_ADOPTION = 0.3
_USUAL_COLOUR_RATE, _LEAST_COLOUR = 0.05, 1e-3
# An obstacle covers a target over several frames, so the fall is taken over as many.
_OCCLUSION_FRAMES = 10
_FRAMES_PER_VIEW = 10
_SECONDS_BEFORE_SWEEP = 0.5
# How much a hidden target's size may change: at once, and with each second.
_SIZE_SLACK, _SIZE_RATE = 0.03, 0.4
# In sides of the box, and one more each second: farther relocations need twice the matches.
_NEAR, _FAR_FACTOR = 0.7, 2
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
        0.8, 0.0, 1.0, "Learns fully, or ends an occlusion, above this share of the mean peak."
    )
    clear_apce_share: float = parameter(
        0.5, 0.0, 1.0, "Learns fully, or ends an occlusion, above this share of the mean APCE."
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


class _Pursuit(NamedTuple):
    """Where the pursuer points, with its peak and colour score as shares of the usual ones."""

    box: Box
    peak: float
    colour: float

    def exceeds(self, peak: float, colour: float) -> bool:
        return self.peak > peak and self.colour > colour


class StapleOrb(DriftChecked[StapleOrbParameters]):
    """Staple that stops learning when the target is hidden, and finds it again by ORB points."""

    parameter_type = StapleOrbParameters
    memory_bytes = 2**21

    def __init__(self, parameters: StapleOrbParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._learners = ComplementaryLearners(parameters, frame, box)
        self._relocator = Relocator(frame, box, parameters.views, parameters.distance_ratio)
        self._history = ResponseHistory()
        self._frames_learned = 0
        self._usual_colour = max(self._learners.colour_score(frame, box), _LEAST_COLOUR)
        self._pursuer: ComplementaryLearners | None = None
        """While the target is hidden, a copy of the learners that goes on as plain Staple would.

        A target that has only turned or blurred is lost by learners that stand still.
        """
        self._pursued = box
        self._detour = 0.0, 0.0
        """From the box last reported to where the target's own motion would have taken it."""

    def track(self, frame: Frame, context: Context) -> Sighting:
        if not context.unseen:
            self._pursuer, self._pursued, self._detour = None, context.previous, (0.0, 0.0)
        expected = context.predicted.shifted(*self._detour)
        best = pursued = self._look(frame, self._pursued, self._pursuer)
        if self._pursuer:
            best = self._look(frame, pursued.box)
        if context.unseen or not self._is_reliable(best):
            best = max(best, self._look(frame, expected))
        if self._is_clear(best) if context.unseen else not self._is_occluded(best):
            return self._seen(frame, best, self._is_reliable(best))
        if relocated := self._relocate(frame, expected, context.unseen, best):
            return self._seen(frame, relocated, reliable=True)
        pursuit = _Pursuit(
            pursued.box,
            self._history.relative(pursued.quality).peak,
            self._learners.colour_score(frame, pursued.box) / self._usual_colour,
        )
        if context.unseen > _SECONDS_BEFORE_ADOPTION and pursuit.exceeds(*_ADOPTED):
            return self._seen(frame, pursued, self._is_reliable(pursued), self._pursuer)
        box = pursued.box if pursuit.exceeds(*_FOLLOWED) else expected
        self._pursued = pursued.box
        self._detour = expected.centre[0] - box.centre[0], expected.centre[1] - box.centre[1]
        confidence = self._history.confidence(best.quality, _CALIBRATION)
        return Sighting(box, confidence, State.OCCLUDED, learn=partial(self._wait, frame, pursuit))

    def correct(self, frame: Frame, box: Box) -> None:
        super().correct(frame, box)
        self._history.clear_doubt()

    def _look(
        self, frame: Frame, box: Box, learners: ComplementaryLearners | None = None
    ) -> Candidate:
        responses = (learners or self._learners).respond(frame, box)
        quality = responses.quality
        gamma = _GREATEST_GAMMA * logistic(self._history.relative(quality).apce - 1)
        colour_weight = gamma if self.parameters.gamma_weighs_colour else 1 - gamma
        return Candidate(quality, self._learners.locate(responses, colour_weight))

    def _seen(
        self,
        frame: Frame,
        best: Candidate,
        reliable: bool,
        learners: ComplementaryLearners | None = None,
    ) -> Sighting:
        confidence = self._history.confidence(best.quality, _CALIBRATION)
        state = State.PARTIALLY_OCCLUDED if self._is_occluded(best) else State.TRACKING
        learn = partial(self._learn, frame, best, reliable, learners or self._learners)
        return Sighting(best.box, confidence, state, learn=learn)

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

    def _relocate(
        self, frame: Frame, expected: Box, unseen: float, best: Candidate
    ) -> Candidate | None:
        found = self._relocator.search(frame, expected, anywhere=unseen > _SECONDS_BEFORE_SWEEP)
        if found is None:
            return None
        far = found.box.distance(expected) > (_NEAR + unseen) * expected.side
        strength = found.support / (self.parameters.least_matches * (_FAR_FACTOR if far else 1))
        if strength < 1:
            return None
        limit = 1 + _SIZE_SLACK + _SIZE_RATE * unseen
        growth = min(max(found.box.side / expected.side, 1 / limit), limit)
        candidate = self._look(frame, expected.grown(growth).centred_on(found.box.centre))
        # As an obstacle moves in, the part that still shows matches well: more is asked then.
        decisive = strength > (_DECISIVE if unseen > _ONSET_SECONDS else _DECISIVE_AT_ONSET)
        no_worse = candidate.quality.peak > _NEARLY_AS_GOOD * best.quality.peak
        return candidate if self._is_clear(candidate) or (decisive and no_worse) else None

    def _wait(self, frame: Frame, pursuit: _Pursuit) -> None:
        self._history.relax()
        if pursuit.exceeds(*_PURSUED):
            self._pursuer = self._pursuer or deepcopy(self._learners)
            self._pursued = self._pursuer.resize_and_learn(frame, pursuit.box)

    def _learn(
        self, frame: Frame, best: Candidate, reliable: bool, learners: ComplementaryLearners
    ) -> Box:
        """Only a reliable response is stored as a view."""
        self._learners, self._pursuer = learners, None
        self._pursued, self._detour = best.box, (0.0, 0.0)
        relative = self._history.relative(best.quality)
        self._history.record(best.quality)
        colour = max(learners.colour_score(frame, best.box), _LEAST_COLOUR)
        self._usual_colour += _USUAL_COLOUR_RATE * (colour - self._usual_colour)
        if not reliable:
            return learners.resize_and_learn(frame, best.box, self._pace(relative))
        box = learners.resize_and_learn(frame, best.box)
        self._frames_learned += 1
        if self._frames_learned % _FRAMES_PER_VIEW == 0 and not self.adrift:
            box = self._sized_by_points(frame, box)
            self._relocator.remember(frame, box)
        return box

    def _pace(self, relative: Quality) -> float:
        """How near a response comes to being clear.

        Learners that skipped every weak frame would fall ever further behind a changing target.
        """
        shares = self.parameters.clear_peak_share, self.parameters.clear_apce_share
        return min(now / max(now, share) for now, share in zip(relative, shares, strict=True))

    def _sized_by_points(self, frame: Frame, box: Box) -> Box:
        weight = self.parameters.point_size_weight
        found = self._relocator.measure(frame, box) if weight else None
        if found is None or found.support <= 2 * self.parameters.least_matches:
            return box
        return box.grown((found.box.side / box.side) ** weight)


ALGORITHM = StapleOrb
