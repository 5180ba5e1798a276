"""Where to look for a target that may be elsewhere, and when to believe what is found."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry.appearance import Candidate
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.features.histogram import ColourModel
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

_SPEED = 6.0
"""How fast the searched region grows, in sides of the box per second."""
_ZOOMS = (1.0, 0.8, 1.0, 1.25, 1.0)
_PLASTIC = 1.324717957  # Its powers spread points over a square more evenly than chance does.
_HINT_SIDE = 128
_LEAD_NEEDED = 1.0
_MOST_PER_FRAME = 3.0
_PROOF = 5.0


class Search(Stateful):
    """Spends one window a frame, whatever the size of the picture."""

    def __init__(self, box: Box) -> None:
        self.anchor = box
        """Where the target would be had it gone on as when it was last certain."""
        self.staleness = 0.0
        """Roughly, the seconds since then."""
        self._last_certain = box
        self._velocity = (0.0, 0.0)
        self._turn = 0
        self._hints: list[tuple[float, float]] = []
        self._lead = box
        self._evidence = 0.0

    @property
    def has_lead(self) -> bool:
        return self._evidence > 0

    def advance(self, camera: Camera, elapsed: float) -> None:
        self.anchor, self._lead = camera.carry(self.anchor), camera.carry(self._lead)
        if self.staleness < 2:
            self.anchor = self.anchor.shifted(*(speed * elapsed for speed in self._velocity))
        self.staleness += elapsed

    def settle(self, box: Box, context: Context, elapsed: float, certainty: float) -> None:
        """Moves the anchor toward a sighting, as far as that is certain."""
        self.staleness *= (1 - certainty) ** (10 * elapsed)
        share = 1 - (1 - certainty) ** (30 * elapsed)
        self.anchor = Box(*(a + share * (b - a) for a, b in zip(self.anchor, box, strict=True)))
        if certainty > 0.5:
            self._last_certain = box
        (x, y), (old_x, old_y) = (
            context.predicted.centre,
            context.camera.carry(context.previous).centre,
        )
        share, (vx, vy) = min(3 * elapsed, 1) * certainty, self._velocity
        self._velocity = (
            vx + share * ((x - old_x) / context.elapsed - vx),
            vy + share * ((y - old_y) / context.elapsed - vy),
        )

    def next_place(self, frame: Frame, context: Context, colour: ColourModel) -> Box:
        """A lead, if there is one; else by turns near, far, and where the colours are."""
        if self.has_lead:
            return self._lead
        self._turn += 1
        turn, size = self._turn, self.anchor
        origin = (self.anchor, self._last_certain, self.anchor, context.predicted)[turn // 2 % 4]
        reach = 2 + _SPEED * self.staleness
        margin = 2 * size.side * (min(reach, 3) if turn % 2 else reach)
        region = _within(
            Box.around(origin.centre, size.width + margin, size.height + margin), frame
        )
        if turn % 3 == 0:
            centre = self._colour_hint(frame, context.camera, region, colour)
        else:
            u, v = (0.5 + turn / _PLASTIC) % 1, (0.5 + turn / _PLASTIC**2) % 1
            x, y = region.centre
            free_x, free_y = max(region.width - size.width, 0), max(region.height - size.height, 0)
            centre = x + (u - 0.5) * free_x, y + (v - 0.5) * free_y
        return size.centred_on(centre).grown(_ZOOMS[turn % 5] if self.staleness > 0.7 else 1)

    def confirmed(
        self, rivals: Sequence[Candidate], to_beat: float, frames: float
    ) -> Candidate | None:
        """A rival that has scored well over `to_beat` in one place on several frames."""
        if not rivals:
            self._evidence = 0.0
            return None
        lead = max(rivals, key=lambda rival: rival.score)
        same = self.has_lead and lead.box.distance(self._lead) < 0.8 * lead.box.side
        gain = min(lead.score - to_beat - _LEAD_NEEDED, _MOST_PER_FRAME) * math.sqrt(frames)
        self._lead, self._evidence = lead.box, max(0.9 * self._evidence * same + gain, 0.0)
        if not (same and self._evidence > _PROOF):
            return None
        self._evidence = 0.0
        return lead

    def _colour_hint(
        self, frame: Frame, camera: Camera, region: Box, colour: ColourModel
    ) -> tuple[float, float]:
        """The spot of the region with most of the target's colours, but for the last two tried."""
        zoom = min(_HINT_SIDE / region.side, 8 / self.anchor.side)
        width, height = (min(max(round(n * zoom), 4), 2 * _HINT_SIDE) for n in region[2:])
        score = colour.score(colour.bins(frame.patch(region, (width, height))), 1e-4, 0.1)
        foreground = camera.foreground(region, (width, height))
        if foreground is not None:
            score *= foreground + np.float32(50)
        fx, fy = width / region.width, height / region.height
        across = min(max(round(0.7 * self.anchor.width * fx), 1), width)
        down = min(max(round(0.7 * self.anchor.height * fy), 1), height)
        spots = cv2.blur(score, (across, down)) - 0.7 * cv2.blur(score, (3 * across, 3 * down))
        for x, y in self._hints:
            tried = round((x - region.x) * fx), round((y - region.y) * fy)
            cv2.circle(spots, tried, round(self.anchor.side * zoom) + 1, (-1,), -1)
        column, row = cv2.minMaxLoc(spots)[3]
        self._hints = [
            *self._hints[-1:],
            (region.x + (column + 0.5) / fx, region.y + (row + 0.5) / fy),
        ]
        return self._hints[-1]


def _within(region: Box, frame: Frame) -> Box:
    """The part of the region in the frame, or the frame's nearest edge."""
    left = min(max(region.x, 0), max(frame.width - region.width / 2, 0))
    top = min(max(region.y, 0), max(frame.height - region.height / 2, 0))
    right = min(max(region.x + region.width, region.width / 2), frame.width)
    bottom = min(max(region.y + region.height, region.height / 2), frame.height)
    return Box(left, top, right - left, bottom - top)
