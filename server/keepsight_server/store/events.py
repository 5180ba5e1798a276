"""What the stores' event logs take and give. To them an event is bytes.

Each principal has one log. An event's position in it is the time of writing in microseconds, raised
where that is needed to keep positions rising. So a position stays meaningful if the store is lost.

A session's holder may be dead when the session stalls or expires. So the holder leaves those events
with the store, which logs them when their time has come.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Retention(NamedTuple):
    seconds: float
    max_count: int
    """For each principal."""


class EventWrite(NamedTuple):
    """What one write of a session does to its events."""

    new: Sequence[bytes] = ()
    writer: str = ""
    """The lease under which they are numbered."""
    first_number: int = 0
    """A write whose answer was lost is repeated. The store skips the numbers that it has."""
    on_expiry: Sequence[bytes] = ()
    """To log if the session expires. With none, those of an earlier write stay."""
    stalls_in_seconds: float = 0.0
    came_back: bytes = b""
    """To log first, if the session was stalled and is no longer."""
    forget_earlier: bool = False
    """For a deletion: the session's earlier events go."""


class StoredEvent(NamedTuple):
    position: int
    session_id: str
    body: bytes


class EventPage(NamedTuple):
    events: list[StoredEvent]
    created: int = 0
    """A position before the log's first event. All three are 0 if there has been none."""
    dropped: int = 0
    """The position of the newest event that retention has dropped."""
    last: int = 0
    """The position of the newest event, or an earlier one that the page is whole up to."""

    def has_all_after(self, position: int) -> bool:
        """False also for a position in a log that this one has replaced."""
        from_this_log = position == 0 or 0 < self.created <= position
        return from_this_log and position >= self.dropped
