"""Two small logistic models, fitted to runs on the tuning clips by `benchmarks/fit_sentry.py`."""

import math
from typing import NamedTuple

from keepsight_trackers.parts.filters.response import logistic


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
    fast_peak: float
    foreground: float
    inside: float
    unseen: float
    fixed_camera: float
    """Such cameras watch crowds, where a fair likeness is more often somebody else."""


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
WHEN_SEEN = (0.59, 0.06, 1.06, -0.77, 6.21, 0.19, -1.62, -4.59)
WHEN_HIDDEN = (0.33, -0.26, 4.26, -1.15, -0.5, -0.62, 2.47, 3.49)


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
