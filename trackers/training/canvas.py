"""A crop under construction: a ground, with objects laid on it from back to front."""

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles, Floats, Pixels
from keepsight_trackers.parts.network.layout import CROP, GREY
from training.drift import Drift
from training.geometry import Warp, bounds, outline, pose
from training.sources import Source

_WHOLE = Box(0, 0, CROP, CROP)


class Canvas:
    def __init__(self, ground: Pixels) -> None:
        self.picture = ground
        self.movers = np.zeros((CROP, CROP), np.uint8)
        """Where the objects that a fixed camera would see moving are."""
        self.objects: dict[str, tuple[Box, float]] = {}
        """The box and the visible share of each object that has a name."""
        self._beyond_edge: Pixels | None = None

    def lay(
        self, source: Source, warp: Warp, moving: bool = True, streak: Floats | None = None
    ) -> None:
        """Lays the source's masked object over all that is there."""
        assert source.mask is not None
        picture, mask = warp.picture(source.picture), warp.picture(source.mask)
        if streak is not None:
            picture = np.asarray(cv2.filter2D(picture, -1, streak), np.uint8)
            mask = np.asarray(cv2.filter2D(mask, -1, streak), np.uint8)
        self._cover(picture, mask)
        if moving:
            self.movers = np.maximum(self.movers, mask)

    def lay_near(
        self, source: Source, points: Doubles, box: Box, spread: float, random: Generator
    ) -> Box:
        """Lays an object of about the size of `box` near it, and returns where `points` went."""
        posed = pose(random, random.normal(0, 0.1), 0.12, random.random() < 0.5)
        own = bounds(points @ posed.T)
        zoom = box.side / own.side * np.exp(random.normal(0.04, 0.16))
        # The crop evens out the subject's shape, so it must do the same to its neighbours.
        evened = (box.width / box.height / (own.width / own.height)) ** random.uniform(0.2, 0.5)
        zooms = np.array([zoom * evened, zoom / evened])
        centre = box.centre + random.normal(0, spread, 2) * (box.width, 0.5 * box.height)
        region = Box(*(own.centre - centre / zooms), *(CROP / zooms))
        warp = Warp(posed, region, 0.06, random)
        self.lay(source, warp)
        return bounds(warp.points(points))

    def lay_obstacle(self, texture: Pixels, box: Box, random: Generator) -> None:
        """Lays a pole, a wall or a bush over or beside the box."""
        centre = box.centre + random.normal(0, 0.45, 2) * box[2:]
        size = box.side * np.exp(random.normal((-0.4, 0.9), 0.6))
        angle = random.normal(0, 12) + 90 * (random.random() < 0.35)
        shape = tuple(centre), tuple(size), angle
        mask = np.zeros((CROP, CROP), np.uint8)
        if random.random() < 0.7:
            cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), (255,))
        else:
            cv2.ellipse(mask, shape, (255,), -1)
        self.lay_scenery(texture, mask)

    def lay_wall(self, texture: Pixels, box: Box, edge: int) -> None:
        """Covers all that lies beyond the box's left, top, right or bottom edge."""
        far, axis = divmod(edge, 2)
        self.lay_scenery(texture, _beyond(axis, 1 if far else -1, box[axis] + far * box[2 + axis]))

    def lay_scenery(self, texture: Pixels, mask: Pixels) -> None:
        self._cover(texture, mask)
        self.movers[mask > 0] = 0

    def cut_at_edge(self, box: Box, least_shown: float, random: Generator) -> Drift:
        """Lets the picture end near the box, and returns what a box drawn there then lacks."""
        axis = int(random.random() < 0.4)
        side = int(random.choice((-1, 1)))
        edge = box.centre[axis] + side * box[2 + axis] * (random.uniform(least_shown, 1.3) - 0.5)
        self._beyond_edge = _beyond(axis, side, edge)
        self._hide(self._beyond_edge)
        margins = np.zeros(4)
        margins[axis + 1 + side] = min(side * (edge - box.centre[axis]) / box[2 + axis] - 0.5, 0)
        return Drift(margins)

    def finished(self, filmed: Pixels) -> Pixels:
        if self._beyond_edge is not None:
            filmed[self._beyond_edge > 0] = GREY
        return filmed

    def _cover(self, picture: Pixels, mask: Pixels) -> None:
        alpha = cv2.GaussianBlur(mask, (3, 3), 0.6).astype(np.float32) / 255
        self.picture = np.asarray(cv2.blendLinear(picture, self.picture, alpha, 1 - alpha))
        self._hide(mask)

    def _hide(self, mask: Pixels) -> None:
        for name, (box, visibility) in self.objects.items():
            x, y, width, height = box.grown(0.75, 0.9)
            under = mask[
                max(round(y), 0) : max(round(y + height), 0),
                max(round(x), 0) : max(round(x + width), 0),
            ]
            if under.size:
                self.objects[name] = box, visibility * (1 - cv2.mean(under)[0] / 255)


def _beyond(axis: int, side: int, place: float) -> Pixels:
    """A mask of the crop on one side of a line across an axis."""
    beyond = (side * (np.arange(CROP) - place) > 0).astype(np.uint8) * np.uint8(255)
    return np.tile(beyond[:, None], CROP) if axis else np.tile(beyond, (CROP, 1))


def in_view(box: Box) -> bool:
    return _WHOLE.grown(0.92).shared_area(Box.around(box.centre, 1, 1)) > 0


def object_points(source: Source) -> Doubles:
    return outline(source.box) if source.contour is None else source.contour
