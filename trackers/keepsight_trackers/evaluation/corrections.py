"""A detector simulated from the labels, to measure what its corrections are worth."""

import math
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keepsight_trackers import Box

from .labels import VISIBLE_FROM, Truth

_ROUNDING = 1e-6


class Correction(NamedTuple):
    box: Box
    drawn_at: float


@dataclass(frozen=True)
class SimulatedDetector:
    """Sees every visible target, late, and with normal noise on each of a box's four numbers."""

    per_second: float = 5.0
    delay_seconds: float = 0.15
    noise_pixels: float = 3.0
    seed: int = 0

    def corrections(self, clip_name: str, truth: Truth, fps: float) -> dict[int, Correction]:
        """The corrections for one target, by the frame with which each arrives."""
        identity = zlib.crc32(f"{clip_name}/{truth.id}".encode(errors="replace"))
        random = np.random.default_rng([self.seed, identity])
        boxes = truth.boxes + random.normal(0, self.noise_pixels, truth.boxes.shape)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], truth.boxes[:, 2:] / 2)
        ticks = np.floor(np.arange(len(truth)) * self.per_second / fps + _ROUNDING)
        detected = (np.diff(ticks, prepend=0) > 0) & (truth.visibility >= VISIBLE_FROM)
        delay = math.ceil(self.delay_seconds * fps - _ROUNDING)
        return {
            truth.start + row + delay: Correction(
                Box(*boxes[row].tolist()), (truth.start + row) / fps
            )
            for row in np.flatnonzero(detected).tolist()
        }
