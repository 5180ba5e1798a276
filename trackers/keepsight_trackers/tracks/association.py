"""Says which detection is of which target, by overlap, motion and look. Scores are log-odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box, overlaps
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Doubles
from keepsight_trackers.result import Origin
from keepsight_trackers.tracks.target import Step, Target

_NEVER = -100.0
_OVERLAP_ODDS, _LEAST_IOU, _LEAST_WEAK_IOU = 8.0, 0.2, 0.4
_MOTION_ODDS, _ODDS_PER_LOG_SPREAD, _AGREEMENT, _CONTRADICTED_ODDS = 3.0, 1.2, 0.3, -1.5
# In sides of the box: how far off a prediction may be, and how much farther each second.
_SPREAD, _SPREAD_PER_SECOND, _UNKNOWN_SPEED = 0.17, 0.35, 1.5
_SIZE_SPREAD, _SIZE_SPREAD_PER_SECOND = 0.16, 0.05
_NEWCOMER_ODDS, _CALLERS_ODDS, _WEAK_ODDS = -1.0, 0.5, -1.0
_MISPLACED_ODDS = 3.0
# Which pairs the network is asked about.
_HOPELESS_ODDS, _CLEAR_ODDS, _CLEAR_LEAD, _MOST_LOOKS = -3.0, 3.0, 3.0, 3
_LOOK_WEIGHT, _NEUTRAL_LOOK, _MOST_LOOK_ODDS = 0.6, 2.0, 4.0


class Found(NamedTuple):
    """A detection in the targets' coordinates."""

    box: Box
    score: float
    label: str
    strong: bool


class Batch(NamedTuple):
    found: list[Found]
    step: Step
    """The latest frame."""
    late: float
    """How many seconds before the latest frame the detector's own was captured."""
    frame: Frame | None
    """The detector's own frame, if it is at hand."""


class Place(NamedTuple):
    """Where a target was on the frame that the detector ran on."""

    target: Target
    box: Box
    hidden_for: float
    """0 if the box is a measurement."""


