"""The position filter: quick and exact from one frame to the next, but blind to identity."""

from typing import NamedTuple

import numpy as np

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.crop_features import CHANNELS, GRID, filter_features
from keepsight_trackers.parts.filters.response import find_peak, ramp
from keepsight_trackers.parts.filters.spatial_filter import SpatialFilter
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.network.layout import CONTEXT
from keepsight_trackers.parts.network.reading import Crop
from keepsight_trackers.runtime.snapshot import Stateful

_FEWEST_CELLS, _MOST_CELLS = 4, 16


class Response(NamedTuple):
    crop: Crop
    features: Floats
    scores: Floats
    usual_peak: float
    maturity: float
    """From 0 to 1. A young filter cannot yet tell the target from still clutter in its box."""

    def peak_near(self, box: Box, reach: float) -> tuple[Box, float]:
        """The box moved to the best place within about `reach`, and that peak against the usual."""
        weighted = _weighted(self.scores, *self.offset(box), reach * GRID / CONTEXT)
        dx, dy, height = find_peak(weighted)
        x, y, width, tallness = self.crop.region
        centre = x + width * (0.5 + dx / GRID), y + tallness * (0.5 + dy / GRID)
        return box.centred_on(centre), height / self.usual_peak

    def offset(self, box: Box) -> tuple[float, float]:
        """In cells from the crop's middle."""
        (x, y), (left, top, width, height) = box.centre, self.crop.region
        return ((x - left) / width - 0.5) * GRID, ((y - top) / height - 0.5) * GRID


class PositionFilter(Stateful):
    def __init__(self, crop: Crop) -> None:
        _, _, width, height = crop.inward(crop.box)
        # Even sides put the middle of the response on the middle of the crop.
        sides = (2 * round(tuning.FILTER_SUPPORT * GRID * side / 2) for side in (height, width))
        rows, columns = (min(max(side, _FEWEST_CELLS), _MOST_CELLS) for side in sides)
        self._filter = SpatialFilter(rows, columns, CHANNELS)
        self._usual_peak, self._learned = tuning.FIRST_PEAK, 0.0
        response = self.respond(crop)
        for _ in range(tuning.FILTER_FIRST_STEPS):
            self._filter.learn(response.features, response.scores, 0, 0, 1)

    def respond(self, crop: Crop) -> Response:
        features = filter_features(crop.pixels)
        maturity = ramp(self._learned, tuning.YOUNG_FILTER, tuning.MATURE_FILTER)
        return Response(crop, features, self._filter.respond(features), self._usual_peak, maturity)

    def learn(self, response: Response, box: Box, amount: float) -> None:
        """An `amount` of 1 is a certain look at 15 a second."""
        _, peak = response.peak_near(box, tuning.FILTER_REACH)
        height = max(peak * response.usual_peak, tuning.LEAST_PEAK)
        self._usual_peak += min(tuning.PEAK_RATE * amount, 1) * (height - self._usual_peak)
        self._learned += amount
        rate = min(tuning.FILTER_RATE * amount, 1)
        self._filter.learn(response.features, response.scores, *response.offset(box), rate)


@kernel("f4[:,::1](f4[:,::1], f4, f4, f4)")
def _weighted(scores: Floats, dx: float, dy: float, spread: float) -> Floats:
    """The scores under a Gaussian at an offset from their middle."""
    (rows, columns), weighted = scores.shape, np.empty_like(scores)
    across = np.exp(-0.5 * ((np.arange(columns) - columns // 2 - dx) / spread) ** 2)
    for row in range(rows):
        down = np.exp(-0.5 * ((row - rows // 2 - dy) / spread) ** 2)
        for column in range(columns):
            weighted[row, column] = scores[row, column] * down * across[column]
    return weighted
