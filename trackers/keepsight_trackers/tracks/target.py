"""One target's life: its state from frame to frame, whichever algorithm looks for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.box import Box
from keepsight_trackers.errors import InvalidBoxError
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters
from keepsight_trackers.parts.filters.response import clamp
from keepsight_trackers.result import Origin, Result, State
from keepsight_trackers.runtime.registry import load_algorithm
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera
from keepsight_trackers.tracks.conflicts import Claim
from keepsight_trackers.tracks.portrait import open_portrait, take_portrait
from keepsight_trackers.tracks.support import Support
from keepsight_trackers.tracks.trajectory import Trajectory

PREDICTION_HORIZON = 3.0
"""Seconds for which a hidden target's position is predicted before it counts as lost."""

_SMALLEST_SIDE = 4.0
# Shares of the box that are in the picture: the least to be seen, and the least to be in view.
_LEAST_SEEN_INSIDE, _LEAST_INSIDE = 0.2, 0.5
_EXIT_SECONDS = 0.3
"""How long a target must be out of view to end by leaving: one bad frame is no exit."""
_AGREEING_IOU = 0.3
_SURPRISE_KEPT = 0.8
_OVERRULED_CONFIDENCE = 0.1
_MOST_UNSEEN_CONFIDENCE = 0.5
_DAMAGED_TRUST = 0.75
_MISSED_HANDICAP = 0.5
"""Weakens the claim of a target that the detector does not vouch for."""
_CLOSE_IOU = 0.8
"""A correction that leaves this overlap has too little to teach for what it costs."""


@dataclass(frozen=True)
class TargetSettings(Stateful):
    tracker: str
    parameters: Parameters
    lost_timeout: float
    end_on_exit: bool

    @property
    def algorithm(self) -> type[Algorithm[Any]]:
        return load_algorithm(self.tracker)


class Step(NamedTuple):
    """One frame, as all targets of a camera get it."""

    frame: Frame
    camera: Camera
    time: float
    """On the caller's clock."""
    elapsed: float
    watched: float
    """The part of `elapsed` that counts toward a timeout: nobody looked during a gap."""


