"""Keeps two targets off one object, unless the caller put them there."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from keepsight_trackers.box import Box, overlaps
from keepsight_trackers.runtime.snapshot import Stateful

_MERGED_IOU = 0.6
_DRAWN_TOGETHER_IOU = 0.3
_PARTED_IOU = 0.05


class Claim(NamedTuple):
    """A target's sighting, and how good its right to the object is."""

    box: Box
    strength: float
    label: str = ""


class Conflicts(Stateful):
    def __init__(self) -> None:
        self._together: list[tuple[str, str]] = []
        """Pairs of targets that were drawn on one object, until they are seen apart."""

    def note_drawn(self, target_id: str, box: Box, others: Mapping[str, Box | None]) -> None:
        """Called when the caller boxes a target. `others` are the other boxes on that frame."""
        self.forget(target_id)
        self._together += [
            (target_id, other_id)
            for other_id, other in others.items()
            if other_id != target_id and other and box.iou(other) >= _DRAWN_TOGETHER_IOU
        ]

    def forget(self, target_id: str) -> None:
        self._together = [pair for pair in self._together if target_id not in pair]

    def rivals(self, target_id: str, boxes: Mapping[str, Box]) -> list[Box]:
        """The boxes of the targets that must be on other objects than this one."""
        own = {target_id}.union(*(pair for pair in self._together if target_id in pair))
        others = dict(boxes)  # In a crowd, a copy is far quicker than a loop.
        for own_id in own:
            others.pop(own_id, None)
        return list(others.values())

    def losers(self, claims: Mapping[str, Claim]) -> set[str]:
        """The targets whose sighting is of an object that another has a stronger claim to."""
        if len(claims) < 2:
            return set()
        self._together = [
            (a, b)
            for a, b in self._together
            if a not in claims or b not in claims or claims[a].box.iou(claims[b].box) > _PARTED_IOU
        ]
        ranked = sorted(claims, key=lambda target_id: -claims[target_id].strength)
        boxes = np.array([claims[target_id].box for target_id in ranked])
        merged = np.triu(overlaps(boxes[:, np.newaxis], boxes) >= _MERGED_IOU, 1)
        losers: set[str] = set()
        for row, column in np.argwhere(merged):
            stronger, weaker = ranked[row], ranked[column]
            together = {(stronger, weaker), (weaker, stronger)} & set(self._together)
            # A rider and a bicycle may share a box.
            kinds = {claims[stronger].label, claims[weaker].label} - {""}
            if stronger not in losers and not together and len(kinds) < 2:
                losers.add(weaker)
        return losers
