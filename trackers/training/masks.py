"""Cuts out objects that have only a box, so that they too can move against other scenery."""

import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Pixels

_BOX_SIDE, _MARGIN, _CORE_RADIUS = 48, 8, 15
_ITERATIONS = 1
_NO_RECTANGLE = 0, 0, 0, 0
_LEAST_FILL, _LEAST_SPAN = 0.45, 0.85


def guessed_mask(picture: Pixels, box: Box) -> NDArray[np.bool_] | None:
    """GrabCut's mask of the object, or None if that does not fill the box as an object would."""
    region = box.grown(1 + 2 * _MARGIN / _BOX_SIDE)
    side = _BOX_SIDE + 2 * _MARGIN
    patch = Frame.from_array(picture).patch(region, (side, side))
    classes, (scenery, own) = np.zeros((side, side), np.uint8), np.zeros((2, 1, 65))
    classes[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = cv2.GC_PR_FGD
    cv2.circle(classes, (side // 2, side // 2), _CORE_RADIUS, (cv2.GC_FGD,), -1)
    cv2.setRNGSeed(0)
    cv2.grabCut(patch, classes, _NO_RECTANGLE, scenery, own, _ITERATIONS, cv2.GC_INIT_WITH_MASK)
    found = np.isin(classes, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8) * np.uint8(255)
    span = min(cv2.boundingRect(found)[2:]) / _BOX_SIDE
    if np.count_nonzero(found) < _LEAST_FILL * _BOX_SIDE**2 or span < _LEAST_SPAN:
        return None
    to_picture = np.array([[region.width / side, 0, region.x], [0, region.height / side, region.y]])
    to_picture[:, 2] += (to_picture.diagonal() - 1) / 2
    return np.asarray(cv2.warpAffine(found, to_picture, picture.shape[1::-1])) > 127
