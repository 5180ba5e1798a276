"""What every store offers. Each call is atomic, and any thread may make it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from .events import EventPage, EventWrite
from .leases import next_serial, serial_of

# The lease of a deleted session. The marker holds only a serial, and expires. It stops a former
# holder from writing the session back, which a holder may do when the store has merely lost it.
DELETED = ""


class StoreError(Exception):
    """The store cannot be reached, or refuses to work."""


class StoreFullError(StoreError):
    """The store has no room. It still reads and deletes, and may take writes with no snapshot."""


class Key(NamedTuple):
    principal: str
    session_id: str


class Entry(NamedTuple):
    lease: str
    held: bool
    record: bytes

    def predates(self, lease: str) -> bool:
        """Whether this is known to have been written before that lease was taken."""
        if self.lease == DELETED:
            serial = int(self.record) if self.record else None
        else:
            serial = serial_of(self.lease)
        return serial is not None and serial < (serial_of(lease) or 0)


class Store(ABC):
    @abstractmethod
    def prepare(self) -> None:
        """Brings what an earlier release stored up to date. A server calls it as it starts."""

    @abstractmethod
    def peek(self, key: Key) -> Entry | None:
        """Returns the session or the marker of its deletion, unless it has expired."""

    def read(self, key: Key) -> Entry | None:
        """Returns the session, or None if it is missing, expired or deleted."""
        entry = self.peek(key)
        return entry if entry and entry.lease != DELETED else None

    @abstractmethod
    def write(
        self,
        key: Key,
        expected: str,
        entry: Entry,
        snapshot: bytes | None,
        ttl: float,
        events: EventWrite | None = None,
    ) -> bool:
        """Writes if the stored lease is `expected` or there is none. None keeps the snapshot.

        Expect DELETED to create a session. The session expires after `ttl` seconds. The events are
        written in the same transaction.
        """

    @abstractmethod
    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        """Replaces the lease if it is `expected`, and returns the record and the snapshot."""

    def delete(self, key: Key, expected: str, ttl: float, events: EventWrite | None = None) -> bool:
        """Replaces the session by a marker for `ttl` seconds, if its lease is `expected`.

        `events` are its last. Those that were left for its expiry are dropped.
        """
        marker = Entry(DELETED, False, b"%d" % next_serial(expected))
        return self._erase(key, expected, marker, ttl, events)

    @abstractmethod
    def _erase(
        self, key: Key, expected: str, marker: Entry, ttl: float, events: EventWrite | None
    ) -> bool:
        """Like `write`, but it drops the snapshot, and works when the store is full."""

    @abstractmethod
    def count_detached(self, principal: str) -> int:
        """Counts the sessions that are kept with no stream."""

    @abstractmethod
    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        """Returns up to `count` sessions whose ids follow `after`, in order, with their ids."""

    @abstractmethod
    def read_events(self, principal: str, session_id: str, after: int, count: int) -> EventPage:
        """Returns up to `count` events past that position. An empty id means every session."""

    @abstractmethod
    def position_before(self, principal: str, session_id: str, count: int) -> int:
        """The position that the newest `count` events follow, or 0 if there are no more."""

    @abstractmethod
    def forget_events(self, key: Key, last: bytes) -> None:
        """Replaces the events of a session that is gone, if it has any, by that one."""

    @abstractmethod
    def sweep_events(self, stalled: bytes) -> int:
        """Logs the stalls and the expiries that are due, and drops events past their retention.

        Returns how many sessions are stalled. `stalled` is the event that says so.
        """

    @abstractmethod
    def purge(self) -> None:
        """Deletes what has expired, and clears deleted data from the disk.

        It fails unless the store would take a new session, so it also serves as a health check.
        """

    @abstractmethod
    def close(self) -> None: ...
