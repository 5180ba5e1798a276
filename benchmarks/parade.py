"""Any number of drawn figures that walk in small circles, to load a tracker with no footage."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.scenes import Picture
from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import backdrop, figure

WIDTH, HEIGHT = 1280, 720
FRAMES_PER_CIRCLE = 50

_COLUMNS, _ROWS = 28, 18
_FIGURE_SIZE, _RADIUS = (20, 26), 6


def boxes(count: int, frame: int) -> list[Box]:
    """Of up to 504 figures, which are spread over the picture however few they are."""
    cells = np.random.default_rng(0).permutation(_COLUMNS * _ROWS)[:count].tolist()
    placed = []
    for cell in cells:
        row, column = divmod(cell, _COLUMNS)
        angle = cell + 2 * math.pi * frame / FRAMES_PER_CIRCLE
        x = round((column + 0.5) * WIDTH / _COLUMNS + _RADIUS * math.cos(angle))
        y = round((row + 0.5) * HEIGHT / _ROWS + _RADIUS * math.sin(angle))
        placed.append(Box.around((x, y), *_FIGURE_SIZE))
    return placed


def pictures(count: int) -> Iterator[Picture]:
    """One circle, which can be played over and over."""
    ground, colours = backdrop(WIDTH, HEIGHT), np.random.default_rng(1).integers(0, 256, (count, 3))
    width, height = _FIGURE_SIZE
    figures = [
        figure(number, colour)[::3, ::4][:height, :width]
        for number, colour in enumerate(colours.tolist())
    ]
    for frame in range(FRAMES_PER_CIRCLE):
        picture = ground.copy()
        for sprite, (x, y, _, _) in zip(figures, boxes(count, frame), strict=True):
            picture[int(y) : int(y) + height, int(x) : int(x) + width] = sprite
        yield picture
