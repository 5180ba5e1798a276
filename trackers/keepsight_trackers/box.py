"""An upright rectangle in a picture's pixels."""

import math
from collections.abc import Iterable
from typing import NamedTuple, SupportsFloat

import numpy as np

from keepsight_trackers.errors import InvalidBoxError
from keepsight_trackers.parts.arrays import Doubles

# Trackers make a hundred boxes a frame, and this skips the named tuple's own slow constructor.
_new = tuple.__new__


class Box(NamedTuple):
    """Left, top, width and height, with the origin at the picture's top left corner."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: Iterable[float], width: float, height: float) -> Box:
        x, y = centre
        width, height = float(width), float(height)
        return _new(cls, (float(x) - width / 2, float(y) - height / 2, width, height))

    @classmethod
    def checked(cls, values: Iterable[SupportsFloat], frame_width: int, frame_height: int) -> Box:
        """Makes a box of a caller's four numbers, or says what is wrong with them."""
        try:
            if isinstance(values, str | bytes):
                raise TypeError
            box = cls(*map(float, values))
        except TypeError, ValueError, OverflowError:
            raise InvalidBoxError(
                f"a box is four numbers (x, y, width, height), not {values!r:.80}"
            ) from None
        frame = f"{frame_width}x{frame_height} frame"
        if not all(map(math.isfinite, box)):
            raise InvalidBoxError(f"box {box} holds a NaN or an infinity")
        if box.width < 1 or box.height < 1:
            raise InvalidBoxError(
                f"box {box} has no area: width and height are in pixels and must be at least 1"
            )
        if box.shared_area(cls(0, 0, frame_width, frame_height)) <= 0:
            raise InvalidBoxError(f"box {box} lies outside the {frame}")
        if box.width > 4 * frame_width or box.height > 4 * frame_height:
            raise InvalidBoxError(f"box {box} is over four times as large as the {frame}")
        return box

    def __str__(self) -> str:
        return f"({self.x:g}, {self.y:g}, {self.width:g}, {self.height:g})"

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self
        return x + width / 2, y + height / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def side(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.width * self.height)

    def shifted(self, dx: float, dy: float) -> Box:
        x, y, width, height = self
        return _new(Box, (x + float(dx), y + float(dy), width, height))

    def centred_on(self, centre: Iterable[float]) -> Box:
        (x, y), (_, _, width, height) = centre, self
        return _new(Box, (float(x - width / 2), float(y - height / 2), width, height))

    def toward(self, other: Box, share: float) -> Box:
        """The box moved that share of the way to the other's centre."""
        (x, y), (end_x, end_y) = self.centre, other.centre
        return self.shifted(share * (end_x - x), share * (end_y - y))

    def grown(self, factor: float, height_factor: float | None = None) -> Box:
        """The box with the same centre and its sides multiplied."""
        height = self.height * (factor if height_factor is None else height_factor)
        return Box.around(self.centre, self.width * factor, height)

    def rescaled(self, fx: float, fy: float) -> Box:
        """The same region of the picture once that is resized by these factors."""
        x, y, width, height = self
        return _new(Box, (x * fx, y * fy, width * fx, height * fy))

    def distance(self, other: Box) -> float:
        return math.dist(self.centre, other.centre)

    def shared_area(self, other: Box) -> float:
        (x, y, width, height), (left, top, other_width, other_height) = self, other
        across = min(x + width, left + other_width) - (x if x > left else left)
        down = min(y + height, top + other_height) - (y if y > top else top)
        return across * down if across > 0 and down > 0 else 0.0

    def share_inside(self, bounds: Box) -> float:
        """How much of the box lies in `bounds`; a box that covers them counts as inside."""
        return self.shared_area(bounds) / min(self.area, bounds.area)

    def iou(self, other: Box) -> float:
        shared = self.shared_area(other)
        return shared and shared / (self.area + other.area - shared)


def overlaps(a: Doubles, b: Doubles) -> Doubles:
    """The IoU of arrays whose last axis is a box. A box of NaN overlaps nothing."""
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = (ends - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared
    ratio: Doubles = np.divide(shared, union, out=np.zeros(shared.shape), where=union > 0)
    return np.minimum(ratio, 1)  # Rounding must not lift a perfect box over 1.
