"""The empty scene of a camera that stands still, and what stands out from it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats, Pixels
from keepsight_trackers.parts.jit import kernel
from keepsight_trackers.runtime.snapshot import Stateful

Flags = NDArray[np.bool_]

_NOISE, _RAMP = np.float32(18), np.float32(36)
_FIRST_SUPPORT, _PATIENCE = np.float32(0.05), np.float32(4.0)
# What has never changed under a target may be the scene, or the target standing still.
MAYBE_FOREGROUND = np.uint8(36)


class Background(Stateful):
    def __init__(self, picture: Pixels) -> None:
        shape = picture.shape[:2]
        self.foreground = np.zeros(shape, np.uint8)
        """From 0, where the picture is the empty scene, to 255."""
        self._scene = picture.copy()
        self._support = np.full(shape, _FIRST_SUPPORT, np.float32)
        self._suspect = np.ones(shape, np.bool_)

    def observe(self, picture: Pixels, targets: Sequence[Box], elapsed: float) -> None:
        """Keeps the known scene under the targets as it is: they may stand still for long."""
        covered = np.zeros(self._support.shape, np.bool_)
        for box in targets:
            covered[_pixels_of(box)] = True
        _compare_and_learn(
            picture.ravel(),
            covered.ravel(),
            elapsed,
            self._scene.ravel(),
            self._support.ravel(),
            self._suspect.ravel(),
            self.foreground.ravel(),
        )

    def mark_target(self, box: Box) -> None:
        """What passes for background in `box` may be a target that stands still."""
        region = _pixels_of(box)
        self._suspect[region] |= self.foreground[region] < MAYBE_FOREGROUND


def _pixels_of(box: Box) -> tuple[slice, slice]:
    rows = slice(max(int(box.y), 0), max(int(box.y + box.height) + 1, 0))
    return rows, slice(max(int(box.x), 0), max(int(box.x + box.width) + 1, 0))


@kernel("void(u1[::1], b1[::1], f4, u1[::1], f4[::1], b1[::1], u1[::1])")
def _compare_and_learn(
    picture: Pixels,
    covered: Flags,
    elapsed: float,
    scene: Pixels,
    support: Floats,
    suspect: Flags,
    foreground: Pixels,
) -> None:
    """A majority vote in time: a colour is the scene's until it has been absent for longer."""
    one = np.float32(1)
    for i in range(len(covered)):
        j = np.uint64(3 * i)
        blue, green, red = j, j + np.uint64(1), j + np.uint64(2)
        distance = np.float32(
            abs(np.int32(picture[blue]) - np.int32(scene[blue]))
            + abs(np.int32(picture[green]) - np.int32(scene[green]))
            + abs(np.int32(picture[red]) - np.int32(scene[red]))
        )
        change = min(max((distance - _NOISE) * (one / _RAMP), np.float32(0)), one)
        foreground[i] = max(np.uint8(np.float32(255) * change), MAYBE_FOREGROUND * suspect[i])
        if covered[i] and not suspect[i]:
            continue
        voted = support[i] + elapsed * (one - change - change)
        if voted <= 0:
            voted, suspect[i] = elapsed, covered[i]
            scene[blue], scene[green], scene[red] = picture[blue], picture[green], picture[red]
        elif change < one and distance > _NOISE / 2:
            for c in (blue, green, red):
                scene[c] += np.int32(picture[c] > scene[c]) - np.int32(picture[c] < scene[c])
        suspect[i] &= covered[i]
        support[i] = min(voted, _PATIENCE)
