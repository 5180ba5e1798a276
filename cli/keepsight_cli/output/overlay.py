"""Draws a reply's targets on its picture."""

import colorsys
import functools
import itertools
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_cli.errors import printable
from keepsight_cli.output.labels import LabelLayout, Rectangle
from keepsight_client import Origin, State, Target

Picture = NDArray[np.uint8]
_Point = tuple[int, int]
_Colour = tuple[int, int, int]

# Steps of the golden ratio keep each hue far from those just before it.
_FIRST_HUE, _HUE_STEP = 0.37, 0.618034
_SATURATIONS = 0.7, 0.45, 0.6  # light enough for dark text
_TEXT_COLOUR = (25, 25, 25)
_MAX_ID_LENGTH = 24
_FONT_WEIGHT = 500
_ASCENT = 0.85  # the share of the font's size that lies above the baseline

# Lines and labels grow with the picture, in units of one pixel for each 640 of its longer side.
_PICTURE_SIDE_PER_UNIT = 640
_DASH_UNITS = 6
_FONT_BASE_PIXELS, _FONT_UNITS = 7, 6
_MARGIN_BASE_PIXELS = 2


class Overlay:
    """Each identity keeps a colour of its own. A seen target's box is solid, and others dashed."""

    def __init__(self) -> None:
        self._colours: dict[str, _Colour] = {}

    def draw(self, picture: Picture, targets: Iterable[Target], scale: tuple[float, float]) -> None:
        unit = max(1, round(max(picture.shape[:2]) / _PICTURE_SIDE_PER_UNIT))
        shown = [(target, _outline(target, scale)) for target in targets if _is_shown(target)]
        for target, outline in shown:
            _draw_box(picture, outline, self._colour(target), unit, dashed=target.occluded)
        # Labels lie over every box. The seen targets choose their places first, the oldest first.
        layout = LabelLayout(picture.shape[1], picture.shape[0])
        for target, outline in sorted(shown, key=lambda each: each[0].occluded):
            _draw_label(picture, _text(target), outline, self._colour(target), unit, layout)

    def _colour(self, target: Target) -> _Colour:
        if target.id not in self._colours:
            count = len(self._colours)
            hue = (_FIRST_HUE + count * _HUE_STEP) % 1
            saturation = _SATURATIONS[count % len(_SATURATIONS)]
            red, green, blue = (round(255 * x) for x in colorsys.hsv_to_rgb(hue, saturation, 1))
            self._colours[target.id] = blue, green, red
        return self._colours[target.id]


def _is_shown(target: Target) -> bool:
    """The last known boxes of everyone who has passed would fill the picture."""
    return target.origin is Origin.CALLER or not target.occluded or target.state is State.OCCLUDED


def _text(target: Target) -> str:
    """A detector's targets come in crowds, so their labels are short."""
    if target.origin is not Origin.CALLER:
        number = target.id.rpartition("-")[2]
        return f"{printable(target.label)[:_MAX_ID_LENGTH]} {number}".strip()
    state = target.state.lower().replace("_", " ")
    return f"{printable(target.id)[:_MAX_ID_LENGTH]}  {state}  {target.confidence:.0%}"


def _outline(target: Target, scale: tuple[float, float]) -> Rectangle:
    (x, y, width, height), (across, down) = target.box, scale
    edges = x * across, y * down, (x + width) * across, (y + height) * down
    return Rectangle(*map(round, edges))


def _draw_box(
    picture: Picture, outline: Rectangle, colour: _Colour, unit: int, dashed: bool
) -> None:
    left, top, right, bottom = outline
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    for start, end in itertools.pairwise(corners):
        for piece in _dashes(start, end, _DASH_UNITS * unit) if dashed else [(start, end)]:
            cv2.line(picture, *piece, colour, unit + 1)


def _dashes(start: _Point, end: _Point, length: int) -> list[tuple[_Point, _Point]]:
    count = max(1, (abs(end[0] - start[0]) + abs(end[1] - start[1])) // (2 * length))
    points = [(x, y) for x, y in np.linspace(start, end, 2 * count, dtype=int).tolist()]
    return list(zip(points[::2], points[1::2], strict=True))


@functools.cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("sans")


def _draw_label(
    picture: Picture, text: str, box: Rectangle, colour: _Colour, unit: int, layout: LabelLayout
) -> None:
    size, margin = _FONT_BASE_PIXELS + _FONT_UNITS * unit, _MARGIN_BASE_PIXELS + unit
    width = cv2.getTextSize((0, 0), text, (0, 0), _font(), size, _FONT_WEIGHT)[2] + 2 * margin
    place = layout.place(width, size + 2 * margin, box)
    if place is None:
        return
    left, top, right, bottom = place
    cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
    baseline = (left + margin, top + margin + round(size * _ASCENT))
    cv2.putText(picture, text, baseline, _TEXT_COLOUR, _font(), size, _FONT_WEIGHT)
