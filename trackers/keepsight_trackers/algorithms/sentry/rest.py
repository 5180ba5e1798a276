"""Holds the box of a target that stands still, whose small errors would otherwise add up."""

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_SIZE = 24, 24
# A pixel has changed if it is off by more than noise, plus a share of the view's contrast.
_NOISE, _NOISE_PER_CONTRAST, _MOST_GAIN = 6.0, 0.2, 1.3
_MOST_CHANGED = 0.04


class RestingPlace(Stateful):
    """Where the target came to rest, and the pixels there. They outlast whoever walks past."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._rest_at(frame, box)

    def _rest_at(self, frame: Frame, box: Box) -> None:
        self._box: Box | None = box
        self._view = self._first_view = _view(frame, box)
        self._settling = box
        """Where the sightings have stayed for `_settled_for` seconds."""
        self._settled_for = self._rested_for = 0.0

    def unchanged(self, frame: Frame, elapsed: float) -> Box | None:
        """The resting box, if the frame shows there just what it showed before."""
        if self._box is None:
            return None
        view = _view(frame, self._box)
        changed = _changed_share(self._view, view) > _MOST_CHANGED
        if changed and not self._is_relit(view, tuning.RELIT_CORRELATION):
            return None
        self._rested_for += elapsed
        self._settled_for = 0.0
        return self._box

    def note(self, frame: Frame, box: Box, certain: bool, seconds: float) -> None:
        """Called with each sighting that `unchanged` did not explain."""
        if self._box and certain and box.iou(self._box) < tuning.LEFT_REST_IOU:
            self._box, self._rested_for = None, 0.0
        if not certain or box.distance(self._settling) > tuning.REST_SHIFT * box.side:
            self._settling, self._settled_for = box, 0.0
        self._settled_for += seconds
        if self._settled_for < tuning.REST_SECONDS:
            return
        if self._box and self._rested_for > tuning.REST_SECONDS:
            view = _view(frame, self._box)
            if self._is_relit(view, tuning.SAME_VIEW_CORRELATION):
                self._view, self._settled_for = view, 0.0
            # Somebody may be standing in front, so a long rest is not given up soon.
            if self._settled_for < min(self._rested_for, tuning.LONGEST_VISIT):
                return
        self._rest_at(frame, box)

    def _is_relit(self, view: Pixels, least: float) -> bool:
        """Whether a target that has rested for a while differs only by the light on it."""
        if self._rested_for < tuning.REST_SECONDS:
            return False
        return bool(cv2.matchTemplate(view, self._first_view, cv2.TM_CCOEFF_NORMED).item() > least)


def _view(frame: Frame, box: Box) -> Pixels:
    return frame.patch(box, _SIZE, grey=True)


@kernel("f8(u1[:,::1], u1[:,::1])")
def _changed_share(before: Pixels, after: Pixels) -> float:
    """The share of the pixels that differ by more than noise and a small change of exposure."""
    old, new = before.ravel().astype(np.float32), after.ravel().astype(np.float32)
    gain = min(max((old.mean() + 1) / (new.mean() + 1), 1 / _MOST_GAIN), _MOST_GAIN)
    limit, changed = _NOISE + _NOISE_PER_CONTRAST * old.std(), 0
    for i in range(len(old)):
        changed += abs(gain * new[i] - old[i]) > limit
    return changed / len(old)
