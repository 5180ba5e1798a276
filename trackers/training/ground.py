"""The scenery that cut-out objects move against, with the clutter that stands before them."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles, Pixels
from keepsight_trackers.parts.network.layout import CROP
from training.look_alikes import coloured_like
from training.sources import Source

_SIDE = 3 * CROP // 2
_PICTURE_SHARES = 0.3, 1.65
"""How much of a picture a ground shows. Were it always enlarged, sharpness would mark objects."""
_TEXT_SHARE, _BRANCHES_SHARE = 0.2, 0.3
_CLUTTER_SPREAD = 16


class Ground(NamedTuple):
    picture: Pixels
    clutter: Pixels | None = None
    """A mask of the poles, branches or text that stay in front of whatever moves."""

    @classmethod
    def of(cls, source: Source, random: Generator) -> Ground:
        size = np.array(source.picture.shape[1::-1])
        side = size.min() * np.exp(random.uniform(*np.log(_PICTURE_SHARES)))
        corner = random.random(2) * (size - side)
        to_ground = np.column_stack([np.eye(2), -corner]) * _SIDE / side
        return cls(_mirrored(source.picture, to_ground, _SIDE))

    def camouflaging(self, model: Source, random: Generator) -> Ground:
        """The ground in an object's colours."""
        whole = Source(self.picture, Box(0, 0, _SIDE, _SIDE))
        return self._replace(picture=coloured_like(whole, model, random).picture)

    def cluttered(self, random: Generator) -> Ground:
        mask, kind = np.zeros((_SIDE, _SIDE), np.uint8), random.random()
        middle = random.normal(_SIDE / 2, _CLUTTER_SPREAD, 2)
        if kind < _TEXT_SHARE:
            text = "".join(random.choice(list("0123456789:- CAM"), 24))
            place, scale = (0, int(middle[1])), random.uniform(0.4, 1.1)
            cv2.putText(mask, text, place, 0, scale, (255,), int(random.integers(1, 3)))
        else:
            branches = kind < _TEXT_SHARE + _BRANCHES_SHARE
            for _ in range(random.integers(6, 20) if branches else random.integers(1, 3)):
                angle = random.normal(0, 1.0 if branches else 0.25)
                reach = np.array([np.sin(angle), np.cos(angle)]) * (14 if branches else CROP)
                centre = middle + random.normal(0, _CLUTTER_SPREAD, 2)
                start, end = ((centre + sign * reach).astype(int).tolist() for sign in (-1, 1))
                cv2.line(mask, start, end, (255,), int(random.integers(1, 4 if branches else 9)))
        paint = random.uniform(-40, 295) + random.normal(0, 15, 3)
        picture = self.picture.copy()
        picture[mask > 0] = (0.3 * picture[mask > 0] + 0.7 * paint).clip(0, 255)
        return Ground(picture, mask)

    def window(self, place: Doubles, zoom: Doubles) -> Ground:
        """A crop that has the ground's middle at `place`, enlarged by `zoom` along each axis."""
        to_crop = np.column_stack([np.diag(zoom), place - zoom * _SIDE / 2])
        clutter = None if self.clutter is None else _mirrored(self.clutter, to_crop, CROP)
        return Ground(_mirrored(self.picture, to_crop, CROP), clutter)

    def piece(self, random: Generator) -> Pixels:
        top, left = random.integers(_SIDE - CROP, size=2)
        return self.picture[top : top + CROP, left : left + CROP]


def _mirrored(picture: Pixels, affine: Doubles, side: int) -> Pixels:
    """A square warp of the picture, which goes on beyond its edges as in a mirror."""
    warped = cv2.warpAffine(picture, affine, (side, side), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(warped, np.uint8)
