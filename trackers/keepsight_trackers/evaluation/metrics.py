"""The measures. Pure functions of labels and tracks; a measure with nothing to count is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import overlaps

from .labels import HIDDEN_UP_TO, VISIBLE_FROM, Truth
from .tracks import Track

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

OVERLAP_THRESHOLDS = np.arange(21) / 20
PIXEL_THRESHOLDS = np.arange(51)
CONFIDENCE_BINS = 10

_PRECISION_PIXELS = 20
_ON_TARGET_FROM = 0.5
_OFF_TARGET_BELOW = 0.1
_HIDDEN_FRAMES_BEFORE_RETURN = 5
_VISIBLE_FRAMES_TO_RECOVER = 15


@dataclass(frozen=True)
class Reliability:
    """For each bin of confidence: its frames, their mean confidence and their share on target."""

    frames: NDArray[np.int64]
    confidence: Floats
    on_target: Floats

    @property
    def error(self) -> float:
        gaps = np.nan_to_num(np.abs(self.confidence - self.on_target))
        return float(gaps @ self.frames / self.frames.sum()) if self.frames.any() else np.nan


@dataclass(frozen=True)
class Score:
    """One tracker's measures over some targets."""

    targets: int
    success_curve: Floats
    precision_curve: Floats
    mean_overlap: float
    centre_error: float
    silent_failures: float
    false_alarms: float
    recoveries: int
    returns: int
    reliability: Reliability
    cpu_ms: float

    @property
    def success_auc(self) -> float:
        return float(self.success_curve.mean())

    @property
    def precision(self) -> float:
        return float(self.precision_curve[_PRECISION_PIXELS])


def centre_errors(first: Floats, second: Floats) -> Floats:
    """Pixels between the centres, row by row."""
    offset = (first[:, :2] + first[:, 2:] / 2) - (second[:, :2] + second[:, 2:] / 2)
    distance: Floats = np.hypot(offset[:, 0], offset[:, 1])
    return distance


def recovered_returns(visible: Mask, hidden: Mask, on_target: Mask) -> Mask:
    """For each return of one target, whether it was recovered. The masks include frame 0."""
    hidden_between = np.diff(np.cumsum(hidden)[visible])
    returns = np.flatnonzero(hidden_between >= _HIDDEN_FRAMES_BEFORE_RETURN) + 1
    hits = np.concatenate([[0], np.cumsum(on_target[visible])])
    ends = np.minimum(returns + _VISIBLE_FRAMES_TO_RECOVER, len(hits) - 1)
    recovered: Mask = hits[ends] > hits[returns]
    return recovered


def reliability(confidence: Floats, on_target: Mask) -> Reliability:
    known = np.isfinite(confidence)
    confidence, on_target = confidence[known], on_target[known]
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    frames = np.bincount(bins, minlength=CONFIDENCE_BINS)
    divisor = np.where(frames > 0, frames, np.nan)
    return Reliability(
        frames,
        np.bincount(bins, confidence, CONFIDENCE_BINS) / divisor,
        np.bincount(bins, on_target, CONFIDENCE_BINS) / divisor,
    )


def score(runs: Sequence[tuple[Truth, Track]]) -> Score:
    """Accuracy and time are means over targets; the flag and confidence measures pool frames."""
    truths, tracks = zip(*runs, strict=True)
    target = np.repeat(np.arange(len(runs)), [len(truth) for truth in truths])
    scored = np.diff(target, prepend=-1) == 0  # all but each target's first frame
    true_boxes, boxes = _joined(truths, "boxes"), _joined(tracks, "boxes")
    visibility, flagged = _joined(truths, "visibility"), _joined(tracks, "flagged")
    overlap, error = overlaps(true_boxes, boxes), centre_errors(true_boxes, boxes)
    in_view, hidden = visibility >= VISIBLE_FROM, visibility <= HIDDEN_UP_TO
    visible = in_view & scored
    on_target = visible & (overlap >= _ON_TARGET_FROM)
    failed = hidden | (visible & (overlap < _OFF_TARGET_BELOW))
    judged = visible | hidden
    cuts = np.flatnonzero(~scored)[1:]
    by_target = (np.split(mask, cuts) for mask in (in_view, hidden, on_target))
    recovered = np.concatenate(list(map(recovered_returns, *by_target, strict=True)))

    def over_targets(values: NDArray[Any], counted: Mask) -> Floats:
        weights = 1 / np.bincount(target[counted])[target[counted]]
        if not counted.any():
            return np.full(values.shape[1:], np.nan)
        return np.asarray(np.average(values[counted], axis=0, weights=weights))

    return Score(
        targets=len(runs),
        success_curve=over_targets(overlap[:, None] > OVERLAP_THRESHOLDS, visible),
        precision_curve=over_targets(error[:, None] <= PIXEL_THRESHOLDS, visible),
        mean_overlap=float(over_targets(overlap, visible)),
        centre_error=float(over_targets(error, visible & np.isfinite(error))),
        silent_failures=_share(~flagged[failed]),
        false_alarms=_share(flagged[on_target]),
        recoveries=int(recovered.sum()),
        returns=len(recovered),
        reliability=reliability(_joined(tracks, "confidence")[judged], on_target[judged]),
        cpu_ms=float(over_targets(_joined(tracks, "cpu_ms"), scored)),
    )


def _joined(items: Sequence[object], field: str) -> NDArray[Any]:
    return np.concatenate([getattr(item, field) for item in items])


def _share(mask: Mask) -> float:
    return float(mask.mean()) if len(mask) else np.nan
