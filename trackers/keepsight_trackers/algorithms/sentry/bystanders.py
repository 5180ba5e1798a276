"""Follows the other objects near the target, to tell which is which after two have crossed.

That needs steady courses, which only a fixed camera gives.
"""

import math
from collections.abc import Sequence

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.candidates import Candidate, apart
from keepsight_trackers.algorithms.sentry.motion import Course
from keepsight_trackers.box import Box
from keepsight_trackers.parts.filters.running_mean import blend_direction
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

_MOST_BYSTANDERS = 3
_LOOK_RATE = 0.3
# In sides of its box: how far from its course a bystander is expected, and more each second.
_SPREAD, _SPREAD_PER_SECOND = 0.25, 0.4
_GATE, _GATE_WHEN_NEW = 1.5, 2.8
"""In those spreads: how near a sighting must be to count as that bystander."""


class Bystander(Stateful):
    def __init__(self, seen: Candidate) -> None:
        self.course = Course(seen.box)
        self.unseen = 0.0
        self.confirmed = False
        self._embedding = seen.embedding.copy()

    def see(self, seen: Candidate) -> None:
        self.course.measure(seen.box, 1.0, self.unseen)
        blend_direction(self._embedding, seen.embedding, _LOOK_RATE)
        self.unseen, self.confirmed = 0.0, True

    def miss(self, box: Box) -> float:
        spread = box.side * (_SPREAD + _SPREAD_PER_SECOND * self.unseen)
        return box.distance(self.course.box) / spread

    def fit(self, candidate: Candidate) -> float:
        """The odds that a candidate is this bystander, from its look and from its place."""
        look = float(self._embedding @ candidate.embedding) - candidate.cues.best
        place = math.log1p(self.miss(candidate.box) ** 2)
        return tuning.BYSTANDER_LOOK * look - tuning.BYSTANDER_PLACE * place


class Bystanders(Stateful):
    def __init__(self) -> None:
        self.crossing = False
        """One of them overlaps the target now."""
        self._all: list[Bystander] = []
        self._since_crossing = tuning.CROSSING_SECONDS

    @property
    def just_crossed(self) -> bool:
        """Whether the track may lately have been carried off by another object."""
        return self._since_crossing < tuning.CROSSING_SECONDS

    def advance(self, camera: Camera, elapsed: float, target: Box) -> None:
        self._since_crossing += elapsed
        self.crossing, kept = False, []
        for bystander in self._all:
            bystander.course.advance(camera, elapsed)
            bystander.unseen += elapsed
            overlap = bystander.course.box.iou(target)
            patience = tuning.HIDDEN_BYSTANDER_SECONDS if overlap else tuning.BYSTANDER_SECONDS
            if bystander.unseen < patience:
                kept.append(bystander)
                self.crossing |= bystander.confirmed and overlap > tuning.CROSSING_IOU
        self._all = kept

    def claim(self, candidates: Sequence[Candidate]) -> None:
        """Lowers the score of each candidate that a bystander fits better than it fits the rest."""
        costs = [0.0] * len(candidates)
        for bystander in (each for each in self._all if each.confirmed):
            fits = [bystander.fit(candidate) for candidate in candidates]
            for index, fit in enumerate(fits):
                otherwise = max([tuning.BYSTANDER_UNSEEN, *fits[:index], *fits[index + 1 :]])
                costs[index] = max(costs[index], min(fit - otherwise, tuning.BYSTANDER_MOST))
        for candidate, cost in zip(candidates, costs, strict=True):
            candidate.score -= cost

    def learn(self, target: Candidate, rivals: Sequence[Candidate], course: Box) -> None:
        if self.crossing or target.visibility < tuning.CROSSING_VISIBILITY:
            self._since_crossing = 0.0
        for rival in rivals:
            # What turns up on the target's old course may be the target itself.
            if apart(rival.box, target.box) and (apart(rival.box, course) or not self.just_crossed):
                self.see(rival)

    def see(self, other: Candidate) -> None:
        """Takes note of an object that is not the target."""
        if other.odds < tuning.BYSTANDER_ODDS:
            return
        nearest = min(self._all, key=lambda each: each.miss(other.box), default=None)
        if nearest and nearest.miss(other.box) < (_GATE if nearest.confirmed else _GATE_WHEN_NEW):
            nearest.see(other)
        else:
            self._all = [*self._all[1 - _MOST_BYSTANDERS :], Bystander(other)]
