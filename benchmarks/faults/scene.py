"""A figure that paces to and fro without end."""

from functools import cache

from benchmarks.scenes import jpeg
from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import Scene, path

_THERE = path((30, 80, 40, 60), (230, 110, 40, 60), 60)
_BOXES = _THERE + _THERE[-2:0:-1]


@cache
def _images() -> list[bytes]:
    return [jpeg(picture) for picture in Scene(_BOXES).frames()]


def image(number: int) -> bytes:
    return _images()[number % len(_BOXES)]


def true_box(number: int) -> Box:
    return _BOXES[number % len(_BOXES)]