class Target(Stateful):
    """On each frame call `predict`, `look`, and then `accept`."""

    result: Result

    def __init__(self, settings: TargetSettings, frame: Frame, box: Box, time: float) -> None:
        self._settings = settings
        self._label, self._origin = "", Origin.CALLER
        self.support = Support(box)
        self._learn_afresh(frame, box)
        self.restart(box, time)

    @classmethod
    def unseen(
        cls, settings: TargetSettings, portrait: bytes, box: Box, bounds: Box, seconds: float
    ) -> Target:
        """A target that has been hidden for `seconds`, and is known only from its portrait."""
        target = cls(settings, *open_portrait(portrait), time=-seconds)
        target.portrait = portrait
        target.restart(box, -seconds)
        target._hide(box, 0.0, bounds, seconds)
        return target

    def restart(self, box: Box, time: float, velocity: tuple[float, float] = (0.0, 0.0)) -> None:
        """Starts the track again at `box`, and keeps what the target looks like."""
        self._report(box, 1.0, State.TRACKING, time)
        self._drawn = self._predicted = box
        self._trajectory = Trajectory(box, time, velocity)
        self._unseen = self._surprise = 0.0

    def tag(self, label: str, origin: Origin) -> None:
        self._label, self._origin = label, origin
        if origin is not Origin.DETECTOR:
            self.support.forgive()
        self.result = replace(self.result, label=label, origin=origin)

    def end(self) -> None:
        self.result = replace(self.result, state=State.ENDED, confidence=0.0, found_again=False)

    def predict(self, step: Step) -> Box:
        if self._is_paused(step):
            return self.result.box
        # A blank picture may last for minutes, and says nothing of where the target went.
        coasting = self._moving() and not step.camera.picture.blank
        predicted = self._trajectory.predict(step.camera, step.elapsed if coasting else 0.0)
        self._predicted = self._confined(predicted, step.frame.bounds)
        return self._predicted

    def look(self, step: Step, neighbours: Sequence[Box]) -> Sighting:
        if self._is_paused(step):
            return Sighting(self.result.box, self.result.confidence, self.result.state)
        if step.camera.picture.switched_colour and not self._colours_outdated:
            self._forget_colours(step.frame)
        unseen = Sighting(self._predicted, 0.0, State.OCCLUDED)
        if step.camera.picture.blank or self.support.suspended:
            return unseen
        context = Context(
            self._trajectory.box,
            self._predicted,
            step.elapsed,
            self._unseen,
            step.camera,
            neighbours,
        )
        frame = step.frame.in_grey() if self._colours_outdated else step.frame
        sighting = self.algorithm.update(frame, context)
        if not all(map(math.isfinite, (*sighting.box, sighting.confidence))):
            return unseen
        if step.frame.damaged:
            return sighting._replace(confidence=_DAMAGED_TRUST * sighting.confidence, learn=None)
        return sighting

    def claim(self, sighting: Sighting) -> Claim:
        """A target that has strayed from its predictions has the weaker right to an object."""
        strength = sighting.confidence - self._surprise_at(sighting.box)
        unsupported = self.support.misses > 0 or not self.support.confirmed
        return Claim(sighting.box, strength - _MISSED_HANDICAP * unsupported, self._label)

    def hidden_for(self, sighting: Sighting, step: Step) -> float:
        """The seconds for which the target will have been hidden, if the sighting stands."""
        return 0.0 if sighting.state.seen else self._unseen + step.watched

    def recall(self, step: Step, late: float) -> tuple[Box, float]:
        """The box of `late` seconds ago, and for how long the target had then been hidden."""
        return (
            self._trajectory.recall(step.time - late) if late else (self.result.box, self._unseen)
        )

    def accept(self, sighting: Sighting, step: Step) -> None:
        """Lets the sighting stand, and learns from it."""
        frame, confidence = step.frame, clamp(float(sighting.confidence), 0.0, 1.0)
        box = self._confined((sighting.learn and sighting.learn()) or sighting.box, frame.bounds)
        if self._colours_outdated and sighting.state is State.TRACKING and not frame.damaged:
            self._learn_afresh(frame, box)
        self._surprise = self._surprise_at(box)
        seen = sighting.state.seen and box.share_inside(frame.bounds) >= _LEAST_SEEN_INSIDE
        if seen or sighting.doubtful:
            self._trajectory.measure(box, confidence, step.time)
        else:
            self._trajectory.assume(box, step.time)
        if seen:
            self._show(box, confidence, sighting.state, step.time)
        else:
            self._hide(box, confidence, frame.bounds, step.watched, sighting.doubtful)

    def overruled(self) -> Sighting:
        """Stands in for a sighting that was of another target: it goes on by prediction."""
        return Sighting(self._predicted, _OVERRULED_CONFIDENCE, State.OCCLUDED)

    def box_at(self, time: float) -> Box | None:
        return self._trajectory.box_at(time)

    def carried_forward(self, box: Box, at: float, bounds: Box) -> Box | None:
        """Where a box drawn at time `at` is now, if it is on what was reported then."""
        then = self.box_at(at)
        if then is None or then.iou(box) < _AGREEING_IOU:
            return None
        return self._offset(then, box, bounds)

    def nudge(self, step: Step, reported: Box, better: Box, learn: bool) -> None:
        """Moves the track by the offset between two boxes of one frame, which may be long past."""
        box = self._offset(reported, better, step.frame.bounds)
        if (
            learn
            and self.result.state.seen
            and not step.frame.damaged
            and reported.iou(better) < _CLOSE_IOU
        ):
            self.algorithm.correct(step.frame, box)
        self._move_to(box)

    def resume(
        self, step: Step, box: Box, late: float, frame: Frame | None, forget: bool = False
    ) -> None:
        """Starts the track again at a detection of `late` seconds ago, made on `frame`."""
        was_hidden = self.support.confirmed and (self.result.occluded or self.result.found_again)
        self.restart(box, step.time - late, self.support.velocity)
        if frame is None:
            box = self._confined(self.support.course(0.0), step.frame.bounds)
        self._learn_box(frame or step.frame, box, forget)
        if late:
            self.catch_up(step, late)
        step.camera.mark_target(self.result.box)
        self.result = replace(self.result, found_again=was_hidden and self.result.state.seen)

    @property
    def followed(self) -> bool:
        """Whether its box is on a sighting, if only a doubtful one."""
        return not (self._trajectory.coasted or self.support.suspended)

    def reveal(self, step: Step) -> None:
        """Takes a doubtful sighting for the target."""
        if self.result.occluded and not step.frame.damaged:
            self.algorithm.correct(step.frame, self._trajectory.box)
            self._show(self._trajectory.box, 1.0, State.TRACKING, step.time)

    def catch_up(self, step: Step, late: float) -> None:
        """Goes in one step from a frame of `late` seconds ago to the latest."""
        step = step._replace(elapsed=late)
        self.predict(step)
        self.accept(self.look(step, []), step)

    def withhold(self, step: Step) -> None:
        """Calls the target hidden, whatever its tracker says."""
        self._hide(self.result.box, _OVERRULED_CONFIDENCE, step.frame.bounds, step.watched)

    def correct(self, frame: Frame, box: Box, time: float, forget: bool) -> None:
        self._drawn = box
        self.support.start_over()
        self._trajectory.move_to(box)
        self._learn_box(frame, box, forget)
        self._show(box, 1.0, State.TRACKING, time)

    def correct_late(self, frame: Frame, box: Box, at: float, time: float, forget: bool) -> None:
        """Takes in a box that was drawn on the earlier frame at time `at`."""
        if moved := self.carried_forward(box, at, frame.bounds):
            self.correct(frame, moved, time, forget)
        elif forget:
            raise InvalidBoxError(
                f"box {box} is on another object than the one followed on its frame, so its look "
                "can only be learned there: start the target on that frame and catch up"
            )
        elif self._trajectory.box.iou(box) < _AGREEING_IOU:
            # Nobody knows where that object has gone since, so it has to be found from there.
            self._trajectory = Trajectory(box, time)
            self.support.start_over()
            self._unseen, self.result = 0.0, replace(self.result, state=State.OCCLUDED)
            late = min(abs(time - at), PREDICTION_HORIZON, self._settings.lost_timeout)
            self._hide(box, _OVERRULED_CONFIDENCE, frame.bounds, late)

    def place(self, box: Box) -> None:
        self.support.start_over()
        self._move_to(box)

    def _move_to(self, box: Box) -> None:
        self._trajectory.move_to(box)
        self.result = replace(self.result, box=box)

    def _offset(self, reported: Box, better: Box, bounds: Box) -> Box:
        (x, y), (old_x, old_y) = better.centre, reported.centre
        moved = self._trajectory.box.shifted(x - old_x, y - old_y)
        moved = moved.grown(better.width / reported.width, better.height / reported.height)
        return self._confined(moved, bounds)

    def _show(self, box: Box, confidence: float, state: State, time: float) -> None:
        self._unseen = 0.0
        self._trajectory.note_seen(time)
        self._report(box, confidence, state, time, found_again=self.result.occluded)

    def _hide(
        self, box: Box, confidence: float, bounds: Box, seconds: float, doubtful: bool = False
    ) -> None:
        self._unseen += seconds
        state = self._unseen_state(box.share_inside(bounds) >= _LEAST_INSIDE, doubtful)
        if state is not State.OCCLUDED and not self._moving():
            box = self.result.box
        confidence = min(confidence, _MOST_UNSEEN_CONFIDENCE)
        self._report(box, confidence, state, self.result.last_seen)

    def _report(
        self, box: Box, confidence: float, state: State, last_seen: float, found_again: bool = False
    ) -> None:
        self.result = Result(
            box, confidence, state, last_seen, found_again, self._label, self._origin
        )

    def _unseen_state(self, in_view: bool, doubtful: bool) -> State:
        left = self._settings.end_on_exit and not in_view and self._unseen > _EXIT_SECONDS
        if left or self._unseen > self._settings.lost_timeout:
            return State.ENDED
        if not in_view:
            return State.OUT_OF_VIEW
        return State.OCCLUDED if doubtful or self._unseen <= PREDICTION_HORIZON else State.LOST

    def _is_paused(self, step: Step) -> bool:
        """Tracking one picture over and over would only teach the models their own errors."""
        return step.camera.picture.frozen and self.result.state.seen

    def _moving(self) -> bool:
        """Whether the box still moves; in the other states it stays where it was last known."""
        return self.result.state.seen or self.result.state is State.OCCLUDED

    def _surprise_at(self, box: Box) -> float:
        return (
            _SURPRISE_KEPT * self._surprise + box.distance(self._predicted) / self._predicted.side
        )

    def _learn_box(self, frame: Frame, box: Box, forget: bool) -> None:
        if forget:
            self._learn_afresh(frame, box)
        elif not frame.damaged:
            self.algorithm.correct(frame, box)

    def _learn_afresh(self, frame: Frame, box: Box) -> None:
        self.algorithm = self._settings.algorithm(self._settings.parameters, frame, box)
        self.portrait = take_portrait(frame, box)
        self._colours_outdated = False

    def _forget_colours(self, frame: Frame) -> None:
        """Colours learned by day mean nothing in infrared, and the other way round.

        The target is matched in grey until it is seen, and is then learned as it now looks.
        """
        self._colours_outdated = True
        view, box = open_portrait(self.portrait) if self._unseen else (frame, self._predicted)
        self.algorithm = self._settings.algorithm(self._settings.parameters, view.in_grey(), box)

    def _confined(self, box: Box, bounds: Box) -> Box:
        """The box, kept between a few pixels and the frame in size, and touching the frame."""
        drawn, (x, y), (_, _, right, bottom) = self._drawn, box.centre, bounds
        width = clamp(box.width, min(_SMALLEST_SIDE, drawn.width), max(right, drawn.width))
        height = clamp(box.height, min(_SMALLEST_SIDE, drawn.height), max(bottom, drawn.height))
        x = clamp(x, 1 - width / 2, right - 1 + width / 2)
        y = clamp(y, 1 - height / 2, bottom - 1 + height / 2)
        return Box.around((x, y), width, height)
