"""How far a detection moves the target that it was matched to, and what is learned from it."""

import math
from typing import NamedTuple

from keepsight_trackers.box import Box
from keepsight_trackers.parts.filters.response import ramp
from keepsight_trackers.result import Origin
from keepsight_trackers.tracks.association import Batch, Found, Place

_AGREEING_IOU, _FITTING_IOU = 0.3, 0.6
# The share of the way that a box moves toward its detection: at once, and after a long wait.
_LEAST_PULL, _MOST_PULL, _PULL_SECONDS = 0.4, 0.7, 0.3
# A detection that overlaps another target may box both, so it pulls less and teaches nothing.
_TOUCHING_IOU, _CROWDED_IOU, _CROWDED_DISTRUST = 0.1, 0.35, 0.6
_HITS_FOR_VELOCITY = 2


class Match(NamedTuple):
    place: Place
    found: Found
    crowding: float
    """The most that the detection overlaps another target."""

    @property
    def overlap(self) -> float:
        return self.place.box.iou(self.found.box)

    @property
    def agrees(self) -> bool:
        """Whether the tracker saw the target where the detector did."""
        return not self.place.hidden_for and self.overlap > _AGREEING_IOU


def correct(match: Match, batch: Batch, waited: float) -> None:
    """`waited` is the seconds since the last detection, in which the tracker may have drifted."""
    target = match.place.target
    # With no frame of its own, a late first box was learned after the object had moved on. The
    # second gives a velocity, and so a better place to learn it.
    misplaced = batch.frame is None and target.support.hits == _HITS_FOR_VELOCITY
    if misplaced and target.result.origin is Origin.DETECTOR:
        target.resume(batch.step, match.found.box, batch.late, None, forget=True)
    elif match.agrees:
        _nudge(match, batch, waited)
    elif batch.late and _has_recovered(match):
        target.reveal(batch.step)
    else:
        target.resume(batch.step, match.found.box, batch.late, batch.frame)


def _nudge(match: Match, batch: Batch, waited: float) -> None:
    (target, reported, _), detected, crowding = match.place, match.found.box, match.crowding
    least = _LEAST_PULL * (1 - _CROWDED_DISTRUST * ramp(crowding, _TOUCHING_IOU, _CROWDED_IOU))
    pull = _MOST_PULL - (_MOST_PULL - least) * math.exp(-waited / _PULL_SECONDS)
    better = Box(*(old + pull * (new - old) for old, new in zip(reported, detected, strict=True)))
    alone = crowding < _TOUCHING_IOU
    target.nudge(batch.step, reported, better, learn=alone)
    if alone and match.overlap > _FITTING_IOU and batch.frame and target.support.is_view_due():
        target.algorithm.learn_identity(batch.frame, detected)


def _has_recovered(match: Match) -> bool:
    """Whether a tracker that had lost its target is by now where the late detection leads."""
    target = match.place.target
    on_course = target.result.box.iou(target.support.course(0.0)) > _AGREEING_IOU
    agreed = on_course or match.overlap > _AGREEING_IOU
    return match.place.hidden_for > 0 and target.followed and agreed
