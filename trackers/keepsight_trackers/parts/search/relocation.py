"""Finds a target again by matching ORB points to stored views of it."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.orb import Descriptors, Points, find_points, two_nearest
from keepsight_trackers.parts.search.hough import implied_poses, vote
from keepsight_trackers.runtime.snapshot import Stateful

# Points are found with the target resampled to this side, or less if it is long and thin.
_TARGET_SIDE = 64.0
_TARGET_LENGTH = 160.0
_SEARCH_SIDE = 300.0
_SEARCH_POINTS = 500
_VIEW_POINTS = 200
_VIEWS_PER_SURVEY = 3
_FARTHEST = 56
_CELL = 0.2
_CLOSEST_PAIR = 0.15
_GREATEST_ZOOM = 2.0
# In sides of the box: matches nearer than this count as one.
_SAME_POINT = 0.06
_BACKGROUND_FROM = 0.6
"""How far from the middle, in widths and heights of the box, a point is background."""
_TILE_STRIDE = 0.75


class View(NamedTuple):
    size: tuple[float, float]
    points: Points
    """The target's points, placed relative to its centre."""
    background: Descriptors


class Matches(NamedTuple):
    """Pairs of a point in one view and a point in the frame."""

    size: tuple[float, float]
    """The target's size in that view."""
    model: Floats
    scene: Floats


class Relocation(NamedTuple):
    box: Box
    support: int
    """How many of the frame's points agree on it."""


