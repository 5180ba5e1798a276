"""Staple's complementary learners (Bertinetto et al., 2016): a template, colours and a scale."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.arrays import Floats, Spectrum
from keepsight_trackers.parts.features.histogram import Bins, ColourModel
from keepsight_trackers.parts.features.hog import hog
from keepsight_trackers.parts.filters.correlation import LinearFilter, spatial
from keepsight_trackers.parts.filters.history import Quality
from keepsight_trackers.parts.filters.response import find_peak
from keepsight_trackers.parts.filters.scale import ScaleFilter
from keepsight_trackers.parts.filters.window import Window
from keepsight_trackers.parts.products import product
from keepsight_trackers.runtime.snapshot import Stateful

_HOG_CELL = 4
_COLOUR_CELL = 2
_COLOUR_BITS = 5
_USUAL_COLOUR_WEIGHT = 0.3
_LABEL_SPREAD = 1 / 16
_REGULARISATION = 1e-3
_COLOUR_REGULARISATION = 1e-5
# The object's colours come from the box less this share of its mean side: its rim is background.
_RIM = 0.2


@dataclass(frozen=True)
class LearnerParameters(Parameters):
    padding: float = parameter(
        1.0, 0.5, 3.0, "Box sides added to the window. More follows faster motion, less exactly."
    )
    cells: int = parameter(32, 16, 48, "The side of the feature grid. More is finer and slower.")
    template_rate: float = parameter(
        0.015, 0.0, 1.0, "Higher adapts to a new shape sooner, and drifts sooner."
    )
    colour_rate: float = parameter(
        0.04, 0.0, 1.0, "Higher adapts to new colours sooner, and to an occluder's too."
    )
    scale_rate: float = parameter(
        0.025, 0.0, 1.0, "Higher adapts the scale filter sooner, and lets the size drift."
    )


class Responses(NamedTuple):
    """Each learner's score for every shift of `box`."""

    box: Box
    template: Floats
    colour: Floats

    def merged(self, colour_weight: float) -> Floats:
        return (1 - colour_weight) * self.template + colour_weight * self.colour

    @property
    def quality(self) -> Quality:
        """The template's APCE, and a peak that counts colour, which a change of pose spares."""
        return Quality.of(float(self.merged(_USUAL_COLOUR_WEIGHT).max()), self.template)


class ComplementaryLearners(Stateful):
    def __init__(self, parameters: LearnerParameters, frame: Frame, box: Box) -> None:
        self._parameters = parameters
        mean_side = (box.width + box.height) / 2
        padding = parameters.padding * mean_side
        self._window = Window(box, box.width + padding, box.height + padding, parameters.cells)
        label = self._window.label(_LABEL_SPREAD)
        self._template = LinearFilter(self._shape(frame, box), label, _REGULARISATION)
        self._scale = ScaleFilter(frame, box)

        (rows, columns), (height, width) = self._window.shape, self._window.target_cells
        down, across = _coverage(rows, height), _coverage(columns, width)
        self._mean_down = down / float(down[rows // 2].sum())
        self._mean_across = across / float(across[columns // 2].sum())
        self._background = 1 - np.outer(down[rows // 2], across[columns // 2])
        core = [max(1 - _RIM * mean_side / side, 0.5) for side in (box.height, box.width)]
        self._object = np.outer(
            _coverage(rows, core[0] * height)[rows // 2],
            _coverage(columns, core[1] * width)[columns // 2],
        )
        self._colours = ColourModel(_COLOUR_BITS)
        self._colours.learn(self._bins(frame, box), self._object, self._background, 1.0)

    def respond(self, frame: Frame, box: Box) -> Responses:
        template = spatial(self._template.respond(self._shape(frame, box)), self._window.shape)
        scores = self._colours.score(self._bins(frame, box), _COLOUR_REGULARISATION)
        # The mean over the box at every shift is a product with one matrix for each axis.
        colour = product(product(self._mean_down, scores), self._mean_across.T)
        return Responses(box, template, colour)

    def locate(self, responses: Responses, colour_weight: float) -> Box:
        return self._window.moved(responses.box, find_peak(responses.merged(colour_weight)))

    def colour_score(self, frame: Frame, box: Box) -> float:
        """The mean colour score of the box without its rim."""
        scores = self._colours.score(self._bins(frame, box), _COLOUR_REGULARISATION)
        return float(np.vdot(scores, self._object) / self._object.sum())

    def resize_and_learn(self, frame: Frame, box: Box, pace: float = 1.0) -> Box:
        """`pace` scales the rates of the template and the colours."""
        rates = self._parameters
        box = box.grown(self._scale.follow(frame, box, rates.scale_rate))
        self._template.learn(self._shape(frame, box), pace * rates.template_rate)
        bins = self._bins(frame, box)
        self._colours.learn(bins, self._object, self._background, pace * rates.colour_rate)
        return box

    def _shape(self, frame: Frame, box: Box) -> Spectrum:
        """HOG's 27 directions and the cells' brightness."""
        grey = self._window.patch(frame, box, _HOG_CELL, grey=True)
        features = hog(grey, _HOG_CELL)[..., :28]
        brightness = cv2.resize(grey, self._window.shape[::-1], interpolation=cv2.INTER_AREA)
        features[..., 27] = brightness / np.float32(255) - np.float32(0.5)
        return self._window.transform(features)

    def _bins(self, frame: Frame, box: Box) -> Bins:
        return self._colours.bins(self._window.patch(frame, box, _COLOUR_CELL))


def _coverage(cells: int, length: float) -> Floats:
    """Along one axis, how much of each pixel a box of `length` cells covers at each shift."""
    centres = _COLOUR_CELL * np.arange(cells)[:, np.newaxis]
    distances = np.abs(np.arange(_COLOUR_CELL * cells) + 0.5 - centres)
    half = max(_COLOUR_CELL * length / 2, 0.5)
    return np.asarray(np.clip(half + 0.5 - distances, 0, 1), np.float32)
