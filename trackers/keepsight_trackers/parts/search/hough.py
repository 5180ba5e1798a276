"""The generalised Hough transform over an object's centre, orientation and size (Lowe, 2004)."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.parts.arrays import Floats

_TURN_BINS = 12
_BINS = np.array([1 << 12, 1 << 12, _TURN_BINS, 1 << 6])
_NEIGHBOURS = np.array(list(itertools.product((0, 1), repeat=4)))


def implied_poses(model: Floats, scene: Floats) -> Floats:
    """Where each match puts the object: rows of centre x, centre y, turn and zoom.

    Points are rows of x, y, angle in radians and size. The model's are relative to its centre.
    """
    turn, zoom = scene[:, 2] - model[:, 2], scene[:, 3] / model[:, 3]
    cos, sin = zoom * np.cos(turn), zoom * np.sin(turn)
    x = scene[:, 0] - (cos * model[:, 0] - sin * model[:, 1])
    y = scene[:, 1] - (sin * model[:, 0] + cos * model[:, 1])
    return np.column_stack([x, y, turn, zoom])


def vote(poses: Floats, cell: float) -> NDArray[np.intp]:
    """The rows of one or more `poses` that fall in the fullest bin.

    A bin spans `cell` pixels, 30 degrees and a doubling of size. Each pose votes for its two
    nearest bins along each axis, so that a border between bins cannot split a cluster.
    """
    places = np.column_stack(
        [poses[:, :2] / cell, poses[:, 2] * (_TURN_BINS / math.tau), np.log2(poses[:, 3])]
    )
    corners = np.floor(places).astype(np.intp)[:, np.newaxis] + _NEIGHBOURS
    bins = np.ravel_multi_index(tuple(corners.transpose(2, 0, 1)), _BINS, mode="wrap")
    used, votes = np.unique(bins, return_counts=True)
    return np.flatnonzero((bins == used[votes.argmax()]).any(axis=1))
