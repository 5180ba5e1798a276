"""The position filter: quick and exact from one frame to the next, but blind to identity."""

from typing import NamedTuple

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.crop_features import (
    CELL,
    CHANNELS,
    GRID,
    cell_features,
    levels_of,
    normalise,
)
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.filters.spatial_filter import SpatialFilter
from keepsight_trackers.parts.network.layout import crop_region
from keepsight_trackers.parts.network.reading import Crop
from keepsight_trackers.runtime.snapshot import Stateful

_FEWEST_CELLS, _MOST_CELLS = 4, 16
_NEAR_CELLS = 3


class Response(NamedTuple):
    box: Box
    peak: float
    features: Floats
    scores: Floats
    crop: Crop | None
    """None if only the middle of the crop was searched, which is too little to learn from."""


class PositionFilter(Stateful):
    def __init__(self, crop: Crop) -> None:
        _, _, width, height = crop.inward(crop.box)
        # Even sides put the middle of the response on the middle of the crop.
        sides = (2 * round(tuning.FILTER_SUPPORT * GRID * side / 2) for side in (height, width))
        rows, columns = (min(max(side, _FEWEST_CELLS), _MOST_CELLS) for side in sides)
        self._filter = SpatialFilter(rows, columns, CHANNELS)
        self._near_cells = columns + 2 * _NEAR_CELLS, rows + 2 * _NEAR_CELLS
        response = self.respond(crop)
        for _ in range(tuning.FILTER_FIRST_STEPS):
            self._filter.learn(response.features, response.scores, 0, 0, 1)

    def respond(self, crop: Crop) -> Response:
        features = cell_features(crop.pixels)
        self._levels = levels_of(features)
        return self._response(features, crop.box, crop.region, crop)

    def respond_nearby(self, frame: Frame, box: Box) -> Response | None:
        """Searches a third of the area. None means that the peak may lie beyond it."""
        region, (columns, rows) = crop_region(box), self._near_cells
        middle = region.grown(columns / GRID, rows / GRID)
        features = cell_features(frame.patch(middle, (CELL * columns, CELL * rows)))
        response = self._response(features, box, region, None)
        reach = max(
            abs(response.box.x - box.x) / region.width, abs(response.box.y - box.y) / region.height
        )
        return response if GRID * reach < _NEAR_CELLS - 1 else None

    def learn(self, response: Response, place: Box, amount: float) -> None:
        """`place` is the target's box in shares of the crop. An `amount` of 1 is a usual look."""
        dx, dy = (GRID * (share - 0.5) for share in place.centre)
        rate = min(tuning.FILTER_RATE * amount, 1)
        self._filter.learn(response.features, response.scores, dx, dy, rate)

    def _response(self, features: Floats, box: Box, region: Box, crop: Crop | None) -> Response:
        normalise(features, self._levels)
        scores = self._filter.respond(features)
        dx, dy, peak = find_peak(scores)
        found = box.shifted(dx * region.width / GRID, dy * region.height / GRID)
        return Response(found, peak, features, scores, crop)
