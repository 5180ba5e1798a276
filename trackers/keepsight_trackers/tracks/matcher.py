"""Acts on a batch of detections: corrects, confirms, merges, retires and starts targets."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box, overlaps
from keepsight_trackers.detection import MatchingSettings
from keepsight_trackers.frame import Frame
from keepsight_trackers.result import Origin, State
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.tracks.association import Association, Found, Place
from keepsight_trackers.tracks.ids import IdSequence
from keepsight_trackers.tracks.support import SAME_MOMENT, Support
from keepsight_trackers.tracks.target import Step, Target, TargetSettings

_LONGEST_INTERVAL = 1.0
"""A pause of the detector counts as at most this many seconds of missing a target."""
_AGREEING_IOU = 0.4
# The share of the way that a box moves toward its detection: at once, and after a long wait.
_LEAST_PULL, _MOST_PULL, _PULL_SECONDS, _WEAK_PULL = 0.4, 0.7, 0.3, 0.0
_COVERED_SHARE, _COVERED_MISS = 0.4, 0.25
"""A target with this share behind another detection is expected to be missed, mostly."""
_TWIN_IOU = 0.5
_DUPLICATE_IOU, _DUPLICATE_LOOK, _DUPLICATE_SECONDS, _DUPLICATE_BATCHES = 0.6, 0.0, 0.7, 2


class Batch(NamedTuple):
    found: list[Found]
    step: Step
    """The latest frame."""
    late: float
    """How many seconds before the latest frame the detector's own was captured."""
    frame: Frame | None
    """The detector's own frame, if it is at hand."""


class Matches(NamedTuple):
    places: dict[str, Place]
    found: dict[str, Found]
    """The detection of each target that has one."""
    alone: list[str]
    """The targets whose detections show them clear of all others."""
    unclaimed: list[Found]
    duplicates: dict[str, str]
    """Targets with no detection that seem to be on another's object, and that other."""

    def overrules(self, target_id: str) -> bool:
        """Whether the detector has the target elsewhere than its tracker has."""
        found = self.found.get(target_id)
        return bool(found and found.strong and not _agrees(self.places[target_id], found))


