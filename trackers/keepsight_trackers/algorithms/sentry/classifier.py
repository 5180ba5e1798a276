"""Three small logistic models. `benchmarks/fit_sentry.py` fits them, and writes fitted.json."""

import json
import math
from pathlib import Path
from typing import NamedTuple

FITTED = Path(__file__).with_name("fitted.json")


class IdentityCues(NamedTuple):
    """What tells from its look alone whether a candidate is the target. More is always better."""

    same: float
    overlap: float
    """These two are the network's scores."""
    first: float
    """The cosine between its embedding and that of the first view."""
    best: float
    """The higher such cosine with the first view or the recent ones."""


class SeenCues(NamedTuple):
    """What tells whether the box of a sighting is on the target."""

    odds: float
    """Of the last few sightings, or of this one if that is worse."""
    slow_odds: float
    """Of the last second's."""
    overlap: float
    first: float
    inside: float
    visibility: float
    fixed_camera: float
    """Such cameras watch crowds, where a fair likeness is more often somebody else."""


class HiddenCues(NamedTuple):
    """What tells whether a predicted box is on a target that is in fact visible."""

    odds: float
    agreement: float
    inside: float
    unseen: float


Cues = IdentityCues | SeenCues | HiddenCues
MODELS: dict[str, type[Cues]] = {"identity": IdentityCues, "seen": SeenCues, "hidden": HiddenCues}

_WEIGHTS = {
    MODELS[model]: ([weights[cue] for cue in MODELS[model]._fields], float(weights["bias"]))
    for model, weights in json.loads(FITTED.read_bytes()).items()
}


def log_odds(cues: Cues) -> float:
    weights, bias = _WEIGHTS[type(cues)]
    return math.sumprod(weights, cues) + bias
