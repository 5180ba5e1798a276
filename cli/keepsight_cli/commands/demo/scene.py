"""The demo's scene: a red car drives down a street and behind a billboard."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from keepsight_client import Frame
from keepsight_client.sources import Source
from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import Colour, backdrop, path
from keepsight_trackers.parts.arrays import Pixels

_WIDTH, _HEIGHT = 768, 432
_FRAME_COUNT = 150
_RETURN_FRAME_COUNT = 38  # for leaving on the right, and again for entering on the left
_KERB = 262
_BILLBOARD = Box(290, 246, 190, 174)
_GLASS = (92, 72, 52)
_DARK = (44, 40, 38)


class DemoScene(Source):
    """Drawn frames as JPEGs, with the car's true box on each."""

    name = "demo"
    rate = 25.0
    frame_count = _FRAME_COUNT
    boxes = path((24, 296, 112, 46), (630, 304, 120, 49), _FRAME_COUNT)
    lap = (
        *boxes,
        *path((634, 304, 120, 49), (784, 306, 122, 50), _RETURN_FRAME_COUNT),
        *path((-130, 294, 110, 45), (20, 296, 112, 46), _RETURN_FRAME_COUNT),
    )

    def __iter__(self) -> Iterator[Frame]:
        return itertools.islice(self.endless(), _FRAME_COUNT)

    def endless(self) -> Iterator[Frame]:
        """The same frames, after which the car drives off and comes round again, for ever."""
        street, billboard = _street(), _billboard()
        red_car, blue_car = _car((52, 56, 214)), _car((176, 118, 48))[:, ::-1]
        oncoming = path((1050, 246, 92, 38), (-160, 246, 92, 38), _FRAME_COUNT)
        for index, (place, box) in enumerate(itertools.cycle(enumerate(self.lap))):
            canvas = street.copy()
            _overlay(canvas, blue_car, oncoming[min(place, _FRAME_COUNT - 1)])
            _overlay(canvas, red_car, box)
            _overlay(canvas, billboard, _BILLBOARD)
            yield Frame(cv2.imencode(".jpg", canvas)[1].tobytes(), time=index / self.rate)

    def close(self) -> None:
        """There is nothing to release."""


def _overlay(canvas: Pixels, sprite: Pixels, box: Box) -> None:
    """Blend a BGRA sprite over `box`, to a fraction of a pixel."""
    left, top = max(int(box.x), 0), int(box.y)
    region = canvas[top : int(box.y + box.height) + 1, left : max(int(box.x + box.width) + 1, 0)]
    if region.size == 0:
        return
    small = cv2.resize(sprite, (round(box.width), round(box.height)), interpolation=cv2.INTER_AREA)
    shift = np.array([[1, 0, box.x - left], [0, 1, box.y - top]], float)
    placed = cv2.warpAffine(small, shift, (region.shape[1], region.shape[0]))
    region[:] = np.minimum(placed[..., :3] + region * (1 - placed[..., 3:] / 255), 255)


def _block(canvas: Pixels, x: int, y: int, width: int, height: int, colour: Sequence[int]) -> None:
    cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), (*colour, 255), cv2.FILLED)


def _disc(canvas: Pixels, x: int, y: int, radius: int, colour: Sequence[int]) -> None:
    cv2.circle(canvas, (x, y), radius, (*colour, 255), cv2.FILLED, cv2.LINE_AA)


def _shape(canvas: Pixels, colour: Colour, *corners: tuple[int, int]) -> None:
    cv2.fillPoly(canvas, [np.array(corners)], (*colour, 255), cv2.LINE_AA)


def _street() -> Pixels:
    canvas = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    canvas[:_KERB] = np.linspace((226, 178, 118), (226, 232, 244), _KERB)[:, None]
    _buildings(canvas)
    _block(canvas, 0, _KERB - 22, _WIDTH, 22, (178, 184, 190))
    for x in range(58, _WIDTH, 132):
        _block(canvas, x - 3, 206, 6, 44, (52, 72, 98))
        for dx, dy, radius, green in ((-14, 6, 18, 118), (15, 5, 18, 128), (0, -10, 22, 146)):
            _disc(canvas, x + dx, 196 + dy, radius, (72, green, 66))
    for top, bottom, tint in ((_KERB, 376, (92, 88, 86)), (376, _HEIGHT, (84, 150, 100))):
        grain = backdrop(_WIDTH, bottom - top, seed=top, tint=tint)
        canvas[top:bottom] = 0.25 * grain + 0.75 * np.array(tint)
    for y in (_KERB - 2, 374):
        _block(canvas, 0, y, _WIDTH, 5, (206, 210, 214))
    for x in range(12, _WIDTH, 72):
        _block(canvas, x, 306, 36, 3, (216, 222, 224))
    return canvas


def _buildings(canvas: Pixels) -> None:
    random = np.random.default_rng(4)
    for x in range(-10, _WIDTH, 54):
        _block(canvas, x, int(random.integers(50, 130)), 50, 200, (212, 192, 168))
    walls = [(150, 176, 214), (186, 206, 222), (164, 150, 138), (128, 142, 186), (196, 196, 190)]
    for index, x in enumerate(range(-20, _WIDTH, 100)):
        top = int(random.integers(84, 160))
        _block(canvas, x, top, 92, _KERB - top, walls[index % len(walls)])
        _block(canvas, x - 2, top - 4, 96, 5, (104, 100, 104))
        for y in range(top + 12, _KERB - 44, 24):
            for column in range(4):
                lit = random.random() < 0.2
                _block(canvas, x + 9 + 21 * column, y, 11, 14, (170, 228, 250) if lit else _GLASS)


def _car(paint: Colour) -> Pixels:
    sprite = np.zeros((184, 448, 4), np.uint8)
    roof = (44, 66), (104, 8), (140, 2), (262, 2), (288, 10), (342, 64)
    _shape(sprite, paint, (2, 148), (2, 82), *roof, (424, 80), (445, 102), (445, 148))
    _shape(sprite, _GLASS, (76, 64), (118, 19), (190, 16), (190, 64))
    _shape(sprite, _GLASS, (204, 64), (204, 16), (272, 18), (316, 64))
    _block(sprite, 2, 98, 442, 10, (236, 238, 240))
    _block(sprite, 2, 136, 444, 14, _DARK)
    _block(sprite, 412, 82, 22, 14, (170, 240, 255))
    _block(sprite, 2, 80, 16, 18, (40, 170, 250))
    for x in (98, 350):
        for radius, colour in ((42, _DARK), (23, (206, 204, 202)), (8, _GLASS)):
            _disc(sprite, x, 141, radius, colour)
    return sprite


def _billboard() -> Pixels:
    sprite = np.zeros((348, 380, 4), np.uint8)
    for x in (60, 304):
        _block(sprite, x, 240, 16, 108, _DARK)
    _block(sprite, 0, 0, 380, 248, _DARK)
    _block(sprite, 8, 8, 364, 232, (236, 222, 184))
    _disc(sprite, 296, 66, 30, (130, 216, 252))
    _shape(sprite, (164, 132, 96), (8, 190), (120, 56), (204, 156), (256, 112), (368, 190))
    _shape(sprite, (250, 248, 246), (92, 90), (120, 56), (148, 90), (130, 84), (116, 96))
    _block(sprite, 8, 188, 364, 52, (132, 142, 58))
    return sprite
