"""What a detector gives, and the settings that say how it is matched to targets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, cast

from keepsight_trackers.box import Box
from keepsight_trackers.errors import InvalidDetectionError
from keepsight_trackers.parameters import ParameterInfo, Parameters, describe, parameter, switch

MAX_DETECTIONS = 1000
MAX_LABEL_LENGTH = 128

_ROUNDING = 1e-6


class Detection(NamedTuple):
    """An object that a detector has found, with no identity."""

    box: Sequence[float]
    """Left, top, width and height, in pixels."""
    score: float = 1.0
    """How sure the detector is, from 0 to 1."""
    label: str = ""
    """The kind of object. Detections match only targets of the same kind."""


@dataclass(frozen=True)
class MatchingSettings(Parameters):
    new_targets: bool = switch(True, "Starts targets. Off, detections only correct existing ones.")
    max_targets: int = parameter(
        256, 1, 10_000, "With this many targets, the weakest new detections are left out."
    )
    start_score: float = parameter(
        0.7, 0.0, 1.0, "A weaker detection starts no target, and only keeps an existing one."
    )
    keep_score: float = parameter(0.1, 0.0, 1.0, "A weaker detection is ignored.")
    confirm_score: float = parameter(
        0.9, 0.0, 1.0, "A target is reported once its detections together are this sure of it."
    )
    follow_seconds: float = parameter(
        1.0, 0.0, 3600.0, "A detector's target that is in view but missed is hidden after this."
    )
    retire_seconds: float = parameter(
        5.0, 0.1, 3600.0, "A detector's target ends once detections have missed it for this long."
    )


def reaches(score: float, threshold: float) -> bool:
    """Detectors give 32-bit scores, whose 0.7 is a little less than a setting's."""
    return score >= threshold - _ROUNDING


def describe_matching() -> list[ParameterInfo]:
    """The settings that `TargetGroup` takes as `matching`."""
    return describe(MatchingSettings)


def checked_detections(detections: Iterable[Detection]) -> list[Detection]:
    """A caller's detections as plain numbers and text, or an error that says what is wrong."""
    if not isinstance(detections, Iterable):
        raise InvalidDetectionError(f"detections come as a list, not as {detections!r:.80}")
    given = list(islice(detections, MAX_DETECTIONS + 1))
    if len(given) > MAX_DETECTIONS:
        raise InvalidDetectionError(
            f"a frame takes at most {MAX_DETECTIONS} detections: send only the strongest"
        )
    return [_checked(f"detection {index}", detection) for index, detection in enumerate(given)]


def checked_label(label: object, owner: str) -> str:
    if not isinstance(label, str) or len(label) > MAX_LABEL_LENGTH:
        raise InvalidDetectionError(
            f"{owner}: a label is text of at most {MAX_LABEL_LENGTH} characters, not {label!r:.80}"
        )
    return str(label)


def _checked(name: str, detection: Any) -> Detection:
    try:
        values, score, label = Detection(*detection)
        if isinstance(values, str | bytes):
            raise TypeError
        box = Box(*map(float, values))
    except TypeError, ValueError, OverflowError:
        raise InvalidDetectionError(
            f"{name} must be a box (x, y, width, height), a score and a label, "
            f"not {detection!r:.80}"
        ) from None
    if not all(map(math.isfinite, box)):
        raise InvalidDetectionError(f"{name}: box {box} holds a NaN or an infinity")
    if box.width < 0 or box.height < 0:
        raise InvalidDetectionError(f"{name}: box {box} has a negative width or height")
    if not (isinstance(score, Real) and 0 <= cast(float, score) <= 1):
        raise InvalidDetectionError(f"{name}: a score is a number from 0 to 1, not {score!r:.80}")
    return Detection(box, float(score), checked_label(label, name))
