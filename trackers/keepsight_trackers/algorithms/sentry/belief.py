"""How far sentry believes that it is on its target. Thresholds are on the judge's log-odds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry.appearance import Candidate
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.runtime.snapshot import Stateful

_CERTAIN = 1.5
_LIKELY = 0.0
_FOUND = -0.5
_PLAUSIBLE = -2.4
_GONE = -5.5
# Before a fixed camera a prediction is good, so giving up a poor sighting costs little.
_GONE_STILL = -0.5
_LOWEST_BAR = -5.0
_CALM_BONUS = 2.5
_STANDS_ALONE = 0.3
_LONG_ABSENCE = 0.5


class Trust(NamedTuple):
    """How much of its usual rate, from 0 to 1, each thing may learn from a sighting."""

    position: float
    size: float
    colours: float
    identity: float


class Belief(Stateful):
    def __init__(self, caution: float) -> None:
        self._caution = caution
        self._clutter = -3.0
        self.affirm()

    def affirm(self) -> None:
        """Hears from the caller where the target is."""
        self.following = True
        self.level = 4.0
        self._calm = 1.0
        self._cover = 0.0
        self._stranger = False

    def deny(self) -> None:
        self.following, self.level, self._calm = False, _GONE, 0.0

    @property
    def partly_covered(self) -> bool:
        return self._cover > 0.55 or self._calm < -0.5

    def bar(self, context: Context) -> float:
        """What a rival must beat: more where look-alikes have been seen."""
        lowest = _GONE_STILL - 1 if context.camera.still else _LOWEST_BAR
        return min(max(self._clutter, lowest), 0) + self._caution

    def resume(self, best: Candidate, confirmed: bool, context: Context) -> None:
        """Takes up a candidate that the search has confirmed, or a good one near the prediction."""
        self.level, self._calm = min(max(best.score, -6), 6), 0.0
        needed = _FOUND + math.log1p(context.unseen) / 2 + self._caution
        self.following = confirmed or self.level > needed
        self._stranger |= context.unseen > _LONG_ABSENCE

    def weigh(self, best: Candidate, usual_peak: float, context: Context, frames: float) -> None:
        """Tells occlusion from a change of look: only an occluder breaks the fast peak."""
        steadiness = (best.cues.fast_peak - usual_peak + 0.55) / 0.3
        # Nothing can be hiding a shape that stands alone, by its motion or by its colour.
        alone = (max(best.isolation, best.cues.contrast) - _STANDS_ALONE) / 0.1
        self._calm = max(min(max(steadiness, alone), self._calm + frames / 30, 1), -1)
        self.level += (1 - 0.6**frames) * (min(max(best.score, -6), 6) - self.level)
        # One odd frame, such as a long stride, is no occlusion.
        self._cover += 0.3 * (best.lopsided - self._cover)
        self._stranger &= self.level < _LIKELY + self._caution
        gone = _GONE_STILL if context.camera.still else _GONE
        self.following = self.level + self._benefit() > gone

    def trust(self, best: Candidate) -> Trust:
        likeness, benefit = best.likeness, self._benefit()
        # What turned up after an absence must not be remembered until it has proved itself.
        known = not self._stranger
        return Trust(
            position=logistic(likeness + benefit - _PLAUSIBLE),
            size=logistic(likeness + 0.4 * benefit + 1),
            colours=known * logistic(1.5 * (likeness + benefit - _LIKELY)),
            identity=known * logistic(1.5 * (min(likeness, self.level) + 0.7 * benefit - _CERTAIN)),
        )

    def note_rivals(self, rivals: Sequence[Candidate], certainty: float, elapsed: float) -> None:
        """Remembers how like the target the other things around it are."""
        likeness = max((rival.likeness for rival in rivals), default=_LOWEST_BAR - 2)
        rate = 0.3 if likeness > self._clutter else elapsed / 10
        self._clutter += certainty * rate * (likeness - self._clutter)

    def _benefit(self) -> float:
        """The benefit of the doubt that an unbroken track gets."""
        return _CALM_BONUS * max(self._calm, -0.3)
