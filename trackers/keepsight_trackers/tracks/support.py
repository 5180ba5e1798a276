"""What detections have said of one target: where it is heading, and whether it is real."""

from keepsight_trackers.box import Box
from keepsight_trackers.detection import MatchingSettings
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

SAME_MOMENT = 1e-3

# In sides of the box: the noise of a detection, of the first velocity, and of the velocity over a
# second.
_JITTER, _FIRST_SPEED, _AGILITY = 0.1, 2.0, 0.4
_LONGEST_COAST = 3.0
# Each second of being detected earns this many of being followed, and remembered, when missed.
_FOLLOWED_PER_SECOND, _REMEMBERED_PER_SECOND = 1.0, 4.0
_LEAST_FOLLOWED, _LEAST_REMEMBERED = 0.05, 0.5
_SEARCH_SECONDS = 1.5
"""How long a hidden target is searched for, before finding it is left to the detector."""
_EXIT_SECONDS = 0.5
_INDEPENDENT_SECONDS = 0.2
"""A detector repeats its mistakes, so detections closer in time than this count for less."""
_MISSES_TO_END = 2
_VIEW_SECONDS = 0.25
_MATURE_SECONDS = 1.0


class Support(Stateful):
    """`late` is always the seconds from the frame that a batch was made on to the latest."""

    def __init__(self, box: Box) -> None:
        """The support of a target that the caller has boxed."""
        self.doubt = 0.0
        """The chance that all its detections were false. It is 0 once the target is confirmed."""
        self.hits = self.misses = self.duplicates = 0
        self.since_hit = self.age = 0.0
        self.suspended = False
        """Its pixels are not looked for, and only a detection brings it back."""
        self._box, self._motion = box, _at_rest(box)
        self._detected_seconds = _MATURE_SECONDS
        self._missed_seconds = self._viewed_at = 0.0

    @classmethod
    def of_detection(cls, box: Box, score: float, late: float) -> Support:
        support = cls(box)
        support.doubt, support.hits, support._detected_seconds = 1 - score, 1, 0.0
        support.since_hit = support.age = late
        return support

    @property
    def confirmed(self) -> bool:
        return self.doubt == 0

    @property
    def maturity(self) -> float:
        """From 0 for a target that has just started to 1 for one that has long been detected."""
        return min(self._detected_seconds / _MATURE_SECONDS, 1.0)

    @property
    def velocity(self) -> tuple[float, float]:
        return self._motion.velocity

    def advance(self, camera: Camera, elapsed: float) -> None:
        self.since_hit += elapsed
        self.age += elapsed
        if self.hits:
            self._box = camera.carry(self._box)
            self._motion.position = self._box.centre

    def course(self, late: float) -> Box:
        """Where the detections alone say that the target was. It takes a hit to mean anything."""
        seconds, (vx, vy) = min(self.since_hit - late, _LONGEST_COAST), self.velocity
        return self._box.shifted(vx * seconds, vy * seconds)

    def is_news(self, late: float) -> bool:
        """Whether a batch is of a later frame than the last box from the detector or the caller."""
        return self.since_hit - late > SAME_MOMENT

    def is_view_due(self) -> bool:
        """Says yes only a few times a second, since learning a view costs a run of the network."""
        due = self.age - self._viewed_at > _VIEW_SECONDS
        self._viewed_at = self.age if due else self._viewed_at
        return due

    def hit(self, box: Box, score: float, late: float, interval: float) -> None:
        seconds = self.since_hit - late
        if self.hits:
            self._motion.predict(min(seconds, _LONGEST_COAST), _AGILITY * box.side)
            self._motion.measure(box.centre, _JITTER * box.side)
        else:
            self._motion = _at_rest(box)
        self._box = box.centred_on(self._motion.position)
        self._detected_seconds += score * min(seconds, interval)
        self.doubt *= (1 - score) ** min(seconds / _INDEPENDENT_SECONDS, 1)
        self.hits += 1
        self.since_hit = late
        self.forgive()

    def start_over(self) -> None:
        """Called when the caller moves the target, which makes its course void."""
        self.hits, self.since_hit = 0, 0.0
        self.forgive()

    def forgive(self) -> None:
        self.misses, self._missed_seconds, self.suspended = 0, 0.0, False

    def miss(self, seconds: float, hidden_for: float, settings: MatchingSettings) -> None:
        """`seconds` is the time for which the detector should have seen the target, and did not."""
        self.misses += 1
        self._missed_seconds += seconds
        earned = _LEAST_FOLLOWED + _FOLLOWED_PER_SECOND * self._detected_seconds
        self.suspended |= self._missed_seconds > min(earned, settings.follow_seconds)
        self.suspended |= hidden_for > _SEARCH_SECONDS

    def is_spent(self, late: float, left: bool, settings: MatchingSettings) -> bool:
        """Whether the target should end. `left` says that it has gone out of the picture."""
        earned = _LEAST_REMEMBERED + _REMEMBERED_PER_SECOND * self._detected_seconds
        patience = min(_EXIT_SECONDS if left else earned, settings.retire_seconds)
        waited = not self.confirmed or self.since_hit - late > patience
        return self.misses >= _MISSES_TO_END and waited


def _at_rest(box: Box) -> ConstantVelocity:
    return ConstantVelocity(box.centre, _JITTER * box.side, _FIRST_SPEED * box.side)
