"""Makes strangers that are hard to tell from a subject: of its build, and in its colours."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.parts.arrays import Doubles
from training.sources import Source, pick

_SHAPE_NEIGHBOURS = 0.06
"""The share of all cut-outs, on either side of a shape, that counts as being of that shape."""
_SAMPLES = 12, 12
_CONTRAST_LIMITS = 0.35, 1.5
_LEVELS = np.arange(256)[:, None]


class CutOuts:
    """Masked objects, to be laid over other pictures."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sorted(sources, key=_slimness)

    def __bool__(self) -> bool:
        return bool(self._sources)

    def any(self, random: Generator) -> Source:
        return pick(self._sources, random)

    def shaped_like(self, model: Source, random: Generator) -> Source:
        count = len(self._sources)
        place, reach = bisect(self._sources, _slimness(model), key=_slimness), _SHAPE_NEIGHBOURS
        low, high = max(place - reach * count - 1, 0), min(place + reach * count + 1, count)
        return self._sources[int(random.uniform(low, high))]


def coloured_like(source: Source, model: Source, random: Generator) -> Source:
    """The source, with the mean and the spread of its object's colours moved toward the model's."""
    (mean, spread), (model_mean, model_spread) = _colours(source), _colours(model)
    gain = ((model_spread + 5) / (spread + 5)).clip(*_CONTRAST_LIMITS)
    centre = model_mean + random.normal(0, 0.15) * (mean - model_mean) + random.normal(0, 3, 3)
    return _with_curve(source, centre + gain * (_LEVELS - mean))


def in_dark_clothes(source: Source, random: Generator) -> Source:
    """Most people in street footage are dark all over, unlike those in photographs."""
    return _with_curve(source, np.tile(255 * (_LEVELS / 255) ** random.uniform(1.3, 2.6), 3))


def _with_curve(source: Source, curve: Doubles) -> Source:
    table = curve.clip(0, 255).astype(np.uint8)[:, None]
    return replace(source, picture=np.asarray(cv2.LUT(source.picture, table), np.uint8))


def _colours(source: Source) -> tuple[Doubles, Doubles]:
    x, y, width, height = source.box.grown(1 if source.mask is not None else 0.7)
    rows = np.linspace(y, y + height, _SAMPLES[0]).clip(0, source.picture.shape[0] - 1)
    columns = np.linspace(x, x + width, _SAMPLES[1]).clip(0, source.picture.shape[1] - 1)
    grid = np.ix_(rows.astype(int), columns.astype(int))
    mask = None if source.mask is None else source.mask[grid]
    mean, spread = cv2.meanStdDev(source.picture[grid], mask=mask)
    return np.asarray(mean, np.float64).ravel(), np.asarray(spread, np.float64).ravel()


def _slimness(source: Source) -> float:
    return source.box.height / source.box.width
