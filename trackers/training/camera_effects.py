"""What cameras do to a picture: light, colour, resolution, blur, compression and foreground."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from keepsight_trackers.frame import BGR_TO_GREY
from keepsight_trackers.parts.arrays import Doubles, Floats, Pixels
from keepsight_trackers.parts.network.layout import CROP, FOREGROUND_CELLS

_LEVELS = np.linspace(0, 1, 256)[:, None]
_LONGEST_STREAK = 11
_RAMP = np.linspace(-1, 1, CROP, dtype=np.float32)


@dataclass(frozen=True)
class Look:
    """What all views of one imagined camera share."""

    colour_mix: Doubles
    resolution: int
    """The crop's true detail, in pixels a side."""
    jpeg_quality: int | None

    @classmethod
    def drawn(cls, random: Generator, from_still: bool) -> Look:
        # Other colours make other identities, of which the clips alone have too few.
        mix = np.eye(3)[random.permutation(3)] if random.random() < 0.35 else np.eye(3)
        saturation = 0.0 if random.random() < 0.08 else random.uniform(0.5, 1.25)
        mix = saturation * mix + (1 - saturation) * BGR_TO_GREY
        contrast = random.uniform(0.5, 1) if random.random() < 0.4 else 1.0
        gain = np.exp(random.normal(0, 0.2) + random.normal(0, 0.04, (3, 1)))
        haze = np.full((3, 1), (1 - contrast) * random.uniform(20, 160))
        coarse = random.random() < (0.42 if from_still else 0.25)
        return cls(
            np.hstack([gain * contrast * mix, haze]),
            int(CROP * np.exp(random.uniform(-1.7, 0))) if coarse else CROP,
            int(random.integers(25, 85)) if from_still and random.random() < 0.4 else None,
        )


def filmed(picture: Pixels, look: Look, change: float, random: Generator) -> Pixels:
    """The crop as that camera gives it. `change` is how far the light may be from the usual."""
    image: cv2.typing.MatLike = picture
    if random.random() < 0.3 * change:
        across, down = random.normal(0, 0.25, 2).astype(np.float32)
        shade = np.exp(across * _RAMP + down * _RAMP[:, None])
        image = cv2.multiply(image, cv2.merge([shade] * 3), dtype=cv2.CV_8U)
    if random.random() < 0.12:
        image = cv2.filter2D(image, -1, streak_kernel(random))
    side = min(int(look.resolution * np.exp(random.normal(0, 0.25 * change))), CROP)
    if side < CROP:
        image = cv2.resize(cv2.blur(image, (3, 3)) if side < CROP / 2 else image, (side, side))
    gain = np.exp(change * (random.normal(0, 0.22) + random.normal(0, 0.04, 3)))
    curve = 255 * gain * _LEVELS ** np.exp(random.normal(0, 0.18 * change))
    image = cv2.LUT(image, curve.clip(0, 255).astype(np.uint8)[:, None])
    image = cv2.transform(image, look.colour_mix)
    if random.random() < 0.015 * change:  # The camera has switched to infrared.
        image = cv2.transform(image, np.tile(random.dirichlet((1, 2, 3)), (3, 1)))
    if look.jpeg_quality:
        _, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, look.jpeg_quality])
        image = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return np.asarray(cv2.resize(image, (CROP, CROP)) if side < CROP else image, np.uint8)


def streak_kernel(random: Generator) -> Floats:
    """The blur of a quick move in any direction."""
    reach, angle = int(random.integers(1, _LONGEST_STREAK // 2 + 1)), random.uniform(0, np.pi)
    dx, dy = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    kernel = np.zeros((2 * abs(dy) + 1, 2 * abs(dx) + 1), np.float32)
    cv2.line(kernel, (abs(dx) - dx, abs(dy) - dy), (abs(dx) + dx, abs(dy) + dy), (1,))
    return np.asarray(kernel / kernel.sum(), np.float32)


def measured_foreground(movers: Pixels, random: Generator) -> Pixels:
    """A true mask of what moves, spoilt as background subtraction would: holes, shadows, noise."""
    side = int(random.integers(12, 48))
    mask = cv2.resize(movers, (side, side)).astype(np.float32)
    if random.random() < 0.4:
        shadow = np.roll(mask, random.normal(0, 0.06 * side, 2).astype(int), (0, 1))
        mask = np.maximum(mask, shadow * random.random())
    patches = cv2.resize(random.random((9, 9), np.float32), (side, side))
    mask = mask * ((patches - random.uniform(-0.3, 0.45)) * 5).clip(0, 1)
    speckle = random.random((side, side), np.float32) - random.uniform(0.93, 1.03)
    mask = np.maximum(mask, speckle * 4000).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.resize(mask, (FOREGROUND_CELLS, FOREGROUND_CELLS)), np.uint8)
