"""Acts on a batch of detections: corrects, confirms, merges, retires and starts targets."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import overlaps
from keepsight_trackers.detection import MatchingSettings, reaches
from keepsight_trackers.parts.filters.response import clamp
from keepsight_trackers.result import Origin, State
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.tracks.association import Association, Batch, Found, Place
from keepsight_trackers.tracks.correction import Match, correct
from keepsight_trackers.tracks.ids import IdSequence
from keepsight_trackers.tracks.support import SAME_MOMENT, Support
from keepsight_trackers.tracks.target import Target, TargetSettings

_LONGEST_INTERVAL = 1.0
"""A pause of the detector counts as at most this many seconds of missing a target."""
_COVERED_SHARE, _COVERED_MISS = 0.4, 0.15
"""A target with this share behind another detection is expected to be missed, mostly."""
_TWIN_IOU = 0.5
"""Two detections of one kind that overlap this much are of one object."""
# When a target counts as being on another's object, and for how long before they merge.
_DUPLICATE_IOU, _DUPLICATE_LOOK, _DUPLICATE_SECONDS, _DUPLICATE_BATCHES = 0.6, 0.0, 0.7, 2


class Matches(NamedTuple):
    places: dict[str, Place]
    pairs: dict[str, Match]
    unclaimed: list[Found]
    duplicates: dict[str, str]
    """Targets with no detection that seem to be on another's object, and that other."""

    def overrules(self, target_id: str) -> bool:
        """Whether the detector has the target elsewhere than its tracker has."""
        match = self.pairs.get(target_id)
        return match is not None and match.found.strong and not match.agrees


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
        association = Association(list(places.values()), batch)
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
        matched = {
            ids[row]: Match(places[ids[row]], found[column], association.crowding(row, column))
            for row, column in pairs.items()
        }
        return Matches(places, matched, _distinct(found, owners), duplicates)

    def apply(self, batch: Batch, matches: Matches, targets: dict[str, Target]) -> int:
        """Returns how many new objects were left out. Ended targets stay, to be reported."""
        interval = clamp(self._since_batch - batch.late, 0.0, _LONGEST_INTERVAL)
        for match in matches.pairs.values():
            self._hit(match, batch, interval)
        # A batch that is repeated or overtaken says nothing new, and nor does a blank picture.
        if interval > SAME_MOMENT and not batch.step.camera.picture.blank:
            self._since_batch = batch.late
            self._merge(matches, batch, interval)
            self._miss(matches, batch, interval)
        return self._start(matches.unclaimed, batch, targets) if self.settings.new_targets else 0

    def _hit(self, match: Match, batch: Batch, interval: float) -> None:
        target, support, found = match.place.target, match.place.target.support, match.found
        if target.result.state is State.ENDED or not support.is_news(batch.late):
            return
        waited = support.since_hit - batch.late
        support.hit(found.box, found.score * found.strong, batch.late, interval)
        target.tag(found.label, target.result.origin)
        if found.strong:
            correct(match, batch, waited)
        self._confirm(support)

    def _confirm(self, support: Support) -> None:
        if reaches(1 - support.doubt, self.settings.confirm_score):
            support.doubt = 0.0

    def _merge(self, matches: Matches, batch: Batch, interval: float) -> None:
        """Of two targets that stay on one object, the caller's lives on, or else the older."""
        for target_id, place in matches.places.items():
            target, other_id = place.target, matches.duplicates.get(target_id)
            target.support.duplicates = target.support.duplicates + 1 if other_id else 0
            needed = max(_DUPLICATE_BATCHES, _DUPLICATE_SECONDS / interval)
            if other_id is None or target.support.duplicates < needed:
                continue
            junior, senior = sorted((target, matches.places[other_id].target), key=_seniority)
            if junior.result.origin is Origin.DETECTOR and senior.result.state is not State.ENDED:
                junior.end()
                if senior is target:
                    self._hit(matches.pairs[other_id]._replace(place=place), batch, interval)

    def _miss(self, matches: Matches, batch: Batch, interval: float) -> None:
        for target, box, hidden_for in matches.places.values():
            result, support = target.result, target.support
            if result.origin is not Origin.DETECTOR or not support.is_news(batch.late):
                continue
            covered = not support.suspended and any(
                box.shared_area(found.box) > _COVERED_SHARE * box.area for found in batch.found
            )
            hidden_for *= result.occluded  # It may have been found since.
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
            target.support = Support.of_detection(found.box, found.score, batch.late)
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
