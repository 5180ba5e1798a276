"""Where the target is expected, from its track and from the course of its clear sightings."""

import math

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.box import Box
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.parts.filters.response import ramp
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

_FIRST_NOISE, _FIRST_SPEED = 0.1, 2.0
_LEAST_CERTAINTY = 0.02
_LEAST_MISS_SHARE = 0.5
_FRESHENING_RATE = 10.0


class Course(Stateful):
    """Unlike the reported track, it is not dragged along by whatever covers the object."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.age = 0.0
        self.staleness = 0.0
        """Roughly, the seconds since a clear sighting."""
        side = box.side
        self._motion = ConstantVelocity(box.centre, _FIRST_NOISE * side, _FIRST_SPEED * side)

    def advance(self, camera: Camera, elapsed: float) -> None:
        carried = camera.carry(self.box)
        self._motion.position = carried.centre
        agility = tuning.COURSE_AGILITY_FIXED if camera.still else tuning.COURSE_AGILITY_MOVING
        coasted = elapsed if self.staleness < tuning.COURSE_SECONDS else 0.0
        self.box = carried.centred_on(self._motion.predict(coasted, agility * carried.side))
        self.staleness += elapsed
        self.age += elapsed

    def measure(self, box: Box, certainty: float, seconds: float) -> None:
        """`seconds` have passed since the last call."""
        noise = tuning.COURSE_NOISE * box.side / max(certainty, _LEAST_CERTAINTY)
        self._motion.measure(box.centre, noise)
        kept = (1 - certainty) ** (_FRESHENING_RATE * seconds)
        width = box.width + kept * (self.box.width - box.width)
        height = box.height + kept * (self.box.height - box.height)
        self.box = Box.around(self._motion.position, width, height)
        self.staleness *= kept


class Expectation(Stateful):
    """Where the target should be on this frame, and how far off that may be."""

    def __init__(self, box: Box) -> None:
        self.course = Course(box)
        self.box = self.last_certain = box
        self.spread = self._most_cost = 0.0
        self._by_course = False
        self._usual_miss = tuning.FIRST_MISS

    def advance(
        self,
        context: Context,
        bounds: Box,
        elapsed: float,
        following: bool,
        unverified: bool,
        just_crossed: bool,
    ) -> None:
        camera = context.camera
        self.course.advance(camera, elapsed)
        self.last_certain = camera.carry(self.last_certain)
        on_course = camera.still and self.course.staleness < tuning.COURSE_SECONDS + elapsed
        on_course &= self.course.box.share_inside(bounds) > tuning.COURSE_INSIDE
        self.box = self.course.box if on_course and not following else context.predicted
        if not camera.still:
            # A camera that moves is mostly being pointed at the target, and holds it in place.
            held, move = tuning.HELD_REACH * self.box.side, self.box.distance(context.previous)
            self.box = self.box.toward(context.previous, held / max(move, held))
        self._most_cost = tuning.MOST_COST_FIXED if camera.still else tuning.MOST_COST_MOVING
        self._most_cost *= 1 - ramp(context.unseen, 0, tuning.COST_FADE_SECONDS)
        self._most_cost *= not unverified  # A guess makes its own place no likelier.
        self._by_course = on_course and just_crossed and self.course.age > tuning.COURSE_SETTLING
        unseen = 0.0 if following else min(context.unseen, tuning.COURSE_SECONDS)
        self.spread = tuning.LEAST_SPREAD + tuning.SPREAD_PER_MISS * self._usual_miss
        self.spread += tuning.SPREAD_PER_SECOND * unseen

    def cost(self, box: Box) -> float:
        """The odds that count against a candidate for being where it is."""
        off_course, staleness = box.distance(self.course.box), self.course.staleness
        if self._by_course:
            # The prediction follows the track, which a crossing may have carried off.
            miss = off_course / (tuning.COURSE_SLACK * (1 + staleness) + 2 * self._usual_miss)
        else:
            slack = tuning.PLACE_SLACK + tuning.PLACE_SLACK_PER_SECOND * staleness
            off_prediction = box.distance(self.box) / (tuning.PLACE_SLACK + self.spread)
            miss = min(off_prediction, off_course / (slack + 2 * self._usual_miss))
        return min(tuning.PLACE_COST * math.log1p((miss / self.box.side) ** 2), self._most_cost)

    def learn(self, box: Box, jumped: bool, certainty: float, seconds: float) -> None:
        off_course = box.distance(self.course.box) > tuning.OFF_COURSE * box.side
        stale = self.course.staleness > tuning.COURSE_SECONDS
        if (jumped and off_course) or (stale and certainty > tuning.CERTAIN):
            self.course = Course(box)
        elif not jumped:
            miss = min(box.distance(self.box) / box.side, 1)
            rate = tuning.MISS_RATE * max(certainty, _LEAST_MISS_SHARE)
            self._usual_miss += rate * (miss - self._usual_miss)
        if certainty > tuning.CERTAIN:
            self.last_certain = box
        self.course.measure(box, certainty, seconds)
