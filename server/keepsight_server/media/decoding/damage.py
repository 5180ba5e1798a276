"""Which pictures of a video stream cannot be trusted. Pictures are counted in decoding order."""

import numpy as np
from numpy.typing import NDArray

# A stream with no keyframes repairs itself bit by bit, and does not say when it has finished.
_LONGEST_DAMAGE_PICTURES = 250
_MISSING_GREY = 128  # what FFmpeg puts in place of a reference picture that it never had
_GREY_TOLERANCE = 4
_SAMPLE_STEP = 8


class Damage:
    """Damage spreads from a picture to those that follow it, until a keyframe repairs it."""

    def __init__(self) -> None:
        self._damaged = range(0)
        self._last_keyframe = -1
        self._repaired_at = 0

    def __contains__(self, position: int) -> bool:
        return position in self._damaged

    def found_at(self, position: int) -> None:
        """A reordered picture is seen late, so a keyframe may have come since."""
        repaired = self._last_keyframe > position
        stop = self._repaired_at if repaired else position + _LONGEST_DAMAGE_PICTURES
        start = self._damaged.start if position in self._damaged else position
        self._damaged = range(start, max(stop, self._damaged.stop))

    def keyframe_at(self, position: int, recovery_count: int) -> None:
        self._last_keyframe, self._repaired_at = position, position + recovery_count
        self._damaged = range(self._damaged.start, min(self._damaged.stop, self._repaired_at))


def is_mostly_missing(luma: NDArray[np.uint8]) -> bool:
    """Whether a picture is still mostly the grey that decoding between keyframes starts from."""
    samples = luma[::_SAMPLE_STEP, ::_SAMPLE_STEP].astype(int)
    return bool(np.median(abs(samples - _MISSING_GREY)) <= _GREY_TOLERANCE)
