"""Recognises frames that cannot be tracked as usual: blank, repeated, or newly in infrared."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

_THUMBNAIL = (16, 12)
_CLOSE_UP = (32, 32)
_CLOSE_UP_SPAN = 1.5
_BLANK_RANGE = 12
# A card has most pixels within a few levels of one shade, and far more than the scene had.
_PLAIN_LEVELS, _CARD_SHARE, _CARD_RISE = 7, 0.8, 0.3
_LONGEST_CARD = 5.0
_GREY_CHROMA = 1.0
_COLOUR_CHROMA = 4.0


class PictureState(Stateful):
    def __init__(self) -> None:
        self.blank = False
        """The frame does not show the scene: it is of one shade, or a "no signal" card."""
        self.switched_colour = False
        """The camera has just gone from colour to grey, or back."""
        self.frozen = False
        """The frame repeats the last one, wherever a target is."""
        self._checksum = 0
        self._close_ups: list[tuple[Box, int]] = []
        self._in_colour: bool | None = None
        self._usual_plain_share = 1.0
        self._card_seconds = 0.0

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        thumbnail = frame.patch(frame.bounds, _THUMBNAIL)
        before, self._checksum = self._checksum, zlib.crc32(thumbnail.data)
        if self._checksum == before:
            self._check_frozen(frame, targets)
        else:
            self.frozen, self._close_ups = False, []
        spread, plain_share, chroma = _measures(thumbnail)
        # A thumbnail can miss a small target on a plain ground, so a blank one is checked in full.
        self.blank = spread <= _BLANK_RANGE and all(map(_is_flat, frame.planes))
        self.blank |= self._is_card(plain_share, elapsed)
        self.switched_colour = False
        if not self.blank and not _GREY_CHROMA < chroma < _COLOUR_CHROMA:
            in_colour = chroma >= _COLOUR_CHROMA
            self.switched_colour = self._in_colour == (not in_colour)
            self._in_colour = in_colour

    def _is_card(self, plain_share: float, elapsed: float) -> bool:
        """Whether a scene with detail has suddenly given way to one shade, with some text on it.

        A card that stays may be the scene itself with the lights off, so trackers then get it.
        """
        sudden = plain_share > max(_CARD_SHARE, self._usual_plain_share + _CARD_RISE)
        self._card_seconds = self._card_seconds + elapsed if sudden else 0.0
        if not sudden:
            self._usual_plain_share = plain_share
        return sudden and self._card_seconds < _LONGEST_CARD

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


@kernel("Tuple((i8, f8, f8))(u1[:,:,::1])")
def _measures(bgr: Pixels) -> tuple[int, float, float]:
    """The range of green, its share in the fullest few levels, and the mean saturation."""
    counts = np.zeros(256 + _PLAIN_LEVELS, np.int64)
    least, most, chroma = np.int64(255), np.int64(0), np.int64(0)
    for y in range(bgr.shape[0]):
        for x in range(bgr.shape[1]):
            blue, green, red = (
                np.int64(bgr[y, x, 0]),
                np.int64(bgr[y, x, 1]),
                np.int64(bgr[y, x, 2]),
            )
            least, most = min(least, green), max(most, green)
            counts[green : green + _PLAIN_LEVELS] += 1
            chroma += max(blue, green, red) - min(blue, green, red)
    return int(most - least), float(3 * counts.max() / bgr.size), float(2 * chroma / bgr.size)
