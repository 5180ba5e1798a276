"""What has happened in a principal's sessions."""

from dataclasses import dataclass
from enum import StrEnum

from keepsight_client.results import Box, Origin


class EventKind(StrEnum):
    """Hidden, found again and left are said only once they have lasted half a second."""

    TARGET_STARTED = "TARGET_STARTED"
    TARGET_HIDDEN = "TARGET_HIDDEN"
    TARGET_FOUND_AGAIN = "TARGET_FOUND_AGAIN"
    TARGET_LEFT = "TARGET_LEFT"
    TARGET_ENDED = "TARGET_ENDED"
    CAMERA_STALLED = "CAMERA_STALLED"
    CAMERA_CAME_BACK = "CAMERA_CAME_BACK"
    SESSION_OPENED = "SESSION_OPENED"
    SESSION_CLOSED = "SESSION_CLOSED"


class EndCause(StrEnum):
    """Why a target ended, or a session closed."""

    LOST = "LOST"
    """It was lost for too long, left under `end_on_exit`, or was retired by detections."""
    REMOVED = "REMOVED"
    CLOSED = "CLOSED"
    EXPIRED = "EXPIRED"
    DELETED = "DELETED"


@dataclass(frozen=True, slots=True)
class Event:
    """The fields from `target_id` on are None, or empty, unless it is about a target."""

    kind: EventKind
    session_id: str
    time: float
    """When the server found it out, as Unix time."""
    cursor: str
    """Give it to `events` as `after` to go on from here. It is also the event's unique id."""
    cause: EndCause | None = None
    target_id: str | None = None
    box: Box | None = None
    """Where the target was, or was last known to be."""
    frame_id: int | None = None
    """The frame on which the change began, or else the last that showed the target."""
    capture_time: float | None = None
    """That frame's capture time."""
    label: str = ""
    origin: Origin | None = None
