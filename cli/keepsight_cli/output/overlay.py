"""Draws a reply's targets on its picture."""

import functools
import itertools
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_cli.errors import printable
from keepsight_client import State, Target

Picture = NDArray[np.uint8]
_Point = tuple[int, int]

_UNSEEN_COLOUR = (190, 190, 190)
_COLOURS = {
    State.TRACKING: (110, 225, 70),
    State.PARTIALLY_OCCLUDED: (60, 215, 250),
    State.OCCLUDED: (70, 130, 255),
}
_TEXT_COLOUR = (25, 25, 25)
_MAX_ID_LENGTH = 24
_FONT_WEIGHT = 500
_ASCENT = 0.85  # the share of the font's size that lies above the baseline

# Lines and labels grow with the picture, in units of one pixel for each 640 of its longer side.
_PICTURE_SIDE_PER_UNIT = 640
_DASH_UNITS = 6
_FONT_BASE_PIXELS, _FONT_UNITS = 7, 6
_MARGIN_BASE_PIXELS = 2


def draw_targets(picture: Picture, targets: Iterable[Target], scale: tuple[float, float]) -> None:
    """A seen target gets a solid box, and an unseen one a dashed box."""
    unit = max(1, round(max(picture.shape[:2]) / _PICTURE_SIDE_PER_UNIT))
    for target in targets:
        x, y, width, height = target.box
        left, right = round(x * scale[0]), round((x + width) * scale[0])
        top, bottom = round(y * scale[1]), round((y + height) * scale[1])
        colour = _COLOURS.get(target.state, _UNSEEN_COLOUR)
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        for start, end in itertools.pairwise(corners):
            for piece in (
                _dashes(start, end, _DASH_UNITS * unit) if target.occluded else [(start, end)]
            ):
                cv2.line(picture, *piece, colour, unit + 1)
        state = target.state.lower().replace("_", " ")
        label = f"{printable(target.id)[:_MAX_ID_LENGTH]}  {state}  {target.confidence:.0%}"
        _draw_label(picture, label, (left - unit, top - unit), colour, unit)


def _dashes(start: _Point, end: _Point, length: int) -> list[tuple[_Point, _Point]]:
    count = max(1, (abs(end[0] - start[0]) + abs(end[1] - start[1])) // (2 * length))
    points = [(x, y) for x, y in np.linspace(start, end, 2 * count, dtype=int).tolist()]
    return list(zip(points[::2], points[1::2], strict=True))


@functools.cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("sans")


def _draw_label(
    picture: Picture, text: str, corner: _Point, colour: tuple[int, int, int], unit: int
) -> None:
    size, margin = _FONT_BASE_PIXELS + _FONT_UNITS * unit, _MARGIN_BASE_PIXELS + unit
    width = cv2.getTextSize((0, 0), text, (0, 0), _font(), size, _FONT_WEIGHT)[2] + 2 * margin
    height = size + 2 * margin
    left = max(0, min(corner[0], picture.shape[1] - width))
    top = max(0, min(corner[1], picture.shape[0]) - height)
    cv2.rectangle(picture, (left, top), (left + width, top + height), colour, cv2.FILLED)
    baseline = (left + margin, top + margin + round(size * _ASCENT))
    cv2.putText(picture, text, baseline, _TEXT_COLOUR, _font(), size, _FONT_WEIGHT)
