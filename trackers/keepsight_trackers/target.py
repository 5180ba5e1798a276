"""One target's life: its state from frame to frame, whichever algorithm looks for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.camera import Camera
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters
from keepsight_trackers.result import Result, State
from keepsight_trackers.snapshot import Stateful
from keepsight_trackers.trajectory import Trajectory

PREDICTION_HORIZON = 3.0
"""Seconds for which a hidden target's position is predicted before it counts as lost."""

_SMALLEST_SIDE = 4.0
_LEAST_INSIDE = 0.2
_MERGED_IOU = 0.6
_DISOWNED_CONFIDENCE = 0.1


class Target(Stateful):
    def __init__(
        self,
        algorithm: type[Algorithm[Any]],
        parameters: Parameters,
        frame: Frame,
        box: Box,
        time: float,
        lost_timeout: float,
    ) -> None:
        self.algorithm = algorithm(parameters, frame, box)
        self.result = Result(box, 1.0, State.TRACKING, time)
        self._lost_timeout = lost_timeout
        self._given = box
        self._given_at = time
        self._trajectory = Trajectory(box, time)
        self._unseen = 0.0
        self._if_unseen = 0.0, time
        self._surprise = 0.0

    def update(
        self, frame: Frame, camera: Camera, neighbours: Sequence[Box], time: float, elapsed: float
    ) -> None:
        if camera.frozen and self.result.state.seen:
            # Tracking one picture over and over would only teach the models their own errors.
            self._report(
                Sighting(self.result.box, self.result.confidence, self.result.state),
                frame,
                time,
                elapsed,
            )
            return
        # A blank picture may last for minutes, and says nothing of where the target went.
        coasting = self._moving() and not camera.blank
        previous = self._trajectory.box
        predicted = self._confined(
            self._trajectory.predict(camera, elapsed if coasting else 0.0), frame
        )
        if camera.blank:
            sighting = Sighting(predicted, 0.0, State.OCCLUDED)
        else:
            context = Context(previous, predicted, elapsed, self._unseen, camera, neighbours)
            sighting = self.algorithm.update(frame, context)
        if not all(map(math.isfinite, (*sighting.box, sighting.confidence))):
            sighting = Sighting(predicted, 0.0, State.OCCLUDED)
        box = self._confined(sighting.box, frame)
        if camera.switched_colour and not self._unseen:
            # Colours learned by day mean nothing in infrared, and the other way round.
            self._relearn(frame, box)
        self._surprise = 0.8 * self._surprise + box.distance(predicted) / box.side
        self._report(sighting._replace(box=box), frame, time, elapsed)

    def correct(self, frame: Frame, box: Box, time: float, at: float | None, forget: bool) -> None:
        self._given, self._given_at = box, time
        box = self._confined(self._trajectory.correct(box, at), frame)
        if forget:
            self._relearn(frame, box)
        else:
            self.algorithm.correct(frame, box)
        self._unseen = 0.0
        self.result = Result(box, 1.0, State.TRACKING, time)

    def place(self, box: Box) -> None:
        self._trajectory.correct(box, None)
        self.result = replace(self.result, box=box)

    def has_merged_into(self, rival: Target) -> bool:
        """Whether this target has come onto the rival's object, and has the weaker claim to it."""
        return (
            self.result.box.iou(rival.result.box) >= _MERGED_IOU
            and self._given.iou(rival._trajectory.box_at(self._given_at)) < _MERGED_IOU / 2
            and rival._given.iou(self._trajectory.box_at(rival._given_at)) < _MERGED_IOU / 2
            and self.result.confidence - self._surprise < rival.result.confidence - rival._surprise
        )

    def give_way(self) -> None:
        """Takes back this frame's sighting: it was of another target."""
        self.algorithm.disown()
        self._unseen, last_seen = self._if_unseen
        state = self._unseen_state(inside=1.0)
        self.result = Result(self.result.box, _DISOWNED_CONFIDENCE, state, last_seen)

    def _report(self, sighting: Sighting, frame: Frame, time: float, elapsed: float) -> None:
        box, state = sighting.box, sighting.state
        confidence = min(max(float(sighting.confidence), 0.0), 1.0)
        inside = box.share_inside(frame.bounds)
        self._if_unseen = self._unseen + elapsed, self.result.last_seen
        if state.seen and inside >= _LEAST_INSIDE:
            self._unseen = 0.0
            self._trajectory.measure(box, confidence, time)
            self.result = Result(box, confidence, state, time)
            return
        self._unseen += elapsed
        if sighting.doubtful:
            self._trajectory.measure(box, confidence, time)
        else:
            self._trajectory.assume(box, time)
        state = self._unseen_state(inside)
        if state is State.LOST and sighting.doubtful:
            state = State.OCCLUDED
        if state is not State.OCCLUDED and not self._moving():
            box = self.result.box
        self.result = Result(box, min(confidence, 0.5), state, self.result.last_seen)

    def _unseen_state(self, inside: float) -> State:
        if self._unseen > self._lost_timeout:
            return State.ENDED
        if inside < 0.5:
            return State.OUT_OF_VIEW
        return State.LOST if self._unseen > PREDICTION_HORIZON else State.OCCLUDED

    def _moving(self) -> bool:
        """Whether the box still moves; in the other states it stays where it was last known."""
        return self.result.state.seen or self.result.state is State.OCCLUDED

    def _relearn(self, frame: Frame, box: Box) -> None:
        self.algorithm = type(self.algorithm)(self.algorithm.parameters, frame, box)

    def _confined(self, box: Box, frame: Frame) -> Box:
        """The box, kept between a few pixels and the frame in size, and touching the frame."""
        given = self._given
        width = min(max(box.width, min(_SMALLEST_SIDE, given.width)), max(frame.width, given.width))
        height = min(
            max(box.height, min(_SMALLEST_SIDE, given.height)), max(frame.height, given.height)
        )
        x, y = box.centre
        x = min(max(x, 1 - width / 2), frame.width - 1 + width / 2)
        y = min(max(y, 1 - height / 2), frame.height - 1 + height / 2)
        return Box.around((x, y), width, height)
