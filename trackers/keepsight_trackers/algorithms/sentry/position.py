"""The position filter: quick and exact from one frame to the next, but blind to identity."""

from typing import NamedTuple

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.crop_features import CHANNELS, GRID, filter_features
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.filters.spatial_filter import SpatialFilter
from keepsight_trackers.parts.network.reading import Crop
from keepsight_trackers.runtime.snapshot import Stateful

_FEWEST_CELLS, _MOST_CELLS = 4, 16


class Response(NamedTuple):
    crop: Crop
    features: Floats
    scores: Floats
    box: Box
    peak: float


class PositionFilter(Stateful):
    def __init__(self, crop: Crop) -> None:
        _, _, width, height = crop.inward(crop.box)
        # Even sides put the middle of the response on the middle of the crop.
        sides = (2 * round(tuning.FILTER_SUPPORT * GRID * side / 2) for side in (height, width))
        rows, columns = (min(max(side, _FEWEST_CELLS), _MOST_CELLS) for side in sides)
        self._filter = SpatialFilter(rows, columns, CHANNELS)
        response = self.respond(crop)
        for _ in range(tuning.FILTER_FIRST_STEPS):
            self._filter.learn(response.features, response.scores, 0, 0, 1)

    def respond(self, crop: Crop) -> Response:
        features = filter_features(crop.pixels)
        scores = self._filter.respond(features)
        dx, dy, peak = find_peak(scores)
        box = crop.box.shifted(dx * crop.region.width / GRID, dy * crop.region.height / GRID)
        return Response(crop, features, scores, box, peak)

    def learn(self, response: Response, box: Box, amount: float) -> None:
        """An `amount` of 1 is a certain look at 15 a second."""
        dx, dy = (GRID * (share - 0.5) for share in response.crop.inward(box).centre)
        rate = min(tuning.FILTER_RATE * amount, 1)
        self._filter.learn(response.features, response.scores, dx, dy, rate)
