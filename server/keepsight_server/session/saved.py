"""A session as it is saved: the record, which must last, and the snapshot, which is a cache."""

from typing import NamedTuple

from ..media.frames import EncodedFrame
from .commands import SavedCommands
from .events import Event
from .options import SessionOptions
from .pipeline import Progress
from .results import FrameResult
from .targets import SavedTargets
from .timeline import SavedTimeline


class SessionRecord(NamedTuple):
    """All that a session needs to go on."""

    session_id: str
    options: SessionOptions
    created_unix_us: int
    saved_unix_us: int
    progress: Progress
    targets: SavedTargets
    commands: SavedCommands
    announced: tuple[Event, ...]
    stall_timeout_seconds: float


class SessionSnapshot(NamedTuple):
    """What the trackers have learned. A final one also has what only an exact resume can use."""

    record: SessionRecord
    """The record at the same instant."""
    trackers: bytes
    timeline: SavedTimeline
    results: tuple[FrameResult, ...] = ()
    frames: tuple[EncodedFrame, ...] = ()
