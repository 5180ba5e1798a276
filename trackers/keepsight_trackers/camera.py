"""What a camera's targets share about each frame."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.arrays import Pixels
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.kernel import kernel
from keepsight_trackers.scenery import Scenery
from keepsight_trackers.snapshot import Stateful

_GLANCE = (16, 12)
_CLOSE_LOOK = (32, 32)
_BLANK_RANGE = 12
_GREY_CHROMA = 1.0
_COLOUR_CHROMA = 4.0


class Camera(Stateful):
    def __init__(self, frame: Frame, watch_motion: bool) -> None:
        self.size = frame.width, frame.height
        self.blank = False
        """The frame is all of one shade, as when the lens is covered or the signal is gone."""
        self.switched_colour = False
        """The camera has just gone from colour to grey, or back."""
        self.frozen = False
        """The frame repeats the last one, wherever a target is."""
        self._glance_checksum = 0
        self._close_looks: list[tuple[Box, int]] = []
        self._in_colour: bool | None = None
        self._scenery = Scenery(frame) if watch_motion else None
        self._glance(frame)

    def observe(self, frame: Frame, elapsed: float, targets: Sequence[Box]) -> None:
        before = self._glance_checksum
        self._glance(frame)
        if self._glance_checksum == before:
            self._check_frozen(frame, targets)
        else:
            self.frozen, self._close_looks = False, []
        if self._scenery:
            self._scenery.observe(frame, elapsed, targets)

    def claim(self, box: Box) -> None:
        """Hears from the caller that a target is in `box`, however long that has been unchanged."""
        if self._scenery:
            self._scenery.claim(box)

    def lose_track(self) -> None:
        """Hears that frames were missed, so the next one cannot be compared with the last."""
        if self._scenery:
            self._scenery.lose_track()

    @property
    def still(self) -> bool:
        """Whether the camera stands still, so that `foreground` is known."""
        return self._scenery is not None and self._scenery.still

    def carry(self, box: Box) -> Box:
        """Where something at rest in `box` on the previous frame is now."""
        return self._scenery.carry(box) if self._scenery else box

    def foreground(self, region: Box, size: tuple[int, int]) -> Pixels | None:
        """How much each point stands out from the empty scene, if the camera is still."""
        return self._scenery.foreground(region, size) if self._scenery else None

    def _check_frozen(self, frame: Frame, targets: Sequence[Box]) -> None:
        """Called when the glance has not changed; a closer look at each target settles it."""
        watched = self._close_looks
        self.frozen = len(watched) == len(targets) and all(
            _checksum(frame, region) == checksum for region, checksum in watched
        )
        if not self.frozen:
            regions = [box.grown(1.5) for box in targets]
            self._close_looks = [(region, _checksum(frame, region)) for region in regions]

    def _glance(self, frame: Frame) -> None:
        glance = frame.patch(frame.bounds, _GLANCE)
        self._glance_checksum = zlib.crc32(glance.data)
        spread, chroma = _spread_and_chroma(glance)
        # A glance can miss a small target on a plain ground, so a blank one is checked in full.
        self.blank = spread <= _BLANK_RANGE and all(map(_is_flat, frame.planes))
        self.switched_colour = False
        if self.blank:
            return
        if not _GREY_CHROMA < chroma < _COLOUR_CHROMA:
            in_colour = chroma >= _COLOUR_CHROMA
            self.switched_colour = self._in_colour == (not in_colour)
            self._in_colour = in_colour


def _checksum(frame: Frame, region: Box) -> int:
    return zlib.crc32(frame.patch(region, _CLOSE_LOOK, grey=True).data)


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
