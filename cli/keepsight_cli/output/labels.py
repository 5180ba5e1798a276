"""Finds a place for each label, beside its box, where it covers no other label."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MAX_ROWS_AWAY = 3  # further from its box, a label would be taken for another's


class Rectangle(NamedTuple):
    """The right and bottom edges are the first pixels outside it."""

    left: int
    top: int
    right: int
    bottom: int


class LabelLayout:
    """The labels of one picture."""

    def __init__(self, width: int, height: int) -> None:
        self._width, self._height = width, height
        self._taken = np.zeros((height, width), bool)

    def place(self, width: int, height: int, box: Rectangle) -> Rectangle | None:
        """Takes the best free place for a label of that size. In a dense crowd there is none."""
        for x, y in _corners(width, height, box):
            left = max(0, min(x, self._width - width))
            top = max(0, min(y, self._height - height))
            area = self._taken[top : top + height, left : left + width]
            if not area.any():
                area[:] = True
                return Rectangle(left, top, left + width, top + height)
        return None


def _corners(width: int, height: int, box: Rectangle) -> Iterator[tuple[int, int]]:
    """On top of the box, inside its top, below it, and then in rows further off."""
    tops = [box.top - height, box.top, box.bottom, box.bottom - height]
    for row in range(1, _MAX_ROWS_AWAY):
        tops += box.top - (row + 1) * height, box.top + row * height, box.bottom + row * height
    for top in tops:
        yield box.left, top
        yield box.right - width, top
