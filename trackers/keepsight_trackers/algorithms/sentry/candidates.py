"""Looks at one place with the network, and scores the objects there by look and by place."""

from dataclasses import dataclass

import numpy as np

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.appearance import Appearance
from keepsight_trackers.algorithms.sentry.classifier import IdentityCues, log_odds
from keepsight_trackers.algorithms.sentry.motion import Expectation
from keepsight_trackers.algorithms.sentry.parameters import SentryParameters
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.parts.network.layout import CELLS, CENTRE, CONTEXT, FOREGROUND_CELLS
from keepsight_trackers.parts.network.reading import Crop, Reading

# A second peak must lie outside the first one's box, grown by these factors.
_CLAIMED_WIDTH, _CLAIMED_HEIGHT = 1.4, 1.2
_RULED_OUT = np.float32(30)


@dataclass(slots=True, eq=False)
class Candidate:
    box: Box
    reading: Reading
    embedding: Floats
    visibility: float
    cues: IdentityCues
    odds: float
    """That this is the target, from its look."""
    score: float
    """Those odds, less what its place and other objects count against it."""


@dataclass(slots=True)
class CandidateFinder:
    """Serves one target on one frame."""

    frame: Frame
    context: Context
    appearance: Appearance
    expectation: Expectation
    parameters: SentryParameters
    following: bool

    def find(self, crop: Crop, spread: float, pair: bool = False) -> list[Candidate]:
        """The likeliest object within about `spread` of the middle and, for a `pair`, the next."""
        foreground = self.foreground(crop.region, (FOREGROUND_CELLS, FOREGROUND_CELLS))
        reading = Reading(crop, foreground, self.appearance.templates)
        centres = reading.maps[CENTRE]
        near = _near_middle(centres, spread / CONTEXT, tuning.CENTRE_PRIOR)
        first = self._candidate(reading, near)
        claimed = crop.inward(first.box).grown(_CLAIMED_WIDTH, _CLAIMED_HEIGHT)
        others, shortfall = _outside(centres, *claimed)
        if not pair or shortfall > tuning.SECOND_PEAK:
            return [first]
        second = self._candidate(reading, others)
        return [first, second] if apart(second.box, first.box) else [first]

    def foreground(self, region: Box, size: tuple[int, int]) -> Pixels | None:
        wanted = self.parameters.foreground
        return self.context.camera.foreground(self.frame, region, size) if wanted else None

    def _candidate(self, reading: Reading, scores: Floats) -> Candidate:
        proposal = reading.proposal(scores)
        box, embedding = proposal.box, reading.embedding(proposal.box)
        cues = self.appearance.cues(proposal, embedding)
        odds = log_odds(cues)
        score = odds - self.expectation.cost(box)
        own = self.following and box.iou(self.expectation.box) > tuning.TAKEN_IOU
        if not own and any(box.iou(taken) > tuning.TAKEN_IOU for taken in self.context.neighbours):
            score -= tuning.TAKEN_ODDS
        return Candidate(box, reading, embedding, logistic(proposal.visible), cues, odds, score)


def apart(box: Box, other: Box) -> bool:
    return box.iou(other) < tuning.APART_IOU


@kernel("f4[:,::1](f4[:,::1], f4, f4)")
def _near_middle(centres: Floats, spread: float, cost: float) -> Floats:
    """The map, less a cost for each cell's distance from the middle."""
    scores = np.empty_like(centres)
    for row in range(CELLS):
        for column in range(CELLS):
            x, y = (column + 0.5) / CELLS - 0.5, (row + 0.5) / CELLS - 0.5
            distance = np.log(np.float32(1 + (x * x + y * y) / (2 * spread * spread)))
            scores[row, column] = centres[row, column] - cost * distance
    return scores


@kernel("Tuple((f4[:,::1], f4))(f4[:,::1], f4, f4, f4, f4)")
def _outside(
    centres: Floats, x: float, y: float, width: float, height: float
) -> tuple[Floats, float]:
    """The map with a box ruled out, and by how much that lowers its peak."""
    others = centres.copy()
    for row in range(CELLS):
        for column in range(CELLS):
            if x < (column + 0.5) / CELLS < x + width and y < (row + 0.5) / CELLS < y + height:
                others[row, column] -= _RULED_OUT
    return others, float(centres.max() - others.max())
