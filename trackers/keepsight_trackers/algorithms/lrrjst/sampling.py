"""Cuts the candidates of particles out of a frame."""

import math

import cv2
import numpy as np

from keepsight_trackers.algorithms.lrrjst.particles import Pose
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.features.hog import HOG_CHANNELS, hog
from keepsight_trackers.parts.jit import kernel

GRID = 4
"""A template is GRID x GRID patches."""
PATCHES = GRID * GRID
GREY_SIDE = 16
"""The side of the grey picture that LBP reads."""

_PATCH_SIDE = 3
_POINTS = GRID * _PATCH_SIDE
_CHANNELS = 8
# A template is this many sides of the box, so that it holds the target's outline.
_CONTEXT = 1.15
# It spans this many cells of the channels, and a cell this many pixels.
_CELLS, _CELL = 14, 3
_WIDEST_MARGIN = 32
# Added to a patch's energy, so that noise on a flat one is not blown up to unit length.
_FLAT = np.float32(0.5)
_STRENGTH_GAIN, _BRIGHTNESS_GAIN, _QUIET_CONTRAST = 0.6, 0.6, 4
_LOCAL_MEAN_SHARE, _LOCAL_MEAN_CELLS = np.float32(0.9), (13, 13)
_BGR_TO_OPPONENTS = np.array([[0, 0.5], [-0.7, -0.25], [0.7, -0.25]], np.float32) / 16


def _harmonics() -> Floats:
    """Takes HOG's 18 directions to five channels: strength, and two circular harmonics."""
    angles = np.arange(18) * (2 * np.pi / 18)
    mix = np.zeros((HOG_CHANNELS, _CHANNELS), np.float32)
    mix[:18, 0] = _STRENGTH_GAIN
    mix[:18, 1:5] = np.column_stack([wave(k * angles) for k in (1, 2) for wave in (np.cos, np.sin)])
    return mix


_HARMONICS = _harmonics()


def cut(frame: Frame, pose: Pose, size: tuple[int, int], inner: int, *, grey: bool) -> Pixels:
    """A picture of `size`, in the middle of which the pose's template is `inner` pixels square."""
    linear = pose.axes() * pose.box[2:] * (_CONTEXT / inner)
    corner = pose.box.centre - linear @ size / 2
    return frame.warp(np.column_stack([linear, corner]).ravel().tolist(), size, grey=grey)


