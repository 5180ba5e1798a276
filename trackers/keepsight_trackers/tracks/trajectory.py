"""Where a target has been, and so where it is going."""

import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.parts.filters.kalman import ConstantVelocity
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera

_REMEMBERED_FRAMES = 320
_LONGEST_STEP = 1.0
_SAME_MOMENT = 1e-3
_LEAST_CONFIDENCE = 0.1
# In sides of the box: the noise of a measured centre, of the first velocity, and of the velocity
# over a second.
_JITTER = 0.08
_FIRST_SPEED = 3.0
_AGILITY = 0.7
_AGILITY_FIXED_CAMERA = 0.25


class Trajectory(Stateful):
    def __init__(self, box: Box, time: float, velocity: tuple[float, float] = (0.0, 0.0)) -> None:
        self.box = box
        self._motion = _at_rest(box)
        self._motion.velocity = velocity
        self._reported = np.tile([time, *box, time], (_REMEMBERED_FRAMES, 1))
        """Each frame's time and box, and the time when the target had last been seen."""
        self._seen_at = time
        self._count = 0
        self.coasted = False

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
        if self.coasted and box.distance(box.centred_on(self._motion.position)) > box.side:
            # Found far from where it was expected: the jump says nothing about its velocity.
            self._motion = _at_rest(box)
        noise = _JITTER * box.side / max(confidence, _LEAST_CONFIDENCE) ** 2
        self._motion.measure(box.centre, noise)
        self.assume(box, time)
        self.coasted = False

    def assume(self, box: Box, time: float) -> None:
        """Moves on to a box that is no measurement."""
        self.box, self.coasted = box, True
        self._count += 1
        self._reported[self._count % _REMEMBERED_FRAMES] = (time, *box, self._seen_at)

    def note_seen(self, time: float) -> None:
        """Called when the latest box counts as a sighting."""
        self._seen_at = self._reported[self._count % _REMEMBERED_FRAMES, -1] = time

    def box_at(self, time: float) -> Box | None:
        """The box of the frame nearest to `time`, or None if that is older than all remembered."""
        times = self._reported[:, 0]
        if time < times.min() - _SAME_MOMENT:
            return None
        return Box(*self._reported[np.abs(times - time).argmin(), 1:5].tolist())

    def recall(self, time: float) -> tuple[Box, float]:
        """The box at `time`, between frames if need be, and for how long the target was unseen."""
        rows = self._reported[np.argsort(self._reported[:, 0])]
        x, y, width, height, seen_at = (
            float(np.interp(time, rows[:, 0], column)) for column in rows.T[1:]
        )
        unseen = time - seen_at
        return Box(x, y, width, height), unseen if unseen > _SAME_MOMENT else 0.0

    def move_to(self, box: Box) -> None:
        """Moves the whole track, so that late corrections do not apply the same offset again."""
        (x, y), (old_x, old_y) = box.centre, self.box.centre
        self._reported[:, 1:3] += np.subtract(box[:2], self.box[:2])
        self._reported[:, 3:5] *= np.divide(box[2:], self.box[2:])
        self._motion.shift(x - old_x, y - old_y)
        self.box = box


def _at_rest(box: Box) -> ConstantVelocity:
    return ConstantVelocity(box.centre, _JITTER * box.side, _FIRST_SPEED * box.side)
