"""Shows the network a crop, and reads boxes, templates and embeddings from its answer."""

from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Doubles, Floats, Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.network.layout import (
    BOTTOM,
    CELLS,
    CROP,
    FOREGROUND_CELLS,
    GREY,
    IDENTITY_CHANNELS,
    IDENTITY_STRIPES,
    LEFT,
    MAP_CHANNELS,
    RIGHT,
    TEMPLATE_CELLS,
    TEMPLATE_SPAN,
    TOP,
    crop_region,
)
from keepsight_trackers.parts.network.runner import network

_PEAK_RADIUS = 2
_SMALLEST_SHARE = 0.04
_UNKNOWN_FOREGROUND = np.zeros((1, 1, FOREGROUND_CELLS, FOREGROUND_CELLS), np.float32)


class Crop:
    """The pixels around a box, as the network takes them."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self.frame, self.box = frame, box
        self.region = crop_region(box)
        self.pixels = frame.patch(self.region, (CROP, CROP))
        self.picture = self.inward(frame.bounds)
        """Where the frame lies. Beyond it there is nothing to see."""

    def inward(self, box: Box) -> Box:
        """From the frame's pixels to shares of the crop."""
        x, y, width, height = self.region
        return Box(
            (box.x - x) / width, (box.y - y) / height, box.width / width, box.height / height
        )

    def outward(self, box: Box) -> Box:
        x, y, width, height = self.region
        return Box(x + box.x * width, y + box.y * height, box.width * width, box.height * height)


class Proposal(NamedTuple):
    """An object that the network has located. The scores are log-odds."""

    box: Box
    same: float
    """That it is the target."""
    visible: float
    """Of the share of it that is not covered."""
    overlap: float
    """Of the box's IoU with the object."""


class Reading:
    """The network's answer for one crop, given a first and a recent template."""

    def __init__(self, crop: Crop, foreground: Pixels | None, templates: Floats) -> None:
        self.crop = crop
        movers = _UNKNOWN_FOREGROUND if foreground is None else _centred(foreground)
        outputs = network().run(_planes(crop.pixels, *crop.picture), movers, templates[np.newaxis])
        self.maps, self._keys, self._identity = (output[0] for output in outputs)

    def proposal(self, scores: Floats) -> Proposal:
        """The object at the highest of `scores`: the centre map plus what the caller expects."""
        _, x, y, right, bottom, same, visible, overlap = _around_peak(self.maps, scores).tolist()
        width, height = max(right - x, _SMALLEST_SHARE), max(bottom - y, _SMALLEST_SHARE)
        return Proposal(self.crop.outward(Box(x, y, width, height)), same, visible, overlap)

    def template(self, box: Box) -> Floats:
        return _under_box(self._keys, *self.crop.inward(box))

    def embedding(self, box: Box) -> Floats:
        """A unit vector. The nearer two are, the likelier they are of one object."""
        return _pooled(_under_box(self._identity, *self.crop.inward(box)))


@kernel("f4[:,:,:,::1](u1[:,:,::1], f4, f4, f4, f4)")
def _planes(bgr: Pixels, x: float, y: float, width: float, height: float) -> Floats:
    planes = np.zeros((1, 3, CROP, CROP), np.float32)
    left, right = round(min(max(x, 0), 1) * CROP), round(min(max(x + width, 0), 1) * CROP)
    top, bottom = round(min(max(y, 0), 1) * CROP), round(min(max(y + height, 0), 1) * CROP)
    for row in range(top, bottom):
        for column in range(left, right):
            for channel in range(3):
                planes[0, channel, row, column] = np.float32(bgr[row, column, channel]) - GREY
    return planes


@kernel("f4[:,:,:,::1](u1[:,::1])")
def _centred(foreground: Pixels) -> Floats:
    """From -1 for background to 1 for foreground, so that 0 can stand for unknown."""
    centred = np.empty((1, 1, FOREGROUND_CELLS, FOREGROUND_CELLS), np.float32)
    for row in range(FOREGROUND_CELLS):
        for column in range(FOREGROUND_CELLS):
            centred[0, 0, row, column] = foreground[row, column] / 128 - 1
    return centred


@kernel("f8[::1](f4[:,:,::1], f4[:,::1])")
def _around_peak(maps: Floats, scores: Floats) -> Doubles:
    """The softmax-weighted mean of each map near the peak, with distances turned into edges."""
    row, column = divmod(int(scores.argmax()), CELLS)
    means, total = np.zeros(MAP_CHANNELS), 0.0
    for r in range(max(row - _PEAK_RADIUS, 0), min(row + _PEAK_RADIUS + 1, CELLS)):
        for c in range(max(column - _PEAK_RADIUS, 0), min(column + _PEAK_RADIUS + 1, CELLS)):
            weight = np.exp(scores[r, c] - scores[row, column])
            total += weight
            for channel in range(MAP_CHANNELS):
                value = maps[channel, r, c]
                if LEFT <= channel <= BOTTOM:
                    centre = ((c if channel in (LEFT, RIGHT) else r) + 0.5) / CELLS
                    value = centre - value if channel <= TOP else centre + value
                means[channel] += weight * value
    for channel in range(MAP_CHANNELS):
        means[channel] /= total
    return means


@kernel("f4[:,::1](f4[:,:,::1], f4, f4, f4, f4)")
def _under_box(maps: Floats, x: float, y: float, width: float, height: float) -> Floats:
    """The maps, interpolated at each cell of a box's template grid: (cells, channels)."""
    sampled = np.empty((TEMPLATE_CELLS**2, len(maps)), np.float32)
    for cell in range(TEMPLATE_CELLS**2):
        row, column = divmod(cell, TEMPLATE_CELLS)
        u = x + width * (0.5 + TEMPLATE_SPAN * ((column + 0.5) / TEMPLATE_CELLS - 0.5))
        v = y + height * (0.5 + TEMPLATE_SPAN * ((row + 0.5) / TEMPLATE_CELLS - 0.5))
        u, v = min(max(u * CELLS - 0.5, 0), CELLS - 1), min(max(v * CELLS - 0.5, 0), CELLS - 1)
        c, r = min(int(u), CELLS - 2), min(int(v), CELLS - 2)
        right, down = np.float32(u - c), np.float32(v - r)
        for k in range(len(maps)):
            upper = maps[k, r, c] + right * (maps[k, r, c + 1] - maps[k, r, c])
            lower = maps[k, r + 1, c] + right * (maps[k, r + 1, c + 1] - maps[k, r + 1, c])
            sampled[cell, k] = upper + down * (lower - upper)
    return sampled


@kernel("f4[::1](f4[:,::1])")
def _pooled(cells: Floats) -> Floats:
    """Sums the cells inside the box by horizontal stripes, and scales them to unit length."""
    vector, inner = np.zeros(IDENTITY_STRIPES * IDENTITY_CHANNELS, np.float32), TEMPLATE_CELLS - 2
    for row in range(inner):
        first = row * IDENTITY_STRIPES // inner * IDENTITY_CHANNELS
        for column in range(inner):
            for k in range(IDENTITY_CHANNELS):
                vector[first + k] += cells[(row + 1) * TEMPLATE_CELLS + column + 1, k]
    squares = np.float32(1e-12)
    for value in vector:
        squares += value * value
    for i in range(len(vector)):
        vector[i] /= np.sqrt(squares)
    return vector
