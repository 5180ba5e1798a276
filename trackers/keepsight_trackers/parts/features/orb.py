"""ORB points in a region of a frame, and their nearest neighbours by Hamming distance."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.jit import kernel

Descriptors = NDArray[np.uint64]

_PATCH = 21
_BORDER = 14
_LEVELS = 3
_LEVEL_STEP = 1.3
_CORNER_CONTRAST = 8
_WORDS = 4
_BITS = 64 * _WORDS
_ONES, _PAIRS, _NIBBLES, _BYTES = (np.uint64((2**64 - 1) // n) for n in (3, 5, 17, 255))


class Points(NamedTuple):
    places: Floats
    """Rows of x, y, angle in radians and size, in the frame's pixels."""
    descriptors: Descriptors
    """Rows of 256 bits."""

    def only(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Points:
        return Points(self.places[rows], self.descriptors[rows])


def find_points(frame: Frame, region: Box, zoom: float, most: int) -> Points:
    """About `most` points of the region at most, seen at `zoom` times the frame's resolution."""
    width, height = (max(round(zoom * side), 1) + 2 * _BORDER for side in region[2:])
    read = Box.around(region.centre, width / zoom, height / zoom)
    detector = cv2.ORB.create(
        most, _LEVEL_STEP, _LEVELS, _BORDER, 0, 2, cv2.ORB_FAST_SCORE, _PATCH, _CORNER_CONTRAST
    )
    found, bits = detector.detectAndCompute(frame.patch(read, (width, height), grey=True), None)
    if not found:
        return Points(np.empty((0, 4), np.float32), np.empty((0, _WORDS), np.uint64))
    # OpenCV keeps every point that ties with the weakest, and a regular pattern has thousands.
    kept = 2 * most
    places = np.array([(*point.pt, point.angle, point.size) for point in found[:kept]])
    places = places * (1 / zoom, 1 / zoom, np.pi / 180, 1 / zoom)
    places[:, :2] += np.add(read[:2], 0.5 / zoom)
    return Points(places.astype(np.float32), np.asarray(bits)[:kept].view(np.uint64))


@kernel("u8(u8)")
def _count_bits(word: np.uint64) -> np.uint64:
    # The compiler knows this idiom and emits one instruction for it.
    word = word - ((word >> np.uint64(1)) & _ONES)
    word = (word & _PAIRS) + ((word >> np.uint64(2)) & _PAIRS)
    return (((word + (word >> np.uint64(4))) & _NIBBLES) * _BYTES) >> np.uint64(56)


@kernel("i8[:,::1](u8[:,::1], u8[:,::1])")
def two_nearest(queries: Descriptors, stored: Descriptors) -> NDArray[np.int64]:
    """Three rows: each query's nearest stored row, its distance, and the next least distance."""
    found = np.empty((3, len(queries)), np.int64)
    for q in range(len(queries)):
        nearest, least, second = 0, _BITS, _BITS
        for s in range(len(stored)):
            distance = 0
            for word in range(_WORDS):
                distance += int(np.int64(_count_bits(queries[q, word] ^ stored[s, word])))
            if distance < least:
                nearest, least, second = s, distance, least
            elif distance < second:
                second = distance
        found[0, q], found[1, q], found[2, q] = nearest, least, second
    return found
