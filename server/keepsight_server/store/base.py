"""What every store offers. Each call is atomic."""

from abc import ABC, abstractmethod
from typing import NamedTuple

# The lease of a deleted session. The marker holds no data and expires. It stops a former holder
# from writing the session back, which a holder may do when the store has merely lost it.
DELETED = ""


class StoreError(Exception):
    """The store cannot be reached, or refuses to work."""


class Key(NamedTuple):
    principal: str
    session_id: str


class Entry(NamedTuple):
    lease: str
    held: bool
    record: bytes


class Store(ABC):
    @abstractmethod
    def read(self, key: Key) -> Entry | None:
        """Returns the session, or None if it is missing, expired or deleted."""

    @abstractmethod
    def write(
        self, key: Key, expected: str, entry: Entry, snapshot: bytes | None, ttl: float
    ) -> bool:
        """Writes if the stored lease is `expected` or there is none. None keeps the snapshot.

        Expect DELETED to create a session. The session expires after `ttl` seconds.
        """

    @abstractmethod
    def take(self, key: Key, expected: str, lease: str, ttl: float) -> tuple[bytes, bytes] | None:
        """Replaces the lease if it is `expected`, and returns the record and the snapshot."""

    def delete(self, key: Key, expected: str, ttl: float) -> bool:
        """Replaces the session by a marker for `ttl` seconds, if its lease is `expected`."""
        return self.write(key, expected, Entry(DELETED, False, b""), b"", ttl)

    @abstractmethod
    def page(self, principal: str, after: str, count: int) -> list[tuple[str, Entry]]:
        """Returns up to `count` sessions whose ids follow `after`, in order, with their ids."""

    @abstractmethod
    def purge(self) -> None:
        """Deletes what has expired. It fails when the store is down."""

    @abstractmethod
    def close(self) -> None: ...
