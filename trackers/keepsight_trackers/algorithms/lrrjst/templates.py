"""The positive and negative templates, and their update patch by patch."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.algorithms.lrrjst.particles import Pose, origin
from keepsight_trackers.algorithms.lrrjst.sampling import (
    GREY_SIDE,
    GRID,
    PATCHES,
    Neighbourhood,
    cut,
)
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.search.sparse import shrink_singular_values
from keepsight_trackers.runtime.snapshot import Stateful

# Each positive template's share of the learning rate. The first keeps the first frame.
_PACES = np.array([0, 0.05, 0.125, 0.25, 0.5, 1], np.float32)
_COUNT = len(_PACES)
_SHAPE_PACE = 0.6
_FIRST_SIMILARITY = 0.8
# How fast a patch's usual similarity follows its latest one, when clear and when occluded.
_FOLLOW, _FADE = np.float32(0.2), np.float32(0.03)
_NEGATIVE_DISTANCES = (0.4, 0.8)


class PoseView(NamedTuple):
    """One pose as the templates see it; each array has a row for each patch, but `grey`."""

    patches: Floats
    grey: Floats
    shape: Floats

    @classmethod
    def of(cls, frame: Frame, around: Neighbourhood, pose: Pose, particle: Floats) -> PoseView:
        side = 8 * GRID
        cells = hog(cut(frame, pose.moved(particle), (side, side), side, grey=True))[..., :27]
        shape = cells.reshape(GRID, 2, GRID, -1).transpose(0, 2, 1, 3).reshape(PATCHES, -1)
        shape = _unit_rows(shape - shape.mean(axis=1, keepdims=True))
        row = particle[np.newaxis]
        return cls(around.patches(row)[:, 0], around.greys(row)[0], shape)


class Templates(Stateful):
    """Patches are held as (patch, template, value)."""

    negatives: Floats

    def __init__(self, first: PoseView) -> None:
        self.positives = np.repeat(first.patches[:, np.newaxis], _COUNT, axis=1)
        self.greys = np.repeat(first.grey[np.newaxis], _COUNT, axis=0)
        self._shape = first.shape.copy()
        self._usual_similarity = _FIRST_SIMILARITY * self._similarity(first)

    def low_rank(self, threshold: float) -> Floats:
        """The positives, less what few of them share."""
        rows = self.positives.transpose(1, 0, 2).reshape(_COUNT, -1)
        shrunk = shrink_singular_values(rows, threshold).reshape(_COUNT, PATCHES, -1)
        return np.ascontiguousarray(shrunk.transpose(1, 0, 2))

    def occluded(self, seen: PoseView, ratio: float) -> NDArray[np.bool_]:
        """The patches whose HOG similarity has fallen under `ratio` of what it was."""
        return self._similarity(seen) < ratio * self._usual_similarity

    def learn(self, seen: PoseView, occluded: NDArray[np.bool_], rate: float) -> None:
        # Fading lets a patch that has changed for good be learned in the end.
        change = self._similarity(seen) - self._usual_similarity
        self._usual_similarity += np.where(occluded, _FADE, _FOLLOW) * change
        rates = np.float32(rate) * ~occluded[:, np.newaxis]
        self._shape += _SHAPE_PACE * rates * (seen.shape - self._shape)
        rates = rates * _PACES
        self.positives += rates[..., np.newaxis] * (seen.patches[:, np.newaxis] - self.positives)
        side = GREY_SIDE // GRID
        pixel_rates = rates.T.reshape(_COUNT, GRID, GRID).repeat(side, 1).repeat(side, 2)
        self.greys += pixel_rates * (seen.grey - self.greys)

    def draw_negatives(
        self, around: Neighbourhood, box: Box, target: Floats, random: np.random.Generator
    ) -> None:
        """Takes new negatives from a ring about the particle `target`."""
        angles = (random.random() + np.arange(_COUNT)) * (2 * np.pi / _COUNT)
        distances = random.uniform(*_NEGATIVE_DISTANCES, _COUNT) / box.side
        ring = origin(_COUNT)
        ring[:, 0] = np.cos(angles) * distances * box.width
        ring[:, 1] = np.sin(angles) * distances * box.height
        self.negatives = around.patches(target + ring)

    def _similarity(self, seen: PoseView) -> Floats:
        cosines: Floats = (seen.shape * _unit_rows(self._shape)).sum(axis=1)
        return cosines


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.sqrt((rows * rows).sum(axis=1, keepdims=True) + 1e-2), np.float32)
