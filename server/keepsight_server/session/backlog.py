"""What may make a frame not worth tracking."""

from collections.abc import Sequence
from enum import Enum, auto

from ..media.frames import EncodedFrame


class Backlog(Enum):
    """What waits behind a frame, in a session that keeps only the latest."""

    NOTHING = auto()
    FRAMES = auto()
    DETECTIONS = auto()
    """A newer frame with detections of its own, which make up for any that this one has."""


def backlogs_of(frames: Sequence[EncodedFrame]) -> list[Backlog]:
    """What waits behind each of these frames, which are all that are waiting."""
    backlogs, behind = [], Backlog.NOTHING
    for frame in reversed(frames):
        backlogs.append(behind)
        if frame.detections is not None:
            behind = Backlog.DETECTIONS
        elif behind is Backlog.NOTHING:
            behind = Backlog.FRAMES
    return backlogs[::-1]
