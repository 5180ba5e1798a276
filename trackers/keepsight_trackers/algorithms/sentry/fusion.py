"""Makes one box of the network's box, the filter's peak, the prediction and the last size."""

from typing import NamedTuple

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.candidates import Candidate
from keepsight_trackers.box import Box
from keepsight_trackers.parts.filters.response import clamp, logistic, ramp


class Measurement(NamedTuple):
    """The chosen candidate, and what the position filter says of it."""

    candidate: Candidate
    at_peak: Box
    peak: float
    cut: float
    """From 0 to 1: how clearly the network has boxed only the part that still shows."""
    grows: bool
    jumped: bool
    """The candidate is not where the track was."""

    @classmethod
    def of(cls, candidate: Candidate, expected: Box, jumped: bool) -> "Measurement":
        grows = candidate.box.area > expected.area
        if candidate.response is None:
            return cls(candidate, candidate.box, 0.0, 0.0, grows, jumped)
        at_peak, peak = candidate.response.peak_near(candidate.box, tuning.FILTER_REACH)
        missing = _missing_share(candidate.box, expected.centred_on(at_peak.centre))
        cut = ramp(missing, tuning.CUT_FROM, tuning.CUT_TO) * (not jumped)
        cut *= ramp(peak, tuning.CUT_PEAK_FROM, tuning.CUT_PEAK_TO)
        return cls(candidate, at_peak, peak, cut, grows, jumped)


def placed(seen: Measurement, expected: Box, steadiness: float, crossing: bool) -> Box:
    """The centre. `steadiness`, from 0 to 1, is how far the prediction may be relied on."""
    candidate = seen.candidate
    maturity = candidate.response.maturity if candidate.response else 0.0
    pull = max(tuning.FILTER_SHARE * maturity * clamp(seen.peak, 0, 1) ** 2, seen.cut)
    doubt = tuning.DAMPING * (1 - logistic(candidate.odds) * candidate.visibility)
    damping = steadiness * max(doubt, tuning.CROSSING_DAMPING * crossing) * (not seen.jumped)
    return candidate.box.toward(seen.at_peak, pull).toward(expected, damping)


def sized(box: Box, expected: Box, gain: float) -> Box:
    """The box, with its area and its shape each only a part of the way from the expected ones."""
    growth = (box.side / expected.side) ** min(tuning.SIZE_GAIN * gain, 1)
    widening = box.width / box.height * expected.height / expected.width
    widening **= min(tuning.ASPECT_GAIN * gain, 1) / 2
    return expected.grown(growth * widening, growth / widening).centred_on(box.centre)


def _missing_share(seen: Box, whole: Box) -> float:
    """The share of `whole` that `seen` lacks on one side, less how far its other edges moved."""
    left, top = (seen.x - whole.x) / whole.width, (seen.y - whole.y) / whole.height
    right, bottom = 1 - left - seen.width / whole.width, 1 - top - seen.height / whole.height
    least, _, second, most = sorted((left, top, right, bottom))
    return most - max(abs(least), abs(second))
