"""What the stores' event logs take and give. To them an event is bytes.

Each principal has one log. An event's position in it is the time of writing in microseconds, raised
where that is needed to keep positions rising. So no position is used twice, and one that a log has
never held shows that the store was lost, or went back to an older save. To know which it has held,
a log keeps the positions of the events that went with a deleted session.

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
    last: int
    """The position of the newest event, or an earlier one that the page is whole up to, or 0."""
    is_whole: bool
    """The log has held the position that was read after, and has lost no event since."""
