"""How fast a camera's frames come, and so how long a pause means that it has stalled."""

from collections import deque
from statistics import median_high

_SAMPLE_COUNT = 5
_MIN_SAMPLES_TO_TRUST = 2  # a single long pause is an outage, and not a slow camera
_INTERVALS_TO_STALL = 3


class FrameRate:
    """It is sampled about once a second, which costs the frames nothing."""

    def __init__(self) -> None:
        self._rates: deque[float] = deque(maxlen=_SAMPLE_COUNT)
        self._last: tuple[int, float] | None = None

    @property
    def per_second(self) -> float:
        return median_high(self._rates) if self._rates else 0.0

    def stall_timeout(self, least_seconds: float) -> float:
        if len(self._rates) < _MIN_SAMPLES_TO_TRUST:
            return least_seconds
        return max(least_seconds, _INTERVALS_TO_STALL / self.per_second)

    def sample(self, frame_count: int, last_arrival: float) -> None:
        if self._last:
            frames, seconds = frame_count - self._last[0], last_arrival - self._last[1]
            if frames <= 0 or seconds <= 0:
                return
            self._rates.append(frames / seconds)
        self._last = frame_count, last_arrival

    def restore(self, per_second: float, is_trusted: bool) -> None:
        if per_second > 0:
            self._rates.extend([per_second] * (_MIN_SAMPLES_TO_TRUST if is_trusted else 1))