class Matcher(Stateful):
    def __init__(self, settings: MatchingSettings, new_targets: TargetSettings) -> None:
        self.settings = settings
        self.limit = settings.max_targets
        self.ids = IdSequence()
        self._new_targets = new_targets
        self._since_batch = _LONGEST_INTERVAL

    def advance(self, elapsed: float) -> None:
        self._since_batch += elapsed

    def match(self, batch: Batch, places: dict[str, Place]) -> Matches:
        """Changes nothing, so that it can come before the trackers learn from the frame."""
        ids, found = list(places), batch.found
        association = Association(list(places.values()), found, batch.late)
        if batch.frame:
            association.compare_looks(batch.frame)
        pairs = association.pairs()
        owners = {column: row for row, column in pairs.items()}
        duplicates = {
            ids[row]: ids[owners[column]]
            for row, column in np.argwhere(association.overlap > _DUPLICATE_IOU).tolist()
            if row not in pairs
            and column in owners
            and places[ids[row]].target.result.label in (found[column].label, "")
            and association.looks.get((row, column), math.inf) > _DUPLICATE_LOOK
        }
        claimed = {ids[row]: found[column] for row, column in pairs.items()}
        alone = [ids[row] for row, column in pairs.items() if association.is_alone(row, column)]
        return Matches(places, claimed, alone, _distinct(found, owners), duplicates)

    def apply(self, batch: Batch, matches: Matches, targets: dict[str, Target]) -> int:
        """Returns how many new objects were left out. Ended targets stay, to be reported."""
        interval = min(self._since_batch - batch.late, _LONGEST_INTERVAL)
        for target_id, found in matches.found.items():
            self._hit(matches.places[target_id], found, batch, max(interval, 0.0))
        for target_id in matches.alone:
            target, found = targets[target_id], matches.found[target_id]
            if found.strong and batch.frame and target.support.is_view_due():
                target.algorithm.learn_identity(batch.frame, found.box)
        # A batch that is repeated or overtaken says nothing new, and nor does a blank picture.
        if interval > SAME_MOMENT and not batch.step.camera.picture.blank:
            self._since_batch = batch.late
            self._merge(matches, batch, interval)
            self._miss(matches, batch, interval)
        return self._start(matches.unclaimed, batch, targets) if self.settings.new_targets else 0

    def _hit(self, place: Place, found: Found, batch: Batch, interval: float) -> None:
        target, support = place.target, place.target.support
        if target.result.state is State.ENDED or not (
            support.is_news(batch.late) or not support.hits
        ):
            return
        waited, news = support.since_hit - batch.late, support.is_news(batch.late)
        if not news and target.result.origin is Origin.DETECTOR:
            return
        support.hit(found.box, found.score * found.strong, batch.late, interval)
        self._confirm(support)
        target.tag(found.label, target.result.origin)
        if not found.strong:
            return
        if _agrees(place, found):
            pull = _MOST_PULL - (_MOST_PULL - _LEAST_PULL) * math.exp(-waited / _PULL_SECONDS)
            target.nudge(batch.step, place.box, _between(place.box, found.box, pull))
        else:
            target.resume(batch.step, found.box, batch.late, batch.frame)

    def _confirm(self, support: Support) -> None:
        if 1 - support.doubt >= self.settings.confirm_score:
            support.doubt = 0.0

    def _merge(self, matches: Matches, batch: Batch, interval: float) -> None:
        """Of two targets that stay on one object, the caller's lives on, or else the older."""
        for target_id, (target, _, _) in matches.places.items():
            other_id = matches.duplicates.get(target_id)
            target.support.duplicates = target.support.duplicates + 1 if other_id else 0
            needed = max(_DUPLICATE_BATCHES, _DUPLICATE_SECONDS / interval)
            if other_id is None or target.support.duplicates < needed:
                continue
            junior, senior = sorted((target, matches.places[other_id].target), key=_seniority)
            if junior.result.origin is Origin.DETECTOR and senior.result.state is not State.ENDED:
                junior.end()
                if senior is target:
                    self._hit(matches.places[target_id], matches.found[other_id], batch, interval)

    def _miss(self, matches: Matches, batch: Batch, interval: float) -> None:
        for target, box, hidden_for in matches.places.values():
            result, support = target.result, target.support
            if result.origin is not Origin.DETECTOR or not support.is_news(batch.late):
                continue
            covered = not support.suspended and any(
                box.shared_area(found.box) > _COVERED_SHARE * box.area for found in batch.found
            )
            support.miss(interval * (_COVERED_MISS if covered else 1), hidden_for, self.settings)
            if support.is_spent(batch.late, result.state is State.OUT_OF_VIEW, self.settings):
                target.end()
            elif support.suspended and result.state.seen:
                target.withhold(batch.step)

    def _start(self, unclaimed: list[Found], batch: Batch, targets: dict[str, Target]) -> int:
        room = self._make_room(len(unclaimed), targets.values())
        for found in unclaimed[:room]:
            frame = batch.frame or batch.step.frame
            target = Target(self._new_targets, frame, found.box, batch.step.time - batch.late)
            target.tag(found.label, Origin.DETECTOR)
            target.support = Support(found.box, 1 - found.score, batch.late)
            self._confirm(target.support)
            if batch.late:
                target.catch_up(batch.step, batch.late)
            batch.step.camera.mark_target(target.result.box)
            targets[self.ids.take()] = target
        return len(unclaimed[room:])

    def _make_room(self, wanted: int, targets: Iterable[Target]) -> int:
        """An object in view is worth more than the memory of one that has long been missed."""
        alive = [target for target in targets if target.result.state is not State.ENDED]
        room = self.limit - len(alive)
        missed = [target for target in alive if target.support.suspended]
        missed.sort(key=lambda target: -target.support.since_hit)
        spared = missed[: max(wanted - room, 0)] if wanted else []
        for target in spared:
            target.end()
        return max(room + len(spared), 0)


def _agrees(place: Place, found: Found) -> bool:
    return not place.hidden_for and place.box.iou(found.box) > _AGREEING_IOU


def _between(box: Box, other: Box, share: float) -> Box:
    return Box(*(start + share * (end - start) for start, end in zip(box, other, strict=True)))


def _seniority(target: Target) -> tuple[bool, bool, float]:
    support = target.support
    return target.result.origin is not Origin.DETECTOR, support.confirmed, support.age


def _distinct(found: list[Found], claimed: Mapping[int, int]) -> list[Found]:
    """The strong detections that are of no target and repeat no other, strongest first."""
    boxes = np.array([each.box for each in found], float).reshape(-1, 4)
    taken, new = np.isin(np.arange(len(found)), list(claimed)), []
    for index in sorted(np.flatnonzero(~taken).tolist(), key=lambda index: -found[index].score):
        twins = np.flatnonzero(taken & (overlaps(boxes[index], boxes) > _TWIN_IOU)).tolist()
        if found[index].strong and all(found[twin].label != found[index].label for twin in twins):
            taken[index] = True
            new.append(found[index])
    return new
