"""Turns capture times, which may be missing or wrong, into a clock that rises steadily."""

from keepsight_trackers.runtime.snapshot import Stateful

_USUAL_INTERVAL = 1 / 30
_INTERVAL_GROWTH = 4
"""How many times longer the interval may get in one frame: one pause makes no slow camera."""
_LONGEST_GAP = 1.0
"""A pause or a jump counts as at most this many seconds, unless the camera is that slow."""


class Clock(Stateful):
    def __init__(
        self, now: float = 0.0, interval: float = _USUAL_INTERVAL, last_time: float | None = None
    ) -> None:
        self.now = now
        """Steady seconds, which never go back and never jump."""
        self.interval = interval
        """The seconds between frames, as far as they are known."""
        self.last_time = last_time
        """The capture time of the latest frame."""
        self._time_before_fall: float | None = None

    def advance(self, time: float | None) -> float:
        """Moves on to a frame captured at `time`, and returns the step in seconds."""
        passed = self._passed(time)
        step = self.interval
        if passed is not None:
            self.interval = min(passed, _INTERVAL_GROWTH * self.interval + _USUAL_INTERVAL)
            step = min(passed, max(self.interval, _LONGEST_GAP))
        self.now += step
        return step

    def restart(self) -> None:
        """Forgets the latest capture time, for when the next one has nothing to do with it."""
        self.last_time = self._time_before_fall = None

    def _passed(self, time: float | None) -> float | None:
        """The seconds since the last frame, or None if the capture times cannot say."""
        last, before_fall = self.last_time, self._time_before_fall
        self.last_time, self._time_before_fall = time, None
        if time is None or last is None:
            return None
        if time <= last:
            self._time_before_fall = last if before_fall is None else before_fall
            return None
        # After a wrong stamp the times go on from where they were, which is no jump.
        recovered = before_fall is not None and time > before_fall > last
        return None if recovered else time - last
