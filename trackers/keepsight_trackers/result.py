"""What a tracker says about its target on one frame."""

from dataclasses import dataclass
from enum import StrEnum

from keepsight_trackers.box import Box
from keepsight_trackers.runtime.snapshot import Stateful


class State(StrEnum):
    TRACKING = "TRACKING"
    PARTIALLY_OCCLUDED = "PARTIALLY_OCCLUDED"
    OCCLUDED = "OCCLUDED"
    OUT_OF_VIEW = "OUT_OF_VIEW"
    LOST = "LOST"
    ENDED = "ENDED"

    @property
    def seen(self) -> bool:
        return self is State.TRACKING or self is State.PARTIALLY_OCCLUDED


class Origin(StrEnum):
    """Who started a target."""

    CALLER = "CALLER"
    DETECTOR = "DETECTOR"
    PINNED = "PINNED"
    """A detection started it, and the caller has since made it their own."""


@dataclass(frozen=True)
class Result(Stateful):
    box: Box
    confidence: float
    """The chance, from 0 to 1, that the box is on the target."""
    state: State
    last_seen: float
    """The time of the last frame on which the target was seen, on the caller's clock."""
    found_again: bool = False
    """True on the one result on which a hidden target is seen again."""
    label: str = ""
    """The kind of object, as the caller or the detector named it."""
    origin: Origin = Origin.CALLER

    @property
    def occluded(self) -> bool:
        """True when the target is not seen, so that the box is not a measurement."""
        return not self.state.seen
