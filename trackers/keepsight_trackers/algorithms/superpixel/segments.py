"""The superpixels of a region, and how alike two sets of them are."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.features.slic import Labels, slic, superpixel_means
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.products import product

_STEP = 5
_COMPACTNESS = 20.0
_LONGEST = 32
"""The most superpixels along a box, which bounds the cost of a thin one."""
_BINS = 16
_LIGHTNESS_BIN, _CHROMA_BIN = np.float32(16), np.float32(6)

# OpenCV builds its Lab tables on first use, which would hold up a frame for a tenth of a second.
cv2.cvtColor(np.zeros((1, 1, 3), np.uint8), cv2.COLOR_BGR2Lab)


class Segments(NamedTuple):
    """One row for each superpixel."""

    places: Floats
    """Centroids, in sides of the box from its centre."""
    colours: Floats
    """Mean Lab colours."""
    roots: Floats
    """Square roots of the normalised histograms of L, a and b."""

    @classmethod
    def around(cls, frame: Frame, box: Box, margin: float, across: int) -> Segments:
        """Segments the box and `margin` sides around it, `across` superpixels to a side."""
        extent = np.array(box[2:], np.float32) / np.float32(box.side)
        inner = np.clip(extent * across, 1, _LONGEST) * _STEP
        outer = np.rint(inner + 2 * margin * across * _STEP)
        spans = (extent + 2 * margin).tolist()
        region = Box.around(box.centre, spans[0] * box.side, spans[1] * box.side)
        bgr = frame.patch(region, (int(outer[0]), int(outer[1])))
        lab = cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab))
        labels = slic(lab, _STEP, _COMPACTNESS)
        means = superpixel_means(lab, labels)
        counts = np.zeros((len(means), 3, _BINS), np.float32)
        _count(lab, labels, counts)
        places = ((means[:, 3:5] + 0.5) / outer - 0.5) * (extent + 2 * margin)
        return cls(places, means[:, :3].copy(), np.sqrt(counts / means[:, 5:, np.newaxis]))

    @classmethod
    def joined(cls, sets: Sequence[Segments]) -> Segments:
        return cls(*map(np.concatenate, zip(*sets, strict=True)))

    def picked(self, which: NDArray[np.bool_]) -> Segments:
        return Segments(self.places[which], self.colours[which], self.roots[which])

    def likeness(self, others: Segments, colour_limit: float, least: float) -> Floats:
        """The Bhattacharyya coefficient of each pair; 0 if under `least` or too far in colour."""
        channels = product(self.roots.transpose(1, 0, 2), others.roots.transpose(1, 2, 0).copy())
        return _gated(channels, self.colours, others.colours.T.copy(), colour_limit, least)


@kernel("void(u1[:,:,::1], i4[:,::1], f4[:,:,::1])")
def _count(lab: Pixels, labels: Labels, counts: Floats) -> None:
    """Shares each value between two bins, since a superpixel has too few pixels for hard ones."""
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = np.uint64(labels[y, x])
            for channel in range(3):
                width = _CHROMA_BIN if channel else _LIGHTNESS_BIN
                place = (lab[y, x, channel] - np.float32(128)) / width + np.float32(_BINS / 2 - 0.5)
                place = min(max(place, np.float32(0)), np.float32(_BINS - 1.001))
                lower = np.uint32(place)
                upward = place - np.float32(lower)
                counts[label, channel, lower] += np.float32(1) - upward
                counts[label, channel, lower + np.uint32(1)] += upward


@kernel("f4[:,::1](f4[:,:,::1], f4[:,::1], f4[:,::1], f4, f4)")
def _gated(channels: Floats, colours: Floats, others: Floats, limit: float, least: float) -> Floats:
    _, rows, columns = channels.shape
    likeness = np.empty((rows, columns), np.float32)
    for i in range(rows):
        light, a, b = colours[i, 0], colours[i, 1], colours[i, 2]
        for j in range(columns):
            gap = (light - others[0, j]) ** 2 + (a - others[1, j]) ** 2 + (b - others[2, j]) ** 2
            joint = channels[0, i, j] * channels[1, i, j] * channels[2, i, j]
            likeness[i, j] = joint * np.float32((gap <= limit * limit) & (joint >= least))
    return likeness