class Association:
    def __init__(self, places: Sequence[Place], batch: Batch) -> None:
        self._places, self._found = places, batch.found
        boxes = _array([each.box for each in batch.found])
        self.overlap = overlaps(_array([place.box for place in places])[:, np.newaxis], boxes)
        self.looks: dict[tuple[int, int], float] = {}
        """What the network has said of a target and a detection, by their indexes."""
        self._odds = self._by_place(boxes, batch)
        if batch.frame:
            self._compare_looks(batch.frame)

    def pairs(self) -> dict[int, int]:
        """The detection of each target that has one, by their indexes."""
        from scipy.optimize import linear_sum_assignment  # 30 MB, which only detections need.

        rows, columns = linear_sum_assignment(self._odds.clip(0), maximize=True)
        kept = self._odds[rows, columns] > 0
        return dict(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))

    def crowding(self, row: int, column: int) -> float:
        """The most that a detection overlaps any target but this one."""
        return float(np.delete(self.overlap[:, column], row).max(initial=0))

    def _compare_looks(self, frame: Frame) -> None:
        """Asks the network only where place leaves doubt, and a few times for each detection."""
        odds = self._odds
        for column, found in enumerate(self._found):
            ranked = np.argsort(-odds[:, column])[:_MOST_LOOKS].tolist()
            rows = [row for row in ranked if odds[row, column] > _HOPELESS_ODDS]
            rows = [row for row in rows if not self._is_outdone(row, column)]
            if found.strong and rows and not self._is_clear(rows, column):
                for row in rows:
                    look = self._places[row].target.algorithm.identity_odds(frame, found.box)
                    if look is not None:
                        self.looks[row, column] = look
        for pair, look in self.looks.items():
            odds[pair] += np.clip(
                _LOOK_WEIGHT * (look - _NEUTRAL_LOOK), -_MOST_LOOK_ODDS, _MOST_LOOK_ODDS
            )

    def _is_outdone(self, row: int, column: int) -> bool:
        """Whether the target and the detection each have a far better partner."""
        rivals = min(self._odds[row].max(), self._odds[:, column].max())
        return bool(rivals > self._odds[row, column] + _CLEAR_LEAD)

    def _is_clear(self, rows: list[int], column: int) -> bool:
        best, *others = self._odds[rows, column].tolist()
        rivals = [*others, *np.delete(self._odds[rows[0]], column).tolist()]
        return bool(best > max(_CLEAR_ODDS, max(rivals, default=_NEVER) + _CLEAR_LEAD))

    def _by_place(self, boxes: Doubles, batch: Batch) -> Doubles:
        places, late = self._places, batch.late
        supports = [place.target.support for place in places]
        hidden_for = _column([place.hidden_for for place in places])
        speed = _column([_SPREAD_PER_SECOND if s.hits > 1 else _UNKNOWN_SPEED for s in supports])
        since_hit = _column([abs(support.since_hit - late) for support in supports])
        by_course = _near([s.course(late) for s in supports], boxes, since_hit, speed)
        by_course[[not support.hits for support in supports]] = _NEVER
        # A tracker that sees its target elsewhere speaks against the course.
        sure = _column([place.target.result.confidence for place in places]) * (hidden_for == 0)
        by_course += _CONTRADICTED_ODDS * sure * (self.overlap < _LEAST_IOU)
        if batch.frame is None:
            # A target that started without its own frame may have learned the ground behind it.
            by_course += _MISPLACED_ODDS * _column([support.hits == 1 for support in supports])
        by_pixels = np.where(
            hidden_for > 0,
            _near([place.box for place in places], boxes, hidden_for, speed),
            np.where(self.overlap > 0, _OVERLAP_ODDS * (self.overlap - _LEAST_IOU), _NEVER),
        )
        odds = np.maximum(by_course, by_pixels)
        odds += _AGREEMENT * np.minimum(by_course, by_pixels).clip(0)
        odds += _column([_standing(place.target) for place in places])
        weak = np.array([not each.strong for each in self._found], bool)
        odds += _WEAK_ODDS * weak
        allowed = self._of_one_kind() & ~(weak & (self.overlap < _LEAST_WEAK_IOU))
        return np.where(allowed, odds, _NEVER)

    def _of_one_kind(self) -> np.ndarray:
        """A caller's target that has no label yet may be of any kind."""
        results = [place.target.result for place in self._places]
        kinds = {each.label: index for index, each in enumerate(self._found)}
        theirs = np.array([kinds[each.label] for each in self._found])
        ours = _column([kinds.get(result.label, -1) for result in results])
        any_kind = _column([r.origin is Origin.CALLER and not r.label for r in results])
        return np.asarray((ours == theirs) | (any_kind > 0))


def _near(expected: Sequence[Box], boxes: Doubles, seconds: Doubles, speed: Doubles) -> Doubles:
    """The odds that each box is of each object, whose place was predicted `seconds` ahead."""
    x, y, width, height = _array(expected).T[..., np.newaxis]
    left, top, other_width, other_height = boxes.T
    across, down = left + other_width / 2 - x - width / 2, top + other_height / 2 - y - height / 2
    spread = _SPREAD + speed * seconds
    miss = (across**2 + down**2) / (width * height * spread**2)
    # Widths change as people walk and turn, so the height counts for more.
    growth = (2 * np.log(other_height / height) + np.log(other_width / width)) / 3
    miss += (growth / (_SIZE_SPREAD + _SIZE_SPREAD_PER_SECOND * seconds)) ** 2
    odds: Doubles = _MOTION_ODDS - _ODDS_PER_LOG_SPREAD * np.log(spread / _SPREAD) - miss / 2
    return odds


def _standing(target: Target) -> float:
    if target.result.origin is not Origin.DETECTOR:
        return _CALLERS_ODDS
    return _NEWCOMER_ODDS * (1 - target.support.maturity)


def _array(boxes: Sequence[Box]) -> Doubles:
    return np.array(boxes, float).reshape(-1, 4)


def _column(values: Sequence[float]) -> Doubles:
    return np.array(values, float).reshape(-1, 1)
