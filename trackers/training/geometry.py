"""Random poses, boxes and warps that turn one labelled picture into many."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles, Floats, Pixels
from keepsight_trackers.parts.network.layout import CROP, crop_region

_PIXEL_CENTRES = np.arange(CROP) + 0.5
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
# An object without a mask is taken to fill a rectangle with round corners.
_ROUNDED = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.7
_LONGEST_SHIFT = 0.36
_WAVE_NUMBERS = 0.04, 0.16


@dataclass(frozen=True)
class Jitter:
    """How far the box that a crop is cut around is off: standard deviations."""

    shift: float
    """In sides of the crop."""
    scale: float
    aspect: float

    def applied(self, box: Box, random: Generator) -> Box:
        scale, aspect = np.exp(random.normal(0, (self.scale, self.aspect)).clip(-0.6, 0.6))
        guess = box.grown(scale * aspect, scale / aspect)
        shift = random.normal(0, self.shift, 2).clip(-_LONGEST_SHIFT, _LONGEST_SHIFT)
        return guess.shifted(*shift * crop_region(guess)[2:])


def pose(random: Generator, angle: float, stretch: float, mirrored: bool) -> Doubles:
    """A turn by `angle`, after a random stretch and shear of about the size `stretch`."""
    wide, shear = np.exp(random.normal(0, stretch)), random.normal(0, stretch / 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.asarray(turn @ np.array([[-wide if mirrored else wide, shear], [0, 1 / wide]]))


def outline(box: Box) -> Doubles:
    return np.asarray(box.centre + _ROUNDED * (box.width / 2, box.height / 2))


def bounds(points: Doubles) -> Box:
    low, high = points.min(0), points.max(0)
    return Box(*low.tolist(), *np.maximum(high - low, 1).tolist())


class Warp:
    """Maps a source picture into a crop: a pose, then a region, then a smooth bend."""

    def __init__(self, posed: Doubles, region: Box, bend: float, random: Generator) -> None:
        zoom = CROP / np.array(region[2:])
        self._linear, self._offset = zoom[:, None] * posed, -zoom * region[:2]
        # One sine wave for each pair of a direction that moves and a direction it varies along.
        self._numbers = random.uniform(*_WAVE_NUMBERS, (2, 2))
        self._phases = random.uniform(0, 2 * np.pi, (2, 2))
        self._heights = random.normal(0, bend, (2, 2)).clip(-0.3, 0.3) / self._numbers
        self._maps = self._source_maps()

    def points(self, points: Doubles) -> Doubles:
        unbent = bent = points @ self._linear.T + self._offset
        for _ in range(3):
            waves = np.sin(bent[:, None] * self._numbers + self._phases)
            bent = unbent - (self._heights * waves).sum(2)
        return np.asarray(bent)

    def picture(self, picture: Pixels, onto: Pixels | None = None) -> Pixels:
        """Beyond the source's edge lies `onto`, or else black."""
        if onto is None:
            return np.asarray(cv2.remap(picture, *self._maps, cv2.INTER_LINEAR))
        border = cv2.BORDER_TRANSPARENT
        return np.asarray(cv2.remap(picture, *self._maps, cv2.INTER_LINEAR, onto.copy(), border))

    def _source_maps(self) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(self._linear)
        waves = np.sin(self._numbers[..., None] * _PIXEL_CENTRES + self._phases[..., None])
        unbent = self._heights[..., None] * waves + np.eye(2)[..., None] * _PIXEL_CENTRES
        along_x = (inverse @ (unbent[:, 0] - self._offset[:, None]) - 0.5).astype(np.float32)
        along_y = (inverse @ unbent[:, 1]).astype(np.float32)
        return along_x[0] + along_y[0, :, None], along_x[1] + along_y[1, :, None]
