"""Decides whether the target is being seen, how far a sighting is trusted, and its state."""

import math
from typing import NamedTuple

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.candidates import Candidate
from keepsight_trackers.algorithms.sentry.parameters import SentryParameters
from keepsight_trackers.parts.filters.response import logistic, ramp
from keepsight_trackers.result import State
from keepsight_trackers.runtime.snapshot import Stateful

_FIRST_ODDS, _FIRST_SECONDS, _LOWEST_ODDS = 4.0, 0.2, -6.0
_CERTAINTY_SHARPNESS = 1.5
_USUAL_LOOKS_PER_SECOND = 15


class Trust(NamedTuple):
    """How much each thing may learn from a sighting: 1 for a certain one at the usual pace."""

    position: float
    size: float
    identity: float
    seconds: float
    """Since the look before."""


class OcclusionModel(Stateful):
    def __init__(self, parameters: SentryParameters) -> None:
        self._parameters = parameters
        self._usual_odds, self._known_for = _FIRST_ODDS, _FIRST_SECONDS
        self.confirm()

    def confirm(self, confidence: float = 1.0) -> None:
        """Called when there is no doubt where the target is."""
        self.following = True
        self.unverified = False
        """What is being followed has not yet proved to be the target."""
        self.exited = False
        """The target was last seen leaving the picture."""
        self.odds = self.slow_odds = self._usual_odds
        """The scores of the sightings, smoothed over a few frames and over about a second."""
        self.state, self.confidence = State.TRACKING, confidence
        self.visibility = 1.0

    def odds_to_be_found(self, context: Context) -> float:
        """The longer the absence, the more strangers have had the chance to pass."""
        absence = tuning.ODDS_PER_LOG_SECOND * math.log1p(context.unseen)
        absence += self.exited * tuning.EXIT_ODDS * ramp(context.unseen, 0, tuning.EXIT_SECONDS)
        # A camera that moves is mostly being pointed at the target, and meets fewer strangers.
        least = tuning.FOUND_ODDS_FIXED if context.camera.still else tuning.FOUND_ODDS_MOVING
        most = self._usual_odds - tuning.USUAL_ODDS_MARGIN
        return min(least + absence, most) + self._parameters.caution

    def odds_to_be_followed(self, context: Context) -> float:
        """Where the prediction is worth little, a fair likeness is followed, but flagged."""
        needed = self.odds_to_be_found(context)
        if context.camera.still and (self.exited or context.unseen < tuning.COURSE_SECONDS):
            return needed
        return min(tuning.UNVERIFIED_ODDS + self._parameters.caution, needed)

    def follow(self, best: Candidate, context: Context, seconds: float) -> None:
        score = max(best.score, _LOWEST_ODDS)
        self.odds += _share(seconds, tuning.ODDS_SECONDS) * (score - self.odds)
        self.slow_odds += _share(seconds, tuning.SLOW_ODDS_SECONDS) * (best.odds - self.slow_odds)
        share = _share(seconds, tuning.VISIBILITY_SECONDS)
        self.visibility += share * (best.visibility - self.visibility)
        lost = tuning.LOST_ODDS_FIXED if context.camera.still else tuning.LOST_ODDS_MOVING
        self.following = self.odds > lost
        if self.unverified:
            self.following = self.odds > self.odds_to_be_followed(context) - tuning.SWITCH_ODDS
            self._verify(best, context)

    def resume(self, best: Candidate, context: Context) -> None:
        self.following, self.odds = True, best.score
        self.slow_odds = min(self.slow_odds, best.odds)
        self.visibility = best.visibility
        self._verify(best, context)

    def trust(self, best: Candidate, crossing: bool, seconds: float) -> Trust:
        # A look after a longer pause counts for more, but less than in proportion.
        pace = math.sqrt(_USUAL_LOOKS_PER_SECOND * seconds)
        undisturbed = tuning.CROSSING_TRUST if crossing else 1.0
        likely = undisturbed * pace * logistic(best.odds - tuning.TRUSTED_ODDS)
        margin = min(best.odds, self.odds) - tuning.CERTAIN_ODDS
        certain = undisturbed * logistic(_CERTAINTY_SHARPNESS * margin) * (not self.unverified)
        whole = ramp(best.visibility, tuning.SIZED_COVERED, tuning.SIZED_UNCOVERED)
        return Trust(
            position=likely * best.visibility,
            size=min(likely, tuning.MOST_SIZE_TRUST) * whole,
            identity=certain * ramp(best.visibility, tuning.COVERED, tuning.UNCOVERED),
            seconds=seconds,
        )

    def get_used_to(self, odds: float, seconds: float) -> None:
        """The usual odds are a plain mean at first, and later a running one."""
        self._known_for = min(self._known_for + seconds, tuning.USUAL_ODDS_SECONDS)
        self._usual_odds += min(seconds / self._known_for, 1) * (odds - self._usual_odds)

    def report(self, confidence: float) -> None:
        """Sets the state. Leaving one takes more than entering it did, so that none flickers."""
        flag_below = self._parameters.flag_below
        if self.state is State.OCCLUDED:
            flag_below *= tuning.UNFLAG_FACTOR
        whole_above = tuning.PARTIAL_BELOW if self.state is State.TRACKING else tuning.WHOLE_ABOVE
        self.confidence = confidence
        if not self.following or self.unverified or confidence < flag_below:
            self.state = State.OCCLUDED
        else:
            whole = self.visibility > whole_above
            self.state = State.TRACKING if whole else State.PARTIALLY_OCCLUDED

    def _verify(self, best: Candidate, context: Context) -> None:
        self.unverified = min(best.odds, self.odds) < self.odds_to_be_found(context)
        self.exited &= self.unverified


def _share(seconds: float, time_constant: float) -> float:
    return -math.expm1(-seconds / time_constant)
