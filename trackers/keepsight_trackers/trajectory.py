"""Where a target has been, and so where it is going."""

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.camera import Camera
from keepsight_trackers.parts.kalman import ConstantVelocity
from keepsight_trackers.snapshot import Stateful

_REMEMBERED_FRAMES = 256
_LONGEST_STEP = 1.0
# In sides of the box: the noise of a measured centre, and of the velocity over a second.
_JITTER = 0.08
_AGILITY = 0.7
_AGILITY_FIXED_CAMERA = 0.25


class Trajectory(Stateful):
    def __init__(self, box: Box, time: float) -> None:
        self.box = box
        self._motion = ConstantVelocity(box.centre, _JITTER * box.side, 3 * box.side)
        self._reported = np.tile([time, *box], (_REMEMBERED_FRAMES, 1))
        self._count = 0
        self._coasted = False

    def predict(self, camera: Camera, elapsed: float) -> Box:
        """The latest box, carried by the camera and by `elapsed` seconds of its own motion."""
        elapsed = min(elapsed, _LONGEST_STEP)
        carried = camera.carry(self.box)
        (x, y), (old_x, old_y) = carried.centre, self.box.centre
        self._motion.shift(x - old_x, y - old_y)
        agility = _AGILITY_FIXED_CAMERA if camera.still else _AGILITY
        self._motion.predict(elapsed, agility * self.box.side)
        vx, vy = self._motion.velocity
        return carried.shifted(vx * elapsed, vy * elapsed)

    def measure(self, box: Box, confidence: float, time: float) -> None:
        if self._coasted and box.distance(box.centred_on(self._motion.position)) > box.side:
            # Found far from where it was expected: the jump says nothing about its velocity.
            self._motion = ConstantVelocity(box.centre, _JITTER * box.side, 3 * box.side)
        self._motion.measure(box.centre, _JITTER * box.side / max(confidence, 0.1) ** 2)
        self.assume(box, time)
        self._coasted = False

    def assume(self, box: Box, time: float) -> None:
        """Moves on to a box that is no measurement."""
        self.box, self._coasted = box, True
        self._count += 1
        self._reported[self._count % _REMEMBERED_FRAMES] = (time, *box)

    def box_at(self, time: float) -> Box:
        """The box of the remembered frame nearest to `time`."""
        return Box(*self._reported[np.abs(self._reported[:, 0] - time).argmin(), 1:].tolist())

    def correct(self, box: Box, at: float | None) -> Box:
        """Takes in a box drawn on the frame at time `at`, and returns where that puts it now."""
        then = self.box if at is None else self.box_at(at)
        # If the track has jumped to the target since, the offset would push it off again.
        jumped_onto_it = at is not None and then.iou(box) < 0.2 < self.box.iou(box)
        if jumped_onto_it:
            return self.box
        (x, y), (old_x, old_y) = box.centre, then.centre
        moved = self.box.shifted(x - old_x, y - old_y)
        moved = moved.grown(box.width / then.width, box.height / then.height)
        # Corrections still on their way must not apply this offset a second time.
        self._reported[:, 1:3] += np.subtract(moved[:2], self.box[:2])
        self._reported[:, 3:] *= np.divide(moved[2:], self.box[2:])
        self._motion.shift(x - old_x, y - old_y)
        self.box = box if at is None else moved
        return self.box