class Relocator(Stateful):
    """Keeps the first view for good, and the latest `views - 1` others."""

    def __init__(self, frame: Frame, box: Box, views: int, distance_ratio: float) -> None:
        self._first = _view(frame, box)
        self._recent: deque[View] = deque(maxlen=views - 1)
        self._distance_ratio = distance_ratio
        self._searches = self._views_taken = 0
        self._surroundings = _surroundings(frame, box)

    def remember(self, frame: Frame, box: Box) -> None:
        self._recent.append(_view(frame, box))
        self._views_taken += 1
        if self._views_taken % _VIEWS_PER_SURVEY == 0:
            self._surroundings = _surroundings(frame, box)

    def measure(self, frame: Frame, box: Box) -> Relocation | None:
        """Where the points in `box` put the target, and at what size."""
        return self._locate(find_points(frame, box, _zoom(box), _VIEW_POINTS // 2), box)

    def search(self, frame: Frame, expected: Box, *, anywhere: bool) -> Relocation | None:
        """Looks around `expected`; if `anywhere`, at the frame's next tile on every other call."""
        centre, zoom = expected.centre, _zoom(expected)
        self._searches += 1
        if anywhere and self._searches % 2:
            xs, ys = (_tiling(side, _SEARCH_SIDE / zoom) for side in (frame.width, frame.height))
            row, column = divmod(self._searches // 2, len(xs))
            centre = xs[column], ys[row % len(ys)]
        return self._locate(_search_points(frame, centre, zoom), expected)

    def _locate(self, points: Points, expected: Box) -> Relocation | None:
        views = [self._first, *self._recent]
        background = np.concatenate([self._surroundings, *(view.background for view in views)])
        matches = match(points, views, background, self._distance_ratio)
        return agree(matches, expected.side)


def match(
    points: Points, views: Sequence[View], background: Descriptors, distance_ratio: float
) -> list[Matches]:
    """The matches that pass the distance ratio test and are nearer than any background point."""
    to_background = two_nearest(points.descriptors, background)[1]
    matches = []
    for view in views:
        # The ratio is taken within a view: across views a point's runner-up would be itself.
        nearest, least, second = two_nearest(points.descriptors, view.points.descriptors)
        kept = np.flatnonzero(
            (least < distance_ratio * second) & (least < np.minimum(to_background, _FARTHEST))
        )
        # A stored point is in one place only, so it keeps its best match.
        kept = kept[np.argsort(least[kept], kind="stable")]
        kept = np.sort(kept[np.unique(nearest[kept], return_index=True)[1]])
        matches.append(Matches(view.size, view.points.places[nearest[kept]], points.places[kept]))
    return matches


def agree(matches: Sequence[Matches], side: float) -> Relocation | None:
    """The box that most matches vote for, given that the target was last `side` pixels across."""
    sizes, models, scenes = zip(*matches, strict=True)
    view_of = np.repeat(np.arange(len(matches)), [len(model) for model in models])
    if len(view_of) < 2:
        return None
    model, scene = np.concatenate(models), np.concatenate(scenes)
    poses = implied_poses(model, scene)
    # Views differ in size, so they vote for the target's size and not for their own zoom.
    poses[:, 3] *= np.sqrt(np.prod(sizes, axis=1))[view_of] / side
    winners = vote(poses, _CELL * side)
    by_view = (winners[view_of[winners] == index] for index in range(len(matches)))
    size = relocated_size(
        [Matches(size, model[rows], scene[rows]) for size, rows in zip(sizes, by_view, strict=True)]
    )
    if size is None or not 1 / _GREATEST_ZOOM < math.sqrt(math.prod(size)) / side < _GREATEST_ZOOM:
        return None
    box = Box.around(np.median(poses[winners, :2], axis=0), *size)
    # One corner is often found at several levels, and matched in several views.
    return Relocation(
        box, len(np.unique((scene[winners, :2] // (_SAME_POINT * side)) @ (1, 1 << 16)))
    )


def relocated_size(matches: Sequence[Matches]) -> tuple[float, float] | None:
    """Over the views, the mean of its size times how far consecutive points have spread."""
    sizes = []
    for size, model, scene in matches:
        before, after = (np.hypot(*np.diff(each[:, :2], axis=0).T) for each in (model, scene))
        # The ratio of two short distances is mostly rounding.
        apart = before > _CLOSEST_PAIR * math.sqrt(math.prod(size))
        if apart.any():
            sizes.append(np.multiply(size, np.mean(after[apart] / before[apart])))
    if not sizes:
        return None
    width, height = np.mean(sizes, axis=0).tolist()
    return width, height


def _view(frame: Frame, box: Box) -> View:
    zoom = _zoom(box)
    around = Box.around(box.centre, box.width + box.side, box.height + box.side)
    points = find_points(frame, around, zoom, _VIEW_POINTS)
    points.places[:, :2] -= box.centre
    outward = _outward(points.places[:, :2], box)
    return View(
        (box.width, box.height), points.only(outward <= 0.5), points.descriptors[outward > 0.6]
    )


def _surroundings(frame: Frame, box: Box) -> Descriptors:
    """The points that a search would meet which are not the target's, look-alikes among them."""
    points = _search_points(frame, box.centre, _zoom(box))
    return points.descriptors[_outward(points.places[:, :2] - box.centre, box) > _BACKGROUND_FROM]


def _search_points(frame: Frame, centre: tuple[float, float], zoom: float) -> Points:
    """The points of a square of fixed cost around `centre`, moved to lie inside the frame."""
    width, height = (min(_SEARCH_SIDE / zoom, side) for side in (frame.width, frame.height))
    x = min(max(centre[0] - width / 2, 0), frame.width - width)
    y = min(max(centre[1] - height / 2, 0), frame.height - height)
    return find_points(frame, Box(x, y, width, height), zoom, _SEARCH_POINTS)


def _outward(offsets: Floats, box: Box) -> Floats:
    """How far each offset from the centre reaches, where 0.5 is the box's edge."""
    return np.asarray((np.abs(offsets) / box[2:]).max(axis=1), np.float32)


def _zoom(box: Box) -> float:
    return min(_TARGET_SIDE / box.side, _TARGET_LENGTH / max(box.width, box.height))


def _tiling(extent: float, tile: float) -> list[float]:
    """The centres of tiles that cover `extent` and overlap by a quarter or more."""
    count = 1 + math.ceil(max(extent - tile, 0) / (_TILE_STRIDE * tile))
    return [float(centre) for centre in np.linspace(tile / 2, extent - tile / 2, count)]
