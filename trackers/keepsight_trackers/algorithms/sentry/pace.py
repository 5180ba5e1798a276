"""Says when the network must look. It costs several times as much as the rest of a frame."""

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.position import Response
from keepsight_trackers.box import Box
from keepsight_trackers.runtime.snapshot import Stateful

_FIRST_SECONDS = 0.15


class Pace(Stateful):
    def __init__(self) -> None:
        self._correction = tuning.FIRST_CORRECTION
        """By how much of an IoU the last looks have changed the filter's box."""
        self.end_pause()

    @property
    def pausing(self) -> bool:
        """Whether the filter has stood in for the network since its last look."""
        return 0 < self._spent < 1

    @property
    def may_pause(self) -> bool:
        """Whether the pause will last another frame, if that is like the last."""
        return self._spent + self._last_share < 1

    def end_pause(self) -> None:
        self._seconds = _FIRST_SECONDS
        self._last_share = 0.0
        self._spent = 1.0
        """The share of the pause between two looks that is used up."""

    def advance(self, elapsed: float) -> None:
        self._seconds = min(self._seconds + elapsed, tuning.LONGEST_PAUSE)

    def filter_suffices(
        self, response: Response, expected: Box, context: Context, longest: float
    ) -> bool:
        """The filter's error grows with time and distance, and the faster the lower its peak."""
        step, elapsed = response.box.distance(expected) / expected.side, context.elapsed
        least_peak = tuning.STEADY_PEAK + tuning.PEAK_PER_STEP * step
        if step > tuning.STEADY_STEP or response.peak < least_peak:
            return False
        mismatch = (max(1 - response.peak, 0) / (1 - tuning.USUAL_PEAK)) ** 2
        strain = mismatch * (elapsed + tuning.SECONDS_PER_SIDE * step) / tuning.USUAL_PAUSE
        strain += tuning.LOOKS_PER_CORRECTION * self._correction * elapsed
        strain += self._risk_of_a_swap(expected, context)
        self._last_share = max(strain, elapsed / longest)
        self._spent += self._last_share
        return self._spent < 1

    def search_can_wait(self, expected: Box, context: Context) -> bool:
        if not context.camera.still and context.unseen < tuning.URGENT_SECONDS:
            return False
        if self._seconds < tuning.HIDDEN_PAUSE:
            return True
        behind = _share_under_neighbour(expected, context) > tuning.BEHIND_SHARE
        return behind and self._seconds < tuning.BEHIND_PAUSE

    def look(self) -> float:
        """Called when the network looks. Returns the seconds since it last did."""
        seconds, self._seconds, self._spent = self._seconds, 0.0, 0.0
        return seconds

    def compare(self, response: Response | None, box: Box) -> None:
        """Called with the box that a look has led to."""
        correction = 1 - response.box.iou(box) if response else 1.0
        self._correction += tuning.CORRECTION_RATE * (correction - self._correction)

    def _risk_of_a_swap(self, expected: Box, context: Context) -> float:
        """Before a fixed camera, large corrections mean that scenery or a passer-by is pulling."""
        if not context.camera.still:
            return 0.0
        risk = self._correction / tuning.ALARMING_CORRECTION
        # The group itself keeps a target from passing to one of its neighbours.
        guarded = risk > tuning.GUARDED_RISK and _share_under_neighbour(expected, context)
        return tuning.GUARDED_RISK if guarded else risk


def _share_under_neighbour(box: Box, context: Context) -> float:
    return max(map(box.shared_area, context.neighbours), default=0.0) / box.area
