"""Recognises frames that cannot be tracked as usual: blank, repeated, or newly in infrared."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.arrays import Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_THUMBNAIL = (16, 12)
_CLOSE_UP = (32, 32)
_CLOSE_UP_SPAN = 1.5
_BLANK_RANGE = 12
_GREY_CHROMA = 1.0
_COLOUR_CHROMA = 4.0


class PictureState(Stateful):
    def __init__(self) -> None:
        self.blank = False
        """The frame is all of one shade, as when the lens is covered or the signal is gone."""
        self.switched_colour = False
        """The camera has just gone from colour to grey, or back."""
        self.frozen = False
        """The frame repeats the last one, wherever a target is."""
        self._checksum = 0
        self._close_ups: list[tuple[Box, int]] = []
        self._in_colour: bool | None = None

    def observe(self, frame: Frame, targets: Sequence[Box]) -> None:
        thumbnail = frame.patch(frame.bounds, _THUMBNAIL)
        before, self._checksum = self._checksum, zlib.crc32(thumbnail.data)
        if self._checksum == before:
            self._check_frozen(frame, targets)
        else:
            self.frozen, self._close_ups = False, []
        spread, chroma = _spread_and_chroma(thumbnail)
        # A thumbnail can miss a small target on a plain ground, so a blank one is checked in full.
        self.blank = spread <= _BLANK_RANGE and all(map(_is_flat, frame.planes))
        self.switched_colour = False
        if not self.blank and not _GREY_CHROMA < chroma < _COLOUR_CHROMA:
            in_colour = chroma >= _COLOUR_CHROMA
            self.switched_colour = self._in_colour == (not in_colour)
            self._in_colour = in_colour

    def _check_frozen(self, frame: Frame, targets: Sequence[Box]) -> None:
        """The thumbnail has not changed, so a close-up of each target settles it."""
        self.frozen = len(self._close_ups) == len(targets) and all(
            _checksum(frame, region) == checksum for region, checksum in self._close_ups
        )
        if not self.frozen:
            regions = [box.grown(_CLOSE_UP_SPAN) for box in targets]
            self._close_ups = [(region, _checksum(frame, region)) for region in regions]


def _checksum(frame: Frame, region: Box) -> int:
    return zlib.crc32(frame.patch(region, _CLOSE_UP, grey=True).data)


def _is_flat(plane: Pixels) -> bool:
    return all(np.ptp(channel) <= _BLANK_RANGE for channel in cv2.split(plane))


@kernel("Tuple((i8, f8))(u1[:,:,::1])")
def _spread_and_chroma(bgr: Pixels) -> tuple[int, float]:
    """The range of the green channel, and the mean difference between channels."""
    least, most, chroma = np.int64(255), np.int64(0), np.int64(0)
    for y in range(bgr.shape[0]):
        for x in range(bgr.shape[1]):
            blue, green, red = (
                np.int64(bgr[y, x, 0]),
                np.int64(bgr[y, x, 1]),
                np.int64(bgr[y, x, 2]),
            )
            least, most = min(least, green), max(most, green)
            chroma += max(blue, green, red) - min(blue, green, red)
    return int(most - least), float(2 * chroma / bgr.size)