class Neighbourhood:
    """The picture within `reach` sides of a pose, read once for all the particles of a frame."""

    def __init__(self, frame: Frame, pose: Pose, reach: float) -> None:
        box = pose.box
        self._cells_per_side = [_CELLS / _CONTEXT * box.side / length for length in box[2:]]
        columns, rows = (
            _CELLS + 2 * min(math.ceil(reach * cells) + 1, _WIDEST_MARGIN)
            for cells in self._cells_per_side
        )
        grey = cut(frame, pose, (_CELL * columns, _CELL * rows), _CELL * _CELLS, grey=True)
        self._grey = cv2.blur(grey, (_CELL, _CELL)).astype(np.float32)
        brightness = self._grey[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL]
        y, x = (max(length // 2 - _POINTS, 0) for length in (rows, columns))
        contrast = brightness[y : rows - y, x : columns - x].std() + _QUIET_CONTRAST
        channels = hog(grey, _CELL) @ _HARMONICS
        channels[..., 5] = (brightness - brightness.mean()) * (_BRIGHTNESS_GAIN / contrast)
        channels[..., 6:] = (
            cut(frame, pose, (columns, rows), _CELLS, grey=False) @ _BGR_TO_OPPONENTS
        )
        # Without their local mean, patches match on detail and not on any blob of the same shade.
        self._channels = channels - _LOCAL_MEAN_SHARE * cv2.blur(channels, _LOCAL_MEAN_CELLS)

    def patches(self, particles: Floats) -> Floats:
        """Vectors of nearly unit length, as (patch, particle, value)."""
        patches = np.empty((PATCHES, len(particles), _PATCH_SIDE**2 * _CHANNELS), np.float32)
        _cut_patches(self._channels, self._maps(particles, _POINTS), patches)
        return patches

    def greys(self, particles: Floats) -> Floats:
        """Grey pictures, as (particle, row, column)."""
        greys = np.empty((len(particles), GREY_SIDE, GREY_SIDE), np.float32)
        _cut_greys(self._grey, _CELL * self._maps(particles, GREY_SIDE), greys)
        return greys

    def _maps(self, particles: Floats, points: int) -> Floats:
        maps = np.empty_like(particles)
        across, down = self._cells_per_side
        _fill_maps(particles, across, down, _CELLS / points, maps)
        return maps


@kernel("void(f4[:,::1], f4, f4, f4, f4[:,::1])")
def _fill_maps(particles: Floats, across: float, down: float, pitch: float, maps: Floats) -> None:
    """Each particle's affine map from the points of a grid to cells, both from their middles."""
    for n in range(len(particles)):
        width = pitch * np.exp(particles[n, 2] + particles[n, 4])
        height = pitch * np.exp(particles[n, 2] - particles[n, 4])
        cos, sin, skew = np.cos(particles[n, 3]), np.sin(particles[n, 3]), particles[n, 5]
        maps[n, 0], maps[n, 1] = cos * width, (cos * skew - sin) * height * across / down
        maps[n, 3], maps[n, 4] = sin * width * down / across, (sin * skew + cos) * height
        maps[n, 2], maps[n, 5] = particles[n, 0] * across, particles[n, 1] * down


@kernel("Tuple((u8, u8, f4))(f4, i8)")
def _straddle(offset: float, length: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The indices on each side of an offset from an axis's middle, and the second one's share."""
    last = np.float32(length - 1)
    place = min(max(offset + last * np.float32(0.5), np.float32(0)), last - np.float32(1e-3))
    index = np.uint32(place)
    return np.uint64(index), np.uint64(index + np.uint32(1)), place - np.float32(index)


@kernel("void(f4[:,:,::1], f4[:,::1], f4[:,:,::1])")
def _cut_patches(channels: Floats, maps: Floats, patches: Floats) -> None:
    rows, columns, _ = channels.shape
    for n in range(len(maps)):
        a, b, c, d, e, f = maps[n, 0], maps[n, 1], maps[n, 2], maps[n, 3], maps[n, 4], maps[n, 5]
        for k in range(PATCHES):
            for point in range(_PATCH_SIDE**2):
                u = np.float32(k % GRID * _PATCH_SIDE + point % _PATCH_SIDE - (_POINTS - 1) / 2)
                v = np.float32(k // GRID * _PATCH_SIDE + point // _PATCH_SIDE - (_POINTS - 1) / 2)
                left, right, across = _straddle(a * u + b * v + c, columns)
                top, bottom, down = _straddle(d * u + e * v + f, rows)
                for i in range(_CHANNELS):
                    upper, lower = channels[top, left, i], channels[bottom, left, i]
                    upper += across * (channels[top, right, i] - upper)
                    lower += across * (channels[bottom, right, i] - lower)
                    patches[k, n, point * _CHANNELS + i] = upper + down * (lower - upper)
            energy = _FLAT
            for i in range(patches.shape[2]):
                energy += patches[k, n, i] ** 2
            gain = np.float32(1) / np.sqrt(energy)
            for i in range(patches.shape[2]):
                patches[k, n, i] *= gain


@kernel("void(f4[:,::1], f4[:,::1], f4[:,:,::1])")
def _cut_greys(grey: Floats, maps: Floats, greys: Floats) -> None:
    rows, columns = grey.shape
    for n in range(len(maps)):
        for i in range(GREY_SIDE):
            for j in range(GREY_SIDE):
                u, v = np.float32(j - (GREY_SIDE - 1) / 2), np.float32(i - (GREY_SIDE - 1) / 2)
                left, right, across = _straddle(
                    maps[n, 0] * u + maps[n, 1] * v + maps[n, 2], columns
                )
                top, bottom, down = _straddle(maps[n, 3] * u + maps[n, 4] * v + maps[n, 5], rows)
                upper = grey[top, left] + across * (grey[top, right] - grey[top, left])
                lower = grey[bottom, left] + across * (grey[bottom, right] - grey[bottom, left])
                greys[n, i, j] = upper + down * (lower - upper)
