"""The one-dimensional scale filter of DSST (Danelljan et al., 2014)."""

import numpy as np
import scipy.fft

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels, Spectrum
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import (
    LinearFilter,
    gaussian_label,
    hann_window,
    spatial,
)
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.products import product
from keepsight_trackers.runtime.snapshot import Stateful

_SCALES, _STEP = 33, 1.02
_LABEL_SPREAD = 1 / (4 * _SCALES**0.5)
_CELL = 4
_MODEL_CELLS = 32
_REGULARISATION = 1e-2


class ScaleFilter(Stateful):
    """Learns how the target looks at `count` sizes, each `step` times the last."""

    def __init__(self, frame: Frame, box: Box, count: int = _SCALES, step: float = _STEP) -> None:
        self._step = step
        self._factors = (step ** (np.arange(count) - count // 2)).astype(np.float32)
        columns = min(max(round((_MODEL_CELLS * box.width / box.height) ** 0.5), 2), 16)
        self._size = (_CELL * columns, _CELL * max(round(_MODEL_CELLS / columns), 2))
        label = gaussian_label((1, count), sigma=_LABEL_SPREAD * count)
        self._filter = LinearFilter(self._sample(frame, box), label, _REGULARISATION)

    def follow(self, frame: Frame, box: Box, rate: float) -> float:
        """The factor by which the target, centred in `box`, is larger. Learns at that size."""
        features = self._features(frame, box)
        steps = self._steps(_along_scales(features))
        # The views around the new size lie between those already taken.
        scales = np.arange(len(features))
        places = np.clip(scales + steps, 0, scales[-1])[:, np.newaxis]
        between = np.maximum(1 - np.abs(places - scales), 0).astype(np.float32)
        self._filter.learn(_along_scales(product(between, features)), rate)
        return float(self._step**steps)

    def _steps(self, sample: Spectrum) -> float:
        return find_peak(spatial(self._filter.respond(sample), (1, len(self._factors)))).dx

    def _sample(self, frame: Frame, box: Box) -> Spectrum:
        return _along_scales(self._features(frame, box))

    def _features(self, frame: Frame, box: Box) -> Floats:
        views = zoomed_views(frame, box, self._size, self._factors, self._factors)
        return hog(views, _CELL).reshape(len(views), -1)


def _along_scales(features: Floats) -> Spectrum:
    transformed: Spectrum = scipy.fft.rfft(features * hann_window((1, len(features))), axis=1)
    return transformed


def zoomed_views(
    frame: Frame, box: Box, size: tuple[int, int], widths: Floats, heights: Floats
) -> Pixels:
    """Grey views (n, height, width) of the box grown by each pair of factors."""
    reach = float(max(widths.max(), heights.max()))
    # One read of the frame serves every view; twice their resolution keeps them equally sharp.
    source_size = (round(2 * reach * size[0]), round(2 * reach * size[1]))
    source = frame.patch(box.grown(reach), source_size, grey=True)
    views = np.empty((len(widths), size[1], size[0]), np.uint8)
    _crop_centres(source, widths / np.float32(reach), heights / np.float32(reach), views)
    return views


@kernel("void(u1[:,::1], f4[::1], f4[::1], u1[:,:,::1])")
def _crop_centres(source: Pixels, widths: Floats, heights: Floats, views: Pixels) -> None:
    source_height, source_width = source.shape
    count, height, width = views.shape
    lefts, rightward = np.empty(width, np.uint32), np.empty(width, np.float32)
    line = np.empty(source_width, np.float32)
    for n in range(count):
        for x in range(width):
            place = source_width * (0.5 + widths[n] * ((x + 0.5) / width - 0.5)) - 0.5
            lefts[x] = min(max(int(place), 0), source_width - 2)
            rightward[x] = place - lefts[x]
        for y in range(height):
            place = source_height * (0.5 + heights[n] * ((y + 0.5) / height - 0.5)) - 0.5
            top = min(max(int(place), 0), source_height - 2)
            upper, lower, downward = source[top], source[top + 1], np.float32(place - top)
            for x in range(source_width):
                line[x] = upper[x] + downward * (np.float32(lower[x]) - np.float32(upper[x]))
            for x in range(width):
                left, right = line[lefts[x]], line[lefts[x] + np.uint32(1)]
                views[n, y, x] = np.uint8(left + rightward[x] * (right - left) + np.float32(0.5))
