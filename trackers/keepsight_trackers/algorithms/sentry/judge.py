"""Two small logistic models, fitted to runs on the tuning clips by `benchmarks/fit_sentry.py`."""

import math
from typing import NamedTuple

from keepsight_trackers.parts.response import logistic


class Cues(NamedTuple):
    """How much a candidate looks like the target. More is always better."""

    fast_peak: float
    slow_peak: float
    margin: float
    """The slow filter's lead over the window's other peak."""
    contrast: float
    """How much more of the target's colours there is inside the box than around it."""
    shape: float
    palette: float


class Standing(NamedTuple):
    """How the track has been going."""

    belief: float
    """The candidates' score, smoothed over the last few frames."""
    likeness: float
    first_likeness: float
    fast_peak: float
    trouble: float
    """Grows with the time lately spent in doubt, when a track most often changes hands."""
    staleness: float
    foreground: float
    inside: float
    unseen: float


_MOST_OVER_USUAL = 0.1

# In the order of `identity_inputs` or of `Standing`'s fields; the last weight is the constant.
IDENTITY = (
    0.88,
    0.3,
    7.26,
    4.09,
    0.0,
    0.88,
    0.65,
    1.13,
    0.0,
    1.1,
    1.84,
    1.34,
    2.52,
    2.0,
    4.02,
    -1.68,
)
WHEN_SEEN = (0.26, 0.11, 1.1, 1.11, -1.45, -0.01, 0.02, 0.84, -0.03, 0.41)
WHEN_HIDDEN = (-0.02, -0.06, 2.95, 4.4, -0.43, -0.28, -1.79, 3.42, -1.49, 0.72)


def identity_inputs(
    cues: Cues, usual: Cues, foreground: float, inside: float, age: float
) -> list[float]:
    """The cues, how they compare with this target's usual ones, and the circumstances."""
    changes = (min(now - then, _MOST_OVER_USUAL) for now, then in zip(cues, usual, strict=True))
    return [*cues, *changes, foreground, inside, 1 / (1 + age)]


def identity(inputs: list[float]) -> float:
    """The log-odds that a candidate is the target, from its look alone."""
    return _log_odds(IDENTITY, inputs)


def confidence(standing: Standing, seen: bool) -> float:
    """The chance that the reported box overlaps the visible target by half."""
    return logistic(_log_odds(WHEN_SEEN if seen else WHEN_HIDDEN, list(standing)))


def _log_odds(weights: tuple[float, ...], inputs: list[float]) -> float:
    return math.fsum(w * x for w, x in zip(weights, [*inputs, 1.0], strict=True))
