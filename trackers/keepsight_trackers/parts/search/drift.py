"""Notices a box that has slid off its target.

A tracker that loses its target soon learns whatever is in its box, and responds well to that. So
the box is held against a slower memory, which raises the flag and never moves the box.
"""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.features.histogram import colour_bins, histogram
from keepsight_trackers.parts.filters.response import clamp, logistic
from keepsight_trackers.parts.filters.running_mean import blend
from keepsight_trackers.result import State
from keepsight_trackers.runtime.snapshot import Stateful

# The box is this many pixels square, in a view of twice its side.
_SIDE = 20
_BOX = np.s_[_SIDE // 2 : -_SIDE // 2, _SIDE // 2 : -_SIDE // 2]
_STRIPES = np.s_[11:17, 12:28], np.s_[17:23, 12:28], np.s_[23:29, 12:28]
_RING = np.pad(np.zeros((_SIDE + 2, _SIDE + 2), np.float32), _SIDE // 2 - 1, constant_values=1)
_EVENLY = np.ones_like(_RING[_STRIPES[0]])
_BITS = 3
_LAYOUT_CELLS = 5, 5
# Brightness and two colour differences. Those are stretched, since most clothes are nearly grey.
_BGR_TO_YCC = np.array(
    [[0.114, 0.587, 0.299, 0], [1.5, -0.99, -0.51, 128], [-0.24, -1.26, 1.5, 128]], np.float32
)
_SCENE_PIXELS = 60_000
_NOISE = 2.0
"""In grey levels: two layouts this far apart are as good as the same."""
_LEAST_CONTRAST, _CONTRAST_RANGE = 0.1, (-1.0, 1.2)
# In seconds: what the first frame counts for in the mean colours, the most that they span, and
# how long the contrast takes to follow a change. The worst contrast recovers by this each second.
_FIRST_SECONDS, _MEMORY_SECONDS, _SMOOTHING_SECONDS, _RECOVERY = 0.3, 30.0, 0.3, 0.01
# The log-odds that the box is on the target at all.
_ODDS_BIAS, _ODDS_CONTRAST, _ODDS_WORST, _ODDS_SCENE, _ODDS_OWN = -0.1, 1.4, 1.6, 3.5, 0.32
_HYSTERESIS = 0.5
_AT_START_IOU = 0.5
# The log-odds that the box is exact, from those and the tracker's own.
_EXACT_BIAS, _EXACT_DRIFT, _EXACT_OWN = -0.5, 0.95, 0.4
_SUREST = 0.98


class _Look(NamedTuple):
    stripes: Floats
    """A colour histogram for the top, the middle and the bottom of the box."""
    ring: Floats
    """One for its surroundings."""
    layout: Floats

    @classmethod
    def of(cls, frame: Frame, box: Box) -> _Look:
        view = _in_ycc(frame.patch(box.grown(2), _RING.shape))
        bins = colour_bins(view, _BITS)
        stripes = [histogram(bins[stripe].copy(), _EVENLY, 8**_BITS) for stripe in _STRIPES]
        return cls(np.array(stripes), histogram(bins, _RING, 8**_BITS), _layout(view[_BOX]))


class Reading(NamedTuple):
    look: _Look
    contrast: float
    """How much more the box has the target's colours than its surroundings do; 1 is as usual."""
    worst: float
    """The lowest recent contrast: a box that has once left its target seldom comes back."""
    scene: float
    """Below 0 by as much as the box is more like the first picture there than like the target."""

    @property
    def odds(self) -> float:
        cues = _ODDS_CONTRAST * self.contrast + _ODDS_WORST * self.worst + _ODDS_SCENE * self.scene
        return _ODDS_BIAS + cues


class DriftCheck(Stateful):
    """The target's mean colours, and a small copy of the first picture."""

    def __init__(self, frame: Frame, box: Box) -> None:
        self._stripes, self._ring, layout = _Look.of(frame, box)
        self._layouts = [layout]
        self._size = frame.width, frame.height
        shrink = max(math.sqrt(frame.bounds.area / _SCENE_PIXELS), 1)
        width, height = (math.ceil(side / shrink) for side in self._size)
        finer = frame.patch(frame.bounds, (2 * width, 2 * height))
        self._scene = _in_ycc(_averaged(finer, (width, height)))
        self._age, self._contrast, self._worst = 0.0, 1.0, 1.0

    def read(self, frame: Frame, box: Box, elapsed: float) -> Reading:
        look = _Look.of(frame, box)
        inside, around, usual = (
            float(np.sqrt(self._stripes * other).sum()) / len(_STRIPES)
            for other in (look.stripes, look.ring, self._ring)
        )
        latest = clamp((inside - around) / (1 + _LEAST_CONTRAST - usual), *_CONTRAST_RANGE)
        contrast = latest + math.exp(-elapsed / _SMOOTHING_SECONDS) * (self._contrast - latest)
        worst = min(contrast, self._worst + _RECOVERY * elapsed)
        return Reading(look, contrast, worst, self._against_scene(frame, box, look.layout))

    def learn(self, reading: Reading, elapsed: float) -> None:
        self._contrast, self._worst = reading.contrast, reading.worst
        self._age += elapsed
        self._blend(reading.look, elapsed / min(self._age + _FIRST_SECONDS, _MEMORY_SECONDS))

    def confirm(self, frame: Frame, box: Box) -> None:
        """Called with a box that is known to be on the target, however that now looks."""
        look = _Look.of(frame, box)
        self._blend(look, 0.5)
        self._layouts[1:] = [look.layout]
        self._contrast = self._worst = 1.0

    def _blend(self, look: _Look, rate: float) -> None:
        blend(self._stripes, look.stripes, min(rate, 1))
        blend(self._ring, look.ring, min(rate, 1))

    def _against_scene(self, frame: Frame, box: Box, layout: Floats) -> float:
        """A target that has never moved is as like the one as the other, which gives 0."""
        if (frame.width, frame.height) != self._size:
            return 0.0  # The target was learned from its portrait, which shows no scene.
        scene = _layout(Frame((self._scene,), *self._size).patch(box, (_SIDE, _SIDE)))
        to_scene, *to_target = np.abs(np.array([scene, *self._layouts]) - layout).mean(axis=1)
        return min(math.log((to_scene + _NOISE) / (min(to_target) + _NOISE)), 0.0)


class DriftChecked[P: Parameters](Algorithm[P]):
    """An algorithm whose sightings are flagged, and still followed, when they seem to be adrift."""

    drift_limit: ClassVar[float] = -0.8
    """The log-odds under which a sighting is flagged. Lower flags less."""

    def __init__(self, parameters: P, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        self._drift, self._first_box = DriftCheck(frame, box), box
        self.adrift = False
        """Whether the last sighting was flagged by this check."""
        self._adrift_for = 0.0

    @abstractmethod
    def track(self, frame: Frame, context: Context) -> Sighting:
        """As `update`, but `Context.unseen` leaves out the time for which the box was adrift."""

    def update(self, frame: Frame, context: Context) -> Sighting:
        self._adrift_for = context.unseen if self.adrift else min(self._adrift_for, context.unseen)
        sighting = self.track(frame, replace(context, unseen=context.unseen - self._adrift_for))
        if not sighting.state.seen:
            self.adrift = False
            return sighting
        reading = self._drift.read(frame, sighting.box, context.elapsed)
        own = clamp(sighting.confidence, 1 - _SUREST, _SUREST)
        own_odds = math.log(own / (1 - own))
        limit = self.drift_limit + _HYSTERESIS * self.adrift
        # The first picture shows the target itself there, so a loose box on it matches that best.
        at_start = sighting.box.iou(self._first_box) > _AT_START_IOU
        evidence = reading._replace(scene=0.0) if at_start else reading
        self.adrift = evidence.odds + _ODDS_OWN * own_odds < limit
        confidence = logistic(_EXACT_BIAS + _EXACT_DRIFT * reading.odds + _EXACT_OWN * own_odds)

        def learn() -> Box | None:
            self._drift.learn(reading, context.elapsed)
            return sighting.learn() if sighting.learn else None

        state = State.OCCLUDED if self.adrift else sighting.state
        return Sighting(sighting.box, confidence, state, self.adrift, learn)

    def correct(self, frame: Frame, box: Box) -> None:
        self._drift.confirm(frame, box)
        self.adrift = False


def _in_ycc(bgr: Pixels) -> Pixels:
    return np.asarray(cv2.transform(bgr, _BGR_TO_YCC), np.uint8)


def _averaged(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _layout(pixels: Pixels) -> Floats:
    """The mean colours of a coarse grid."""
    return _averaged(pixels, _LAYOUT_CELLS).astype(np.float32).ravel()
