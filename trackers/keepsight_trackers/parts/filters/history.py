"""Judges a filter's response against the responses before it."""

import math
from collections import deque
from typing import NamedTuple

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.filters.response import apce, logistic
from keepsight_trackers.runtime.snapshot import Stateful

# The means forget after this many frames: a target's first responses are far above its usual ones.
_MEMORY = 50
_RECENCY = 3
_SETTLING_FRAMES = 4
_FALL_FRAMES = 10
_RELAXATION = 0.99
_LEAST_RELAXED = 0.7
_TINY = 1e-3
_DOUBT_KEPT, _LEAST_RELATIVE_PEAK = 0.998, 0.1


class Quality(NamedTuple):
    """How clearly a response shows the target."""

    peak: float
    apce: float

    @classmethod
    def of(cls, peak: float, response: Floats) -> Quality:
        return cls(max(peak, _TINY), max(apce(response), _TINY))

    def exceeds(self, peak: float, apce: float) -> bool:
        return self.peak > peak and self.apce > apce


class Candidate(NamedTuple):
    """Where a response puts the target. The greater of two has the higher peak."""

    quality: Quality
    box: Box


class Calibration(NamedTuple):
    """The weights of a logistic from a response to the chance that the box is on the target."""

    bias: float
    log_apce: float
    log_relative_peak: float
    doubt: float


class ResponseHistory(Stateful):
    """The mean peak and APCE so far, and their mean change from one frame to the next."""

    def __init__(self) -> None:
        self._count = 0
        self._mean = self._mean_change = Quality(0.0, 0.0)
        self._latest: deque[Quality] = deque(maxlen=_FALL_FRAMES)
        self._relaxed = 1.0
        self._doubt = 0.0

    def relative(self, quality: Quality) -> Quality:
        """Each measure as a share of its mean."""
        if not self._count:
            return Quality(1.0, 1.0)
        return Quality(quality.peak / self._mean.peak, quality.apce / self._mean.apce)

    def fall(self, quality: Quality, frames: int = 1) -> Quality:
        """How far each measure is below its best of the last `frames`, in mean changes."""
        frames = min(frames, self._count - _SETTLING_FRAMES)
        if frames < 1:
            return Quality(0.0, 0.0)
        best = map(max, zip(*list(self._latest)[-frames:], strict=True))
        measures = zip(best, quality, self._mean_change, strict=True)
        return Quality(*((top - now) / (usual + _TINY) for top, now, usual in measures))

    def record(self, quality: Quality) -> None:
        if self._count:
            last = self._latest[-1]
            change = Quality(abs(quality.peak - last.peak), abs(quality.apce - last.apce))
            self._mean_change = _averaged(self._mean_change, change, self._count)
        self._count += 1
        self._mean, self._relaxed = _averaged(self._mean, quality, self._count), 1.0
        self._latest.append(quality)

    def relax(self) -> None:
        """Takes the place of `record` while the target is hidden: it may come back changed.

        The means sink only so far, or in the end any background would pass for the target.
        """
        if self._relaxed > _LEAST_RELAXED:
            self._relaxed *= _RELAXATION
            self._mean = Quality(_RELAXATION * self._mean.peak, _RELAXATION**2 * self._mean.apce)

    def is_clear(self, quality: Quality, peak_share: float, apce_share: float = 0.0) -> bool:
        """Whether both measures exceed these shares of their means."""
        return self.relative(quality).exceeds(peak_share, apce_share)

    def confidence(self, quality: Quality, weights: Calibration) -> float:
        """Call it once a frame: it remembers how weak the weakest recent response was.

        A filter that slid off its target in a bad moment soon responds well to the background.
        """
        shortfall = -math.log(max(min(self.relative(quality).peak, 1.0), _LEAST_RELATIVE_PEAK))
        self._doubt = max(_DOUBT_KEPT * self._doubt, shortfall)
        evidence = (1.0, math.log(quality.apce), -shortfall, self._doubt)
        return logistic(sum(w * each for w, each in zip(weights, evidence, strict=True)))

    def clear_doubt(self) -> None:
        """Called when the caller confirms that the box is on the target."""
        self._doubt = 0.0


def _averaged(mean: Quality, latest: Quality, count: int) -> Quality:
    share = max(_RECENCY / (count + _RECENCY - 1), 1 / _MEMORY)
    return Quality(*(old + share * (new - old) for old, new in zip(mean, latest, strict=True)))
