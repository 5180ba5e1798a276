"""Where to look for a target that may be elsewhere, and when to believe what is found."""

import math

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.candidates import Candidate, CandidateFinder
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.filters.response import clamp
from keepsight_trackers.parts.filters.thumbnail import BOX_CELLS
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

_ZOOMS = 1.0, 0.8, 1.0, 1.25, 1.0
_FIRST_REACH, _HINTS_REMEMBERED = 2.0, 6
_PLASTIC = 1.324717957  # Its powers spread points over a square more evenly than chance does.
_SAME_LEAD_IOU = 0.2
_LEAD_SLACK, _LEAD_DECAY = 0.5, 0.1
_QUICK_FRAME, _MOST_WEIGHT = 1 / 30, 2


class CandidateSearch(Stateful):
    """Spends at most one look a frame, whatever the size of the picture."""

    def __init__(self) -> None:
        self.lead: Box | None = None
        """A rival that has scored well, but not yet for long enough."""
        self._evidence = 0.0
        self.rounds = 0
        """On how many frames the network has looked."""
        self._turn = 0
        self._hints: list[tuple[float, float]] = []

    def advance(self, camera: Camera) -> None:
        self.lead = self.lead and camera.carry(self.lead)

    def next_place(self, finder: CandidateFinder) -> Box:
        """By turns near and far, where the picture is most like the target's thumbnail."""
        self._turn = turn = self._turn + 1
        course, last = finder.expectation.course, finder.expectation.last_certain
        origin = (course.box, last, course.box, finder.context.predicted)[turn // 2 % 4]
        reach = _FIRST_REACH + tuning.SEARCH_SPEED * course.staleness
        margin = 2 * last.side * (min(reach, tuning.NEAR_REACH) if turn % 2 else reach)
        around = Box.around(origin.centre, last.width + margin, last.height + margin)
        x, y, width, height = _within(around, finder.frame)
        # A region that is too large to match at once is taken a piece at a time.
        size = last.grown(_ZOOMS[turn % len(_ZOOMS)])
        across, down = (min(side, tuning.WIDEST_SEARCH * size.side) for side in (width, height))
        x += (width - across) * ((0.5 + turn // 2 / _PLASTIC) % 1)
        y += (height - down) * ((0.5 + turn // 2 / _PLASTIC**2) % 1)
        return size.centred_on(self._hint(finder, Box(x, y, across, down), size))

    def confirmed(self, rivals: list[Candidate], needed: float, elapsed: float) -> Candidate | None:
        """Adds up, look by look, how far the best rival beats the score that it needs."""
        rival = max(rivals, key=lambda each: each.score, default=None)
        if rival is None or rival.score < needed - _LEAD_SLACK:
            self.lead = None
            return None
        if self.lead is None or self.lead.iou(rival.box) < _SAME_LEAD_IOU:
            self._evidence = 0.0
        # Looks that are farther apart in time are more independent, so each counts for more.
        weight = clamp(math.sqrt(elapsed / _QUICK_FRAME), 1, _MOST_WEIGHT)
        excess = min(rival.score - needed, tuning.MOST_PROOF_PER_LOOK)
        self._evidence += weight * excess - _LEAD_DECAY
        self.lead = rival.box if -_LEAD_SLACK < self._evidence <= tuning.PROOF else None
        return rival if self._evidence > tuning.PROOF else None

    def _hint(self, finder: CandidateFinder, region: Box, size: Box) -> tuple[float, float]:
        """The spot of the region that is most like the thumbnail, but for those tried lately."""
        width, height = (math.ceil(BOX_CELLS * region[axis] / size[axis]) for axis in (2, 3))
        spots = finder.appearance.thumbnail.likeness(finder.frame.patch(region, (width, height)))
        if (foreground := finder.foreground(region, (width, height))) is not None:
            spots += cv2.blur(foreground, (4, 4)) * np.float32(tuning.FOREGROUND_HINT / 255)
        fx, fy = width / region.width, height / region.height
        for x, y in self._hints:
            tried = round((x - region.x) * fx), round((y - region.y) * fy)
            cv2.circle(spots, tried, BOX_CELLS - 1, (-np.inf,), -1)
        row, column = divmod(int(spots.argmax()), width)
        spot = region.x + (column + 0.5) / fx, region.y + (row + 0.5) / fy
        self._hints = [*self._hints[1 - _HINTS_REMEMBERED :], spot]
        return spot


def _within(region: Box, frame: Frame) -> Box:
    """The part of the region in the frame, or the frame's nearest edge."""
    left = clamp(region.x, 0, max(frame.width - region.width / 2, 0))
    top = clamp(region.y, 0, max(frame.height - region.height / 2, 0))
    right = min(max(region.x + region.width, region.width / 2), frame.width)
    bottom = min(max(region.y + region.height, region.height / 2), frame.height)
    return Box(left, top, right - left, bottom - top)
