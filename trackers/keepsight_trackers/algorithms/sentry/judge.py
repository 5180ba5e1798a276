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
    tint: float
    palette: float


class Standing(NamedTuple):
    """How the track has been going."""

    belief: float
    likeness: float
    first_likeness: float
    fast_peak: float
    trouble: float
    staleness: float
    foreground: float
    inside: float
    unseen: float


_MOST_OVER_USUAL = 0.1

IDENTITY = (
    0.65,
    0.0,
    7.15,
    4.25,
    0.0,
    0.21,
    0.36,
    0.62,
    1.05,
    0.0,
    3.36,
    1.78,
    0.0,
    1.79,
    2.44,
    2.07,
    5.05,
    -1.82,
)
WHEN_SEEN = (0.5, 0.2, 0, 0, 0, 0, 0, 0, 0, 0)
WHEN_HIDDEN = (0, 0, 0, 0, 0, 0, 0, 0, 0, -2)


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
