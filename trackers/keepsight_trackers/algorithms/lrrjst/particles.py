"""The particle filter's states and motion.

A particle is a row (x, y, scale, rotation, aspect, skew), relative to a pose: the shift is in
sides of its box, scale and aspect are logarithms, and rotation and skew are in radians.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles, Floats
from keepsight_trackers.parts.search.spiral import spiral

_STRETCH_POWER = 0.25


class Pose(NamedTuple):
    """A box, sheared and then turned about its centre."""

    box: Box
    rotation: float = 0.0
    skew: float = 0.0

    def axes(self) -> Doubles:
        """Takes an offset from the centre of the upright box into the frame."""
        cos, sin = math.cos(self.rotation), math.sin(self.rotation)
        return np.array([[cos, cos * self.skew - sin], [sin, sin * self.skew + cos]])

    def moved(self, particle: Floats) -> Pose:
        x, y, scale, rotation, aspect, skew = particle.tolist()
        box = self.box.shifted(*self.axes() @ (x, y) * self.box.side)
        box = box.grown(math.exp(scale + aspect), math.exp(scale - aspect))
        return Pose(box, self.rotation + rotation, self.skew + skew)


def origin(count: int = 1) -> Floats:
    """Particles that lie on the pose itself."""
    return np.zeros((count, 6), np.float32)


def resampled(
    particles: Floats, weights: Floats, count: int, random: np.random.Generator
) -> Floats:
    """Systematic resampling: each particle is copied in proportion to its weight."""
    ends = np.cumsum(weights)
    marks = (random.random() + np.arange(count)) * (ends[-1] / count)
    copies: Floats = particles[np.searchsorted(ends[:-1], marks, side="right")]
    return copies


def fanned(count: int, reach: float, box: Box, random: np.random.Generator) -> Floats:
    """Shifts that fill a disc evenly."""
    shifts = origin(count)
    shifts[:, :2] = reach * spiral(count, random.uniform(0, 2 * np.pi))
    return shifts * _stretch(box)


def diffused(
    particles: Floats, spread: Sequence[float], box: Box, random: np.random.Generator
) -> Floats:
    """One step of Gaussian motion with these six deviations."""
    deviations = np.array(spread, np.float32) * _stretch(box)
    return particles + deviations * random.standard_normal(particles.shape, np.float32)


def _stretch(box: Box) -> Floats:
    """Steps are longer along a long box than across it."""
    factor = (box.width / box.height) ** _STRETCH_POWER
    return np.array([factor, 1 / factor, 1, 1, 1, 1], np.float32)
